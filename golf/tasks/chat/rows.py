"""Reads a row's reference and rubric."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from golf.core.errors import UserError
from golf.core.reasoning import without_reasoning
from golf.core.text import shorten
from golf.core.types import DataRow
from golf.data.cells import check_unicode, is_missing
from golf.tasks.rows import extra, ground_truth_of


@dataclass(frozen=True)
class GradingGuide:
    """The reference answer and the rubric that the judge is given. Either part may be empty."""

    reference: str
    rubric: str


def guide_of(row: DataRow) -> GradingGuide:
    guide = GradingGuide(_reference(row), _rubric(row))
    for name, text in vars(guide).items():
        check_unicode(text, f"{row.origin}: the {name}")
    return guide


def _reference(row: DataRow) -> str:
    reference = ground_truth_of(row, ("reference", "ground_truth", "answer"))
    if reference is None:
        return ""
    if not isinstance(reference, str | int | float):
        raise UserError(
            f"{row.origin}: the reference must be one text, not {shorten(repr(reference), 60)}. "
            "Leave it empty to have the answer rated from 1 to 10."
        )
    return without_reasoning(str(reference)).strip()


def _rubric(row: DataRow) -> str:
    rubric = extra(row, "rubric")
    if rubric is None or isinstance(rubric, str):
        return (rubric or "").strip()
    if not isinstance(rubric, list | tuple | Mapping):
        raise UserError(f"{row.origin}: `rubric` must be text or a list of criteria, not {shorten(repr(rubric), 60)}.")
    criteria = [rubric] if isinstance(rubric, Mapping) else rubric
    return "\n".join(
        f"- {item if isinstance(item, str) else json.dumps(item, ensure_ascii=False, default=str)}"
        for item in criteria
        if item and not is_missing(item)
    )
