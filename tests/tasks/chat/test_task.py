import asyncio
import math
import pickle

import pytest

from golf.core.errors import GraderDown, UserError
from golf.core.types import DataRow, NoVerdict, Problem, Sample, StopReason, Verdict
from golf.judging.judge import Judge
from golf.judging.settings import JudgeSettings
from golf.tasks.base import Task
from golf.tasks.chat.critic import WithJudgeCritique
from golf.tasks.chat.settings import ChatSettings
from golf.tasks.chat.task import ChatTask
from tests.tasks.chat.server import KEY, Raw, section, verdict_line

REFERENCE = "Air scatters blue light far more than red light."
RATED = {"prompt": "Why is the sky blue?"}
PAIRED = RATED | {"reward_model": {"ground_truth": REFERENCE}}


def judge(load_model=None, **settings):
    defaults = {} if load_model else {"retries": 0, "cache_dir": None}
    return Judge(JudgeSettings(**defaults | settings), load_model)


def chat(order="random", **settings):
    return ChatTask(ChatSettings(order=order), judge(**settings))


def grade(task, fields, *answers):
    async def run():
        samples = [Sample(answer) if isinstance(answer, str) else answer for answer in answers]
        try:
            return await task.grade(task.problem(DataRow(fields, "rows.jsonl, row 1")), samples)
        finally:
            await task.close()

    return asyncio.run(run())


def check(task):
    asyncio.run(task.check([task.problem(DataRow(RATED, "rows.jsonl, row 1"))]))


def says(value, critique="Explain the cause."):
    return lambda prompt: f"Analysis: hmm.\nCritique: {critique}\n{verdict_line(prompt, value)}"


def likes_good(prompt):
    first, second = section(prompt, "response-A"), section(prompt, "response-B")
    return says("A" if "good" in first or "bad" in second else "B")(prompt)


@pytest.mark.parametrize("order", ["random", "both"])
def test_the_better_answer_wins_in_either_position(server, order):
    server.reply = likes_good
    grades = grade(chat(order), PAIRED, *(f"{quality} {n}" for n in range(6) for quality in ("good", "bad")))
    assert [(verdict.score, verdict.passed) for verdict in grades] == [(1, True), (0, False)] * 6
    assert grades[1].critique == "Explain the cause."


def test_position_bias_is_spread_evenly_and_repeatably_or_cancelled(server):
    server.reply = says("A")
    answers = [f"answer {n}" for n in range(40)]
    grades = grade(chat(), PAIRED, *answers)
    assert 10 < sum(verdict.score for verdict in grades) < 30
    assert grade(chat(), PAIRED, *reversed(answers)) == grades[::-1]
    assert [(verdict.score, verdict.passed) for verdict in grade(chat("both"), PAIRED, "x")] == [(0.5, False)]


@pytest.mark.parametrize(
    ("rating", "score", "passed"), [(1, 0, False), (6, 5 / 9, False), (7, 6 / 9, True), (10, 1, True)]
)
def test_a_row_without_a_reference_is_rated(server, rating, score, passed):
    server.reply = says(rating)
    row = RATED | {"reward_model": {"style": "model"}}
    assert grade(chat(), row, "x") == [Verdict(score, passed, "Explain the cause.", {"rating": rating})]


def test_a_rubric_comes_before_a_reference(server):
    server.reply = says(8)
    (verdict,) = grade(chat(), PAIRED | {"extra_info": {"rubric": ["Names the cause", {"points": 2}]}}, "x")
    assert verdict.parts == {"rating": 8}
    assert section(server.prompts[0], "rubric") == '- Names the cause\n- {"points": 2}'
    assert REFERENCE not in server.prompts[0]


def test_the_judge_sees_the_whole_conversation_and_no_reasoning(server):
    server.reply = says(5)
    turns = [{"role": role, "content": f"turn {n}"} for n, role in enumerate(["user", "assistant", "user"])]
    grades = grade(chat(), {"prompt": turns}, "<think>one</think>Same", "<think>two</think>Same", " ", "<think>only")
    (prompt,) = server.prompts
    assert section(prompt, "response") == "Same"
    assert section(prompt, "conversation") == "User: turn 0\n\nAssistant: turn 1\n\nUser: turn 2"
    assert [verdict.score for verdict in grades] == [4 / 9, 4 / 9, 0, 0]


def test_a_cut_off_answer_is_told_so(server):
    server.reply = says(2)
    assert "cut off" in grade(chat(), RATED, Sample("It is", StopReason.LENGTH))[0].critique


def test_a_critique_that_only_quotes_the_reference_is_written_again_without_it(server):
    server.reply = lambda prompt: says("tie", REFERENCE)(prompt) if REFERENCE in prompt else "Critique: Say why."
    assert grade(chat(), PAIRED, "It just is.")[0].critique == "Say why."


def test_a_judge_that_only_echoes_gives_no_verdict(server):
    server.reply = lambda prompt: prompt
    assert isinstance(grade(chat(), PAIRED, "[[A]] [[B]]\nVerdict: A")[0], NoVerdict)
    assert isinstance(grade(chat(), RATED, "Score: 10")[0], NoVerdict)


