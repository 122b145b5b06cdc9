"""The refinement prompt: the conversation, followed by the attempts and their critiques."""

import bisect
from collections.abc import Sequence
from typing import NamedTuple

from golf.chat_format import ChatFormat
from golf.method.records import Round
from golf.method.settings import Method
from golf.types import Message

_OPENING = "Here are earlier attempts at this, with feedback."
_GAP = " [...] "
_SHORTEST_EXCERPT = 16  # characters; less would tell the model nothing


class _Entry(NamedTuple):
    text: str
    score: float
    critique: str


def refinement_messages(
    method: Method, attempts: Round, request: str, chat: ChatFormat, max_tokens: int, multi_turn: bool = False
) -> list[Message] | None:
    """Shows the attempts shortest first while they fit. Returns None if not even an excerpt of one does."""
    entries = _entries(method, attempts)
    # An environment would take a dialogue for moves of the new episode, and templates may need the roles to alternate.
    as_dialogue = method.layout == "dialogue" and not multi_turn and attempts.messages[-1]["role"] != "assistant"

    def build(count: int, text_limit: int | None = None) -> list[Message]:
        shown = [
            _Entry(_excerpt(text, text_limit), score, _excerpt(critique, text_limit))
            for text, score, critique in entries[:count]
        ]
        if as_dialogue:
            turns = _dialogue(shown, request)
            return [*attempts.messages, *({"role": role, "content": chat.as_plain_text(text)} for role, text in turns)]
        return _extended(attempts.messages, chat.as_plain_text(_quoted(shown, request, method.show_attempts)))

    def too_long(messages: Sequence[Message]) -> bool:
        # Measured on the whole template, so the assistant's header is never what gets cut.
        return len(chat.prompt_tokens(messages)) > max_tokens

    # Token counts need not rise evenly with the text, but bisection only ever returns a size that it saw fit.
    if count := bisect.bisect(range(1, len(entries) + 1), False, key=lambda count: too_long(build(count))):
        return build(count)
    text, _, critique = entries[0]
    limits = range(_SHORTEST_EXCERPT, max(len(text), len(critique)))
    fitting = bisect.bisect(limits, False, key=lambda limit: too_long(build(1, limit)))
    return build(1, limits[fitting - 1]) if fitting else None


def _quoted(entries: Sequence[_Entry], request: str, show_attempts: bool) -> str:
    blocks = [
        f"Attempt {number} (score {score:.3g}):"
        + (f"\n{text}" if show_attempts else "")
        + (f"\nFeedback: {critique}" if critique else "")
        for number, (text, score, critique) in enumerate(entries, 1)
    ]
    return "\n\n".join([_OPENING, *blocks, request])


def _dialogue(entries: Sequence[_Entry], request: str) -> list[tuple[str, str]]:
    """Roles and texts: each attempt is the assistant's own turn, and the user replies with its critique."""
    turns = []
    for text, score, critique in entries:
        turns += [("assistant", text), ("user", f"{critique or f'That scored {score:.3g}.'}\n\n{request}")]
    return turns


def _entries(method: Method, attempts: Round) -> list[_Entry]:
    """The attempts to show, in order."""
    verdicts = attempts.verdicts
    shown = list(verdicts) if method.show_passed_attempts or not attempts.failed else attempts.failed
    shown.sort(key=lambda index: (verdicts[index].passed, len(attempts.samples[index].tokens)))
    entries = (
        _Entry(
            attempts.samples[index].text.strip() if method.show_attempts else "",
            verdicts[index].score,
            verdicts[index].critique.strip() if method.show_critiques else "",
        )
        for index in shown
    )
    return list(dict.fromkeys(entries))[: method.max_shown]  # a repeated entry adds tokens and no information


def _excerpt(text: str, limit: int | None) -> str:
    """Keeps both ends: the approach and the result."""
    if limit is None or len(text) <= limit:
        return text
    return text[: limit // 2] + _GAP + text[-(limit // 2) :]


def _extended(messages: Sequence[Message], addition: str) -> list[Message]:
    *earlier, last = messages
    if last["role"] != "user":
        return [*messages, {"role": "user", "content": addition}]
    return [*earlier, {**last, "content": f"{last['content']}\n\n{addition}"}]
