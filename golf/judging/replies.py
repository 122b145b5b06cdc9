"""Reads the verdict and the critique from a judge's reply."""

import re
from collections.abc import Callable
from typing import TypeVar

from golf.core.types import Sample
from golf.judging.case import Case

T = TypeVar("T")

# Every repeat is bounded, so that a search takes linear time.
_GAP = r"[\s*_`\"'\[]{0,8}"
_VALUE = (
    r"(?:response )?(?P<value>\d{1,3}(?:\.\d{1,2})?(?: ?(?:/|out of) ?\d{1,3})?(?![-.,]?\d|\w| (?:to|or|-) \d)"
    r"|(?:a|b|tie)(?![\w,]| \w))"
)
_UNMARKED = re.compile(rf"(?:\[\[|\b(?:verdict|score|rating){_GAP}:){_GAP}{_VALUE}\]{{0,2}}", re.IGNORECASE)
_STANDING_ALONE = re.compile(
    rf"(?:^|(?<=[.!?] ))[#*> ]{{0,8}}(?:(?:my|final|overall) ){{0,2}}(?:verdict|score|rating){_GAP}:{_GAP}{_VALUE}"
    r"[^\w\n]{0,8}$",
    re.IGNORECASE | re.MULTILINE,
)
_BRACKETED = re.compile(rf"\[\[{_GAP}{_VALUE}\]\]", re.IGNORECASE)
_CRITIQUE_START = re.compile(r"<critique>|\bcritique\*{0,2}:\*{0,2}|^[#* ]{1,8}critique\*{0,2}$", re.I | re.MULTILINE)
_CRITIQUE_END = re.compile(r"</critique>|^[#* ]{0,8}(?:final )?verdict\b", re.IGNORECASE | re.MULTILINE)


def read_winner(reply: Sample, case: Case) -> str | None:
    """Returns A, B or TIE."""
    return _verdict(reply, case, lambda value: value.upper() if value.isalpha() else None)


def read_rating(reply: Sample, case: Case) -> float | None:
    return _verdict(reply, case, _rating)


def read_critique(reply: Sample, case: Case) -> str:
    text = _CRITIQUE_START.split(reply.answer)[-1]
    text = _CRITIQUE_END.split(text, maxsplit=1)[0]
    return _UNMARKED.sub("", _marked(case).sub("", text)).strip()


def _verdict(reply: Sample, case: Case, convert: Callable[[str], T | None]) -> T | None:
    text = reply.answer
    if marked := _marked(case).findall(text):
        return convert(marked[-1])
    # Judges sometimes fall back on a habit, such as `[[A]]` or `Score: 7`. That counts only as a sentence of its own
    # which ends its line, and only if it cannot be a quote.
    shown = (case.conversation, case.answer, case.reference, case.rubric)
    quotable = {convert(value) for part in shown for value in _UNMARKED.findall(part)}
    own = {convert(value) for value in _UNMARKED.findall(text)} - quotable - {None}
    stated = {convert(value) for form in (_STANDING_ALONE, _BRACKETED) for value in form.findall(text)}
    return own.pop() if len(own) == 1 and own <= stated else None


def _marked(case: Case) -> re.Pattern[str]:
    return re.compile(rf"(?:verdict{_GAP})?{case.mark}{_GAP}:{_GAP}{_VALUE}", re.IGNORECASE)


def _rating(value: str) -> float | None:
    number, _, scale = value.lower().replace("out of", "/").partition("/")
    if number.isalpha() or scale.strip() not in ("", "10"):
        return None
    return float(number) if 1 <= float(number) <= 10 else None
