"""Token counts for an endpoint, which returns text alone. Refinement prompts and costs are measured in tokens."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any

from golf.core.chat_format import ChatFormat
from golf.core.types import Message, Problem, Sample, Sampler, Sampling
from golf.tasks.base import Task

CHARACTERS_PER_TOKEN = 4


class _RoughTokenizer:
    added_tokens_decoder: Any = MappingProxyType({})

    def apply_chat_template(self, messages: Sequence[Message], **_: Any) -> str:
        return "".join(
            f"{message['role']}\n{message['content']}{message.get('tool_calls', '')}\n" for message in messages
        )

    def get_chat_template(self, **_: Any) -> str:
        return "tools"  # whether the model takes them is for its server to say

    def encode(self, text: str, **_: Any) -> list[int]:
        return [0] * math.ceil(len(text) / CHARACTERS_PER_TOKEN)


def counting_format(tokenizer: str | None) -> ChatFormat:
    return ChatFormat.load(tokenizer) if tokenizer else ChatFormat(_RoughTokenizer(), ())


@dataclass(frozen=True)
class CountingTask:
    """Stands in for `task`, and gives its samples placeholder tokens, as many as `chat` counts."""

    task: Task
    chat: ChatFormat

    def __getattr__(self, name: str) -> Any:
        return getattr(self.task, name)

    async def rollout(
        self, problem: Problem, sampler: Sampler, messages: Sequence[Message], n: int, sampling: Sampling
    ) -> list[Sample]:
        samples = await self.task.rollout(problem, sampler, messages, n, sampling)
        return [replace(sample, tokens=range(min(self._count(sample), sampling.max_tokens))) for sample in samples]

    def _count(self, sample: Sample) -> int:
        return sum(len(self.chat.text_tokens(turn)) + 1 for turn in sample.turns)  # a turn ends with a token
