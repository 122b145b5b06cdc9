"""Turns one record of any format into a row: tidy column names, and limits on size and nesting."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import IO, Any

from golf.core.errors import UserError
from golf.core.types import DataRow
from golf.data import conversations, decoding

# LiveCodeBench's largest rows hold tens of megabytes of tests.
MAX_ROW_CHARACTERS = 512 * 2**20
MAX_NESTING = 64
MAX_EMPTY_LINES = 2_000_000  # in a row; a spreadsheet can pad a file with about a million

#: A record with one of these names in it is a header or a row, rather than a title or a wrapper.
PROMPT_COLUMNS = frozenset({*conversations.PROMPT_COLUMNS, "question_content"})
#: Columns that hold an object, whose keys may also be columns of their own: `reward_model.ground_truth`.
SECTIONS = ("reward_model", "extra_info")
#: How a list of objects begins, in JSON or as Python prints it.
LIST_OF_OBJECTS = re.compile(r"""\s*\[\s*\{\s*["']""")

_MESSAGE_KEYS = ({"role", "content"}, {"role", "tool_calls"}, {"role", "parts"}, {"from", "value"})
_FIRST_MESSAGE = re.compile(r"""\s*\[\s*\{\s*["']role["']:\s*["'](system|user)["'],\s*["']content["']""")
_TEXT_AFTER_A_LIST = re.compile(r"\}\s*\]\s*\S")


@lru_cache(maxsize=1024)
def column_name(name: str) -> str:
    return "_".join(name.lower().split())


def data_row(record: Any, origin: str, prompt_column: str = "prompt") -> DataRow:
    if not isinstance(record, Mapping):
        raise UserError(f'{origin}: a row must be an object, such as {{"question": "...", "answer": "..."}}.')
    _check_limits(record, origin)
    fields: dict[str, Any] = {}
    for name, value in record.items():
        column = column_name(name)
        if column in fields:
            raise UserError(f"{origin}: two columns are named `{column}`. Rename or remove one.")
        is_conversation = column in ("prompt", "messages", "conversations", "conversation", "completion", prompt_column)
        fields[column] = _conversation_in(value, column, origin) if is_conversation else value
    for column in [name for name in fields if "." in name]:
        section, _, key = column.partition(".")
        if section in SECTIONS:
            inner = fields.get(section) or {}
            if isinstance(inner, str) and inner.lstrip().startswith("{"):
                inner = decoded_cell(inner, section, origin)
            if not isinstance(inner, dict) or key in inner:
                raise UserError(f"{origin}: the columns `{section}` and `{column}` overlap. Remove one.")
            inner[key] = fields.pop(column)
            fields[section] = inner
    return DataRow(fields, origin)


def decoded_cell(cell: str, column: str, origin: str) -> Any:
    try:
        return decoding.json_or_literal(cell)
    except ValueError as error:
        raise UserError(f"{origin}: `{column}` starts like JSON but {error}. Check its quotes and brackets.") from None


def _conversation_in(cell: Any, column: str, origin: str) -> Any:
    """Decodes messages that were saved as text. A prompt that only quotes some JSON stays text."""
    if not (isinstance(cell, str) and LIST_OF_OBJECTS.match(cell)):
        return cell
    try:
        items = decoded_cell(cell, column, origin)
    except UserError:
        if _FIRST_MESSAGE.match(cell) and not _TEXT_AFTER_A_LIST.search(cell):
            raise
        return cell
    are_messages = all(isinstance(item, dict) and any(keys <= item.keys() for keys in _MESSAGE_KEYS) for item in items)
    return items if are_messages else cell


def lines(file: IO[str], name: str, marks: str = decoding.JSON_MARKS) -> Iterator[str]:
    """Refuses a line that is over a row's limits before it is decoded, which takes many times the memory."""
    last_filled, padding = 0, f"{marks} \t\r\n"
    for number, line in enumerate(iter(lambda: file.readline(MAX_ROW_CHARACTERS + 1), ""), 1):
        if len(line) > MAX_ROW_CHARACTERS:
            raise too_large(f"{name}, line {number}")
        if len(line) > decoding.MAX_VALUES and decoding.has_too_many_values(line, marks):
            raise too_many_values(f"{name}, line {number}")
        if line.lstrip(padding):
            last_filled = number
        elif number - last_filled > MAX_EMPTY_LINES:
            raise UserError(f"{name}, line {last_filled + 1}: over {MAX_EMPTY_LINES:,} empty lines begin. Remove them.")
        yield line


def too_large(origin: str) -> UserError:
    return UserError(f"{origin}: the row is over the limit of {MAX_ROW_CHARACTERS:,} characters. Shorten or remove it.")


def too_many_values(origin: str) -> UserError:
    return UserError(f"{origin}: the row is over the limit of {decoding.MAX_VALUES:,} values. Shorten or remove it.")


def too_deep(origin: str) -> UserError:
    return UserError(f"{origin}: lists and objects are nested more than {MAX_NESTING} deep. Flatten them.")


def _check_limits(record: Mapping[str, Any], origin: str) -> None:
    level, characters, values = list(record.values()), 0, len(record)
    for _ in range(MAX_NESTING):
        below: list[Any] = []
        for value in level:
            if isinstance(value, str | bytes):
                characters += len(value)
            elif isinstance(value, dict):
                below.extend(value.values())
            elif isinstance(value, list):
                below.extend(value)
        if characters > MAX_ROW_CHARACTERS:
            raise too_large(origin)
        if (values := values + len(below)) > decoding.MAX_VALUES:
            raise too_many_values(origin)
        if not below:
            return
        level = below
    raise too_deep(origin)
