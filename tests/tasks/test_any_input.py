"""Whatever a row or a model says, a parser gives a result or its own error, and runs none of it."""

import asyncio
import json
from contextlib import suppress
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from golf.core.errors import UserError
from golf.core.tool_calls import MalformedCall, native_calls, read_call
from golf.core.types import DataRow, Sample
from golf.envs.data import with_prompt
from golf.judging.case import Case
from golf.judging.replies import read_critique, read_rating, read_winner
from golf.parsers import XMLParser
from golf.tasks.instructions.catalogue import CHECKS, parameters
from golf.tasks.math.comparison import Reference
from golf.tasks.math.settings import MathSettings
from golf.tasks.settings import TaskSettings
from golf.tasks.task_set import TaskSet

CASE = Case("Say it.", "It.")


def texts(*pieces):
    common = [*"{}[]()\"'\\,.:-1 \n²٣İ\0", "\ud800", "<think>", "</think>", "1e999", "9" * 4400]
    return st.lists(st.sampled_from([*pieces, *pieces, *common]), max_size=12).map("".join)


def values(leaves, keys):
    scalars = st.sampled_from([None, True, 0, 2, -1, 1.5, float("nan"), float("inf"), 10**400, b"a"]) | leaves
    return st.recursive(
        scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(keys), inner), max_leaves=6
    )


def with_text_forms(strategy):
    return strategy | strategy.map(repr) | strategy.map(lambda value: json.dumps(value, default=str))


MATH = texts("\\boxed{", "\\frac", "\\text{", "$", "/", "0", "%", "^", "=", "####", "answer is ", " or ", " million")
ANYTHING = values(MATH, ["role", "content", "ground_truth", "hint", "rubric", "ref_models", "input", "output"])
TESTS = st.fixed_dictionaries(
    {"inputs": st.lists(ANYTHING, min_size=1, max_size=1), "outputs": st.lists(ANYTHING, min_size=1, max_size=1)},
    optional={"testtype": st.sampled_from(["code", "functional", []]), "fn_name": st.just("f") | ANYTHING},
)
CONSTRAINTS = st.sampled_from(sorted(CHECKS)).flatmap(
    lambda id_: st.fixed_dictionaries(
        {"instruction_id": st.just(id_), "kwargs": st.fixed_dictionaries(dict.fromkeys(parameters(id_), ANYTHING))}
    )
)
COLUMNS = {
    "math": "answer solution hint",
    "if": "instruction_id_list kwargs",
    "code": "question_content private_test_cases metadata entry_point test test_list input_output starter_code",
    "wildchat": "reference rubric",
    "bleu": "references ref_output_x messages",
}


@cache
def rows(task):
    truth = with_text_forms({"code": TESTS, "if": CONSTRAINTS}.get(task, MATH) | ANYTHING)
    columns = st.sampled_from(f"{COLUMNS[task]} prompt reward_model extra_info".split())
    others = st.dictionaries(columns, with_text_forms(ANYTHING), max_size=3)
    return (st.builds(dict, ground_truth=truth) | others).map(lambda fields: DataRow({"prompt": "?"} | fields, "row 7"))


@pytest.mark.parametrize("task", COLUMNS)
@given(data=st.data())
def test_a_row_is_read_or_named(task, data):
    row = data.draw(rows(task))
    try:
        problem = TaskSet(TaskSettings(), task, None).problem(row)
        if task == "math":
            Reference.of(problem.ground_truth)
            with_prompt(row, None, None)
    except UserError as error:
        assert str(error).startswith("row 7")


@pytest.mark.parametrize(
    ("task", "fields"),
    [
        ("code", {"question": "\ud800", "input_output": {"inputs": [""], "outputs": [""]}}),
        ("if", {"prompt": "?", "instruction_id": "keywords:word_once", "kwargs": {"keyword": "\ud800"}}),
        ("wildchat", {"prompt": "?", "rubric": ["\ud800"]}),
    ],
)
def test_text_that_no_tokenizer_accepts_is_refused(task, fields):
    with pytest.raises(UserError, match=r"row 7.*half of a Unicode pair"):
        TaskSet(TaskSettings(), task, None).problem(DataRow(fields, "row 7"))


@given(MATH, st.booleans(), st.booleans())
def test_a_final_answer_has_values(text, truncated, words):
    answer = Reference.of("Evelyn" if words else "7").answer_in(text, truncated, MathSettings())
    assert answer is None or answer.values


@given(texts(CASE.mark, "Verdict ", "Score: ", "[[", "]]", "A", "tie", "0", "/10", " out of ", "<critique>"))
def test_a_verdict_is_on_its_scale_or_absent(text):
    assert read_winner(Sample(text), CASE) in ("A", "B", "TIE", None)
    assert (rating := read_rating(Sample(text), CASE)) is None or 1 <= rating <= 10
    assert len(read_critique(Sample(text), CASE)) <= len(text)


@given(
    texts("<tool_call>", "</tool_call>", '{"name":', '"f"', '"args":', "[" * 5000)
    | values(st.just("{}"), ["name", "args", "arguments"]).map(lambda value: json.dumps(value, default=str))
)
def test_a_tool_call_is_read_or_explained(text):
    for read in (
        lambda: [read_call(text)],
        lambda: native_calls(text)[1],
        lambda: native_calls(f"<tool_call>{text}")[1],
    ):
        with suppress(MalformedCall):
            assert all(isinstance(name, str) and isinstance(arguments, dict) for name, arguments in read())


@given(texts("<answer>", "</answer>", "<a>", "{answer}"))
def test_xml_reads_back_what_it_wrote(text):
    parser = XMLParser(["answer"])
    assert parser.parse(parser.format(answer=text)).answer == text.partition("</answer>")[0].strip()


def test_no_ground_truth_runs_as_code(tmp_path):
    call = f"open({str(tmp_path / 'ran')!r}, 'w')"
    tests = {"fn_name": "f", "inputs": ["1"], "outputs": [call], "context": call}
    truths = {
        "math": [call, f"1+\\text{{{call}}}"],
        "if": [f"[{call}]"],
        "code": [call, tests],
        "bleu": [f"{{{call}}}"],
    }

    async def grade_all():
        tasks = TaskSet(TaskSettings(), "math", None)
        for source, truth in ((name, truth) for name in truths for truth in truths[name]):
            with suppress(UserError):
                problem = tasks.problem(DataRow({"data_source": source, "prompt": "?", "ground_truth": truth}, "row"))
                await tasks.task_of(problem).grade(problem, [Sample(f"\\boxed{{1+{call}}}\n```\ndef f(x): pass\n```")])
        await tasks.close()

    asyncio.run(grade_all())
    assert not (tmp_path / "ran").exists()
