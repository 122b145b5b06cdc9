import asyncio
import json
import os
import pickle
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from golf.core.errors import GraderDown, UserError
from golf.core.types import DataRow, NoVerdict, Sample, Verdict
from golf.data.reading import read_rows
from golf.tasks.custom.settings import CustomSettings
from golf.tasks.custom.task import custom_task
from golf.tasks.services import Services
from golf.tasks.settings import TaskSettings, task_settings

EXAMPLES = Path(__file__).parents[3] / "examples"
ROW = {"prompt": "Say it.", "data_source": "mine", "answer": "it", "level": 3}
BOTH_KINDS = pytest.mark.parametrize("kind", ["def", "async def"])


def task_named(reference, **settings):
    return custom_task(CustomSettings(reference, **settings), Services(TaskSettings(), str))


@pytest.fixture
def task_from(tmp_path):
    def build(code, name="reward", **settings):
        (tmp_path / "math.py").write_text(textwrap.dedent(code))
        return task_named(f"{tmp_path / 'math.py'}:{name}", **settings)

    return build


def grade(task, *answers, row=ROW):
    async def run():
        try:
            return await task.grade(task.problem(DataRow(row, "row 1")), [Sample(answer) for answer in answers])
        finally:
            await task.close()

    return asyncio.run(run())


@BOTH_KINDS
def test_the_function_gets_the_prompt_the_response_the_row_and_its_kwargs(task_from, kind):
    code = f"""
        import math
        {kind} reward(prompt, response, row, weight):
            return math.sqrt(weight), f"{{prompt}} {{response}} {{row['level']}}"
    """
    assert grade(task_from(code, kwargs={"weight": 4}), "it") == [Verdict(2, True, "Say it. it 3")]


def test_every_form_of_result(task_from):
    task = task_from("import numpy\ndef reward(prompt, response, row): return eval(response)", pass_mark=0.5)
    good = {
        "0.25": Verdict(0.25, False, "The answer scored 0.25, and the pass mark is 0.5."),
        "True, 'Yes.'": Verdict(1, True, "Yes."),
        "numpy.float32(0.5), 'Half.'": Verdict(0.5, True, "Half."),
        "dict(score=0, feedback='No.', acc=True, pred='7', odd=numpy.nan)": Verdict(0, False, "No.", {"acc": 1}),
        "dict(score=1, critique='Yes.', parts=dict(style=2))": Verdict(1, True, "Yes.", {"style": 2}),
    }
    bad = ["None", "'1'", "numpy.nan", "numpy.inf, 'x'", "dict(acc=1)", "0, 1", "1, 'a', 'b'", "10**400"]
    grades = grade(task, *good, *bad)
    assert grades[: len(good)] == list(good.values())
    assert all("must return a finite score" in failure.error for failure in grades[len(good) :])


@pytest.mark.parametrize(
    ("signature", "shown", "expected"),
    [
        ("data_source, solution_str, ground_truth, extra_info=None", "data_source, extra_info['k']", "('mine', 1)"),
        ("solution_str, ground_truth, method='strict'", "solution_str, ground_truth", "('reply', 'truth')"),
        ("**given", "given['solution_str'], len(given)", "('reply', 4)"),
    ],
)
def test_verl_functions_are_recognised(task_from, signature, shown, expected):
    task = task_from(f"def compute_score({signature}): return 1, str(({shown}))", "compute_score")
    row = ROW | {"reward_model": {"ground_truth": "truth"}, "extra_info": {"k": 1}}
    assert grade(task, "reply", row=row)[0].critique == expected


@BOTH_KINDS
def test_a_batched_function_gets_the_whole_group_and_its_columns(task_from, kind):
    code = f"""
        import golf
        {kind} reward(prompts, completions, answer, level, bonus):
            assert prompts == [[dict(role="user", content="Say it.")]] * 3 and level == [3] * 3
            right = completions[0][-1]["content"] == answer[0]
            return [golf.Reward(right + bonus, "Yes.", passed=False), (0, "No."), None]
    """
    row = {"prompt": "Say it.", "reward_model": {"ground_truth": "it"}, "level": 3}
    first, second, third = grade(task_from(code, kwargs={"bonus": 1}), "it", "b", "c", row=row)
    assert (first, second) == (Verdict(2, False, "Yes."), Verdict(0, False, "No."))
    assert isinstance(third, NoVerdict)


def test_a_column_that_a_batched_function_needs_is_found_before_any_grading(task_from):
    task = task_from("def reward(completions, colour, **columns): pass")
    with pytest.raises(UserError, match=r"row 1: .*needs a column `colour`"):
        asyncio.run(task.check([task.problem(DataRow(ROW, "row 1"))]))


def test_a_rubric_mixes_styles_and_grades_under_the_runs_settings(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import golf\n"
        "def short(prompt, response, row): return len(response) < 99\n"
        "rubric = golf.Rubric([golf.MathRubric().exact_answer_reward_func, short], [1, 0.25])\n"
    )
    services = Services(task_settings({"math": {"critique": "simple"}}), str)
    task = custom_task(CustomSettings(f"{tmp_path}/mine.py:rubric", concurrency=1), services)
    right, wrong = grade(task, "<answer>2</answer>", "<answer>3</answer>", row={"question": "1 + 1?", "answer": "2"})
    assert right == Verdict(1.25, True, "Passed.", {"exact_answer_reward_func": 1, "short": 1})
    assert (wrong.score, wrong.passed, wrong.critique) == (0.25, False, "The final answer is wrong.")


