import asyncio
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from golf.core.errors import GraderDown
from golf.core.types import NotApplicable, NoVerdict, Sample
from golf.tasks.math import pool
from golf.tasks.math.worker import refuse_generated_code
from tests.tasks.math.helpers import grade, row

TOWER = r"\boxed{7^{7^{7^{7}}}}"


@pytest.fixture
def new_processes():
    before = set(psutil.Process().children())
    return lambda: list(set(psutil.Process().children()) - before)


def pythons(processes):
    return [process for process in processes if "golf.tasks.math.worker" in process.cmdline()]


def test_grading_works_off_the_main_thread(task):
    with ThreadPoolExecutor(1) as threads:
        assert threads.submit(grade, task, "0.4", r"\boxed{\frac{2}{5}}").result().passed
        assert threads.submit(grade, task, "0.4", r"\boxed{\sqrt{0.16}}").result().passed


def test_plain_numbers_start_no_process(make_task, new_processes):
    task = make_task()
    asyncio.run(task.check([task.problem(row(question="?", answer="12"))]))
    responses = ["12", "It is 13.", "3 x 4", r"\boxed{24/2}", "No idea"]
    assert [grade(task, "12", response).passed for response in responses] == [True, False, False, True, False]
    assert not new_processes()


def test_towers_of_powers_are_wrong_and_their_workers_are_replaced(make_task, new_processes):
    task = make_task(workers=2, cpu_seconds=0.3)
    assert [grade(task, reference, TOWER).passed for reference in ("12", "13", "14")] == [False] * 3
    assert grade(task, "5", r"\boxed{5}").passed
    assert grade(task, "5", r"\boxed{\sqrt{25}}").passed
    asyncio.run(task.close())
    assert not new_processes()
    assert grade(pickle.loads(pickle.dumps(task)), "5", "5").passed


def test_waiting_is_not_charged_and_a_dead_or_hung_worker_is_no_verdict(make_task, new_processes, monkeypatch):
    monkeypatch.setattr(pool, "stall_seconds", lambda settings: 3)
    task = make_task(workers=1, cpu_seconds=0.5)
    problem = task.problem(row(question="?", answer="5"))
    assert grade(task, "5", r"\boxed{\sqrt{25}}").passed
    (worker,) = pythons(new_processes())
    if sys.platform == "linux":
        assert worker.rlimit(psutil.RLIMIT_AS)[0] == 1024 * 2**20
        assert not any("torch" in library.path for library in worker.memory_maps())

    async def interrupted(responses, then):
        worker.suspend()
        grading = asyncio.create_task(task.grade(problem, [Sample(response) for response in responses]))
        await asyncio.sleep(0.7)
        then()
        return await grading

    assert asyncio.run(interrupted([r"\boxed{\sqrt{5^2}}"], worker.resume))[0].passed
    lost, lost_again, plain = asyncio.run(interrupted([r"\boxed{2+3}", r"So \boxed{2+3}", "5"], worker.kill))
    # Had the same answer been sent twice, the next worker would have graded it.
    assert isinstance(lost, NoVerdict) and lost_again == lost
    assert plain.passed
    assert grade(task, "5", r"\boxed{2+3}").passed

    (worker,) = pythons(new_processes())
    worker.suspend()
    assert "did not reply" in grade(task, "5", r"\boxed{1+4}").error
    assert not worker.is_running()


def test_sympy_runs_no_name_from_a_formula_as_python(task):
    assert grade(task, "e", r"\boxed{\sum_{n=0}^{\infty}\frac{1}{n!}}").passed
    # The hook cannot be removed again, so it is called here and not installed.
    for body in ("n + f(1)", "n + f_{x}(1)", "nn + 1"):
        with pytest.raises(NotImplementedError):
            refuse_generated_code("compile", (f"def g(n):\n    return {body}\n".encode(), "<lambdifygenerated-1>"))
    refuse_generated_code("compile", (b"def g(n):\n    return (n + 1)**3/2\n", "<lambdifygenerated-1>"))


def test_a_broken_installation_stops_the_run(make_task, tmp_path, monkeypatch):
    (tmp_path / "sympy.py").write_text("raise ImportError('sympy is broken')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(GraderDown, match="sympy is broken"):
        grade(make_task(), "x + 1", r"\boxed{1 + x}")


def test_an_unreadable_reference_is_reported_and_gives_no_verdict(task, caplog):
    asyncio.run(task.check([task.problem(row(question="?", answer=answer)) for answer in (r"\frac{1}{", "x^2")]))
    (warning,) = caplog.messages
    assert "rows.jsonl, line 7" in warning and r"\frac{1}{" in warning
    assert grade(task, r"\frac{1}{", r"\boxed{1}") == NotApplicable(warning)
