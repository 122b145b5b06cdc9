import asyncio

import pytest

from golf.core.errors import UserError
from golf.core.types import Sample
from golf.data.writing import verl_row
from tests.tasks.math.helpers import grade, row

WORKED = "Three bags hold 3*4=<<3*4=12>>12 apples.\n#### 12"


@pytest.mark.parametrize(
    ("fields", "reference"),
    [
        ({"answer": "Some steps.\n#### 1,234"}, "1,234"),
        ({"solution": r"Halve it: $\boxed{\frac{1}{2}}$."}, r"\frac{1}{2}"),
        ({"solution": "34"}, "34"),
        ({"answer": 0}, "0"),
        ({"answer": 27.0}, "27"),
        ({"answer": 1e-7}, "1e-07"),
        ({"answer": [1, "2/3"]}, "1, 2/3"),
        ({"final_answer": ["$x^2$"]}, "$x^2$"),
    ],
)
def test_plain_rows(task, fields, reference):
    problem = task.problem(row(problem="Find it.", **fields))
    assert problem.ground_truth == reference
    assert problem.messages == [{"role": "user", "content": "Find it.\nPut your final answer in \\boxed{}."}]


def test_the_instruction_is_added_only_where_it_is_wanted(task, make_task):
    asking = [{"role": "user", "content": "Find it."}]
    assert task.problem(row(**verl_row("math", asking, "1"))).messages == asking
    assert make_task(instruction="").problem(row(question="Find it.", answer=1)).messages == asking
    assert task.problem(row(prompt=asking, answer=1)).messages != asking
    assert asking == [{"role": "user", "content": "Find it."}]


@pytest.mark.parametrize(
    "answer",
    [None, " ", "N/A", "#DIV/0!", "\frac{1}{2}", "$$", [], float("nan"), float("inf"), {"a": 1}, [[1]], "9" * 2001],
)
def test_a_bad_answer_names_its_row(task, answer):
    with pytest.raises(UserError, match=r"rows\.jsonl, line 7: .*answer"):
        task.problem(row(question="Find it.", answer=answer, solution="It follows from the lemma."))


def test_critiques(task, make_task):
    assert grade(task, "12", "12").critique == "Correct."
    assert grade(task, "12", "7").critique == "The final answer is wrong. The correct answer is 12."
    assert grade(make_task(critique="simple"), "12", "7").critique == "The final answer is wrong."
    assert grade(make_task(critique="simple"), "12", "Hmm.").critique == r"There is no final answer in \boxed{}."


@pytest.mark.parametrize(
    ("fields", "hint"),
    [
        ({"answer": 12, "hint": "Multiply.", "solution": "Unused."}, "Multiply."),
        ({"answer": 12, "solution": "Add 4 three times."}, "Add 4 three times."),
        ({"answer": WORKED}, "Three bags hold 3*4=12 apples."),
        ({"reward_model": {"ground_truth": "12"}, "extra_info": {"answer": WORKED}}, "Three bags hold 3*4=12 apples."),
    ],
)
def test_hints(make_task, fields, hint):
    task = make_task(critique="hint")
    (verdict,) = asyncio.run(task.grade(task.problem(row(question="How many?", **fields)), [Sample("7")]))
    assert verdict.critique == f"The final answer is wrong. Hint: {hint}"


def test_a_row_without_a_hint_is_refused(make_task):
    with pytest.raises(UserError, match=r"line 7.*needs a `hint`"):
        make_task(critique="hint").problem(row(question="How many?", answer="12"))
