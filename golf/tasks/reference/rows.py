"""Reads a row's prompt and references: verl's layout, plain columns, a finished conversation or BLEUBERI's columns."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from golf.core.errors import UserError
from golf.core.text import shorten
from golf.core.types import DataRow, Message
from golf.data.cells import check_unicode, is_missing
from golf.data.conversations import conversation_of
from golf.data.decoding import bounded_json, texts_in
from golf.data.records import column_name
from golf.tasks.reference.answer import answer_of
from golf.tasks.reference.settings import ReferenceSettings
from golf.tasks.rows import extra, ground_truth_of, messages_of, with_row_options

GOLD = "gold"  # BLEUBERI's name for a data set's own answer
MAX_REFERENCES = 100
MAX_CHARACTERS = 500_000  # of one reference or answer

_COLUMNS = ("references", "reference", "ground_truth", "answer")
_LIST_COLUMNS = ("references", "ground_truth")
_MODEL_PREFIX = "ref_output_"


@dataclass(frozen=True)
class Example:
    messages: Sequence[Message]
    references: Sequence[tuple[str, str]]  # each as its model and its text
    missing: Sequence[str]  # the models whose answers must still be collected
    origin: str

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(text for _, text in self.references))

    def joined(self, other: "Example") -> "Example":
        """Adds the references of another row with the same prompt, as far as there is room."""
        references = list(dict.fromkeys([*self.references, *other.references]))[:MAX_REFERENCES]
        return replace(self, references=references, missing=[name for name in self.missing if name in other.missing])


def example_of(row: DataRow, settings: ReferenceSettings) -> Example:
    own = ground_truth_of(row, _COLUMNS)
    if isinstance(own, str) and row.fields.get("references") == own:
        own = _list_in_cell(own)
    if own == ground_truth_of(row, _LIST_COLUMNS):  # under `reference` or `answer`, a list answers a request for JSON
        own = texts_in(own)
    messages, own = _first_exchange(row) if own is None else (messages_of(row), own)
    found = _by_model(row, own)
    wanted = list(dict.fromkeys(settings.ref_models or found))
    references = [(model, text) for model in wanted for text in found.get(column_name(model), ())]
    missing = [model for model in wanted if column_name(model) not in found]
    if not wanted or GOLD in missing:
        raise UserError(
            f"{row.origin}: there is no reference. Put a text or a list of texts in `references` or "
            "`reward_model.ground_truth`, or name a model to collect them from in ref_models."
        )
    if missing and not settings.collect.enable:
        present = shorten(", ".join(found), 200) or "none"
        raise UserError(
            f"{row.origin}: there is no reference from {missing[0]}; it has {present}. "
            f"Fill `{_MODEL_PREFIX}{missing[0]}`, or collect it with tasks.reference.collect.enable=true "
            "(in golf data: --collect)."
        )
    if len(references) > MAX_REFERENCES:
        raise UserError(f"{row.origin}: there are {len(references)} references. Keep at most {MAX_REFERENCES}.")
    return Example(messages, references, missing, row.origin)


def has_references(row: DataRow) -> bool:
    """Whether it has a column of them. An `answer` may be no more than the result of the row's own reply."""
    by_models = any(column.startswith(_MODEL_PREFIX) for column in row.fields)
    return by_models or ground_truth_of(row, _COLUMNS[:-1]) is not None


def _first_exchange(row: DataRow) -> tuple[list[Message], Any]:
    """As in BLEUBERI, a finished conversation is cut at the assistant's first turn, which is the reference."""
    whole = conversation_of(row, completions=("completion", "output"), may_prefill=False)
    replies = [place for place in whole.targets if whole.messages[place]["content"]]
    if not replies or whole.messages[-1]["role"] != "assistant":
        return messages_of(row), None
    return with_row_options(row, whole.messages[: replies[0]]), whole.messages[replies[0]]["content"]


def _list_in_cell(cell: str) -> Any:
    """A spreadsheet can hold a list only as JSON."""
    with suppress(ValueError):
        if isinstance(value := bounded_json(cell), list):
            return value
    return cell


def _by_model(row: DataRow, own: Any) -> dict[str, list[str]]:
    values = _listed(own)
    models = extra(row, "ref_models")  # `golf data` writes down whose each reference is
    if not isinstance(models, list) or len(models) != len(values):
        models = [GOLD] * len(values)
    named = list(zip(models, values, strict=True))
    for column, cell in row.fields.items():
        if column.startswith(_MODEL_PREFIX):
            named += [(column.removeprefix(_MODEL_PREFIX), value) for value in _listed(cell)]
    found = defaultdict(list)
    for model, value in named:
        if text := _text(value, row.origin):
            found[column_name(str(model))].append(text)
    return dict(found)


def _listed(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def _text(value: Any, origin: str) -> str:
    if is_missing(value):
        return ""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise UserError(f"{origin}: a reference must be text, not {shorten(repr(value), 60)}.")
    text = str(value)
    if len(text) > MAX_CHARACTERS:
        raise UserError(f"{origin}: a reference is over the limit of {MAX_CHARACTERS:,} characters. Shorten it.")
    check_unicode(text, f"{origin}: a reference")
    return answer_of(text)
