"""Reads a math row's question, reference answer and hint."""

import math
import re
from decimal import Decimal
from typing import Any

from golf.core.errors import UserError
from golf.core.text import shorten
from golf.core.types import DataRow, Message
from golf.data.cells import check_unicode, is_missing
from golf.data.decoding import texts_in
from golf.tasks.math.final_answer import last_box
from golf.tasks.math.notation import MAX_ANSWER_CHARACTERS, quantity, tidy
from golf.tasks.options import check_answer_names_an_option
from golf.tasks.rows import extra, ground_truth_of, messages_of

_ANSWER_COLUMNS = ("ground_truth", "answer", "final_answer")
_CALCULATOR_NOTE = re.compile(r"<<[^<>]*>>")  # GSM8K's
_PLACEHOLDER = re.compile(r"NA|(?i:nan|null|n/a|<na>|#[a-z/0]+[!?]?)")  # what tools write for a missing value
# With one backslash, JSON reads the start of these commands as a backspace, a form feed or a tab.
_UNESCAPED_COMMAND = re.compile(r"\x08oxed|\x0crac|\x09ext\{|\x09imes")
_MAX_HINT_CHARACTERS = 2000


def question_of(row: DataRow, instruction: str) -> list[Message]:
    messages = messages_of(row)
    in_verl_layout = not is_missing(row.fields.get("reward_model"))
    if instruction and not in_verl_layout and not any(r"\boxed" in message["content"] for message in messages):
        asking = next(message for message in reversed(messages) if message["role"] == "user")
        asking["content"] = f"{asking['content'].rstrip()}\n{instruction}"
    return messages


def reference_of(row: DataRow) -> str:
    value = texts_in(ground_truth_of(row, _ANSWER_COLUMNS))
    check_answer_names_an_option(row, value)
    if value is None:
        value = _answer_in_solution(row.fields.get("solution"))
    parts = [] if value is None else value if isinstance(value, list) else [value]
    reference = ", ".join(_text(part, row) for part in parts)
    if len(reference) > MAX_ANSWER_CHARACTERS:
        raise UserError(
            f"{row.origin}: the answer is over {MAX_ANSWER_CHARACTERS} characters long. "
            "Give the final answer alone, or put it in \\boxed{}."
        )
    if not tidy(reference) or _PLACEHOLDER.fullmatch(reference):
        raise UserError(
            f"{row.origin}: there is no answer. Fill `answer` or `reward_model.ground_truth`, "
            "or give a `solution` that ends in \\boxed{}."
        )
    check_unicode(reference, f"{row.origin}: the answer")
    return reference


def hint_of(row: DataRow) -> str | None:
    """Returns the row's hint, else its worked solution. GSM8K keeps that in `answer`, before `####`."""
    candidates = [extra(row, "hint"), extra(row, "solution")]
    for worked in (extra(row, "answer"), ground_truth_of(row)):
        if isinstance(worked, str):
            candidates.append(worked if r"\boxed" in worked[10:] else worked.rpartition("####")[0])
    hint = next((text for text in candidates if isinstance(text, str) and text.strip()), None)
    check_unicode(hint or "", f"{row.origin}: the hint")
    return hint and shorten(_CALCULATOR_NOTE.sub("", hint).strip(), _MAX_HINT_CHARACTERS)


def _answer_in_solution(solution: Any) -> Any:
    if not isinstance(solution, str):
        return None if is_missing(solution) else solution
    is_number = len(solution) <= MAX_ANSWER_CHARACTERS and quantity(solution).number
    return solution if is_number or "####" in solution or last_box(solution) else None


def _text(value: Any, row: DataRow) -> str:
    if isinstance(value, str):
        if _UNESCAPED_COMMAND.search(value):
            raise UserError(f"{row.origin}: the answer has lost a backslash. In JSON, write each one twice: \\\\frac.")
        if box := last_box(value):
            return ", ".join(box.values)
        return value.rpartition("####")[2].strip()
    if isinstance(value, float) and math.isfinite(value):
        return str(value).removesuffix(".0")
    if isinstance(value, int | Decimal):
        return str(value)
    raise UserError(
        f"{row.origin}: the answer must be text, a number or a list of them, not {shorten(repr(value), 60)}."
    )