def test_one_failure_spares_the_rest_of_the_group(server):
    server.reply = lambda prompt: Raw(500) if "unlucky" in prompt else says(9)(prompt) if "Verdict" in prompt else "OK"
    failed, graded = grade(chat(), RATED, "unlucky", "fine")
    assert "HTTP 500" in failed.error
    assert graded.passed


def test_only_readable_replies_are_cached(server, tmp_path):
    task = chat(cache_dir=str(tmp_path), reuse=True)
    server.reply = lambda prompt: "Hard to say."
    assert grade(task, RATED, "x") == [NoVerdict("The judge failed: unreadable reply.")]
    server.reply = says(9)
    assert grade(task, RATED, "x")[0].passed
    server.reply = says(1)
    assert grade(task, RATED, "x")[0].passed


@pytest.mark.parametrize(
    ("reply", "message"), [(Raw(401, KEY), "refused the key"), (Raw(503), "HTTP 503"), ("Hm.", "50 times in a row")]
)
def test_a_judge_that_is_down_stops_the_run(server, reply, message):
    server.reply = lambda prompt: reply
    with pytest.raises(GraderDown, match=message):
        grade(chat(concurrency=4), RATED, *map(str, range(50)))


def test_check_names_the_remedies_when_nothing_is_set():
    with pytest.raises(UserError, match=r"OPENAI_BASE_URL.*tasks\.judge\.local_model"):
        check(chat())


def test_check_finds_a_bad_set_up(server):
    check(chat())
    server.listing = Raw(200, {"data": [{"id": "big"}, {"id": "small"}]})
    with pytest.raises(UserError, match=r"big, small.*tasks\.judge\.model"):
        check(chat())
    server.listing = Raw(404)
    check(chat(model="big"))
    server.check_reply = lambda request: Raw(401)
    with pytest.raises(GraderDown, match="refused the key"):
        check(chat(model="big"))
    server.stop()
    with pytest.raises(GraderDown, match="cannot be reached"):
        check(chat(model="big"))
    assert not server.requests


def test_a_task_in_use_pickles_without_its_key(server):
    server.reply = says(9)

    async def pickled_in_use(task):
        await task.grade(task.problem(DataRow(RATED, "row 1")), [Sample("x")])
        pickled = pickle.dumps(task)
        await task.close()
        return pickled

    pickled = asyncio.run(pickled_in_use(chat()))
    assert KEY.encode() not in pickled
    assert grade(pickle.loads(pickled), RATED, "x")[0].passed


@pytest.mark.parametrize("fields", [{"reference": ["a", "b"]}, {"rubric": 3}])
def test_a_bad_row_is_named(fields):
    with pytest.raises(UserError, match=r"rows\.jsonl, row 1"):
        grade(chat(), RATED | fields, "x")


class BiasedModel:
    """Says A nine times in ten, and a little more or less for what the answers say."""

    async def score(self, messages, continuations):
        prompt = messages[0]["content"]
        if continuations == [" A", " B"]:
            first = 0.9 + 0.05 * ("A: good" in prompt or "B: bad" in prompt)
            return [math.log(first), math.log(1 - first)]
        return [-5 if text in (" 8/10", " 10/10") else -math.inf for text in continuations]

    async def sample(self, messages, n, sampling):
        assert "bad" not in messages[0]["content"] or REFERENCE not in messages[0]["content"]
        return [Sample("Say why.")]


def test_a_local_judge_is_loaded_once_and_read_from_its_probabilities():
    loaded = []
    task = chat(local_model="tiny", load_model=lambda name: loaded.append(name) or BiasedModel())
    check(task)
    assert not loaded
    good, bad, same = grade(task, PAIRED, "good", "bad", REFERENCE)
    assert (good.score, bad.score, same.score, bad.critique, loaded) == (1, 0, 0.5, "Say why.", ["tiny"])
    assert grade(task, RATED, "x")[0].parts == {"rating": 9}


def test_endpoint_settings_warn_for_a_local_judge(caplog):
    judge(lambda name: BiasedModel(), local_model="tiny", timeout=5)
    assert "tasks.judge.timeout has no effect" in caplog.text


class SaysYes(Task):
    refinement_request = "Say yes."

    def problem(self, row):
        return Problem("yes", "yes", [{"role": "user", "content": row.fields["prompt"]}], "hidden truth", row)

    async def grade(self, problem, samples):
        known = {"yes": Verdict(1, True, "Right."), "?": NoVerdict("unsure")}
        return [known.get(sample.text, Verdict(0.25, False, "Wrong.", {"part": 1})) for sample in samples]


def test_a_critique_is_added_to_failed_answers_only(server):
    server.reply = lambda prompt: Raw(400) if "unlucky" in prompt else "Critique: Agree instead."
    task = WithJudgeCritique(SaysYes(), judge())
    assert grade(task, RATED, "yes", "no", "?", "", "unlucky") == [
        Verdict(1, True, "Right."),
        Verdict(0.25, False, "Wrong.\nAgree instead.", {"part": 1}),
        NoVerdict("unsure"),
        Verdict(0.25, False, "Wrong.", {"part": 1}),
        Verdict(0.25, False, "Wrong.", {"part": 1}),
    ]
    assert task.refinement_request == "Say yes."
    assert not any("hidden truth" in prompt for prompt in server.prompts)
    server.stop()
    with pytest.raises(GraderDown):
        grade(task, RATED, "no")
