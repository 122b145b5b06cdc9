import asyncio
import pickle

import pytest

from golf.core.errors import UserError
from golf.core.types import DataRow, Sample
from golf.sampling.local import load_model
from golf.tasks.settings import task_settings
from golf.tasks.task_set import TaskSet


def tasks(default="math", **values):
    return TaskSet(task_settings(values), default, load_model)


def row(source=None):
    return DataRow({"data_source": source, "prompt": "What is 1 + 1?", "answer": "2"}, "rows.csv, row 4")


@pytest.fixture
def function(tmp_path):
    (tmp_path / "reward.py").write_text("def reward(prompt, response, row):\n    return 1.0\n")
    return f"{tmp_path}/reward.py:reward"


@pytest.mark.parametrize(
    ("source", "task"),
    [(None, "math"), ("", "math"), ("OpenAI/GSM8K", "math"), ("olympiad_bench", "math"), ("wildchat-if", "chat")],
)
def test_the_data_source_chooses_the_task(source, task):
    assert tasks().problem(row(source)).task == task


def test_a_row_without_a_source_goes_to_the_default():
    assert tasks("wildchat").problem(row()).task == "chat"
    assert tasks("wildchat").problem(row("gsm8k")).task == "math"


def test_an_unknown_source_is_refused_until_it_is_mapped():
    with pytest.raises(UserError, match=r"rows\.csv, row 4: .*'Sums'.*tasks\.sources\.Sums=math.*gsm8k"):
        tasks().problem(row("Sums"))
    problem = tasks(sources={"sums": "math"}).problem(row("Sums"))
    assert (problem.task, problem.data_source) == ("math", "Sums")


def test_a_custom_function_takes_every_row_or_only_its_own(function):
    assert tasks(custom={"function": function}).problem(row("gsm8k")).task == "custom"
    some = tasks(custom={"function": function, "data_sources": ["Poems"]})
    assert [some.problem(row(source)).task for source in ("poems", "gsm8k", None)] == ["custom", "math", "math"]
    with pytest.raises(UserError, match=r"tasks\.custom\.function"):
        tasks("custom")


def test_a_judge_can_wrap_a_task():
    wrapped = tasks(judge={"add_critique": True, "local_model": "never-loaded"})
    assert type(wrapped.task_of(wrapped.problem(row()))).__name__ == "WithJudgeCritique"


def test_a_copy_grades():
    original = tasks()
    problem = original.problem(row())
    copy, problem = pickle.loads(pickle.dumps((original, problem)))
    assert asyncio.run(copy.task_of(problem).grade(problem, [Sample("2")]))[0].passed


def test_a_setting_that_no_row_uses_says_so(caplog):
    chosen = tasks(math={"critique": "simple"}, code={"time_limit": 3})
    asyncio.run(chosen.check([chosen.problem(row())]))
    assert caplog.messages == ["The settings under tasks.code have no effect: no row uses them."]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"math": {"critque": "hint"}}, r"tasks\.math\.critque\. Did you mean tasks\.math\.critique\?"),
        ({"if": {"mode": "loose"}}, r"Did you mean tasks\.instructions\?"),
        ({"math": {"workers": "many"}}, r"tasks\.math\.workers: .*'many'"),
        ({"math": {"workers": None}}, r"tasks\.math\.workers"),
        ({"math": {"workers": [1]}}, r"tasks\.math\.workers"),
        ({"math": {"critique": "harsh"}}, "simple, answer, hint"),
        ({"math": "simple"}, "group of settings"),
        ({"custom": {"data_sources": "poems"}}, "must be a list"),
        ({"sources": {"sums": "algebra"}}, r"tasks\.sources\.sums"),
    ],
)
def test_bad_settings(values, message):
    with pytest.raises(UserError, match=message):
        task_settings(values)
