"""`task=path.py:Class`"""

import asyncio
import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest

from golf.cli import main
from golf.core.errors import UserError
from golf.core.types import DataRow, Sample
from golf.tasks.settings import task_settings
from golf.tasks.task_set import TaskSet

DOCS = Path(__file__).parents[3] / "docs" / "tasks.md"
ROW = DataRow({"prompt": "Say it.", "word": "golf"}, "row 1")
HEADER = "from golf import Task, Verdict\nclass Mine(Task):\n"
GRADE = "    async def grade(self, problem, samples): return "


@pytest.fixture
def example(tmp_path):
    (code,) = [block for block in re.findall(r"```python\n(.*?)```", DOCS.read_text(), re.DOTALL) if "(Task)" in block]
    (tmp_path / "reverse.py").write_text(code)
    return f"{tmp_path}/reverse.py:Reverse"


def tasks_of(reference, **settings):
    return TaskSet(task_settings({"custom": {"function": reference, **settings}}), "custom", str)


def graded(tmp_path, source):
    (tmp_path / "mine.py").write_text(source)
    tasks = tasks_of(f"{tmp_path}/mine.py:Mine")
    problem = tasks.problem(ROW)
    return asyncio.run(tasks.task_of(problem).grade(problem, [Sample("it")]))[0]


def test_the_documented_example_scores_a_file(example, tmp_path, capsys):
    rows = [{"word": "golf", "response": response} for response in ("<think>Hm.</think> flog", "golf")]
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    assert not main(["score", str(tmp_path / "rows.json"), f"task={example}"])
    right, wrong = map(json.loads, capsys.readouterr().out.splitlines())
    assert (right["score"], right["passed"], wrong["score"], wrong["critique"]) == (1, True, 0, "Start with f.")


def test_it_grades_in_a_process_that_lacks_its_file(example, tmp_path):
    tasks = tasks_of(example, kwargs={"hint_letters": 2})
    payload = pickle.dumps((tasks, tasks.problem(ROW)))
    (tmp_path / "reverse.py").unlink()
    program = (
        "import asyncio, pickle, sys; from golf.core.types import Sample\n"
        "tasks, problem = pickle.load(sys.stdin.buffer)\n"
        "print(asyncio.run(tasks.task_of(problem).grade(problem, [Sample('no')]))[0].critique)"
    )
    done = subprocess.run([sys.executable, "-c", program], input=payload, capture_output=True)
    assert done.stdout == b"Start with fl.\n", done.stderr.decode()


def test_a_cached_property_is_left_out_of_a_pickle_and_closed(tmp_path):
    client = "    @__import__('functools').cached_property\n    def log(self): return open(__file__)\n"
    (tmp_path / "mine.py").write_text(HEADER + client + GRADE + "[Verdict(1, True, self.log.read(4))]")
    tasks = tasks_of(f"{tmp_path}/mine.py:Mine")
    problem = tasks.problem(ROW)
    opened = tasks.task_of(problem).task.log
    copy = pickle.loads(pickle.dumps(tasks))
    asyncio.run(tasks.close())
    assert opened.closed
    for each in (tasks, copy):
        assert asyncio.run(each.task_of(problem).grade(problem, [Sample("it")]))[0].critique == "from"
        asyncio.run(each.close())


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("class Mine: pass", "must extend golf.Task"),
        (HEADER + "    pass", "lacks the method `async def grade"),
        (HEADER + "    def grade(self, problem, samples): pass", "must be written as `async def grade`"),
        (HEADER + GRADE + "[]\n    def __init__(self, size): pass", r"tasks.custom.kwargs.*size"),
        (HEADER + GRADE + "[]\n    def problem(self, row): return row.fields['x']", r"row 1: .*KeyError.*line 4"),
    ],
)
def test_a_mistake_in_the_class_is_named(tmp_path, source, message):
    with pytest.raises(UserError, match=message):
        graded(tmp_path, source)


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ("1 / 0", "ZeroDivisionError: division by zero (mine.py, line 3)"),
        ("Verdict(1, True, '')", "not a Verdict for each sample"),
        ("[1.0]", "gave 1.0, not a Verdict"),
        ("[Verdict(float('nan'), True, '')]", "finite score"),
    ],
)
def test_a_failure_in_grading_is_no_verdict(tmp_path, result, message):
    assert message in graded(tmp_path, HEADER + GRADE + result).error
