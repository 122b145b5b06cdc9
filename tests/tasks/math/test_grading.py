import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from golf.core.types import Sample, Verdict
from golf.data.reading import read_rows
from tests.tasks.math.helpers import grade

EQUAL = [
    ("0.4", r"\frac{2}{5}"),
    (r"\dfrac{11}{4}", "11/4"),
    (r"\frac{11}{4}", r"2\frac34"),
    (r"\frac13", r"0.\overline{3}"),
    ("1234", "1,234"),
    ("1234", r"\$1{,}234.00"),
    ("007", "7"),
    ("1e-7", "0.0000001"),
    ("4.5e33", r"4.5 \times 10^{33}"),
    ("25", r"25\%"),
    ("0.25", r"25\%"),
    ("2500000", r"2.5 \text{ million}"),
    (r"90^\circ", "90"),
    ("15", r"15 \text{ cm}^2"),
    ("12", r"\textbf{12}"),
    ("-3", "−3"),
    ("5", "x = 5"),
    ("x=5", "5"),
    ("12", r"3 \times 4 = 12"),
    ("1024", "2^{10}"),
    (r"\frac13", r"\frac13 \approx 0.33"),
    (r"2\sqrt{2}", r"\sqrt8"),
    (r"\frac{\sqrt3}{2}", r"0.5\sqrt{3}"),
    (r"\sqrt{3+2\sqrt2}", r"1+\sqrt2"),
    (r"3\sqrt2", "3√2"),
    (r"2\pi", r"2\pi \text{ cm}"),
    ("(x+1)^2", "x^2+2x+1"),
    ("y = 2x + 3", "y = 3 + 2x"),
    ("6 - 5i", "-5i + 6"),
    ("1,-2", "-2, 1"),
    ("1,-2", r"x = 1 \text{ or } x = -2"),
    (r"1 \pm \sqrt{19}", r"1+\sqrt{19}, 1-\sqrt{19}"),
    (r"\left(\frac32, -13\right)", "(1.5, -13)"),
    (r"(5,\infty)", "x > 5"),
    (r"\begin{pmatrix} 1/5 \\ -18/5 \end{pmatrix}", r"\begin{pmatrix} 0.2 \\ -3.6 \end{pmatrix}"),
    (r"\text{Evelyn}", "evelyn"),
    (r"\text{(C)}", "C"),
    ("C", r"\textbf{(C) } 12"),
]
DIFFERENT = [
    (r"\frac13", "0.333333"),
    (r"\pi", "3.141593"),
    (r"\pi", "3.14159265358979323846"),
    (r"\sqrt2", "1.414214"),
    ("0", "1e-7"),
    ("0", "10^{-20}"),
    ("2^{-99}", "2^{-98}"),
    (r"\frac{1}{200!}", r"\frac{1}{201!}"),
    (r"(1, \frac13)", "(1, 0.3333333)"),
    (r"\frac{x}{3}", "0.3333333x"),
    ("1" + "0" * 30, "1" + "0" * 29 + "1"),
    ("10^{30}", "1" + "0" * 29 + "1"),
    (r"25\%", r"0.25\%"),
    ("5", "-5"),
    ("5", r"\pm 5"),
    ("5", "3, 5"),
    ("5", "x = 3, x = 5"),
    ("5", r"3 \text{ or } 5"),
    ("5", r"5 \text{ or more}"),
    ("5", r"x \ge 5"),
    ("5", r"x \neq 5"),
    ("5", r"5 \text{ squared}"),
    ("4", "4t"),
    ("4", "4ab"),
    ("3", "3 pi"),
    ("0", r"\frac{0}{0}"),
    ("12", r"\frac{"),
    ("(3,1)", "(1,3)"),
    ("(3,4]", "[3,4]"),
    ("1,-2", "1"),
    ("52_8", "52_9"),
    ("east", "seat"),
    ("C", "(C) or (D)"),
]
RIGHT = [
    ("315", r"I get \boxed{315}. Checked again: \boxed{315}"),
    ("58", "We have 2*29, so the final answer is **58**"),
    ("64", "#### 64\n" + "That is all there is to say about it. " * 14),
    ("7", r"\boxed{5}. Wait, I dropped a term: \boxed{7}"),
    ("7", r"So \boxed{5}. Actually, the answer is 7."),
    ("12", r"\boxed{12}. Wait, let me check: 12 / 4 = 3. Yes."),
    ("12", r"\boxed{12}. We may check our answer: it holds."),
    ("12", r"\boxed{12}. The answer is a multiple of 3."),
    ("12", r"The width is \boxed{3}, so the area is \boxed{12}."),
    ("12", r"\boxed{\boxed{12}}, in \boxed{} as asked."),
    ("0.5", r"$\boxed{\frac12}$ or $\boxed{0.5}$"),
    (r"\frac13", r"\boxed{\frac13}. The answer is approximately 0.33."),
    ("2, 3", r"$x = \boxed{3}$ and $x = \boxed{2}$"),
    ("2, 3", "The answers are 2 and 3."),
    ("12", r"<think>Maybe \boxed{5}.</think>12"),
    ("12", r"Maybe \boxed{5}.</think>The answer is 12."),
    ("12", "12"),
    ("12", "12 apples."),
    ("12", "3 x 4 = 12"),
    ("12", "12 = 3 * 4"),
    ("12", "The answer is 3 x 4 = 12."),
    ("12", "The answer is 12 apples, which is plenty."),
    ("12", "**Final Answer**\n\n12\n\nIt took 2 steps."),
    ("12", "<answer>12</answer> after 2 tries"),
    (r"2\sqrt3", "Answer: 2*sqrt(3)"),
    ("(3, -1)", "The answer is (3, -1)."),
    ("p - q", "p - q"),
    (r"\text{Evelyn}", "The answer is Evelyn."),
    (r"\text{Evelyn}", r"\boxed{\text{Evelyn}}. The answer is correct."),
    ("B", "The answer is (B)."),
]
UNMARKED = ["There are 12.", "So he has 12 apples", "3 bags of 4.\nThat makes 12 apples."]
WRONG = [
    *(("12", response) for response in UNMARKED),
    ("315315", r"I get \boxed{315}. Checked again: \boxed{315}"),
    ("29", "We have 2*29, so the final answer is **58**"),
    ("5", r"\boxed{5}. Wait, I dropped a term: \boxed{7}"),
    ("5", r"So \boxed{5}. Actually, the answer is 7."),
    ("5", r"The final answer is 5. I hope it is correct. Hmm, \boxed{7}"),
    ("5", r"It is \boxed{7}, not \boxed{5}."),
    ("12", r"\boxed{13} or \boxed{12}"),
    ("12", r"\boxed{11}, \boxed{12}"),
    ("12", r"\boxed{12} or maybe 13"),
    ("12", "The answer is 12 or 13."),
    ("12", "The answer is 12, maybe 13."),
    ("12", "The answer is either 11 or 12."),
    ("12", "9 10 11 12"),
    ("12", "There are 12 boxes. The answer is 36."),
    ("12", "The answer is not 12."),
    ("12", "Is the answer 12?"),
    ("12", "The answer is 3 * 4."),
    ("1", "#### 1. Count the bags\nThere are 3."),
    ("2", "The answer is 2xy."),
    ("12", r"<think>It is \boxed{12}.</think>I would rather not say."),
    ("12", r"<think>It is \boxed{12}."),
    ("12", ""),
]
QUESTION = "Tom has 3 bags of 4 apples. How many apples has he?"


