"""Reads the notation that needs no algebra: plain numbers, their units, and words."""

import re
from dataclasses import dataclass
from fractions import Fraction

from golf.tasks.math.units import Unit, unit_name

#: Longer references are refused and longer answers are wrong. Python's `int` stops at 4,300 digits.
MAX_ANSWER_CHARACTERS = 2000

_UNICODE = str.maketrans(
    {
        **{chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)},  # the wide forms of ASCII
        **dict.fromkeys("−–", "-"),
        **dict.fromkeys("\u00a0\u2009\u202f", " "),
        **dict.fromkeys("×·", r"\times "),
        **{"÷": r"\div ", "π": r"\pi ", "∞": r"\infty ", "±": r"\pm ", "≈": r"\approx ", "∪": r"\cup "},
        **{"≤": r"\le ", "≥": r"\ge ", "²": "^2", "³": "^3", "°": r"^\circ "},
        **{"∅": r"\emptyset ", "⊥": r"\perp ", "∥": r"\parallel ", "∠": r"\angle ", "△": r"\triangle "},
        **{"≅": r"\cong ", "∈": r"\in ", "℃": r"^\circ C", "℉": r"^\circ F", "µ": "μ", "′": "'"},
        **{subscript: f"_{digit}" for digit, subscript in enumerate("₀₁₂₃₄₅₆₇₈₉")},
        **{"½": r"\frac{1}{2}", "⅓": r"\frac{1}{3}", "⅔": r"\frac{2}{3}", "¼": r"\frac{1}{4}", "¾": r"\frac{3}{4}"},
    }
)
_TEXT = r"\\(?:text(?:bf|it|rm|normal)?|mbox|math(?:rm|bf|it))\s?"
_TIDYING = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\\?\$|[€£¥₹]|(?<!\\)\\[()\[\]]|\\(?:left|right|displaystyle)(?![a-zA-Z])", ""),
        (r"(?<=\d)(?:\{,\}|,\\! ?|\\[,!] ?)(?=\d{3}(?!\d))", ","),
        (r"(?<=\d)\{,\}(?=\d)", "."),
        (r"(?<=\d) ?([\u0400-\u04ff\u3040-\u9fff\uac00-\ud7af]+)。?$", r"\\text{ \1}"),
        (r"(?<![a-zA-Z])\\?exp ?\(([^()]*)\)", r"e^{\1}"),
        (r"(?<!\\)\\[,;:! ]|\\q?quad|~", " "),
        (r"\\[dtc]frac", r"\\frac"),
        (r"(?<=[\d)])\*\*(?=[\d(])", "^"),
        (r"\*\*|`", ""),
        (r"(?:∛|\bcbrt) ?(?:\(([^()]*)\)|(-?\d+|[a-z]))", r"\\sqrt[3]{\1\2}"),
        (r"\\varnothing|\\\{ ?\\\}|\\lbrace ?\\rbrace", r"\\emptyset "),
        (r"√ ?(\d+|[a-z])", r"\\sqrt{\1}"),
        (r"√|(?<![\\a-zA-Z])sqrt", r"\\sqrt"),
        (r"\\sqrt ?\(([^()]*)\)", r"\\sqrt{\1}"),
        (r"(?<![\\a-zA-Z])(pi|sin|cos|tan|cot|ln|log)\b", r"\\\1"),
        (_TEXT + r"\{ ?([-\d.,/]+) ?\}", r"\1"),
    ]
]

