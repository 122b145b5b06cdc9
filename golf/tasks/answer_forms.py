"""Gives a batched reward function its prompts and completions as text or as messages.

As in TRL, they are text where the row's prompt is text. Functions that were written for `verifiers` read messages from
the same rows, and many catch their own errors. So each form also allows the commonest ways of reading the other.
"""

import inspect
import re
from collections.abc import Iterator, Sequence
from typing import Any

from golf.core.types import Message, Problem, Sample
from golf.tasks.rows import has_text_prompt

_MESSAGES_ANNOTATION = re.compile(r"(?i)dict|mapping|message|completions")
_TEXT_ANNOTATION = re.compile(r"\[str[\] ]")


class _Text(str):
    """Text in which `text[0]["content"]` finds the message that it stands for."""

    def __new__(cls, text: str, messages: Sequence[Message]) -> "_Text":
        made = super().__new__(cls, text)
        vars(made)["_messages"] = messages
        return made

    def __getitem__(self, key: Any) -> Any:
        messages = vars(self)["_messages"]
        if isinstance(key, str):
            return messages[0][key]
        if isinstance(key, int) and -len(messages) <= key < len(messages):
            return _Text(str(self)[key:][:1], [messages[key]])
        return super().__getitem__(key)

    def __iter__(self) -> Iterator[Any]:
        """Its first characters stand for the messages, and the others for messages of no role."""
        messages = [*vars(self)["_messages"], *[{"role": "", "content": ""}] * len(self)]
        return (_Text(character, [message]) for character, message in zip(str(self), messages, strict=False))

    def get(self, key: str, default: Any = None) -> Any:
        return vars(self)["_messages"][0].get(key, default)

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


class _Messages(list[Message]):
    """Messages that can be searched and compared as their last text, which for a plain list would always be false."""

    def __contains__(self, item: object) -> bool:
        return item in self[-1]["content"] if isinstance(item, str) else super().__contains__(item)

    def __eq__(self, other: object) -> bool:
        return self[-1]["content"] == other if isinstance(other, str) else super().__eq__(other)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self[-1]["content"], name)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def reads_text(signature: inspect.Signature) -> bool | None:
    """Returns what the annotation of `completions` asks for, or None if it does not say."""
    annotation = str(getattr(signature.parameters.get("completions"), "annotation", ""))
    text, messages = bool(_TEXT_ANNOTATION.search(annotation)), bool(_MESSAGES_ANNOTATION.search(annotation))
    return None if text == messages else text


def answer_arguments(problem: Problem, samples: Sequence[Sample], as_text: bool | None) -> dict[str, list[Any]]:
    """Returns `prompts` and `completions`. An episode is always messages."""
    turns = [list(sample.messages) or [{"role": "assistant", "content": sample.text}] for sample in samples]
    is_episode = problem.multi_turn or any(sample.messages for sample in samples)
    prompt: Any
    if not is_episode and (has_text_prompt(problem.row) if as_text is None else as_text):
        prompt = _Text(last_request(problem), problem.messages)
        completions: list[Any] = [_Text(sample.text, own) for sample, own in zip(samples, turns, strict=True)]
    else:
        prompt, completions = _Messages(problem.messages), [*map(_Messages, turns)]
    return {"prompts": [prompt] * len(samples), "completions": completions}


def last_request(problem: Problem) -> str:
    return next(message["content"] for message in reversed(problem.messages) if message["role"] == "user")
