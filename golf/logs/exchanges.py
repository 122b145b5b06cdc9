"""Reads a log's record as exchanges, each a prompt with the reply that was sent, and as notes on a reply."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from golf.core.errors import UserError
from golf.core.text import shorten
from golf.core.types import DataRow
from golf.data.cells import check_unicode, is_missing, structure_in
from golf.data.conversations import PROMPT_COLUMNS, SYSTEM_COLUMNS, conversation_of
from golf.data.messages import read_message
from golf.logs.formats import FORMATS, LogFormat, Record, find, first, format_of
from golf.logs.ratings import Share, read_rating
from golf.tasks.log_settings import FeedbackSettings

MAX_EXCHANGES = 100  # of one transcript; each holds all turns before it
MAX_CHARACTERS = 200_000  # of a reply, or of what was said about it

_NOTHING = ("", "-", "--", "—", "n/a", "na", "<na>", "#n/a", "none", "null", "nan")
_NAMES_A_CORRECTION = re.compile("corrected|correction|rewrit|improved|edited")
_WRAPPERS = (
    *("messages", "choices", "generations", "message", "kwargs", "content"),
    *("input", "question", "query", "prompt", "output", "answer", "response", "text"),
)
_MESSAGE_KEYS = ("role", "content", "tool_calls", "tool_call_id", "name", "reasoning_content", "tools")


class Note(NamedTuple):
    kind: str  # rating, comment or correction
    name: str  # of the question that it answers
    text: str


class Exchange(NamedTuple):
    row: DataRow  # with the prompt alone, as any task reads it
    reply: str
    notes: Sequence[Note]
    ids: Sequence[str] = ()
    next_message: str = ""


class Remarks(NamedTuple):
    """Feedback that stands apart from its reply."""

    about: str
    notes: Sequence[Note]
    replaces: bool


def format_for(row: DataRow, settings: FeedbackSettings) -> tuple[str, LogFormat]:
    """The user's own paths go on top of the format."""
    name = settings.format or ("argilla" if first(row.fields, "*.responses") else format_of(row.fields))
    if name not in FORMATS:
        raise UserError(f"tasks.feedback.format is {name!r}. Use one of: {', '.join(FORMATS)}.")
    paths: dict[str, Any] = settings.fields
    return name, replace(FORMATS[name], **paths) if paths else FORMATS[name]


def entries_in(row: DataRow, layout: LogFormat) -> list[Exchange | Remarks]:
    """Returns none for a record that has neither a reply nor the id of one."""
    try:
        return [
            entry for record in layout.records(row.fields) for entry in _entries(DataRow(record, row.origin), layout)
        ]
    except (AttributeError, LookupError, TypeError) as error:
        raise UserError(f"{row.origin}: it is not laid out as its tool exports it ({error!r}).") from None


def no_reply(row: DataRow) -> UserError:
    return UserError(
        f"{row.origin}: there is no reply. Fill `response`, give a transcript in `messages`, or name the place with "
        f"tasks.feedback.fields.response; this row has {shorten(', '.join(row.fields), 200)}."
    )


def _entries(row: DataRow, layout: LogFormat) -> Iterator[Exchange | Remarks]:
    record, notes = row.fields, list(_notes(row.fields, layout, row.origin))
    if (prompt := first(record, layout.prompt)) is None:
        if (about := first(record, layout.about)) is not None:
            yield Remarks(str(about), notes, layout.latest_counts)
        return
    ids = [str(value) for path in layout.id.split() for _, value in find(record, path)]
    if layout.is_wrapped:
        row = replace(row, fields={"prompt": _unwrapped(prompt)})
    elif not any(record.get(name) is prompt for name in PROMPT_COLUMNS):
        row = replace(row, fields={**record, "prompt": structure_in(prompt) if "role" in str(prompt)[:30] else prompt})
    column = next((path for path in layout.response.split() if first(record, path) is not None), None)
    if column and not (column == "answer" and isinstance(prompt, list) and _role(prompt[-1]) == "assistant"):
        reply = first(record, column)
        own = replace(row, fields={name: value for name, value in row.fields.items() if name != column})
        yield Exchange(
            own, _text(_unwrapped(reply) if layout.is_wrapped else reply, f"{row.origin}: `{column}`"), notes, ids
        )
    else:
        yield from _in_transcript(row, notes, ids)


