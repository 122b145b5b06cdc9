"""Each task says where an answer's first fault is."""

import asyncio
import json
import os
import re
from pathlib import Path

import pytest

from golf.core.types import DataRow, NoVerdict, Sample
from golf.tasks.math.equations import first_false_equation
from golf.tasks.settings import task_settings
from golf.tasks.task_set import TaskSet

THINKING = "<think>1 + 1 = 3, so</think>\n"


def graded(task, row, answer, **settings):
    tasks = TaskSet(task_settings(settings), task, str)
    problem = tasks.problem(DataRow(row, "row 1"))

    async def grade():
        try:
            return (await tasks.task_of(problem).grade(problem, [Sample(answer)]))[0]
        finally:
            await tasks.close()

    return asyncio.run(grade())


def from_the_fault(task, row, answer, **settings):
    place = graded(task, row, THINKING + answer, **settings).fault_at
    return None if place is None else (THINKING + answer)[place:]


@pytest.mark.parametrize(
    ("text", "rest"),
    [
        ("30 + 12 = 42, and 42 - 8 = 35.", "35."),
        (r"So $6 \times 7 = \boxed{41}$", "41}$"),
        ("She pays $1,200 + $30 = $1,240.", "$1,240."),
        ("2 + 3 * 4 = 14 and 10 / 3 = 3.33", None),
        ("x + 2 + 3 = 7", None),
        ("so " + "1111111111+" * 12 + "y = 7", None),  # an ambiguous pattern would never finish
        (r"\sin 30 + 1 = 2", None),
        ("1 / 2 = 50%, 1 / 0 = 5 and 2 + 2 = 1 + 3", None),
    ],
)
def test_the_first_false_equation(text, rest):
    place = first_false_equation(text)
    assert (None if place is None else text[place:]) == rest


def test_published_solutions_hold_two_false_equations_and_most_changed_results_are_found():
    data = Path(os.environ.get("GOLF_REFERENCE_DATA") or pytest.skip("GOLF_REFERENCE_DATA is not set"))
    math = [one["solution"] for one in json.loads((data / "math500/test.json").read_text())]
    gsm8k = [re.sub("<<.*?>>", "", json.loads(line)["answer"]) for line in (data / "gsm8k/test.jsonl").open()]
    flagged = [text[place - 12 : place + 4] for text in math + gsm8k if (place := first_false_equation(text))]
    assert flagged == ["= 364 / 4 = 273 ", "$32 - $20 = $300"]
    changed = [re.sub(r"(= ?\$?)(\d+)", lambda one: f"{one[1]}{int(one[2]) + 3}", text, count=1) for text in gsm8k]
    assert sum(first_false_equation(text) is not None for text in changed) > 0.65 * len(changed)


def test_math_ignores_its_reasoning():
    row = {"question": "6 trays of 7?", "answer": "42"}
    assert from_the_fault("math", row, "6 * 7 = 41.") == "41."
    assert from_the_fault("math", row, "6 + 7 = 13.") is None


@pytest.mark.parametrize(
    ("body", "rest"),
    [
        ("    y = x\n    return y + z", "return y + z\n```"),
        ("    if x\n        return 1", "if x\n        return 1\n```"),
        ("    return 5", None),
    ],
)
def test_code_points_at_the_line_of_a_traceback_or_a_syntax_error(body, rest):
    tests = json.dumps({"inputs": ["1"], "outputs": ["1"], "testtype": "stdin"})
    answer = f"Here:\n```python\nprint(__name__[:0], end='')\ndef f(x):\n{body}\nprint(f(input()))\n```"
    found = from_the_fault("code", {"prompt": "Echo.", "reward_model": {"ground_truth": tests}}, answer)
    assert found == (rest and rest.replace("\n```", "\nprint(f(input()))\n```"))


@pytest.mark.parametrize(
    ("rules", "rest"),
    [
        ({"punctuation:no_comma": {}, "keywords:forbidden_words": {"forbidden_words": ["sea"]}}, "sea, the sky"),
        ({"punctuation:no_comma": {}, "keywords:existence": {"keywords": ["moon"]}}, ", the sky"),
        ({"length_constraints:number_words": {"num_words": 5, "relation": "less than"}}, "the sky"),
        ({"startend:end_checker": {"end_phrase": "Bye."}}, ""),
        ({"first_word:first_word_answer": {"first_word": "Look"}}, "We see the sea, the sky"),
        ({"keywords:existence": {"keywords": ["sky"]}}, None),
    ],
)
def test_instructions_point_at_the_earliest_break(rules, rest):
    row = {"prompt": "Write.", "instruction_id_list": [*rules], "kwargs": [*rules.values()]}
    assert from_the_fault("if", row, "We see the sea, the sky") == rest


@pytest.mark.parametrize(
    ("returned", "expected"),
    [
        ("{'score': 0, 'fault_at': 2, 'correction': 'abd'}", (2, "abd")),
        ("golf.Reward(0, 'No.', fault_at=numpy.int64(2), correction='abd')", (2, "abd")),
        ("golf.Verdict(0, False, 'No.', fault_at=2, correction='abd')", (2, "abd")),
        ("{'score': 0, 'fault_at': response.find('z')}", (None, "")),
        ("{'score': 0, 'fault_at': 'abc'}", None),
        ("{'score': 0, 'correction': 5}", None),
    ],
)
def test_a_reward_function_gives_a_place_and_a_correction(returned, expected, tmp_path):
    (tmp_path / "mine.py").write_text(f"import golf, numpy\ndef grade(prompt, response, row):\n    return {returned}\n")
    grade = graded("custom", {"prompt": "?"}, "abc", custom={"function": f"{tmp_path}/mine.py:grade"})
    if expected is None:
        assert isinstance(grade, NoVerdict) and "fault_at and correction" in grade.error
    else:
        assert (grade.fault_at, grade.correction, grade.parts) == (*expected, {})