@pytest.mark.parametrize(("reference", "answer"), EQUAL)
def test_equal_values_pass(task, reference, answer):
    assert grade(task, reference, rf"So \boxed{{{answer}}}.").passed


@pytest.mark.parametrize(("reference", "answer"), DIFFERENT)
def test_different_values_fail(task, reference, answer):
    assert not grade(task, reference, rf"So \boxed{{{answer}}}").passed


@pytest.mark.parametrize(("reference", "response"), RIGHT)
def test_the_final_answer_is_found(task, reference, response):
    assert grade(task, reference, response, question=QUESTION).score == 1


@pytest.mark.parametrize(("reference", "response"), WRONG)
def test_other_values_do_not_count(task, reference, response):
    assert grade(task, reference, response, question=QUESTION).score == 0


@pytest.mark.parametrize(
    ("response", "passed"),
    [
        (r"So \boxed{12}. To explain why, we", True),
        ("The answer is 12. To explain why, we", True),
        ("3 x 4 = 12. Then we", False),
        ("The answer is 12", False),
        (r"So \boxed{12", False),
        (r"<think>So \boxed{12}, and", False),
    ],
)
def test_a_truncated_sample_needs_a_complete_marked_answer(task, response, passed):
    verdict = grade(task, "12", response, truncated=True)
    assert verdict.passed == passed
    assert ("cut off before it ended" in verdict.critique) != passed