# Words after a number that change its meaning, and so are not a unit.
_NOT_UNITS = re.compile(
    r"(?<![-^])\d|\b(?:or|and|not|to|least|most|maybe|plus|minus|factorial|root"
    r"|percent|[ap]\.?m)\b|^(?:[ie]$|squared|cubed)",
    re.IGNORECASE,
)
_POWER = r"(?:\^\{?-?\d\}?)?"
_DEGREE = r"\^ ?\{? ?\\circ ?\}?|\\degree"
_FACTOR = rf"(?:\\mu ?)?{_TEXT}\{{(?:[^{{}}]|\{{-?\d\}})*\}}{_POWER}"
_TEXT_UNIT = re.compile(
    rf"(?<=\S) ?(?:(?:{_DEGREE}) ?)?(?:{_FACTOR}(?: ?(?:/|\\cdot|\\times)? ?(?:{_FACTOR}|\\Omega)){{0,5}}"
    rf"|\\frac\{{{_FACTOR}\}}\{{{_FACTOR}\}})$"
)
_BARE_UNIT = re.compile(
    rf"(?<=[\d}}])(?: ?(?:{_DEGREE})(?: ?[CF])?| \\Omega"
    rf"|(?: (?P<word>[a-zA-Zμ]{{2,}}|[mgshL]\b)[a-zA-Z ./]*|[ckm]m|[km]g|m[lL]|lb|oz|ft|hr|mph|st|nd|rd|th){_POWER})$"
)
_CURRENCY = re.compile(r"[€£¥₹]|\\\$|^[^$]*\$(?=[\d.])[^$]*$")
_EMPTY_SET = re.compile(
    r"(?:\w ?\\in ?)?\\emptyset|(?:the |an )?(?:empty|null) set|empty|no (?:real )?(?:solutions?|roots?)", re.IGNORECASE
)
_SCALES = {
    word: size
    for size, words in {
        12: "dozen dozens dutzend douzaine docena",
        10**2: "hundred hundreds hundert 百",
        10**3: "thousand thousands tausend mille тысяч тысячи 千 천",
        10**4: "万 萬 만",
        10**5: "lakh lakhs",
        10**6: "million millions millionen mio millón millones milhões milioni млн миллионов 百万",
        10**7: "crore crores 千万",
        10**8: "亿 億 억",
        10**9: "billion billions milliarde milliarden mrd milliard milliards млрд",
        10**12: "trillion trillions 万亿",
    }.items()
    for word in words.split()
}
SCALE = rf"(?i:{'|'.join(sorted(_SCALES, key=len, reverse=True))})(?![a-zA-Z米克瓦])"  # 千米 is a kilometre
_SCALED = re.compile(rf"(?P<number>[-\d.,]+) ?(?:{_TEXT}\{{)? ?(?P<scale>{SCALE})(?:[^\W\d_]|[ }}.])*")
_PERCENT = re.compile(rf" ?(?:\\?%|percent|{_TEXT}\{{ ?(?:\\?%|percent) ?\}})$")
_DIGITS = r"(?:(?:[1-9]\d{0,2}(?:[, ]\d{3})+|\d+)(?:\.\d*)?|\.\d+)"
_DECIMAL = re.compile(rf"({_DIGITS})(?:[eE]([-+]?\d{{1,3}})| ?(?:\\times|\\cdot|\*) ?10\^\{{?([-+]?\d{{1,3}})\}}?)?")
_FRACTIONS = [
    re.compile(rf"(?:(\d+) )?({_DIGITS}) ?/ ?(-?{_DIGITS})"),
    re.compile(rf"(?:(\d+) ?)?\\frac ?(\{{-?{_DIGITS}\}}|\d) ?(\{{-?{_DIGITS}\}}|\d)"),
]
_HUNDREDTH = Fraction(1, 100)
_REPEATING = re.compile(r"(\d*)\.(\d*)\\overline\{(\d+)\}")


@dataclass(frozen=True)
class Number:
    value: Fraction
    scale: Fraction = Fraction(1)  # of a percent sign, or a word such as "million"

    @property
    def exact(self) -> Fraction:
        return self.value * self.scale

    def matches(self, other: "Number") -> bool:
        # References write 25% as 25 about as often as they write it as 0.25. No other scale may be left out.
        return self.exact == other.exact or (self.value == other.value and {self.scale, other.scale} == {1, _HUNDREDTH})


@dataclass(frozen=True)
class Quantity:
    value: str  # tidy, and without its unit
    number: Number | None
    unit: Unit


def tidy(text: str) -> str:
    """Removes what only decorates an answer: delimiters, currency, spacing and emphasis."""
    text = " ".join(text.translate(_UNICODE).split())
    for pattern, replacement in _TIDYING:
        text = pattern.sub(replacement, text)
    return " ".join(text.split()).rstrip(".,; ")


def plain_text(text: str) -> str:
    """Returns tidy text without its `\\text` commands and braces."""
    text = re.sub(r"\^\{?(?:" + _TEXT + r"\{)?(st|nd|rd|th)\b", r"\1", text)
    return " ".join(re.sub(r"[{}]", "", re.sub(_TEXT, " ", text)).split()).rstrip(".")


