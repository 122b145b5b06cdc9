"""Units, choices, sets, roots, symbols, times and dates: what looks alike to algebra and is not, and the reverse."""

import asyncio
import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tasks.math.helpers import grade, row


def cases(table):
    """Reads lines of `reference | right | right || wrong | wrong`."""
    found = []
    for line in table.strip().splitlines():
        right, _, wrong = line.partition(" || ")
        reference, *answers = right.split(" | ")
        found += [(reference, answer, True) for answer in answers]
        found += [(reference, answer, False) for answer in wrong.split(" | ") if answer]
    return found


BOXED = r"""
7\text{ cm} | 7 | 7 cm | 7cm | 7\,\mathrm{cm} | 7 \text{ centimetres} || 7\text{ m} | 7 km | 7mm | 7\text{ cm}^2
7\text{ cm} | x = 7\text{ cm} | 7\text{ units} || x = 7\text{ kg} | 7\text{ furlongs} | 7\% | 7^\circ | \$7
9\text{ m}^2 | 9\text{ square meters} | 9 m^2 | 9\text{ m²} | 9\text{ meters squared} || 9\text{ m} | 9\text{ m}^3
6\text{ m/s} | 6\,\mathrm{m}/\mathrm{s} | 6\text{ m s}^{-1} | 6 meters per second || 6\text{ km/h} | 6\text{ m/s}^2
6 \mathrm{~km} / \mathrm{h} | 6 | 6\frac{\text{km}}{\text{h}} | 6 kph || 6 mph | 6\text{ km}
\$8 | 8 dollars | 8 | \$8\text{ per hour} || 8\text{ cents} | €8 | £8
20^\circ C | 20^\circ | 20\text{ degrees Celsius} | 20^{\circ}\mathrm{C} || 20^\circ F | 20°F | 20\text{ K}
10 V | 10\text{ volts} || 10\text{ A} | 10
\text{5 cm} | 5 | 5\text{ cm} || \text{5 km}
3\text{ cm}, 4\text{ cm} | 4\text{ cm}, 3\text{ cm} || 3\text{ km}, 4\text{ cm} | 3\text{ km}, 4\text{ km}
\frac{\pi}{2}\text{ rad} | \frac{\pi}{2} || \frac{\pi}{2}^\circ
3/5/24 | 03/05/24 || 3/24/5 | 1/40
K | K || k | (L) 12
30^\circ | 30\text{ degrees} || 30\text{ radians}
3\text{ mW} | 3\text{ milliwatts} || 3\text{ MW} | 3\text{ W}
4\text{ N} | 4N | 4 N | 4\text{ newtons} || 4 J | 4\text{ kN}
2\pi\text{ cm} | 2\pi | 2\pi cm || 2\pi\text{ m}
12 apples | 12\text{ apples} | 12 \text{ in total} || 12\text{ oranges}
5\text{ km north} | 5\text{ km} || 5\text{ km south}
2 hours 30 minutes | 2\text{ h } 30\text{ min} || 3 hours 20 minutes | 2\text{ minutes } 30\text{ seconds}
\frac{1}{2} mv^2 | \frac{mv^2}{2} || \frac12 | \frac{1}{2} Mv^2
H | (H) | H) 3 | \textbf{(H)}\ 3 | \text{H. Paris} | \text{Option H} | 3 \text{ (H)} || G | (H), (I)
I | \text{(I) A dog} | (i) || (J) | \text{I or J} | \text{(I) and A}
\text{(J)} | J | \mathbf{J} | \text{J: iron} || J, K | \text{(J) is wrong}
\textbf{(C)}\ 12 | C | (C) 12 || D
\emptyset | ∅ | \left\{ \right\} | \text{no solution} | x \in \varnothing | S = \{\} || 0 | \{0\} | \{\emptyset\}
\text{no solutions} | \varnothing || 0
\{0\} || \emptyset
-3 | \sqrt[3]{-27} | \sqrt[5]{-243} | (-27)^{1/3} | ∛-27 | \sqrt[3]{-1} - 2 || \sqrt[3]{27} | \sqrt{-9} | \sqrt[4]{-81}
4 | (-8)^{\frac{2}{3}} | \sqrt[3]{-8}^2 || \sqrt[3]{-64}
\sqrt[3]{-\frac18} | -0.5 || 0.5 | \frac14 + \frac{\sqrt3}{4}i
1 | \sqrt[3]{2+\sqrt5} \cdot \sqrt[3]{\sqrt5-2} || \sqrt[3]{-1}
(-2, 1) | (\sqrt[3]{-8}, 1) || (1, \sqrt[3]{-8})
-\sqrt[3]{x} | \sqrt[3]{-x} || \sqrt[3]{x}
x = -\sqrt[3]{2} | x = \sqrt[3]{-2} | \sqrt[3]{-2} || x = \sqrt[3]{2}
R | R || r
r | r || R
3R^2 | 3 R \cdot R || 3r^2
\frac{GMm}{r^2} | \frac{mMG}{r^{2}} || \frac{Gm^2}{r^2} | \frac{GMm}{R^2} | \frac{gMm}{r^2}
e_1 - e_2 | -e_{2} + e_{1} | e₁ - e₂ || 0 | e_2 - e_1 | E_1 - E_2
v_0^2 | v^2_0 | v_{0}^{2} || v_1^2 | v^2 | V_0^2
a_{n+1} | a_{n + 1} || a_n + 1 | a_{N+1}
\Omega t | t\Omega || \omega t
2^N | 2 \cdot 2^{N-1} || 2^n
x' + y | y + x' || x + y
2 d R | 2 R d || 2 d r
\sqrt R | R^{1/2} || \sqrt r
\vec{F} + 1 | 1 + \vec{F} || \vec{f} + 1
\angle ABC | \angle CBA || \angle BAC
\angle ABC = 30 | 30 | \angle CBA = 30 || \angle BAC = 30
2\sqrt[3]{-3} | -\sqrt[3]{24} || 2 - \sqrt[3]{3}
Mg | Mg || mg
\log_2 N | \frac{\ln N}{\ln 2} || \log_2 n | \log_3 N
E = mc^2 | E = c^2 m || e = mc^2
9:45 | 09:45 | 9:45\text{ a.m.} | \text{9:45} | 9{:}45 || 3:15 | 1:5 | 0.2 | \frac15 | 21:45
4:30 PM | 16:30 | 4:30\text{ p.m.} | 4:30 || 4:30 AM | 04:30 | 2:15 PM
7 \text{ pm} | 7:00 PM | 19:00 || 7 \text{ am}
12:00 PM | \text{noon} || \text{midnight}
1:02:30 | 01:02:30 || 1:30:02 | 2:04:60
0.4 | 2:5 || 12:30
1:2:3 | 2:4:6 || 1:3:2
2023-11-02 | \text{November 2, 2023} | 2\text{ Nov } 2023 | 2023/11/2 || 2023-02-11 | 2010 | \text{November 2}
\text{July 4} | 4 July | \text{July } 4^{\text{th}} | \text{the 4th of July} || 4 June | 4 | \text{July 14}
03/04/2020 | 3/4/2020 || 04/03/2020 | 06/08/2020
25/12/2020 | 2020-12-25 || 2020-12-24
2010 || 2023-11-02
"""
STATED = r"""
7\text{ cm} | The answer is 7 cm. | $\boxed{7}$ cm || The answer is 7 km.
7\text{ cm} | \boxed{7}. Meters would be too large. || \boxed{7} km | $\boxed{7}\text{ mm}$ | The answer is $7$ cm².
3 hours | Answer: 3 hours || Answer: 3 minutes | The answer is 3 hours or 3 days.
60 mph | The answer is 60 miles per hour. || The answer is 60 km/h. | The answer is 60 miles.
4:30 PM | The answer is 4:30 p.m. | The answer is 16:30. || The answer is 4:30 a.m. | \boxed{4:30} AM
9 June | The answer is June 9th. || The answer is 9 July. | The answer is 9 June or 10 June.
2025-06-09 | June 9, 2025 || June 9, 2024 | The answer is 2025-09-06.
\emptyset | The answer is ∅. | The answer is the empty set. || The answer is 0.
G | The answer is G. Perhaps this helps. | Answer: G) A cat || The answer is F. | G is wrong.
G | G || The answer is G or H. | The wrong option is G. | Is the answer G?
"""
OPTIONS = r"How many? $\textbf{(A)}\ 3 \qquad \textbf{(B)}\ 5 \qquad \textbf{(C)}\ 7 \qquad \textbf{(D)}\ 9$"
WITH_OPTIONS = r"""
B | \boxed{5}. The answer is B. | \boxed{5} | \boxed{b} || \boxed{5}. The answer is C. | \boxed{(B) 7} | \boxed{7}
B | \boxed{B}. So option A is wrong. | \boxed{B}. The answer is correct. || \boxed{B} or C
B | \boxed{7}. Oops, the answer is B. || \boxed{B}. The answer is C.
A | \boxed{3}, so A. || \boxed{4}. The answer is A bit odd. | \boxed{4}, so A = 4.
5 | \boxed{5}. So the answer is (B). || \boxed{5}. So the answer is (C).
"""


