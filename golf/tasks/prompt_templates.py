"""Builds a prompt from a row's columns and a template, such as `Spell {word} backwards.`"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from golf.core.errors import UserError
from golf.core.settings import select
from golf.core.text import shorten
from golf.core.types import DataRow, Message
from golf.data.cells import is_missing
from golf.data.conversations import PROMPT_COLUMNS, with_system_message
from golf.data.records import column_name
from golf.tasks.rows import messages_of

# Any other braces stay, so that `\boxed{}` and JSON need no escapes.
_FIELD = re.compile(r"\{(\{[^{}]*\})\}|\{([^\W\d][\w.-]*)\}")


def template_columns(template: str) -> list[str]:
    return [found[2] for found in _FIELD.finditer(template) if found[2]]


def check_template(template: str | None, setting: str) -> None:
    if template is not None and not template_columns(template):
        raise UserError(f"{setting} names no column, so all prompts would be the same. Write one as {{question}}.")


def with_template(row: DataRow, template: str | None) -> DataRow:
    """Returns the row with the filled template as its `prompt`, or as the last request of its conversation."""
    if template is None:
        return row
    column = next((name for name in PROMPT_COLUMNS if not is_missing(row.fields.get(name))), "")
    if not isinstance(row.fields.get(column), list | tuple):
        return replace(row, fields={**row.fields, "prompt": _filled(template, row.fields, row.origin)})
    messages = messages_of(DataRow({column: row.fields[column]}, row.origin))
    asking = next(message for message in reversed(messages) if message["role"] == "user")
    asking["content"] = _filled(template, {**row.fields, column: asking["content"]}, row.origin)
    return replace(row, fields={**row.fields, "prompt": messages})


def with_system_prompt(messages: Sequence[Message], text: str | None) -> Sequence[Message]:
    """Puts the text first, before any system text that the row has itself."""
    return with_system_message(messages, text, first=True) if text else messages


def _filled(template: str, fields: Mapping[str, Any], origin: str) -> str:
    def fill(found: re.Match[str]) -> str:
        if found[1]:
            return found[1]
        for name in (found[2], column_name(found[2])):  # a file's columns are read in lower case
            if (value := fields.get(name, select(fields, name))) is not None:
                return str(value)
        raise UserError(
            f"{origin}: the prompt template needs a column `{found[2]}`; this row has "
            f"{shorten(', '.join(fields), 200)}. For the braces themselves, write {{{found[0]}}}."
        )

    return _FIELD.sub(fill, template)
