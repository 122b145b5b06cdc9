"""Samplers on verl's rollout servers."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any
from uuid import uuid4

from golf.chat_format import ChatFormat
from golf.seeds import derive_seed
from golf.types import Message, Sample, Sampling

Drawn = tuple[Sequence[int], Sequence[float]]  # a sample's tokens and their log-probs


class RolloutSampler(ABC):
    def __init__(self, client: Any, chat: ChatFormat, shared_prefill: bool):
        self._client = client
        self.chat = chat
        self._shared_prefill = shared_prefill

    async def sample(self, messages: Sequence[Message], n: int, sampling: Sampling) -> list[Sample]:
        return await self.extend(self.chat.prompt_tokens(messages), n, sampling)

    async def extend(self, prompt: Sequence[int], n: int, sampling: Sampling, affinity: str = "") -> list[Sample]:
        if self._shared_prefill:
            parts = [self._draw(affinity or uuid4().hex, list(prompt), range(n), sampling)]
        else:
            parts = [self._draw(uuid4().hex, list(prompt), [index], sampling) for index in range(n)]
        return [self.chat.sample(*drawn, sampling.stop) for part in await asyncio.gather(*parts) for drawn in part]

    async def score(self, messages: Sequence[Message], continuations: Sequence[str]) -> list[float]:
        forced = [self.chat.text_tokens(text) for text in continuations]
        return await self._score(uuid4().hex, self.chat.tokens_to_continue(messages), forced)

    @abstractmethod
    async def _draw(self, route: str, prompt: list[int], indices: Sequence[int], sampling: Sampling) -> list[Drawn]:
        """verl's router sends requests with the same `route` to the same replica."""

    @abstractmethod
    async def _score(self, route: str, prompt: list[int], forced: Sequence[list[int]]) -> list[float]: ...


class VllmServerSampler(RolloutSampler):
    """A request for each sample. vLLM finds their shared prompt in its prefix cache."""

    async def _draw(self, route: str, prompt: list[int], indices: Sequence[int], sampling: Sampling) -> list[Drawn]:
        outputs = await asyncio.gather(
            *(self._generate(route, prompt, sampling_parameters(sampling, index)) for index in indices)
        )
        return [(output.token_ids, output.log_probs) for output in outputs]

    async def _score(self, route: str, prompt: list[int], forced: Sequence[list[int]]) -> list[float]:
        parameters = {"max_tokens": 1, "temperature": 1.0, "prompt_logprobs": 0}
        outputs = await asyncio.gather(*(self._generate(route, prompt + tokens, parameters) for tokens in forced))
        # verl lists at each place the log-prob of the next token, and pads the last.
        rows = (output.extra_fields["prompt_logprobs"][len(prompt) - 1 : -1] for output in outputs)
        return [sum(log_prob for (log_prob,) in row) for row in rows]

    async def _generate(self, route: str, prompt: list[int], parameters: dict[str, Any]) -> Any:
        output = await self._client.generate(route, prompt_ids=prompt, sampling_params=dict(parameters))
        if output.stop_reason == "aborted" or not output.token_ids:
            raise RuntimeError("the rollout server aborted a request")
        return output


class CpuServerSampler(RolloutSampler):
    """Our own server takes a whole group in one request."""

    async def _draw(self, route: str, prompt: list[int], indices: Sequence[int], sampling: Sampling) -> list[Drawn]:
        return await self._generate(route, prompt, sampling, seeds=[derive_seed(sampling.seed, i) for i in indices])

    async def _score(self, route: str, prompt: list[int], forced: Sequence[list[int]]) -> list[float]:
        scored = await self._generate(route, prompt, Sampling(max_tokens=0, temperature=0), forced=forced)
        return [sum(log_probs) for _, log_probs in scored]

    async def _generate(self, route: str, prompt: list[int], sampling: Sampling, **group: Any) -> list[Drawn]:
        parameters = sampling_parameters(sampling, 0)
        output = await self._client.generate(route, prompt_ids=prompt, sampling_params=parameters, **group)
        return output.extra_fields["samples"]


def sampling_parameters(sampling: Sampling, index: int) -> dict[str, Any]:
    """Becomes vLLM's SamplingParams. It never has `n`, since verl's server returns one sequence."""
    return {
        "max_tokens": sampling.max_tokens,  # left out, a long prompt would eat into the response
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "top_k": sampling.top_k,
        "seed": derive_seed(sampling.seed, index),
        "logprobs": True,
        **({"stop": list(sampling.stop)} if sampling.stop else {}),
    }