def passes(task, reference, answer, **more):
    return grade(task, reference, rf"So \boxed{{{answer}}}.", **more).passed


@pytest.mark.parametrize(("reference", "answer", "passed"), cases(BOXED))
def test_boxed_answers(task, reference, answer, passed):
    assert passes(task, reference, answer) == passed


@pytest.mark.parametrize(("reference", "response", "passed"), cases(STATED))
def test_answers_after_a_marker(task, reference, response, passed):
    assert grade(task, reference, response).passed == passed


@pytest.mark.parametrize(("reference", "response", "passed"), cases(WITH_OPTIONS))
@pytest.mark.parametrize("question", [OPTIONS, "How many?\nA. 3\nB. 5\nC. 7\nD. 9"], ids=["latex", "lines"])
def test_a_value_and_its_letter(task, question, reference, response, passed):
    assert grade(task, reference, response, question=question).passed == passed


def test_the_question_tells_a_ratio_from_a_time(task):
    assert passes(task, "3:10", "6:20", question="What is the ratio of red to blue?")
    assert not passes(task, "3:10", "6:20", question="Their speeds are in the ratio 1:2. At what time do they meet?")


def test_a_reference_that_does_not_parse_is_reported(task, caplog):
    references = [r"PQ \perp RS", r"\varnothing", "4:30 PM", "9 June", "G", r"6\text{ m}/\text{s}"]
    asyncio.run(task.check([task.problem(row(question="?", answer=answer)) for answer in references]))
    (warning,) = caplog.messages
    assert r"line 7: the reference answer `PQ \perp RS`" in warning and "written the same way" in warning


