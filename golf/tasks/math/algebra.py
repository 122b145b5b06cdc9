"""Compares formulas with math-verify. It has no limits of its own, so only the worker process imports it."""

import re
from functools import lru_cache
from typing import Any

import sympy
from latex2sympy2_extended import NormalizationConfig
from math_verify import LatexExtractionConfig, parse, verify

# Its own removal of units would read `4t` and `4ab` as 4.
_LATEX = LatexExtractionConfig(
    boxed_match_priority=-1,
    normalization_config=NormalizationConfig(units=False, malformed_operators=True, nits=True, boxed="none"),
)
_DECIMAL = re.compile(r"(?<![\d.])(\d*)\.(\d+)(?![\d.]| ?\\?%|[eE][-+]?\d)")
_SCIENTIFIC = re.compile(r"(?<=\d)[eE](-?\d+)(?![\w^])")
_DIGITS_COMPARED = 100


@lru_cache(maxsize=1024)
def read(latex: str) -> Any:
    # math-verify rounds decimals to six places, but compares fractions exactly.
    latex = _SCIENTIFIC.sub(r"\\cdot 10^{\1}", latex) if re.search(r"\.\d+[eE]-?\d", latex) else latex
    latex = _DECIMAL.sub(lambda match: rf"\frac{{{match[1]}{match[2]}}}{{1{'0' * len(match[2])}}}", latex)
    found = parse(f"$${latex}$$", [_LATEX], "no_fallback", "first_match", parsing_timeout=None)
    return found[0] if found else None


def equal(reference: Any, answer: Any) -> bool:
    if answer is None or _provably_different(reference, answer):
        return False
    return verify(
        reference, answer, numeric_precision=_DIGITS_COMPARED, allow_set_relation_comp=True, timeout_seconds=None
    )


def _provably_different(reference: Any, answer: Any) -> bool:
    """math-verify takes any tiny difference for zero, and so 1/200! for 1/201!."""
    if not all(isinstance(side, sympy.Expr) and side.is_number for side in (reference, answer)):
        return False
    try:
        difference = (reference.doit() - answer.doit()).evalf(strict=True)
        return bool(difference.is_finite and difference.is_zero is False)
    except Exception:  # Above all PrecisionExhausted, which is how an unsimplified zero looks.
        return False