def quantity(text: str) -> Quantity:
    """Splits an answer into its value and its unit. Letters outside `\\text` are a unit only after a plain number."""
    value, unit = tidy(text), ""
    if re.fullmatch(_TEXT + r"\{[-\d][^{}\\]*\}", value) and (inner := quantity(plain_text(value))).unit.powers:
        return inner
    for pattern in (_TEXT_UNIT, _BARE_UNIT):
        match = pattern.search(value)
        if not match or _NOT_UNITS.search(spelt := _spelt_out(match[0])) or re.search(rf"\b{SCALE}", spelt):
            continue
        before = value[: match.start()]
        if _follows_value(before) if pattern is _TEXT_UNIT else _is_bare_unit(before, match):
            # Each item of a list may repeat it.
            value, unit = before.replace(f"{match[0]},", ","), f"{spelt} {unit}"
    if currency := currency_of(text):
        unit = f"{currency} {unit}"
    elif _PERCENT.search(value):
        unit = f"% {unit}"
    elif scaled := _SCALED.fullmatch(value):
        unit = f"{_spelt_out(value[scaled.end('scale') :])} {unit}"
    return Quantity(value, plain_number(value), Unit.of(unit))


def currency_of(text: str) -> str:
    """Returns the sign that `tidy` would drop, if there is one."""
    match = _CURRENCY.search(text)
    return "" if not match else "\\$" if "$" in match[0] else match[0]


def plain_number(text: str) -> Number | None:
    """Reads a tidy integer, decimal, fraction or percentage exactly. Anything else gives None."""
    if scaled := _SCALED.fullmatch(text):
        number = plain_number(scaled["number"])
        return number and Number(number.value, Fraction(_SCALES[scaled["scale"].lower()]))
    text, percent = _PERCENT.subn("", text)
    sign = -1 if text.startswith("-") else 1
    value = _magnitude(text[1:].lstrip() if text.startswith(("+", "-")) else text)
    return None if value is None else Number(sign * value, _HUNDREDTH if percent else Fraction(1))


def is_words(text: str) -> bool:
    """Tells a tidy reference that is compared as text. A short run of small letters may be a product: `ab`."""
    return bool(
        re.fullmatch(_TEXT + r"\{[^{}]*\}", text)
        or re.fullmatch(r"[^\W\d_]{4,}|[A-Z][a-z]+|yes|no|odd|[^\W\d_]{2,}(?:[ '-][^\W\d_]+)+", text)
    )


def is_empty_set(text: str) -> bool:
    return text == "{}" or bool(_EMPTY_SET.fullmatch(plain_text(text)))


def same_words(reference: str, answer: str) -> bool:
    """Compares tidy texts in any letter case, unless they are symbols: Mg is not mg."""
    reference, answer = plain_text(reference), plain_text(answer)
    if not reference.isascii() or any(word.lower() == "no" or _is_word(word) for word in re.findall(r"\w+", reference)):
        reference, answer = reference.casefold(), answer.casefold()
    return re.sub(r"""[\s."'()!]""", "", reference) == re.sub(r"""[\s."'()!]""", "", answer)


def _follows_value(before: str) -> bool:
    return not before.endswith(tuple("=,+-_^/{")) and bool(plain_text(before)) and not re.fullmatch(_FACTOR, before)


def _is_bare_unit(before: str, match: re.Match[str]) -> bool:
    """Tells a unit from a factor: `\\frac12 mv^2` and `2 ab` are products."""
    if re.search(_DEGREE, match[0]):
        return not re.search(r"circ|degree|sin|cos|tan|cot|sec|csc", before)
    word = match["word"]
    return bool(plain_number(before) and (not word or word == "of" or unit_name(word) or _is_word(word)))


def _is_word(letters: str) -> bool:
    return len(letters) > 2 and letters not in "abcde xyz" and bool(re.search("[aeiouy]", letters, re.IGNORECASE))


def _spelt_out(unit: str) -> str:
    unit = re.sub(r"\\frac\{(.*?\})\{(?=\\)", r"\1/", re.sub(_DEGREE, "°", unit))
    unit = plain_text(re.sub(r"\\cdot|\\times", " ", unit))
    return re.sub(r"\\mu ?", "μ", re.sub(r"(?:(?<=\b[kM]) )?\\Omega", "Ω", unit))


def _magnitude(text: str) -> Fraction | None:
    if match := _DECIMAL.fullmatch(text):
        return _decimal(match[1]) * Fraction(10) ** int(match[2] or match[3] or 0)
    if match := _REPEATING.fullmatch(text):
        whole, fixed, repeated = match.groups()
        return _decimal(f"0{whole}.{fixed}") + Fraction(int(repeated), (10 ** len(repeated) - 1) * 10 ** len(fixed))
    for pattern in _FRACTIONS:
        if (match := pattern.fullmatch(text)) and _decimal(match[3]):
            return int(match[1] or 0) + _decimal(match[2]) / _decimal(match[3])
    return None


def _decimal(digits: str) -> Fraction:
    return Fraction(re.sub(r"[{}, ]", "", digits))
