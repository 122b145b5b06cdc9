"""Decides whether a final answer equals the reference. Only what needs algebra goes to a worker process."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction

from golf.tasks.math.choices import letters_chosen, opening_choice, options_offered, reference_letters
from golf.tasks.math.dates import Date, Moment, moment_of
from golf.tasks.math.final_answer import FinalAnswer, last_box, last_number, marked_answer
from golf.tasks.math.notation import (
    MAX_ANSWER_CHARACTERS,
    Number,
    currency_of,
    is_empty_set,
    is_words,
    plain_number,
    plain_text,
    quantity,
    same_words,
    tidy,
)
from golf.tasks.math.pool import WorkerPool
from golf.tasks.math.settings import MathSettings
from golf.tasks.math.structure import as_intervals, is_ordered, unordered_items
from golf.tasks.math.units import Unit, unit_name

_ARITHMETIC = re.compile(r"[\d.,() ]+(?:(?:[-+*x]|\\times|\\cdot|\\div)[\d.,() ]+)+")
_SEVERAL_STATEMENTS = re.compile(r"[,;](?!\d{3})|[<>!]=|\\[lg]eq?\b|\\neq?\b|\b(?:or|and)\b")
_IN_BASE = re.compile(r"(\d+)_\{?(\d+)\}?")
_RATIO = re.compile(r"[1-9]\d*(?: ?: ?[1-9]\d*)+")
_ASKS_FOR_RATIO = re.compile(r"\b(?:ratios?|odds|proportion|scale)\b|比", re.IGNORECASE)
_ASKS_FOR_TIME = re.compile(r"\bwhat time\b|\bwhen (?:do|does|did|will|is)\b|o'clock|\d ?[ap]\.?m\b", re.IGNORECASE)
_MEASURE = re.compile(r"(\d+(?:\.\d+)?) ?([a-zA-Z]+)\.?,? ?(?:and )?")
_LETTERS_LAST = re.compile(r"(.*(?:[\d}]|\\pi)) ?([a-zA-Z][a-zA-Z/ ]*(?:\^\{?\d\}?)?)")
_OPENS_WITH_A_WORD = re.compile(r"[\W_]*(?<!\\)(?:[^\W\d_]{2,}|[aAI](?= [a-z]{2}))(?![\w(^])")
_MAX_VALUES = 50


@dataclass(frozen=True)
class Reference:
    """A reference answer, read in the light of its question. With none of the optional parts, it is a formula."""

    latex: str  # tidy, and without its unit
    text: str = field(compare=False)  # tidy and whole
    number: Number | None = None
    unit: Unit = field(default_factory=Unit)
    letters: frozenset[str] = frozenset()  # of a multiple-choice question
    moment: Moment | None = None
    words: bool = False
    #: False once the parser has failed on it. Then only the same spelling can be graded.
    parses: bool = True
    question: str = field(default="", compare=False)
    options: Mapping[str, str] = field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, text: str, question: str = "") -> "Reference":
        whole, options = tidy(text), options_offered(question)
        reference = cls(whole, whole, question=question, options=options)
        if letters := reference_letters(plain_text(whole), options):
            return replace(reference, letters=letters, words=True)
        if not (_RATIO.fullmatch(whole) and reference.wants_ratio) and (moment := moment_of(plain_text(whole))):
            return replace(reference, moment=moment, words=not re.search(r"\d", whole))
        read = quantity(text)
        if read.number:
            return replace(reference, latex=_as_fraction(read.number), number=read.number, unit=read.unit)
        return replace(reference, latex=read.value, unit=read.unit, words=is_words(read.value))

    @property
    def symbolic(self) -> bool:
        """Whether it needs the algebra of a worker process."""
        is_plain = self.number or self.words or self.moment or is_empty_set(self.latex) or _measures(self.text)
        return self.parses and not is_plain

    @property
    def wants_ratio(self) -> bool:
        return bool(_ASKS_FOR_RATIO.search(self.question)) and not _ASKS_FOR_TIME.search(self.question)

    def answer_in(self, response: str, truncated: bool, settings: MathSettings) -> FinalAnswer | None:
        """Finds a response's final answer. Only the kind of the reference guides the search, never its value."""
        if settings.require_box:
            return last_box(response)
        if marked := marked_answer(response, self._is_of_its_kind, truncated, self.words and not self.letters):
            return marked
        if self.letters:
            return FinalAnswer((line,)) if (line := opening_choice(response, self.options)) else None
        return last_number(response) if settings.last_number and not truncated else None

    def _is_of_its_kind(self, text: str) -> bool:
        if self.letters:
            return bool(letters_chosen(text, self.options)) or bool(re.match(r"\W*[A-Z]\b", text))
        is_text = self.words or not self.parses or moment_of(plain_text(tidy(text))) or is_empty_set(tidy(text))
        return bool(is_text) or not _OPENS_WITH_A_WORD.match(text)


async def is_right(reference: Reference, answer: FinalAnswer, pool: WorkerPool) -> bool:
    """Tells whether each of the answer's values is the reference, or together they are the list that it holds."""
    if len(answer.values) > _MAX_VALUES or sum(map(len, answer.values)) > MAX_ANSWER_CHARACTERS:
        return False
    if reference.letters:
        chosen = [letters_chosen(value, reference.options) for value in answer.values]
        return all(chosen) and frozenset().union(*chosen) == reference.letters
    for value in answer.values:
        if not await _equal(reference, value, answer.boxed, pool):
            is_list = len(answer.values) > 1 and not reference.number
            return is_list and await _equal(reference, ", ".join(answer.values), answer.boxed, pool)
    return True