def test_such_a_reference_passes_its_own_spelling_and_gives_no_verdict_on_any_other(task):
    assert passes(task, r"PQ \perp RS", "PQ ⊥ RS")
    assert "cannot be read as math" in grade(task, r"PQ \perp RS", r"\boxed{RS \perp PQ}").error


UNITS = st.sampled_from(
    [
        *[("m", "metres"), ("cm", "centimeters"), ("km", "kilometres"), ("in", "inches"), ("ft", "feet")],
        *[("g", "grams"), ("kg", "kilograms"), ("lbs", "pounds"), ("mL", "milliliters"), ("L", "litres")],
        *[("s", "seconds"), ("ms", "milliseconds"), ("min", "minutes"), ("h", "hours"), ("cm^2", "square cm")],
    ]
)


@given(st.integers(1, 10**6), UNITS, UNITS, st.sampled_from([r"\boxed{%d\text{ %s}}", "The answer is %d %s."]))
def test_a_changed_unit_never_passes(task, number, unit, other, form):
    reference = rf"{number}\text{{ {unit[0]}}}"
    assert grade(task, reference, form % (number, unit[1])).passed
    assert [grade(task, reference, form % (number, name)).passed for name in other] == [unit == other] * 2


SYMBOLS = st.builds("{}{}".format, st.sampled_from("aAeEiIdDC"), st.sampled_from(["", "_1", "_2", "_{12}", "_n"]))


@given(SYMBOLS, SYMBOLS)
def test_a_changed_case_or_subscript_never_passes(task, symbol, other):
    assert passes(task, f"y + 2 {symbol}", rf"2 \cdot {other} + y") == (symbol == other)


@given(st.integers(1, 12), st.sampled_from([3, 5, 7]))
def test_an_odd_root_keeps_its_sign(task, number, degree):
    root = rf"\sqrt[{degree}]{{-{number**degree}}}"
    assert passes(task, str(-number), root) and not passes(task, str(number), root)


@given(
    st.datetimes(datetime.datetime(1900, 1, 1), datetime.datetime(2100, 1, 1)),
    st.sampled_from([0, 1, 31, 365]),
    st.sampled_from([0, 1, 60, 720]),
)
def test_only_the_same_date_or_time_passes(task, moment, days, minutes):
    day, time = moment + datetime.timedelta(days), moment + datetime.timedelta(minutes=minutes)
    assert grade(task, f"{moment:%Y-%m-%d}", f"The answer is {day:%B %d, %Y}.").passed == (not days)
    assert grade(task, f"{moment:%I:%M %p}", f"The answer is {time:%I:%M %p}.").passed == (not minutes)