def _in_transcript(row: DataRow, notes: Sequence[Note], ids: Sequence[str]) -> Iterator[Exchange]:
    """The record's own feedback is about its last reply. A turn that calls a tool is no reply."""
    whole = conversation_of(row, may_prefill=False)
    turns = [{key: turn[key] for key in _MESSAGE_KEYS if key in turn} for turn in whole.messages]
    others = {name: value for name, value in row.fields.items() if name not in (*PROMPT_COLUMNS, *SYSTEM_COLUMNS)}
    replies = [at for at in whole.targets if turns[at]["content"].strip() and "tool_calls" not in turns[at]]
    for at in replies[-MAX_EXCHANGES:]:
        own = DataRow({**others, "prompt": turns[:at]}, f"{row.origin}, message {at + 1}")
        said = [*_notes(whole.messages[at], FORMATS["plain"], own.origin), *(notes if at == replies[-1] else ())]
        following = turns[at + 1]["content"] if turns[at + 1 :] and turns[at + 1]["role"] == "user" else ""
        yield Exchange(
            own,
            _text(turns[at]["content"], own.origin),
            said,
            ids if at == replies[-1] else (),
            _text(following, own.origin),
        )


def _notes(record: Record, layout: LogFormat, origin: str) -> Iterator[Note]:
    holders = [item for _, found in find(record, layout.notes) for item in found] if layout.notes else [record]
    for holder in holders:
        named = str(first(holder, layout.name) or "")
        for kind in ("rating", "comment", "correction"):
            path = next((path for path in getattr(layout, kind).split() if first(holder, path) is not None), None)
            for key, value in find(holder, path) if path else ():
                name = key or named or str(path)
                for item in (
                    _ratings_in(value) if kind == "rating" else _texts_in(value, kind, layout, f"{origin}: `{name}`")
                ):
                    if str(item).strip().lower() not in _NOTHING:
                        yield _note(kind, name, str(item))


def _note(kind: str, name: str, text: str) -> Note:
    """A thumb may stand in place of words, and a tool's free question may ask for the right reply."""
    if kind == "comment" and isinstance(read_rating(text), Share):
        return Note("rating", name, text)
    return Note("correction" if kind == "comment" and _NAMES_A_CORRECTION.search(name) else kind, name, text)


def _ratings_in(value: Any) -> Iterator[Any]:
    if isinstance(value := structure_in(value), list | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _ratings_in(item)
    elif not is_missing(value):
        yield shorten(str(value), 100)


def _texts_in(value: Any, kind: str, layout: LogFormat, where: str) -> Iterator[str]:
    """Where ratings and comments share a path, as in Argilla, only texts are comments."""
    value = (
        _unwrapped(value) if layout.is_wrapped else structure_in(value) if layout.rating == layout.comment else value
    )
    for item in value if isinstance(value, list) and not _role(value[-1] if value else None) else [value]:
        if not (kind == "comment" and isinstance(item, Mapping)) and (
            layout.rating != layout.comment or isinstance(item, str)
        ):
            yield _text(item, where)


def _unwrapped(value: Any) -> Any:
    """Finds the text or the messages in what an application passed to its model, or got from it."""
    if isinstance(value, str) and value.startswith('"'):
        value = next(iter(decoded), value) if isinstance(decoded := structure_in(f"[{value}]"), list) else value
    inner = structure_in(value)
    if isinstance(inner, list) and inner:
        items = [*map(_unwrapped, inner)]
        return items if all(map(_role, items)) else items[0] if len(items) == 1 and items != inner else value
    if not isinstance(inner, Mapping):
        return value
    fields = {str(key).removeprefix("message."): item for key, item in inner.items()}
    if role := fields.get("role") or (fields.get("type") in ("human", "ai", "system", "tool") and fields["type"]):
        return {key: fields[key] for key in (*_MESSAGE_KEYS, "parts") if fields.get(key)} | {"role": role}
    key = next((key for key in _WRAPPERS if fields.get(key)), None)
    return _unwrapped(fields[key]) if key else value


def _text(value: Any, where: str) -> str:
    if isinstance(value, list) and value and _role(value[-1]):
        value = value[-1]
    if isinstance(value, Mapping | list):
        value = read_message(
            {"role": "assistant", **(value if isinstance(value, Mapping) else {"content": value})}, where
        )
        if "tool_calls" in value:
            raise UserError(f"{where} calls a tool, and so is no reply to learn from.")
        value = value["content"]
    text = "" if value is None else str(value).strip()
    if len(text) > MAX_CHARACTERS:
        raise UserError(f"{where} is over the limit of {MAX_CHARACTERS:,} characters. Shorten it.")
    check_unicode(text, where)
    return text


def _role(turn: Any) -> str:
    return str(turn.get("role") or "").strip().lower() if isinstance(turn, Mapping) else ""
