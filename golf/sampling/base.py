"""What all samplers that work on tokens share."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from golf.core.chat_format import ChatFormat
from golf.core.concurrency import finish_all
from golf.core.seeds import derive_seed
from golf.core.types import Message, ResumedSampling, Sample, Sampling

Generated = tuple[Sequence[int], Sequence[float]]  # one sample's tokens and their log-probs


class BaseTokenSampler(ABC):
    """Converts between conversations and tokens, so that a subclass only has to generate tokens."""

    #: Whether `_generate` knows `later_bias`. vLLM gives all of a request's tokens the first's bias.
    biases_by_place = False
    can_score = False  # whether it has `token_log_probs`
    context_length: int | None = None  # the model's, where the sampler knows it

    def __init__(self, chat: ChatFormat):
        self.chat = chat

    async def sample(self, messages: Sequence[Message], n: int, sampling: Sampling) -> list[Sample]:
        return await self.extend(self.chat.prompt_tokens(messages), n, sampling)

    async def extend(self, prompt: Sequence[int], n: int, sampling: Sampling, affinity: str = "") -> list[Sample]:
        if isinstance(sampling, ResumedSampling):
            generated = await finish_all(self._resume(prompt, sampling, index, affinity) for index in range(n))
        else:
            generated = list(await self._generate(list(prompt), n, sampling, affinity))
        samples = [self.chat.sample(tokens, log_probs, sampling.stop, prompt) for tokens, log_probs in generated]
        if not any(self._stopped_at_draft(sample, sampling) for sample in samples):
            return samples
        return await finish_all(
            self._past_drafts(prompt, sample, index, sampling, affinity) for index, sample in enumerate(samples)
        )

    async def stream(self, prompt: Sequence[int], sampling: Sampling) -> AsyncGenerator[Sequence[int], None]:
        """Yields one sample's tokens so far, as it grows. By default they come all at once."""
        yield (await self.extend(prompt, 1, sampling))[0].tokens

    async def score(self, messages: Sequence[Message], continuations: Sequence[str]) -> list[float]:
        forced = [self.chat.text_tokens(text) for text in continuations]
        return [*map(sum, await self.token_log_probs(self.chat.tokens_to_continue(messages), forced))]

    async def token_log_probs(self, prompt: list[int], forced: Sequence[list[int]]) -> list[Sequence[float]]:
        """Returns the log-prob of each token of each forced continuation."""
        raise NotImplementedError(f"{type(self).__name__} cannot score text")

    async def _resume(self, prompt: Sequence[int], sampling: ResumedSampling, index: int, affinity: str) -> Generated:
        """The kept tokens get log-probs of 0, since they were not drawn here."""
        tokens, log_probs = list(sampling.kept), [0.0] * len(sampling.kept)
        stops = self.chat.stopper(sampling.stop) or (lambda _: False)

        async def draw(most: int, bias: Mapping[int, float]) -> None:
            seed = derive_seed(sampling.seed, index, len(tokens))
            request = replace(sampling, max_tokens=most, seed=seed, kept=(), bias=bias)
            ((more, more_log_probs),) = await self._generate([*prompt, *tokens], 1, request, affinity)
            tokens.extend(more)
            log_probs.extend(more_log_probs)

        room = sampling.max_tokens - len(tokens)
        if self.biases_by_place or sampling.bias == sampling.later_bias:
            await draw(room, sampling.bias)
        else:
            await draw(1, sampling.bias)
            if room > 1 and tokens[-1] not in self.chat.stop_ids and not stops(tokens):
                await draw(room - 1, sampling.later_bias)
        return tokens, log_probs

    def _stopped_at_draft(self, sample: Sample, sampling: Sampling) -> bool:
        """Servers stop at a stop string even inside reasoning, where it only ends a draft of a call or an answer."""
        stops = self.chat.stopper(sampling.stop)
        has_room = sample.truncated and len(sample.tokens) < sampling.max_tokens
        return bool(stops and has_room and sample.reply.still_reasoning and stops(sample.tokens))

    async def _past_drafts(
        self, prompt: Sequence[int], sample: Sample, index: int, sampling: Sampling, affinity: str
    ) -> Sample:
        while self._stopped_at_draft(sample, sampling):
            done = len(sample.tokens)
            rest = replace(
                sampling, max_tokens=sampling.max_tokens - done, seed=derive_seed(sampling.seed, index, "draft", done)
            )
            rest = replace(rest, bias=rest.later_bias) if isinstance(rest, ResumedSampling) else rest
            ((tokens, log_probs),) = await self._generate([*prompt, *sample.tokens], 1, rest, affinity)
            sample = self.chat.sample([*sample.tokens, *tokens], [*sample.log_probs, *log_probs], sampling.stop, prompt)
        return sample

    @abstractmethod
    async def _generate(self, prompt: list[int], n: int, sampling: Sampling, affinity: str) -> Sequence[Generated]:
        """Returns `n` continuations of the prompt. Each keeps its stop token."""


def vllm_parameters(sampling: Sampling, seed: int) -> dict[str, Any]:
    """Returns the arguments of vLLM's SamplingParams, which its HTTP routes also take.

    All are stated, because vLLM fills in what is left out from the model's generation config.
    """
    bias = sampling.bias if isinstance(sampling, ResumedSampling) else {}
    return {
        "max_tokens": sampling.max_tokens,
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "top_k": sampling.top_k,
        "seed": seed,
        **({"stop": list(sampling.stop)} if sampling.stop else {}),
        **({"logit_bias": dict(bias)} if bias else {}),
    }
