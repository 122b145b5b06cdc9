"""Compares formulas with math-verify. It has no limits of its own, so only the worker process imports it."""

import operator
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
_GREEK = (
    r"(?i:alpha|beta|gamma|delta|(?:var)?epsilon|zeta|eta|(?:var)?theta|iota|kappa|lambda|mu|nu|xi|pi|rho|sigma|tau"
    r"|(?:var)?phi|chi|psi|omega)(?![a-zA-Z])"
)
_ACCENT = r"\\(?:vec|hat|bar|dot|tilde|overline|overrightarrow)"
_SYMBOL = re.compile(
    r"\\(?:text[a-z]*|math(?:rm|it|bf|bb)|mbox|operatorname|begin|end) ?\{[^{}]*\}|(?<=\d)E(?=[-+]?\d)|\\Gamma(?=\()"
    rf"|(?P<letter>[a-zA-Z]|\\{_GREEK}|\\(?:angle|triangle) ?[A-Z]{{3}}|{_ACCENT} ?\{{[A-Z]+\}})(?P<primes>'*)"
    r"(?P<power>\^(?:\w|\{[^{}]*\})(?=_))?(?:_ ?(?P<subscript>\{(?:[^{}]|\{[^{}]*\})*\}|\d+|\\[a-zA-Z]+|\w))?"
    r"|\\[a-zA-Z]+|\\."
)
_STYLED_CAPITAL = re.compile(r"\\(?:text|math(?:rm|it|bf)) ?\{ ?([A-Z]) ?\}")
# The parser refuses a pair such as this root and 1, before `_with_real_roots` can see it.
_ODD_ROOT = re.compile(r"(?<=[(\[,]) ?\\sqrt\[(\d*[13579])\]\{ ?- ?(\d+)\}(?= ?[,)\]])")
_DIGITS_COMPARED = 100


@lru_cache(maxsize=1024)
def read(latex: str) -> Any:
    # math-verify rounds decimals to six places, but compares fractions exactly.
    latex = _SCIENTIFIC.sub(r"\\cdot 10^{\1}", latex) if re.search(r"\.\d+[eE]-?\d", latex) else latex
    latex = re.sub(r"(?<=\d)\.0+(?![\d.])", "", latex)
    latex = _DECIMAL.sub(lambda match: rf"\frac{{{match[1]}{match[2]}}}{{1{'0' * len(match[2])}}}", latex)
    latex = _SYMBOL.sub(_distinct_symbol, _STYLED_CAPITAL.sub(r" \1", latex))
    latex = _ODD_ROOT.sub(r"-\\sqrt[\1]{\2}", latex)
    found = parse(f"$${latex}$$", [_LATEX], "no_fallback", "first_match", parsing_timeout=None)
    try:
        return _with_real_roots(found[0]) if found else None
    except Exception:  # SymPy raises many kinds, for formulas that mean nothing.
        return None


def equal(reference: Any, answer: Any) -> bool:
    if answer is None or _provably_different(reference, answer):
        return False
    return verify(
        reference, answer, numeric_precision=_DIGITS_COMPARED, allow_set_relation_comp=True, timeout_seconds=None
    )


def _distinct_symbol(match: re.Match[str]) -> str:
    """Renames a symbol with a capital, a subscript or a prime to a numbered one.

    math-verify folds case, drops primes, and reads letters such as I and e as constants, whatever their subscript.
    """
    letter = match["letter"]
    if not letter or (letter.islower() and not match["primes"] and not match["subscript"]):
        return match[0]
    letter, points = letter.replace(" ", ""), letter[-3:]
    if letter.startswith(r"\angle"):
        letter = r"\angle" + min(points, points[::-1])
    elif letter.startswith(r"\triangle"):
        letter = r"\triangle" + "".join(sorted(points))
    subscript = re.sub(r"\\(?:text|mathrm|rm)|[{} ]", "", match["subscript"] or "")
    number = int.from_bytes(f"{letter}{match['primes']}_{subscript}".encode(errors="replace"), "big")
    name = f"q_{{{number}}}{match['power'] or ''}"
    # After a `d`, a bare name would be read as a differential.
    needs_braces = match.string[: match.start()].rstrip().endswith(("^", "d", r"\sqrt"))
    return f"{{{name}}}" if needs_braces else f" {name}"


def _with_real_roots(formula: Any) -> Any:
    """Reads an odd root of a negative number as the real one, where SymPy takes a complex one."""
    if isinstance(formula, sympy.MatrixBase):
        return formula.applyfunc(_with_real_roots)
    if isinstance(formula, sympy.Symbol) and formula.name == "i":  # the parser calls it real in some places only
        return sympy.Symbol("i")
    parts = tuple(getattr(formula, "_unsorted_args", getattr(formula, "args", ())))  # math-verify needs their order
    mended = tuple(map(_with_real_roots, parts))
    if isinstance(formula, sympy.Pow):
        base, exponent = mended
        # Only a plain fraction is evaluated: a tower of powers would not end.
        if all(power.exp == -1 for power in exponent.atoms(sympy.Pow)) and not exponent.atoms(sympy.Function):
            exponent = exponent.doit()
        if exponent.is_Rational and exponent.q > 1 and exponent.q % 2:
            is_negative = base.doit().is_negative if base.is_number else base.could_extract_minus_sign()
            if is_negative:
                return (-1) ** (exponent.p % 2) * (-base) ** exponent
    return formula if all(map(operator.is_, parts, mended)) else formula.func(*mended)


def _provably_different(reference: Any, answer: Any) -> bool:
    """math-verify takes any tiny difference for zero, and so 1/200! for 1/201!."""
    if not all(isinstance(side, sympy.Expr) and side.is_number for side in (reference, answer)):
        return False
    try:
        difference = (reference.doit() - answer.doit()).evalf(strict=True)
        return bool(difference.is_finite and difference.is_zero is False)
    except Exception:  # Above all PrecisionExhausted, which is how an unsimplified zero looks.
        return False
