"""A sampler that says again what an earlier answer said, up to a given token."""

from collections.abc import Sequence
from typing import Any

from golf.core.chat_format import ChatFormat
from golf.core.text import shared_length
from golf.core.types import Message, ResumedSampling, Sample, Sampling, TokenSampler
from golf.method.records import Repair, Round


class Replay:
    """Stands in for the policy while a task plays one answer or episode, so that no task needs to know about repair.

    Earlier turns cost no sampling. Once an environment replies otherwise than it did, the policy plays on freely.
    """

    def __init__(self, sampler: TokenSampler, prompt: Sequence[int], earlier: Sample, cut: int, **biases: Any):
        self.chat, self._sampler = sampler.chat, sampler
        self._said = [*prompt, *earlier.tokens[:cut]]
        self._turn_ends = {len(prompt) + start: len(prompt) + end for start, end in earlier.turn_spans}
        self._biases = biases

    def __getattr__(self, name: str) -> Any:
        """A task of the user's may also have the sampler score."""
        return getattr(self._sampler, name)

    async def sample(self, messages: Sequence[Message], n: int, sampling: Sampling) -> list[Sample]:
        return await self.extend(self.chat.prompt_tokens(messages), n, sampling)

    async def extend(self, prompt: Sequence[int], n: int, sampling: Sampling, affinity: str = "") -> list[Sample]:
        end = self._turn_ends.get(len(prompt))
        if end is None or list(prompt) != self._said[: len(prompt)]:
            return await self._sampler.extend(prompt, n, sampling, affinity)
        kept = tuple(self._said[len(prompt) : end])
        if end <= len(self._said):
            return [self.chat.sample(kept, [0.0] * len(kept), sampling.stop, prompt)] * n
        resumed = ResumedSampling(**vars(sampling) | self._biases, kept=kept)
        return await self._sampler.extend(prompt, n, resumed, affinity)


def repair_record(earlier: Sample, cut: int, answers: Round, chat: ChatFormat) -> Repair:
    """Says how much of a replayed answer is the earlier one's: less than `cut`, where an environment changed."""
    (sample,) = answers.samples
    same, kept = shared_length(earlier.tokens[:cut], sample.tokens), 0
    for offset, (start, end) in zip(sample.turn_starts, sample.turn_spans, strict=False):
        kept = offset + chat.text_length(sample.tokens[start : min(same, end)]) if start <= same else kept
    return Repair(kept, sum(sample.mask[:same]) if sample.mask else same, answers, earlier=earlier)
