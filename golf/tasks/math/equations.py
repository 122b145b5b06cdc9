"""Finds a worked solution's first false equation. Only plain arithmetic is checked, and anything unclear is let be."""

import re
from fractions import Fraction

_NUMBER = r"(?:\\?[$€£])?(?:(?:\d{1,3}(?:,\d{3}){1,9}|\d{1,30})(?:\.\d{1,30})?|\.\d{1,30})"
_OPERATOR = r"[-+*/×÷−]|\\times|\\cdot|\\div|(?<= )x(?= )|(?<=\d)x(?=\d)"
_CALCULATION = rf"{_NUMBER}(?: ?(?:{_OPERATOR}) ?{_NUMBER}){{1,12}}"
_LEFT = re.compile(rf"(?:^|(?<=[\n=:$])|(?<=\\[(\[])|(?<=[^\W\d]{{2}} )|(?<=[.,:=(\[$] ))({_CALCULATION}) ?$")
_RIGHT = re.compile(rf" ?(?:\\boxed\{{)?({_NUMBER})(?![\w%!^(]|[.,:]\d| ?(?:{_OPERATOR})| ?\\(?![)\]\\]|text)| \d)")
_REACH = 200  # characters before an equals sign
_MOST_EQUATIONS = 1000
_SPELLINGS = {"\\times": "*", "\\cdot": "*", "×": "*", "x": "*", "\\div": "/", "÷": "/", "−": "-"}


def first_false_equation(text: str) -> int | None:
    """Returns the offset of its result, as of the 42 in `6 + 7 = 42`. A result may be rounded either way."""
    for sign, _ in zip(re.finditer("=", text), range(_MOST_EQUATIONS), strict=False):
        before = text[max(0, sign.start() - _REACH) : sign.start()]
        left, right = _LEFT.search(before), _RIGHT.match(text, sign.end())
        if not (left and right) or re.search(r"(\\[a-z]+|\bof|\btimes) $", before[: left.start()]):
            continue
        stated, digits = _number(right[1]), len(right[1].partition(".")[2])
        if (value := _value(left[1])) is not None and abs(value - stated) >= Fraction(1, 10**digits):
            return right.start(1)
    return None


def _number(text: str) -> Fraction:
    return Fraction(re.sub(r"[^\d.]", "", text))


def _value(calculation: str) -> Fraction | None:
    """Returns None after a division by zero."""
    first, *rest = re.split(f"({_OPERATOR})", calculation)
    terms = [_number(first)]
    for sign, operand in zip((_SPELLINGS.get(one, one) for one in rest[::2]), map(_number, rest[1::2]), strict=True):
        if sign in "+-":
            terms.append(operand if sign == "+" else -operand)
        elif sign == "*" or operand:
            terms[-1] *= operand if sign == "*" else 1 / operand
        else:
            return None
    return sum(terms, Fraction())
