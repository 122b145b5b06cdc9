"""Finds the parts of a row that all tasks share, in verl's layout or in plain columns."""

from collections.abc import Mapping, Sequence
from typing import Any

from golf.core.errors import UserError
from golf.core.text import shorten
from golf.core.types import DataRow, Message, Problem
from golf.data.cells import check_unicode, is_missing
from golf.data.conversations import PROMPT_COLUMNS, conversation_of, system_text_of
from golf.data.decoding import texts_in
from golf.data.records import decoded_cell
from golf.tasks.options import options_in, with_options

MAX_PROMPT_CHARACTERS = 4_000_000  # about a million tokens

# A token is about 4 characters. Tokenising takes a hundred times the text's memory, so length is judged first.
_MAX_CHARACTERS_A_TOKEN, _ALWAYS_TOKENISED_CHARACTERS = 32, 100_000


def has_text_prompt(row: DataRow) -> bool:
    cells = (row.fields.get(name) for name in PROMPT_COLUMNS)
    return isinstance(next((cell for cell in cells if not is_missing(cell)), None), str)


def messages_of(row: DataRow, columns: Sequence[str] = PROMPT_COLUMNS) -> list[Message]:
    """Returns the prompt that the model answers."""
    return with_row_options(row, conversation_of(row, columns).prompt)


def with_row_options(row: DataRow, messages: Sequence[Message]) -> list[Message]:
    """Adds a multiple-choice row's options to the last request, unless that lists them already."""
    messages = [dict(message) for message in messages]
    if options := options_in(row):
        asking = next(message for message in reversed(messages) if message["role"] == "user")
        check_unicode("".join(options.values()), f"{row.origin}: an option")
        asking["content"] = with_options(asking["content"], options, ground_truth_of(row))
    return messages


def prompt_characters(messages: Sequence[Message]) -> int:
    return sum(len(message["content"]) for message in messages)


def check_prompt_length(problem: Problem) -> None:
    """For commands that have no limit in tokens, and so cannot leave a prompt out."""
    if (size := prompt_characters(problem.messages)) > MAX_PROMPT_CHARACTERS:
        raise UserError(
            f"{problem.row.origin}: the prompt has {size:,} characters, and the limit is {MAX_PROMPT_CHARACTERS:,}. "
            "Shorten or remove it."
        )


def character_limit(max_tokens: float) -> int:
    """Returns the length beyond which a prompt counts as over `max_tokens` without being tokenised."""
    return max(_ALWAYS_TOKENISED_CHARACTERS, int(min(_MAX_CHARACTERS_A_TOKEN * max_tokens, MAX_PROMPT_CHARACTERS)))


def ground_truth_of(row: DataRow, columns: Sequence[str] = ("ground_truth", "answer")) -> Any:
    """Returns `reward_model.ground_truth`, else the first of `columns` that is filled, else None."""
    candidates = [_section(row, "reward_model").get("ground_truth"), *(row.fields.get(name) for name in columns)]
    return next((value for value in candidates if not is_missing(value)), None)


def interpreted_cells(row: DataRow) -> list[Any]:
    """Returns what the row's prompt and reference gain from cells that are not taken literally. Most rows have none."""
    lists = [texts_in(cell) for cell in _reference_cells(row) if texts_in(cell) is not cell]
    return [found for found in (system_text_of(row), options_in(row), *lists) if found]


def _reference_cells(row: DataRow) -> list[Any]:
    section = row.fields.get("reward_model")
    cells = [row.fields.get(column) for column in ("ground_truth", "answer", "final_answer", "reference")]
    return [*cells, section.get("ground_truth") if isinstance(section, Mapping) else None]


def data_source_of(row: DataRow, default: str) -> str:
    value = row.fields.get("data_source")
    if is_missing(value):
        return default
    if not isinstance(value, str):
        raise UserError(f"{row.origin}: `data_source` must be a name, not {shorten(repr(value), 60)}.")
    return value.strip()


def extra(row: DataRow, key: str) -> Any:
    """Returns `extra_info[key]`, else the column `key`, else None."""
    candidates = (_section(row, "extra_info").get(key), row.fields.get(key))
    return next((value for value in candidates if not is_missing(value)), None)


def _section(row: DataRow, column: str) -> Mapping[str, Any]:
    value = row.fields.get(column)
    if is_missing(value):
        return {}
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = decoded_cell(value, column, row.origin)
    if not isinstance(value, Mapping):
        raise UserError(f"{row.origin}: `{column}` must be an object with named keys, not {shorten(repr(value), 60)}.")
    return value
