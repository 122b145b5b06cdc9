"""Over public references, no changed answer passes, and every respelling does."""

import asyncio
import json
import re

import pytest

from golf.core.types import Sample, Verdict
from golf.data.reading import read_rows
from golf.tasks.math.structure import unordered_items
from tests.tasks.math.helpers import grade


def respellings(answer):
    yield from (rf"So \boxed{{{answer}}}.", rf"\boxed{{ {answer} }}", f"<answer>{answer}</answer>")
    yield from (f"Answer: ${answer}$", json.dumps({"answer": answer}))
    yield rf"\boxed{{{answer.replace('frac', 'dfrac').replace('ddfrac', 'tfrac')}}}"
    if re.fullmatch(r"-?\d+", answer):
        number = int(answer)
        yield from (
            answer,
            f"The answer is {number:,}.",
            f"#### {number}.00",
            rf"\boxed{{x = \frac{{{2 * number}}}{{2}}}}",
        )
    if fraction := re.fullmatch(r"\\frac\{(\d+)\}\{(\d+)\}", answer):
        yield rf"\boxed{{{3 * int(fraction[1])}/{3 * int(fraction[2])}}}"
    if re.fullmatch(r"-?\d+(, ?-?\d{1,2})+", answer):
        yield rf"\boxed{{{', '.join(reversed(unordered_items(answer)))}}}"


def mutations(answer):
    for digits in list(re.finditer(r"\d+", answer))[:3]:
        yield answer[: digits.start()] + str(int(digits[0]) + 1) + answer[digits.end() :]
    if re.fullmatch(r"-?[1-9]\d*", answer):
        yield from (str(-int(answer)), f"{answer}0", f"{answer}.1", rf"{answer}\text{{ million}}", f"{answer}万")
        yield from (rf"{answer}\text{{ or }}{int(answer) + 1}", f"{answer}, {answer}, 1000003")
    if re.fullmatch(r"-?\d+(, ?-?\d{1,2})+", answer):
        yield from (f"{answer}, {unordered_items(answer)[0]}", f"({answer})")
    if pair := re.fullmatch(r"\((-?\d+), ?(-?\d+)\)", answer):
        yield from (rf"\{{{pair[1]}, {pair[2]}\}}", f"[{pair[1]}, {pair[2]}]")


@pytest.mark.parametrize("file", ["math500/test.json", "gsm8k/test.jsonl"])
def test_public_references(task, reference_data, file):
    async def faults():
        found, counts = [], [0, 0]
        for row in read_rows(str(reference_data / file)):
            problem = task.problem(row)
            right = list(respellings(problem.ground_truth))
            wrong = [rf"\boxed{{{answer}}}" for answer in mutations(problem.ground_truth)]
            grades = await task.grade(problem, [*map(Sample, right + wrong)])
            passed = [isinstance(one, Verdict) and one.passed for one in grades]
            found += [
                (problem.ground_truth, text)
                for text, ok in zip(right + wrong, passed, strict=True)
                if ok != (text in right)
            ]
            counts = [counts[0] + len(right), counts[1] + len(wrong)]
        print(f"{file}: {counts[0]} respellings and {counts[1]} changed answers")
        return found

    assert asyncio.run(faults()) == []


STARS = "Which are stars?\nA. Sirius\nB. Vega\nC. Europa\nD. Saturn"


@pytest.mark.parametrize(
    ("question", "reference", "right", "wrong"),
    [
        ("?", "5,5,8", r"\boxed{8, 5, 5}", r"\boxed{5,8,8}"),
        ("?", "3,3,3,2", r"\boxed{3}, \boxed{2}, \boxed{3}, \boxed{3}", r"\boxed{2,3}"),
        ("?", "(4,8)", r"\boxed{\{y \mid 4<y<8\}}", r"\boxed{\{4,8\}}"),
        ("?", r"\{0,3\}", r"\boxed{3, 0}", r"\boxed{(0,3)}"),
        ("?", r"(-\infty,2]\cup(6,\infty)", r"\boxed{x \le 2 \text{ or } x>6}", r"\boxed{x < 2 \text{ or } x>6}"),
        ("?", "50000", r"\boxed{5万}", r"\boxed{5千}"),
        ("?", "6", r"\boxed{6元}", r"\boxed{6} Millionen"),
        ("How many hens?", "6", r"\boxed{6\text{ hens}}", r"\boxed{6\text{ gross}}"),
        ("?", "2.5", r"\boxed{2{,}5}", r"\boxed{2{,}500}"),
        ("?", "e^{2}", r"\boxed{exp(2)}", r"\boxed{exp(3)}"),
        ("?", "4-i", r"\boxed{4.0 - 1.0i}", r"\boxed{4.0 + 1.0i}"),
        ("?", "20", '{"steps": "4 rows of 5", "answer": 20}', '{"answer": 4, "steps": "20"}'),
        ("?", "9", "La réponse est 9.", "Die Antwort ist 18. Probe: 18 / 2 = 9."),
        (
            "?",
            "9",
            "The answer is 9.\nQuestion: And 2 + 2?\nAnswer: 4",
            "The answer is 4.\nQuestion: 3 x 3?\nAnswer: 9",
        ),
        (STARS, "AB", "Answer: A and B", "Answer: A or B"),
        (STARS, "A, B", r"\boxed{BA}", r"\boxed{A}"),
        (STARS, "B", "B. Vega\n\nC is a moon.", "B. Vega\nC. Europa"),
        (STARS, "B", "答案：B", "The answer is not B."),
        (STARS, "B", "Answer: I would say B", "Answer: B. Saturn".replace(".", ")")),
    ],
)
def test_each_kind_of_answer_has_a_right_and_a_wrong_one(task, question, reference, right, wrong):
    assert [grade(task, reference, response, question=question).passed for response in (right, wrong)] == [True, False]
