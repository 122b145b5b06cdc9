"""The refiner and the judge's critiques, against a server on loopback."""

import asyncio
from dataclasses import replace

import pytest

from golf.config.compose import compose_run
from golf.core.errors import UserError
from golf.core.types import Sampling
from golf.judging.judge import Judge
from golf.judging.refiner import Refiner, RefinerSettings
from golf.judging.settings import JudgeSettings
from golf.method.algorithm import run_group
from golf.method.algorithms import Golf, GolfPlus, Grpo, Sdpo
from golf.method.metrics import group_metrics
from golf.method.recording import group_record
from golf.method.rollouts import Rollouts, RolloutSettings
from golf.plan.model_calls import describe_calls
from golf.tasks.chat.critic import WithJudgeCritique
from tests.method import test_repair
from tests.method.test_group import CHAT, FirstWord
from tests.method.test_presets import Counting, problem
from tests.tasks.chat.server import Raw, completion


def run(algorithm, answers, task=None, refiner=None, question="say", limit=200):
    """Returns the group, and the counts of calls that are not 0."""
    task, asked = task or FirstWord(), replace(problem(), messages=[{"role": "user", "content": question}])
    settings = RolloutSettings(4, Sampling(16), limit, step=1, critiques_on_demand=True)

    async def group():
        try:
            return await run_group(
                algorithm, Rollouts(asked, task, Counting(answers), CHAT, settings, 0, None, refiner)
            )
        finally:
            await task.close()
            await (refiner or task).close()

    metrics = group_metrics([done := asyncio.run(group())])
    counts = {
        key.removeprefix("golf/"): value for key, value in metrics.items() if "critique_" in key or "refiner_" in key
    }
    return done, {key: value for key, value in counts.items() if value and "tokens" not in key}


def grpo_rows(answers):
    return run(Grpo(), answers)[0].rows


@pytest.fixture
def refiner(server, tmp_path):
    server.reply = lambda prompt: "<think>b</think>a a"
    return lambda **settings: Refiner(RefinerSettings(model="strong", retries=0, **settings), tmp_path)


@pytest.mark.parametrize("algorithm", [Golf(), Golf(ratio="importance")])
def test_the_refiner_s_answer_is_graded_and_injected_where_the_policy_s_own_fail(refiner, server, algorithm):
    group, counts = run(algorithm, "b" * 8, refiner=refiner())
    assert (counts, server.requests[0]["messages"]) == ({"refiner_calls": 1}, group.refinements.messages)
    (row,) = [row for row in group.rows if row.off_policy]
    assert (row.prompt, list(row.tokens), row.contexts) == (group.attempts.prompt, [*CHAT.text_tokens("a a"), 0], {})
    record = group_record(group)
    assert [one["text"] for one in record["refinements"] + record["targets"]] == [*"bbbb", "a a"]
    assert group_metrics([group])["golf/refiner_tokens"] > len(group.refinements.prompt)


@pytest.mark.parametrize("answers", ["bbbb" + "abbb", "abbb" + "bbbb"])
def test_it_is_not_asked_once_an_attempt_or_a_refinement_passes(refiner, server, answers):
    assert (run(Golf(), answers, refiner=refiner())[1], server.requests) == ({}, [])


def test_its_replies_and_its_budget_outlast_a_resume(refiner, server):
    def counts(question, answers="b" * 8):
        return run(Golf(), answers, refiner=refiner(max_calls=2), question=question)[1]

    assert counts("say a") == counts("say b") == {"refiner_calls": 1}
    assert counts("say a", "d" * 8) == {"refiner_cached": 1}
    assert (counts("say c"), len(server.requests)) == ({"refiner_over_budget": 1}, 2)