async def _equal(reference: Reference, answer: str, boxed: bool, pool: WorkerPool) -> bool:
    whole = tidy(answer)
    if len(letters := reference_letters(plain_text(whole), reference.options)) == 1 and reference.options:
        whole = reference.options.get(min(letters), whole)
    result = whole if "=" in reference.latex else _result(whole)
    if (equal := _equal_without_algebra(reference, whole, result)) is not None:
        return equal
    given = quantity(currency_of(answer) + result)
    if not (
        reference.unit.agrees_with(given.unit)
        and given.unit.is_known(f"{reference.question} {plain_text(reference.text)}")
    ):
        return False
    if not given.number and (before := _before_unit(given.value, reference.unit)):
        given = quantity(before)
    elif reference.symbolic and (before := _before_unit(reference.latex, given.unit)):
        reference = Reference.of(before)
    value, number = given.value, given.number
    if not reference.parses:
        return re.sub(r"[ {}]", "", reference.latex) == re.sub(r"[ {}]", "", value)
    if reference.number and number:
        return reference.number.matches(number)
    # "We multiply 3 x 4" repeats the question, and must not earn the reward for 12.
    if reference.number and not boxed and _ARITHMETIC.fullmatch(value):
        return False
    if reference.number and not re.search(r"[\d\\]", value):
        return False
    # math-verify ignores the base of `52_8`.
    if (wanted := _IN_BASE.fullmatch(reference.latex)) and (written := _IN_BASE.fullmatch(value)):
        return wanted.groups() == written.groups()
    if value == reference.latex:
        return True
    return await _equal_in_structure(reference.latex, _as_fraction(number) if number else value, pool)


async def _equal_in_structure(wanted: str, given: str, pool: WorkerPool) -> bool:
    """math-verify takes every list for a set, and a set of two for a pair or an interval."""
    (intervals, variable), (given_intervals, given_variable) = as_intervals(wanted), as_intervals(given)
    if variable or given_variable:
        same_variable = len({variable, given_variable} - {""}) == 1
        is_comparable = all(is_ordered(one.partition(r"\cup")[0].strip()) for one in (intervals, given_intervals))
        return await pool.equal(*((intervals, given_intervals) if same_variable and is_comparable else (wanted, given)))
    items, others = unordered_items(wanted), unordered_items(given)
    if (items and is_ordered(given)) or (others and is_ordered(wanted) and "=" not in given):
        return False
    if (
        is_ordered(wanted)
        and is_ordered(given)
        and r"\cup" not in wanted
        and wanted[0] + wanted[-1] != given[0] + given[-1]
    ):
        return False
    if not (items or others) or is_ordered(wanted) or r"\pm" in wanted + given:
        return await pool.equal(wanted, given)
    items, others = items or [wanted], others or [given]
    for item in items if len(items) == len(others) <= _MAX_VALUES else ():
        for other in others:
            if item == other or await _equal_in_structure(item, other, pool):
                others.remove(other)
                break
    return not others


def _equal_without_algebra(reference: Reference, whole: str, result: str) -> bool | None:
    """Compares words, and the notations that algebra would misread. None leaves the answer to algebra."""
    moment = moment_of(plain_text(result))
    if reference.moment:
        return bool(moment and reference.moment.accepts(moment))
    if is_empty_set(reference.latex) or is_empty_set(result):
        return is_empty_set(reference.latex) and is_empty_set(result)
    if reference.words:
        return same_words(reference.text, whole)
    if wanted := _measures(reference.text):
        return wanted == _measures(result)
    if _RATIO.fullmatch(result):
        terms = _lowest_terms(result)
        if _RATIO.fullmatch(reference.latex):  # Algebra divides twice, and so takes 1:2:3 for 1:3:2.
            return _lowest_terms(reference.latex) == terms
        if not moment or reference.wants_ratio or ":".join(map(str, terms)) == result:
            return None
    if moment and (reference.number or isinstance(moment, Date)):
        return bool(reference.number and reference.number.exact == moment.number)
    return None


def _before_unit(formula: str, unit: Unit) -> str | None:
    """Returns the 5 of `5N`, which is a product unless the other side is in newtons."""
    match = _LETTERS_LAST.fullmatch(formula) if unit.powers else None
    return match[1] if match and Unit.of(plain_text(match[2])) == Unit(unit.powers) else None


def _measures(text: str) -> list[tuple[Fraction, str | None]]:
    """Reads a quantity in several units, such as 2 hours 30 minutes. Anything else gives an empty list."""
    text = plain_text(text)
    parts = [(Fraction(number), unit_name(word)) for number, word in _MEASURE.findall(text)]
    names = {name for _, name in parts}
    is_mixed = len(names) == len(parts) > 1 and None not in names and not _MEASURE.sub("", text)
    return parts if is_mixed else []


def _lowest_terms(ratio: str) -> list[int]:
    terms = [int(term) for term in ratio.split(":")]
    return [term // math.gcd(*terms) for term in terms]


def _result(value: str) -> str:
    """Returns the end of a chain such as `x = 3 + 4 = 7`, or the exact side of `1/3 \\approx 0.33`."""
    if _SEVERAL_STATEMENTS.search(value) or re.search(r"_\{[^{}]*=", value):
        return value
    exact, _, rounded = (part.strip() for part in value.partition(r"\approx"))
    if rounded and re.fullmatch(r"[a-zA-Z]?", exact):
        return rounded
    sides = [side.strip() for side in exact.split("=")]
    return sides[0] if _ARITHMETIC.fullmatch(sides[-1]) and plain_number(sides[0]) else sides[-1]


def _as_fraction(number: Number) -> str:
    numerator, denominator = number.exact.as_integer_ratio()
    return str(numerator) if denominator == 1 else rf"\frac{{{numerator}}}{{{denominator}}}"
