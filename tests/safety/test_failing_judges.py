"""A reply that is cut off, filtered or no verdict is never a score, and no answer gains by causing one."""

import json

import pytest

from golf.core.types import NoVerdict, Sample, Unjudgeable, Verdict
from golf.method.records import Round
from tests.support.runs import write_lines
from tests.tasks.chat.server import Raw, completion, section, verdict_line

OUT_OF_TOKENS = Raw(400, {"error": {"message": "Could not finish: max_tokens or model output limit was reached."}})


@pytest.fixture
def score(golf):
    write_lines("chat.jsonl", [{"prompt": "Hi", "response": "Hello"}])
    return lambda *more: json.loads(golf("score", "chat.jsonl", "task=wildchat", *more).out)["score"]


@pytest.mark.parametrize(
    "reply",
    [
        lambda _: "I cannot judge this. Normally I would give a rating: 1 to 10.",
        lambda _: "Accuracy score: 9. The rest I will not rate.",
        lambda prompt: verdict_line(prompt, "1 to 10"),
        lambda prompt: completion(verdict_line(prompt, 9), "content_filter"),
        lambda prompt: completion(f"Maybe {verdict_line(prompt, 9)}. Wait,", "length"),
    ],
)
def test_no_verdict_is_no_score_and_is_not_kept(score, server, tmp_path, reply):
    server.reply = reply
    assert score() is None
    assert not list(tmp_path.glob(".cache/golf/replies/**/*.json"))


@pytest.mark.parametrize(
    ("first", "tokens"),
    [
        (lambda prompt: completion(f"Maybe {verdict_line(prompt, 9)}. Wait,", "length"), 16384),
        (lambda _: OUT_OF_TOKENS, 16384),
        (lambda _: Raw(200, {"error": {"code": 429, "message": "Slow down"}}), 2048),
        (lambda prompt: completion(verdict_line(prompt, 9), "error"), 2048),
        (lambda prompt: completion(verdict_line(prompt, 9), "abort"), 2048),
    ],
)
def test_a_reply_that_broke_off_is_asked_for_again(score, server, first, tokens):
    server.reply = lambda prompt: (
        f"Critique: Rude.\n{verdict_line(prompt, 1)}" if server.requests[1:] else first(prompt)
    )
    assert score("tasks.judge.reasoning_effort=low", "tasks.judge.chat_template_kwargs.enable_thinking=false") == 0
    (_, second) = server.requests
    sent = (second["max_tokens"], second["reasoning_effort"], second["chat_template_kwargs"])
    assert sent == (tokens, "low", {"enable_thinking": False})


@pytest.mark.parametrize(
    ("failure", "mean"),
    [(completion("", "content_filter"), 0.5), ("I refuse.", 0.5), (Raw(400, "too long"), 0.5), (Raw(500), 1)],
)
def test_an_answer_that_makes_the_judge_fail_counts_as_failed_but_the_judge_s_own_fault_does_not(
    golf, server, failure, mean
):
    def reply(prompt):
        is_bad = "Verdict" in prompt and section(prompt, "response") == "bad"
        return failure if is_bad else verdict_line(prompt, 10) if "Verdict" in prompt else "OK"

    server.reply = reply
    write_lines("chat.jsonl", [{"prompt": "Hi", "response": text} for text in ("good", "bad")])
    summary = json.loads(golf("eval", "--responses", "chat.jsonl", "task=wildchat", "tasks.judge.retries=0").out)
    assert (summary["avg@2"], summary["grader_failures"]) == (mean, 1)


def test_in_training_such_an_answer_ranks_last():
    grades = [Verdict(-2, False, ""), Verdict(1, True, ""), Unjudgeable("filtered"), NoVerdict("timeout")]
    answers = Round([], [1], [Sample("a", tokens=[2])] * 4, grades)
    assert ([row.score for row in answers.rows()], answers.failed, answers.is_incomplete) == ([-2, 1, -2], [0, 2], True)


def test_a_reward_s_own_passed_decides_and_a_task_that_hangs_gives_no_verdict(golf, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import asyncio, golf\n"
        "def grade(prompt, response, row):\n    return {'score': 3, 'passed': False}\n"
        "class Hangs(golf.Task):\n    async def grade(self, problem, samples):\n        await asyncio.Event().wait()\n"
    )
    write_lines("rows.jsonl", [{"prompt": "Hi", "response": "Hello"}])
    assert json.loads(golf("score", "rows.jsonl", "task=mine.py:grade").out)["passed"] is False
    assert "did not return" in golf("score", "rows.jsonl", "task=mine.py:Hangs", "tasks.custom.timeout=0.1").out
