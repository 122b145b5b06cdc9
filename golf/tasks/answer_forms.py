"""Gives a batched reward function its prompts and completions as text or as messages, whichever it reads.

TRL passes text where the row's prompt is text. Functions that were written for GOLF or `verifiers` read messages from
the same rows. No signature tells the two apart, and many catch their own errors, so the values themselves notice when
they are read as the other form. The function is then called again.
"""

import inspect
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any

from golf.core.types import Message, Problem, Sample
from golf.tasks.rows import has_text_prompt

_ERROR_ABOUT_FORM = re.compile(r"\b(str|string|list|dict|unpack|_Text|_Conversation)\b")
_MESSAGES_ANNOTATION = re.compile(r"(?i)dict|mapping|message|completions")
_TEXT_ANNOTATION = re.compile(r"\[str[\] ]")

Notice = Callable[[], None]


class _Text(str):
    """Text that notices being read as a conversation, as in `completion[0]["content"]`."""

    def __new__(cls, text: str, notice: Notice, is_item: bool = False) -> "_Text":
        made = super().__new__(cls, text)
        vars(made).update(_notice=notice, _is_item=is_item)
        return made

    def __getitem__(self, key: Any) -> str:
        if isinstance(key, int):  # even of an empty answer, whose first message is there to be read
            return _Text(super().__getitem__(key) if self else "", self._notice, True)
        if self._is_item and isinstance(key, str):
            self._notice()
        return super().__getitem__(key)

    def __iter__(self) -> Iterator[str]:
        return (_Text(character, self._notice, True) for character in super().__iter__())

    def __getattr__(self, name: str) -> Any:
        if name in ("get", "items", "keys", "values") and self._is_item:
            self._notice()
        raise AttributeError(f"'str' object has no attribute {name!r}")

    def __eq__(self, other: object) -> bool:
        if isinstance(other, list):
            self._notice()
        return super().__eq__(other)

    __hash__ = str.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


class _Conversation(list[Message]):
    """Messages that notice being searched or compared as text, which would be false every time and raise nothing."""

    def __init__(self, messages: Sequence[Message], notice: Notice) -> None:
        super().__init__(messages)
        self._notice = notice

    def __contains__(self, item: object) -> bool:
        if isinstance(item, str):
            self._notice()
        return super().__contains__(item)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):
            self._notice()
        return super().__eq__(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class AnswerForms:
    """Finds, and remembers, the form that one function reads."""

    def __init__(self, signature: inspect.Signature) -> None:
        annotation = str(getattr(signature.parameters.get("completions"), "annotation", ""))
        text, messages = bool(_TEXT_ANNOTATION.search(annotation)), bool(_MESSAGES_ANNOTATION.search(annotation))
        self._annotated = None if text == messages else text
        self._settled: dict[bool, bool] = {}  # whether it gets text, by whether it would have at first

    async def call(self, function: Callable[..., Awaitable[Any]], problem: Problem, samples: Sequence[Sample]) -> Any:
        """Returns what `function(prompts=, completions=)` gives."""
        if problem.multi_turn or any(sample.messages for sample in samples):
            return await function(**_arguments(problem, samples, False))
        as_text = has_text_prompt(problem.row) if self._annotated is None else self._annotated
        if as_text in self._settled:
            return await function(**_arguments(problem, samples, self._settled[as_text]))

        async def attempt(as_text: bool) -> tuple[Any, bool]:
            noticed: list[bool] = []
            try:
                result = await function(**_arguments(problem, samples, as_text, lambda: noticed.append(True)))
            except Exception as error:
                result = error
            return result, bool(noticed)

        result, misread = await attempt(as_text)
        if misread or (isinstance(result, Exception) and _ERROR_ABOUT_FORM.search(str(result))):
            other, other_misread = await attempt(not as_text)
            if misread or other_misread:
                # Only `["content"]` is proof, so a function that does both gets messages.
                self._settled[as_text] = gets_text = not (misread if as_text else other_misread)
                result = result if gets_text == as_text else other
            elif not isinstance(other, Exception):
                result = other
        if isinstance(result, Exception):
            raise result
        return result


def _arguments(
    problem: Problem, samples: Sequence[Sample], as_text: bool, notice: Notice | None = None
) -> dict[str, list[Any]]:
    values: list[Any]
    if as_text:
        values = [last_request(problem), *(str(sample.text) for sample in samples)]
    else:
        turns = [list(sample.messages) or [{"role": "assistant", "content": sample.text}] for sample in samples]
        values = [list(problem.messages), *turns]
    prompt, *completions = [(_Text if as_text else _Conversation)(one, notice) for one in values] if notice else values
    return {"prompts": [prompt] * len(samples), "completions": completions}


def last_request(problem: Problem) -> str:
    return next(message["content"] for message in reversed(problem.messages) if message["role"] == "user")
