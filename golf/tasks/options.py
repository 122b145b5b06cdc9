"""A multiple-choice row's options, which data sets keep in a column apart from the question."""

import re
from collections.abc import Mapping
from string import ascii_uppercase
from typing import Any

from golf.core.errors import UserError
from golf.core.types import DataRow
from golf.data.cells import structure_in
from golf.data.decoding import texts_in
from golf.data.records import PROMPT_COLUMNS

_COLUMNS = ("options", "choices")
_AS_WRITTEN = ""  # the label of a cell that spells out all the options itself
_LABEL = r"\(?{}[).:\]]"  # `A.`, `A)` or `(A)`
_ANY_LABEL_AT_THE_END = re.compile(r"(?:(?<!\w)[A-Za-z][).:\]]|(?:^|\n) *(?:[-*]|\d+[).:]))[\s$*\\}]*\Z")


def options_in(row: DataRow) -> dict[str, str]:
    """Returns each option under its label. A column of that name which holds something else gives none."""
    return next(filter(None, (_labelled(structure_in(texts_in(row.fields.get(column)))) for column in _COLUMNS)), {})


def with_options(question: str, options: Mapping[str, str], answer: Any) -> str:
    """Lists the options below the question, unless it lists them already.

    If the answer is an option's text, they get no letters, since the model would answer with one.
    """
    if _AS_WRITTEN in options:
        return question if options[_AS_WRITTEN] in question else f"{question.rstrip()}\n{options[_AS_WRITTEN]}"
    if all(_is_listed(text, question) for text in options.values()):
        return question
    by_text = str(answer).strip() in options.values() and str(answer).strip() not in options
    lines = (f"- {text}" if by_text else f"{label}. {text}" for label, text in options.items())
    return "\n".join([question.rstrip(), *lines])


def check_answer_names_an_option(row: DataRow, answer: Any) -> None:
    """Refuses an option's position as the answer: some data sets count from 0, and others from 1."""
    options, text = options_in(row), str(answer).strip()
    if len(options) < 2 or text in options or text not in map(str, range(len(options) + 1)):
        return
    prompts = [row.fields.get(column) for column in PROMPT_COLUMNS]
    turns = [turn for cell in prompts if isinstance(cell, list) for turn in cell if isinstance(turn, Mapping)]
    asked = "\n".join(part for part in (*prompts, *(turn.get("content") for turn in turns)) if isinstance(part, str))
    if all(_is_listed(option, asked) for option in options.values()):
        return  # the prompt numbers them itself
    # MMLU's positions are integers beside options that are text, which can be digits too.
    cell = next((row.fields[column] for column in _COLUMNS if row.fields.get(column)), None)
    among_texts = isinstance(answer, int) and isinstance(cell, list) and isinstance(cell[0], str)
    if among_texts or text not in options.values():
        raise UserError(
            f"{row.origin}: the answer {text} looks like an option's position, which could count from 0 or from 1. "
            f"Write the option's letter ({', '.join(options)}) or, in quotes, its text."
        )


def _labelled(value: Any) -> dict[str, str]:
    match value:
        case str():
            return {_AS_WRITTEN: value.strip()} if value.strip() else {}
        case {"label": list(labels), "text": list(texts)}:  # ARC, OpenBookQA and CommonsenseQA
            pairs = list(zip(labels, texts, strict=False))
        case Mapping() if all(len(str(label)) == 1 for label in value):
            pairs = list(value.items())
        case list() if all(isinstance(item, Mapping) and {"label", "text"} <= item.keys() for item in value):
            pairs = [(item["label"], item["text"]) for item in value]
        case list() | tuple():
            labels = list(ascii_uppercase) if len(value) <= len(ascii_uppercase) else list(range(1, len(value) + 1))
            pairs = list(zip(labels, value, strict=False))
        case _:
            return {}
    if not all(isinstance(text, str | int | float | None) for _, text in pairs):
        return {}
    options = {str(label): str(text).strip() for label, text in pairs if text is not None and str(text).strip()}
    own = {label: re.match(_LABEL.format(re.escape(label)), text, re.IGNORECASE) for label, text in options.items()}
    if all(own.values()):  # the texts begin with their labels, as in `A)21`
        return {label: options[label][found.end() :].strip() for label, found in own.items() if found}
    return options


def _is_listed(option: str, question: str) -> bool:
    """An option counts only after a label or a bullet, since a question can mention it in passing."""
    starts = (found.start() for found in re.finditer(re.escape(option), question))
    return any(_ANY_LABEL_AT_THE_END.search(question[max(start - 12, 0) : start]) for start in starts)