@BOTH_KINDS
def test_a_failure_is_no_verdict_and_later_calls_go_on(task_from, kind):
    task = task_from(f"import os, sys\n{kind} reward(p, response, r):\n    return eval(response)", concurrency=1)
    raised, exited, crashed, fine = grade(task, "1 / 0", "sys.exit(0)", "os._exit(3)", "1")
    assert "ZeroDivisionError: division by zero (math.py, line 3)" in raised.error
    assert "SystemExit" in exited.error
    assert "status 3" in crashed.error
    assert fine.passed


@BOTH_KINDS
def test_a_hung_function_is_killed_and_frees_its_slot(task_from, tmp_path, kind):
    code = f"""
        import os, pathlib, time
        {kind} reward(prompt, response, row):
            if response == "hang":
                pathlib.Path(__file__).with_name("pid").write_text(str(os.getpid()))
                time.sleep(600)
            return 1
    """
    hung, fine = grade(task_from(code, timeout=1, concurrency=1), "hang", "fine")
    assert "within 1 s" in hung.error
    assert fine.passed
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_async_calls_share_a_process_up_to_the_limit_and_time_out_alone(task_from):
    code = """
        import asyncio
        active, full = set(), asyncio.Event()
        async def reward(prompt, response, row):
            active.add(response)
            seen = len(active)
            if seen == 3:
                full.set()
            await full.wait()
            await asyncio.sleep(600 if response == "hang" else 0.01)
            active.remove(response)
            return seen
    """
    hung, *rest = grade(task_from(code, timeout=2, concurrency=3), "hang", *"abcdefgh")
    assert isinstance(hung, NoVerdict)
    assert max(verdict.score for verdict in rest) == 3


def test_plain_calls_run_side_by_side_up_to_the_limit(task_from):
    code = """
        import os, pathlib, time
        def reward(prompt, response, row):
            folder = pathlib.Path(__file__).parent
            (folder / f"{os.getpid()}.pid").touch()
            while len(list(folder.glob("*.pid"))) < 2:
                time.sleep(0.02)
            return os.getpid()
    """
    assert len({verdict.score for verdict in grade(task_from(code, concurrency=2), *"abcdef")}) == 2


def test_a_function_that_uses_signals_works(task_from):
    code = """
        from math_verify import parse, verify
        def reward(prompt, response, row):
            return verify(parse("0.4"), parse(response))
    """
    assert [verdict.score for verdict in grade(task_from(code, concurrency=1), "$2/5$", "$3/5$")] == [1, 0]


def test_the_pickled_task_carries_its_file_and_the_neighbours_that_it_imports(task_from, tmp_path):
    (tmp_path / "helper.py").write_text("from deeper import VALUE")
    (tmp_path / "deeper.py").write_text("VALUE = 7")
    pickled = pickle.dumps(task_from("import helper\ndef reward(p, r, row): return helper.VALUE"))
    shutil.rmtree(tmp_path)
    assert grade(pickle.loads(pickled), "x")[0].score == 7


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def other(p, r, row): pass", "no function reward. It has: other"),
        ("import not_installed", r"not_installed.*line 1.*Install"),
        ("def reward(:", "not valid Python"),
        ("def reward(response): pass", r"must take \(prompt, response, row\)"),
        ("import os; os._exit(4)", "status 4"),
    ],
)
def test_a_broken_file_is_found_before_any_grading(task_from, code, message):
    with pytest.raises(UserError, match=message):
        asyncio.run(task_from(code).check([]))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match=r"Cannot read .*absent\.py"):
        task_named(f"{tmp_path}/absent.py:reward")


def test_a_node_that_cannot_import_stops_the_run(task_from):
    with pytest.raises(GraderDown, match="not_installed"):
        grade(task_from("import not_installed"), "a", "b")


def test_prints_stay_out_of_golf_scores_output(tmp_path):
    code = "import os\nprint('loading')\ndef reward(p, r, row):\n    os.write(1, b'raw')\n    return 1"
    (tmp_path / "noisy.py").write_text(code)
    (tmp_path / "rows.jsonl").write_text(json.dumps(ROW | {"response": "it"}))
    command = [sys.executable, "-m", "golf", "score", tmp_path / "rows.jsonl", f"task={tmp_path}/noisy.py:reward"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["score"] == 1
    assert "loading" in done.stderr
    assert "raw" in done.stderr


def test_the_example():
    task = task_named(f"{EXAMPLES}/own_task.py:grade")
    row = read_rows(str(EXAMPLES / "own_task.jsonl"))[0].fields
    passed, failed = grade(task, "The waves roll in all day.", "The sea is very blue.", row=row)
    assert passed.passed
    assert failed == Verdict(0, False, 'The word "waves" is missing. Use it.')


def test_a_file_that_sleeps_on_import_is_named_and_given_up(tmp_path, caplog):
    (tmp_path / "slow.py").write_text("import time\ntime.sleep(3600)\n")
    with pytest.raises(UserError, match=r"slow\.py.*within 0\.4 s \(tasks\.custom\.load_timeout\)"):
        asyncio.run(task_named(f"{tmp_path}/slow.py:reward", load_timeout=0.4).check([]))
    assert "The reward function is still loading after 0.2 s" in caplog.text
