"""Tells whether two units are the same, however they are spelt. No unit is converted into another."""

import re
from collections import Counter
from dataclasses import dataclass

_PREFIXES = {"": "", "n": "nano", "μ": "micro", "m": "milli", "c": "centi", "d": "deci", "k": "kilo"}
_PREFIXES |= {"M": "mega", "G": "giga", "T": "tera"}
# Each entry lists the spellings of one unit. In those that take a prefix, the first is the symbol.
_METRIC = (
    "m meter metre 米, g gram gramme 克, s second sec 秒, L liter litre l 升, N newton, J joule, W watt, V volt, "
    "A ampere amp, Pa pascal, Hz hertz, Ω ohm, mol mole, eV electronvolt, cal calorie, B byte, Wh watthour, "
    "C coulomb, F farad"
)
_OTHERS = (
    "inch inches in, foot feet ft, yard yd, mile mi, acre, hectare ha, gallon gal, quart qt, pint pt, cup, "
    "teaspoon tsp, tablespoon tbsp, ounce oz, pound lb £, ton tonne, minute min 分钟, hour hr h 小时 時間, "
    "day 天, week wk, month, year yr 年 岁 歳, decade, century centuries, centimeter 厘米, kilometer 千米 公里, "
    "kilogram 千克 公斤, degree deg ° 度, radian rad, celsius centigrade, fahrenheit, kelvin K, bit, "
    "atmosphere atm, dollar usd $, cent ¢, euro eur €, yen yuan ¥ 元 円, won 원, rupee ₹, "
    "pence penny pennies, percent %"
)
_ABBREVIATIONS = {"mph": "mi/h", "kph": "km/h", "kmph": "km/h", "mpg": "mi/gal", "cc": "cm^3", "kilos": "kg"}
_MONEY = {"dollar", "cent", "euro", "yen", "won", "rupee", "pence"}
_POWERS = {"square": 2, "sq": 2, "cubic": 3, "cu": 3, "squared": 2, "cubed": 3}
_FILLERS = {"a", "an", "the", "in", "all", "total", "each", "altogether", "unit", "st", "nd", "rd", "th"}
_FILLERS |= set("人个個只本名件次张枚匹台条辆种개명권")  # counters, which measure nothing
_BEFORE_UNIT = {"square", "sq", "cubic", "more", "fewer", "extra", "additional", "full", "whole"}
_TOKEN = re.compile(r"\^ ?-?\d|[^\W\d_]+|[/°%$¢€£¥₹]")


def _spellings() -> dict[str, str]:
    names = {}
    for symbol, name, *others in map(str.split, _METRIC.split(", ")):
        for letter, prefix in _PREFIXES.items():
            names[letter + symbol] = prefix + name
            names |= {(prefix if len(word) > 1 else letter) + word: prefix + name for word in (name, *others)}
    return names | {word: words[0] for words in map(str.split, _OTHERS.split(", ")) for word in words}


_NAMES = _spellings()


@dataclass(frozen=True)
class Unit:
    powers: frozenset[tuple[str, int]] = frozenset()  # of the units that we know
    words: frozenset[str] = frozenset()  # the rest, such as "apple" or "north"

    @classmethod
    def of(cls, text: str) -> "Unit":
        """Reads plain text such as `km/h`, `square feet` or `red apples`."""
        text = re.sub(r"\w+", lambda word: _ABBREVIATIONS.get(word[0].lower(), word[0]), text)
        text = re.sub(
            r"(?:°|\bdeg(?:rees?)?) ?C\b", "celsius", re.sub(r"(?:°|\bdeg(?:rees?)?) ?F\b", "fahrenheit", text)
        )
        text = re.sub(r"(?:°|\bdegrees?) ?(?=(?i:celsius|centigrade|fahrenheit|kelvin))|\bin (?=[a-z]{3})", "", text)
        factors: list[tuple[str, int]] = []
        words, sign, power = set(), 1, 1
        for token in _TOKEN.findall(text.partition(" of ")[0]):
            if token in ("/", "per") or (token in ("a", "an", "each") and factors):
                sign = -1
            elif token[0] == "^" or token in ("squared", "cubed"):
                exponent = _POWERS.get(token) or int(token[1:])
                factors[-1:] = [(name, times * exponent) for name, times in factors[-1:]]
            elif token in _POWERS:
                power = _POWERS[token]
            elif name := unit_name(token):
                factors.append((name, sign * power))
                power = 1
            elif (stem := _stem(token)) not in _FILLERS and token.lower() not in _FILLERS:
                words.add(stem)
        powers: Counter[str] = Counter()
        for name, times in dict.fromkeys(factors):  # "$5 dollars" says it twice
            powers[name] += times
        return cls(frozenset(powers.items()), frozenset(words))

    def is_known(self, context: str) -> bool:
        """Whether each of its other words stands in the question or the reference. Any further one could be a scale."""
        stems = {_stem(word) for word in _TOKEN.findall(context)} if self.words else set()
        return all(word in stems or (not word.isascii() and word in context) for word in self.words)

    def agrees_with(self, other: "Unit") -> bool:
        """A unit may be left out, or be less precise: `degrees` for Celsius, `$` for dollars an hour."""
        if Unit() in (self, other):
            return True
        if self.words and other.words and not self.words & other.words:
            return False
        if not (self.powers and other.powers):
            return bool(self.words & other.words)
        return self.powers == other.powers or self._is_short_for(other) or other._is_short_for(self)

    def _is_short_for(self, other: "Unit") -> bool:
        if self.powers == {("degree", 1)}:
            return other.powers in ({("celsius", 1)}, {("fahrenheit", 1)})
        is_money = all(name in _MONEY for name, _ in self.powers)
        return is_money and self.powers == {(name, times) for name, times in other.powers if times > 0}


def unit_name(word: str) -> str | None:
    """Returns the unit that a word spells. Case matters only where it tells two apart, as in mW and MW."""
    if word in _NAMES or len(word) == 1:
        return _NAMES.get(word)
    small = word.lower()
    singular = small.removesuffix("s") if len(small) > 2 else small
    return _NAMES.get(small) or _NAMES.get(singular) or _ABBREVIATIONS.get(small)


def unit_at_start(text: str) -> str:
    """Returns the known unit with which prose goes on after a value: `km per hour` of " km per hour, so"."""
    end = 0
    for token in re.finditer(r"\^-?\d|[²³/]|[^\W\d_²³]+|\S", text):
        word = token[0]
        is_preposition = word == "in" and re.match(r" [\w$]", text[token.end() :])
        if (unit_name(word) and word.isalpha() and not is_preposition) or (
            end and re.fullmatch(r"\^-?\d|[²³]|squared|cubed", word)
        ):
            end = token.end()
        elif word not in _BEFORE_UNIT and not (end and word in ("/", "per", "an", "a")):
            break
    return text[:end].strip()


def _stem(word: str) -> str:
    return re.sub(r"(?:ies|es|[sey])$", "", word.lower()) if len(word) > 2 else word
