import asyncio
import pickle

import pytest

from golf.core.errors import GraderDown
from golf.core.types import NoVerdict, Sample
from tests.tasks.chat.server import Raw
from tests.tasks.reference.support import row, task_with


@pytest.fixture
def graded(tmp_path):
    """Grades "a b c" on each prompt at once, with a task that is as fresh as a resumed run's."""

    async def run(prompts, reuse=False, **settings):
        collect = {"enable": True, "reuse": reuse, "cache_dir": str(tmp_path), "retries": 1, "patience": 0.05}
        task = task_with(ref_models=["gold", "strong"], collect=collect, **settings)
        problems = [task.problem(row(prompt=prompt, reference="x y z")) for prompt in prompts]
        await task.check(problems)
        await task.close()
        task = pickle.loads(pickle.dumps(task))
        try:
            groups = await asyncio.gather(*(task.grade(problem, [Sample("a b c")]) for problem in problems))
        finally:
            await task.close()
        return [grades[0] for grades in groups]

    return lambda *prompts, **settings: asyncio.run(run(prompts, **settings))


def test_a_missing_reference_is_paid_for_once(server, graded):
    server.reply = lambda prompt: "a b c"
    assert [verdict.score for verdict in graded("one", "one", "two")] == [1, 1, 1]
    assert graded("one", reuse=True, rewards=["bleu", "format"])[0].parts["bleu"] == 1
    assert sorted(server.prompts) == ["one", "two"]
    server.reply = lambda prompt: "another model now has this name"
    assert graded("one")[0].score == 0
    assert {request["model"] for request in server.requests} == {"strong"}


def test_a_refused_prompt_gets_no_verdict(server, graded):
    server.reply = lambda prompt: Raw(400, "filtered") if prompt == "bad" else "a b c"
    bad, good = graded("bad", "good")
    assert isinstance(bad, NoVerdict) and "filtered" in bad.error and good.passed


def test_an_outage_is_retried_and_then_named(server, graded):
    server.reply = lambda prompt: Raw(503, "busy", {"Retry-After-Ms": 1})
    with pytest.raises(GraderDown, match=rf"strong: http://127.0.0.1:{server.server_port} answered HTTP 503"):
        graded("one")
    assert server.prompts.count("one") >= 2