@pytest.mark.parametrize(
    ("reply", "failures"),
    [("b", {}), (completion("a", "length"), {"refiner_failures": 1}), (Raw(500), {"refiner_failures": 1})],
)
def test_a_wrong_cut_off_or_failed_reply_leaves_the_attempts_as_grpo_has_them(refiner, server, reply, failures):
    made, server.reply = refiner(), lambda prompt: reply
    group, counts = run(Golf(train_refinements=False), "bcbb" + "bbbb", refiner=made)
    assert (group.rows, counts) == (grpo_rows("bcbb"), {"refiner_calls": 1, **failures})


def test_a_refiner_of_its_own_never_gets_the_judge_s_key(refiner, server, monkeypatch):
    monkeypatch.setenv("REFINER_BASE_URL", server.url)
    run(Golf(), "b" * 8, refiner=refiner())
    assert server.keys == ["Bearer none"]
    server.check_reply = lambda request: Raw(401)
    with pytest.raises(UserError, match="refiner cannot start"):
        asyncio.run(refiner().check())


@pytest.fixture
def critic(server):
    server.reply = lambda prompt: "Critique: say g g g g g g g g"
    return WithJudgeCritique(FirstWord(), Judge(JudgeSettings(cache_dir=None, retries=0)))


@pytest.mark.parametrize(
    ("algorithm", "limit", "calls"),
    [(Golf(), 2000, 3), (Golf(), 200, 3), (Golf(max_shown=1), 200, 1), (Golf(), 62, 1)],
)
def test_only_critiques_that_are_shown_are_paid_for(critic, server, algorithm, limit, calls):
    group, counts = run(algorithm, "bdde" + "bbbb", critic, limit=limit)
    shown = str(group.refinements.messages).count("say g g")
    assert (counts, len(server.requests), shown) == ({"critique_calls": calls}, calls, calls)


@pytest.mark.parametrize("algorithm", [Grpo(), Golf(show_critiques=False), Golf(refine_when="injecting")])
def test_none_is_paid_for_where_none_is_shown(critic, server, algorithm):
    assert (run(algorithm, "abbb" + "bbbb", critic)[1], server.requests) == ({}, [])


def test_golf_plus_pays_for_the_critiques_that_a_repair_reads_and_then_asks_the_refiner(critic, refiner, server):
    server.reply = lambda prompt: "Critique: the passage `d` is wrong" if "response-" in prompt else "a a"
    asked, policy, made = problem(), test_repair.Policy("b d", "e", "f"), refiner()
    settings = RolloutSettings(4, Sampling(16), 500, step=1, critiques_on_demand=True)

    async def group():
        try:
            return await run_group(
                GolfPlus(max_repairs=2), Rollouts(asked, critic, policy, policy.chat, settings, 0, None, made)
            )
        finally:
            await critic.close()
            await made.close()

    done = asyncio.run(group())
    assert done.repairs[0].answers.samples[0].text == "b e"  # from the passage that the judge quoted
    assert (done.calls["critique_calls"], done.calls["refiner_calls"]) == (2, 1)
    assert [(one.origin, one.text) for one in done.scaffolds.values()] == [("refiner", "a a")]


@pytest.mark.parametrize("algorithm", [Golf(), Sdpo()])
def test_a_failed_critique_leaves_the_group_to_grpo(critic, server, algorithm):
    server.reply = lambda prompt: Raw(500)
    group, counts = run(algorithm, "bcba", critic)
    assert (group.rows, group.refinements) == (grpo_rows("bcba"), None)
    assert counts["critique_failures"] == counts["critique_calls"] > 0


def test_the_plan_estimates_calls_and_a_useless_refiner_is_refused():
    given = ["hardware=cpu", "tasks.judge.add_critique=true", "refiner.model=strong", "refiner.max_calls=7"]
    lines = describe_calls(compose_run([*given, "method.max_shown=3"]), 10, 100, 34)
    assert lines["critique calls"].startswith("at most 60, of about 24,000 tokens")
    assert lines["refiner calls"].startswith("at most 7 to strong")
    with pytest.raises(UserError, match=r"cannot use refiner\.model"):
        compose_run([*given, "method=grpo"])
