"""The one reader of a row's conversation, for training, SFT, logs, scoring and evaluation."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from golf.core.errors import UserError
from golf.core.text import shorten
from golf.core.types import DataRow, Message
from golf.data.cells import TEXT_ONLY, check_unicode, is_missing, structure_in
from golf.data.messages import LOSS_FLAGS, read_message, read_tools, untemplated, without_closer

QUESTION_COLUMNS = ("question", "problem", "instruction")
PROMPT_COLUMNS = ("prompt", "question", "problem", "messages", "conversations", "conversation", "instruction")
COMPLETION_COLUMNS = ("completion", "output", "response")
SYSTEM_COLUMNS = ("system", "system_prompt")
_CONTEXT_COLUMNS = ("context", "passage")
_MEDIA_COLUMN = re.compile(r"(image|video|audio)(s|_\d+|_url|_path)?")
_MEDIA_FILE = re.compile(r"^data:\w+/|^https?://|\.(png|jpe?g|gif|webp|bmp|tiff?|svg|mp[34]|wav|flac)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Conversation:
    messages: Sequence[Message]
    targets: Sequence[int]  # the places of the assistant's turns that may be trained on

    @property
    def prompt(self) -> list[Message]:
        """What the model answers: all but the assistant's closing turns, which are the row's own answer."""
        end = max(place for place, message in enumerate(self.messages) if message["role"] != "assistant")
        return [dict(message) for message in self.messages[: end + 1]]


def conversation_of(
    row: DataRow, columns: Sequence[str] = PROMPT_COLUMNS, completions: Sequence[str] = (), may_prefill: bool = True
) -> Conversation:
    """Reads the first of `columns` that is filled, with the row's system text, context and tools.

    The first of `completions` that is filled follows it, and then holds the only targets. With `may_prefill`, an
    assistant's message at the end of `prompt` opens the reply, as in TRL.
    """
    column = prompt_column_of(row, columns)
    where = f"{row.origin}: `{column}`"
    messages = _messages(row.fields[column], "user", where, row if column in QUESTION_COLUMNS else None)
    if not any(message["role"] == "user" and not is_missing(message["content"]) for message in messages):
        raise UserError(f"{where} asks nothing. Give it a message with the role `user` and some text.")
    messages = with_system_text(row, messages)
    asking = next(message for message in reversed(messages) if message["role"] == "user")
    if tools := read_tools(row.fields.get("tools"), f"{row.origin}: `tools`"):
        asking["tools"] = tools

    last = messages[-1]
    is_open = last.pop("prefix", False) or last.pop("partial", False) or (may_prefill and column == "prompt")
    prefill = messages.pop()["content"] if is_open and last["role"] == "assistant" and "tool_calls" not in last else ""
    first_target = next(place for place, message in enumerate(messages) if message["role"] == "user")
    if name := next((name for name in completions if not is_missing(row.fields.get(name))), None):
        first_target, reply = len(messages), _messages(row.fields[name], "assistant", f"{row.origin}: `{name}`")
        messages += [{**turn, "content": prefill * (not place) + turn["content"]} for place, turn in enumerate(reply)]
    elif prefill:
        asking["prefill"] = prefill
    is_trained = [_pop_loss_flags(message) for message in messages]
    turns = range(first_target, len(messages))
    return Conversation(messages, [at for at in turns if messages[at]["role"] == "assistant" and is_trained[at]])


def prompt_column_of(row: DataRow, columns: Sequence[str] = PROMPT_COLUMNS) -> str:
    """Where `data.prompt_key` has copied a column into `prompt`, that column's own name says how to read it."""
    if not (filled := [name for name in columns if not is_missing(row.fields.get(name))]):
        raise UserError(
            f"{row.origin}: there is no prompt. Fill one of the columns {', '.join(columns)}; "
            f"this row has {shorten(', '.join(row.fields), 200)}."
        )
    return next(name for name in reversed(filled) if row.fields[name] is row.fields[filled[0]])