@pytest.mark.parametrize(
    ("response", "passed"),
    [
        (r"\boxed{12}", True),
        (r"\boxed{12}. The answer is 12.", True),
        ("The answer is 12.", False),
        (r"\boxed{13}. Actually, the answer is 12.", False),
    ],
)
def test_a_box_can_be_required(make_task, response, passed):
    assert grade(make_task(require_box=True), "12", response).passed == passed


@pytest.mark.parametrize("response", UNMARKED)
def test_the_last_number_counts_on_request(make_task, response):
    lenient = make_task(last_number=True)
    assert grade(lenient, "12", response).passed and not grade(lenient, "12", f"{response} Or 13.").passed
    assert not grade(lenient, "12", response, truncated=True).passed


@given(st.fractions(), st.integers(1, 9), st.integers(0, 40))
def test_fractions_are_exact(task, value, factor, digits):
    reference = f"{value.numerator}/{value.denominator}"
    top, bottom = value.numerator * factor * 10**digits, value.denominator * factor * 10**digits
    assert grade(task, reference, rf"\boxed{{\frac{{{top}}}{{{bottom}}}}}").passed
    assert not grade(task, reference, rf"\boxed{{\frac{{{top + 1}}}{{{bottom}}}}}").passed


PIECES = [
    r"\boxed{",
    "{",
    "}",
    "$",
    "(",
    ")",
    "1",
    "0",
    ".",
    ",",
    "/",
    "=",
    " ",
    "\n",
    "####",
    "answer is ",
    " or ",
    "%",
]


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join), st.sampled_from(["7", "Evelyn"]), st.booleans())
def test_any_text_gets_a_verdict(task, response, reference, truncated):
    verdict = grade(task, reference, response, truncated)
    assert isinstance(verdict, Verdict)
    assert not verdict.passed


@pytest.mark.parametrize("piece", [*PIECES, r"\boxed{1} ", "wait, ", "1 or ", "\\("])
def test_a_looping_response_does_not_hide_its_last_answer(task, piece):
    assert grade(task, "77", piece * 20_000 + "\nSo the answer is 77.").passed


@pytest.mark.parametrize("response", ["(" + r"\pi" * 200 + " 1", "It is 1 or" + ", " * 200 + "never 2"])
def test_text_that_invites_backtracking_gets_a_verdict(task, response):
    assert not grade(task, "77", response).passed


@pytest.mark.parametrize(("file", "column"), [("math500/test.json", "solution"), ("gsm8k/test.jsonl", "answer")])
def test_public_solutions_grade_as_their_own_answers(task, reference_data, file, column):
    async def failures():
        return [
            row.origin
            for row in read_rows(str(reference_data / file))
            if not (await task.grade(task.problem(row), [Sample(row.fields[column])]))[0].passed
        ]

    assert asyncio.run(failures()) == []


@pytest.mark.parametrize("file", ["critique_grpo_test_math.parquet", "luffy_valid_math.parquet"])
def test_every_reference_of_real_verl_files_is_readable(task, reference_data, caplog, file):
    problems = [task.problem(row) for row in read_rows(str(reference_data / "verl_parquet" / file))]
    asyncio.run(task.check(problems))
    assert len(problems) == 500
    assert not caplog.records
