"""Reads a log's row as exchanges: a prompt, the reply that was sent, and what was said about it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from golf.core.errors import UserError
from golf.core.text import shorten
from golf.core.types import DataRow, LoggedReply, Tone
from golf.data.cells import check_unicode, is_missing, text_of
from golf.tasks.feedback.tone import read_rating, tone_of_text
from golf.tasks.rows import extra

FEEDBACK_COLUMNS = ("feedback", "user_feedback")
MAX_EXCHANGES = 100  # of one transcript; each holds all turns before it
MAX_CHARACTERS = 200_000  # of a reply, or of what was said about it

_REPLY_COLUMNS = ("response", "reply", "completion", "output", "answer")
_TRANSCRIPT_COLUMNS = ("prompt", "messages", "conversation")


class Exchange(NamedTuple):
    row: DataRow  # with the prompt alone, as any task reads it
    logged: LoggedReply
    rating: float | None


def exchanges_of(row: DataRow) -> list[Exchange]:
    """Returns one for a row with a reply's column, one for each reply in a transcript, and none if it has no reply."""
    if column := next((name for name in _REPLY_COLUMNS if extra(row, name) is not None), None):
        fields = {name: value for name, value in row.fields.items() if name != column}
        if column != "answer" or not _turns(row)[1]:
            return [_with_columns(replace(row, fields=fields), _text(extra(row, column), row, column))]
    return list(islice(_in_transcript(row), MAX_EXCHANGES))


def no_reply(row: DataRow) -> UserError:
    return UserError(
        f"{row.origin}: there is no reply. Fill `response`, or give a transcript with the assistant's turns in "
        f"`messages`; this row has {shorten(', '.join(row.fields), 200)}."
    )


def _turns(row: DataRow) -> tuple[Sequence[Any], list[int]]:
    """Returns a transcript, and the positions of the replies in it. A turn that only calls a tool is none."""
    turns = next((one for name in _TRANSCRIPT_COLUMNS if isinstance(one := row.fields.get(name), list)), [])
    asked = next((at for at, turn in enumerate(turns) if _role(turn) == "user"), len(turns))
    replies = (at for at in range(asked, len(turns)) if _role(turns[at]) == "assistant")
    return turns, [at for at in replies if not is_missing(turns[at].get("content"))]


def _in_transcript(row: DataRow) -> Iterator[Exchange]:
    turns, replies = _turns(row)
    others = {name: value for name, value in row.fields.items() if name not in _TRANSCRIPT_COLUMNS}
    for at in replies:
        own = DataRow({**others, "prompt": turns[:at]}, f"{row.origin}, message {at + 1}")
        reply = _text(turns[at]["content"], own, "content")
        if at + 1 == len(turns):  # the row's own columns speak of its last reply
            yield _with_columns(own, reply)
        elif _role(turns[at + 1]) == "user":
            said = _text(turns[at + 1].get("content"), own, "content")
            yield Exchange(own, LoggedReply(reply, said, tone_of_text(said, is_next_message=True)), None)


def _with_columns(row: DataRow, reply: str) -> Exchange:
    column = next((name for name in (*FEEDBACK_COLUMNS, "comment", "critique") if extra(row, name) is not None), "")
    feedback, correction, cell = (_text(extra(row, name), row, name) for name in (column, "correction", "rating"))
    try:
        rating = read_rating(cell)
    except ValueError:
        raise UserError(f"{row.origin}: `rating` is {shorten(repr(cell), 60)}. Use a number, up or down.") from None
    with suppress(ValueError):  # a thumb or stars may stand in place of words
        if rating is None and (isinstance(given := read_rating(feedback), Tone) or (given is not None and given <= 10)):
            feedback, rating = "", given
    if correction and correction != reply:
        return Exchange(row, LoggedReply(reply, feedback, Tone.COMPLAINT, correction), None)
    if isinstance(rating, Tone):
        return Exchange(row, LoggedReply(reply, feedback, rating), None)
    return Exchange(row, LoggedReply(reply, feedback, tone_of_text(feedback)), rating)


def _text(value: Any, row: DataRow, column: str) -> str:
    if isinstance(value, list) and value and _role(value[-1]):
        value = value[-1]
    text = text_of(value.get("content", value) if isinstance(value, Mapping) else value, f"{row.origin}: `{column}`")
    if not (text is None or isinstance(text, str | int | float)):
        raise UserError(f"{row.origin}: `{column}` must be text, not {shorten(repr(value), 60)}.")
    text = "" if text is None else str(text).strip()
    if len(text) > MAX_CHARACTERS:
        raise UserError(f"{row.origin}: `{column}` is over the limit of {MAX_CHARACTERS:,} characters. Shorten it.")
    check_unicode(text, f"{row.origin}: `{column}`")
    return text


def _role(turn: Any) -> str:
    return str(turn.get("role") or "").strip().lower() if isinstance(turn, Mapping) else ""