def with_system_text(row: DataRow, messages: list[Message]) -> list[Message]:
    """Puts the row's system text before `messages`. Refuses a row whose question needs more than text."""
    for column, value in row.fields.items():
        if _MEDIA_COLUMN.fullmatch(str(column)) and _holds_media(column, value):
            raise UserError(f"{row.origin}: `{column}` is filled. {TEXT_ONLY} Remove the row, or empty that column.")
    text = system_text_of(row)
    if not text or any(turn["role"] in ("system", "developer") and text in turn["content"] for turn in messages):
        return messages
    check_unicode(text, f"{row.origin}: the system text")
    return with_system_message(messages, text)


def with_system_message(messages: Sequence[Message], text: str, first: bool = False) -> list[Message]:
    """Adds the text to the system message, after what that has, unless it must come `first`."""
    opening, *rest = messages
    if opening["role"] != "system":
        return [{"role": "system", "content": text}, *messages]
    parts = [text, opening["content"]] if first else [opening["content"], text]
    return [{**opening, "content": "\n\n".join(parts)}, *rest]


def system_text_of(row: DataRow) -> str:
    texts = (row.fields.get(column) for column in SYSTEM_COLUMNS)
    return next((text.strip() for text in texts if isinstance(text, str) and not is_missing(text)), "")


def _messages(cell: Any, role: str, where: str, beside: DataRow | None = None) -> list[Message]:
    """Bare text is one message of `role`. A question takes the history and the context that stand `beside` it."""
    if isinstance(cell, str) and role == "user":
        cell = untemplated(cell) or [*_history(beside), {"role": role, "content": _with_context(cell, beside)}]
    elif isinstance(cell, str | int | float) and role == "assistant":
        cell = [{"role": role, "content": without_closer(str(cell))}]
    elif isinstance(cell, Mapping) and role == "assistant":
        cell = [cell]
    if not isinstance(cell, list | tuple):
        raise UserError(f"{where} must be text or a list of messages, not {shorten(repr(cell), 60)}.")
    messages = [read_message(item, f"{where}, message {number},") for number, item in enumerate(cell, 1)]
    if [message["role"] for message in messages] == ["user"] and (inner := untemplated(messages[0]["content"])):
        return _messages(inner, role, where)
    return messages


def _with_context(question: str, row: DataRow | None) -> str:
    """A passage goes before the question, and Alpaca's `input` after it."""

    def texts(*columns: str) -> list[str]:
        cells = [row.fields.get(column) for column in columns] if row else []
        items = (item for cell in cells for item in (cell if isinstance(cell, list | tuple) else [cell]))
        found = (str(item).strip() for item in items if isinstance(item, str | int | float) and not is_missing(item))
        return [
            text for text in found if not re.search(rf"(?<!\w){re.escape(text[:1000])}", question) or len(text) < 20
        ]

    return "\n\n".join([*texts(*_CONTEXT_COLUMNS), question, *texts("input")])


def _history(row: DataRow | None) -> list[Message]:
    """Alpaca's earlier turns are pairs of texts."""
    pairs = structure_in(row.fields.get("history")) if row else None
    if not (isinstance(pairs, list) and all(isinstance(pair, list) and len(pair) == 2 for pair in pairs)):
        return []
    return [
        {"role": role, "content": text}
        for pair in pairs
        for role, text in zip(("user", "assistant"), pair, strict=True)
    ]


def _pop_loss_flags(message: Message) -> bool:
    flags = [message.pop(key) for key in LOSS_FLAGS if key in message]
    return all(str(flag).lower() not in ("0", "0.0", "false") for flag in flags)


def _holds_media(column: str, value: Any) -> bool:
    """Text under `image` can also name a container, or be a number."""
    if isinstance(value, str):
        is_filled = value.strip().lower() not in ("", "[]", "null", "none", "nan")
        return is_filled and (column.endswith("s") or bool(_MEDIA_FILE.search(value)))
    if isinstance(value, Mapping | list | tuple):
        return not all(map(is_missing, value.values() if isinstance(value, Mapping) else value))
    return not (value is None or isinstance(value, int | float))
