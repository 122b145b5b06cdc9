"""The refinement prompt: the conversation, with the attempts and their critiques added to its last turn."""

import bisect
from collections.abc import Sequence

from golf.chat_format import ChatFormat
from golf.method.records import Round
from golf.method.settings import Method
from golf.types import Message

_OPENING = "Here are earlier attempts at this, with feedback."
_GAP = " [...] "
_SHORTEST_EXCERPT = 16  # characters; less would tell the model nothing


def refinement_messages(
    method: Method, attempts: Round, request: str, chat: ChatFormat, max_tokens: int
) -> list[Message] | None:
    """Shows the attempts shortest first while they fit. Returns None if not even an excerpt of one does."""
    entries = _entries(method, attempts)

    def build(count: int, text_limit: int | None = None) -> list[Message]:
        blocks = [
            f"Attempt {number} (score {score:.3g}):"
            + (f"\n{_excerpt(text, text_limit)}" if method.show_attempts else "")
            + (f"\nFeedback: {_excerpt(critique, text_limit)}" if critique else "")
            for number, (text, score, critique) in enumerate(entries[:count], 1)
        ]
        return _extended(attempts.messages, chat.as_plain_text("\n\n".join([_OPENING, *blocks, request])))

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


def _entries(method: Method, attempts: Round) -> list[tuple[str, float, str]]:
    """The text, score and critique of the attempts to show, in order."""
    verdicts = attempts.verdicts
    shown = list(verdicts) if method.show_passed_attempts or not attempts.failed else attempts.failed
    shown.sort(key=lambda index: (verdicts[index].passed, len(attempts.samples[index].tokens)))
    entries = (
        (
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
