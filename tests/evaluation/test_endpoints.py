"""`golf eval` and `golf probe` on a model that is a loopback server."""

import json
import re
from pathlib import Path

import pytest

from golf.core.errors import UserError
from golf.sampling.store import RecordFile
from tests.support.runs import read_lines, write_lines
from tests.tasks.chat.server import KEY, Raw, completion

EVAL = ("eval", "endpoint", "--data", "sums.jsonl", "--reuse")
PROBE = ("probe", "endpoint", "--data", "sums.jsonl", "-n", "2", "--reuse")


@pytest.fixture(autouse=True)
def sums(run):
    write_lines("sums.jsonl", [{"question": f"Double {number}.", "answer": 2 * number} for number in range(1, 21)])


def asked(prompt):
    return int(re.match(r"Double (\d+)", prompt)[1])


def answer(prompt, right=True):
    return rf"\boxed{{{2 * asked(prompt) + (not right)}}}"


def test_a_second_run_asks_nothing_and_a_changed_one_asks_everything(run, server):
    server.reply = lambda prompt: answer(prompt, asked(prompt) <= 5)
    first = run(*EVAL, "-n", 2).summary
    assert (first["model"], first["pass@1"], first["pass@2"], len(server.requests)) == ("only-model", 0.25, 0.25, 40)
    assert run(*EVAL, "-n", 2, "--concurrency", 3, "tasks.math.workers=1").summary == first
    assert len(server.requests) == 40

    files = {*first["files"]}
    for change in (["--temperature", 1], ["--seed", 1], ["--system", "Hi"], ["tasks.math.require_box=true"]):
        files |= {*run(*EVAL, "-n", 2, *change).summary["files"]}
    server.listing = Raw(200, {"data": [{"id": "another-model"}]})
    files |= {*run(*EVAL, "-n", 2).summary["files"]}
    write_lines("sums.jsonl", [row | {"answer": 0} for row in read_lines("sums.jsonl")])
    assert run(*EVAL, "-n", 2).summary["pass@1"] == 0
    assert (len(files), len(server.requests)) == (6, 7 * 40)
    assert all(read_lines(file)[0]["format_version"] == 1 and KEY not in Path(file).read_text() for file in files)


def test_an_outage_and_a_torn_line_lose_no_finished_problem(run, server):
    server.reply = lambda prompt: answer(prompt) if asked(prompt) <= 12 else Raw(401)
    assert "--reuse goes on" in run(*EVAL, "--concurrency", 1, status=1).err
    (file,) = Path("outputs").rglob("*.jsonl")
    assert len(read_lines(file)) == 1 + 12
    file.write_bytes(file.read_bytes()[:-20])

    server.reply, server.requests = answer, []
    assert run(*EVAL).summary["pass@1"] == 1
    assert sorted(map(asked, server.prompts)) == list(range(12, 21))
    assert len(read_lines(file)) == 1 + 20


def test_a_refused_prompt_is_unanswered_and_is_tried_again(run, server):
    server.reply = lambda prompt: Raw(400, "too long") if "Double 3." in prompt else completion(r"\boxed{2}", "length")
    summary = run(*EVAL).summary
    assert (summary["unanswered_problems"], summary["truncated"]) == (1, 19)
    assert summary["pass@1"] == pytest.approx(1 / 19)
    server.reply, server.requests = answer, []
    assert run(*EVAL).summary["pass@1"] == pytest.approx(2 / 20)
    assert len(server.requests) == 1


def test_ungraded_answers_are_graded_again_without_the_model(run, server, tmp_path):
    source = f"def reward(prompt, response, row):\n    return float(open({str(tmp_path / 'score')!r}).read())\n"
    Path("reward.py").write_text(source)
    command = (*EVAL, "--limit", 2, "task=reward.py:reward")
    assert run(*command).summary["grader_failures"] == 2
    Path("score").write_text("1")
    summary = run(*command).summary
    assert (summary["pass@1"], summary["grader_failures"], len(server.requests)) == (1, 0, 2)
    Path("reward.py").write_text("def reward(prompt, response, row):\n    return 0\n")
    assert run(*command).summary["pass@1"] == 0


def test_feedback_keeps_the_answer_to_itself_unless_asked(run, server):
    server.reply = lambda prompt: answer(prompt, asked(prompt) <= (15 if "Feedback" in prompt else 5))
    summary = run(*EVAL, "--refine").summary
    assert (summary["pass@1"], summary["after_feedback"], len(server.requests)) == (0.25, 0.75, 20 + 15)
    assert not any("correct answer is" in prompt for prompt in server.prompts)
    run(*EVAL, "--refine", "tasks.math.critique=answer", f"method.request={'Think. ' * 50}Again!")
    assert sum("correct answer is" in prompt and prompt.endswith("Again!") for prompt in server.prompts) == 15


def test_models_are_compared_problem_by_problem(run, server):
    server.reply = lambda prompt: answer(prompt, asked(prompt) <= {"old": 5, "new": 15}[server.requests[-1]["model"]])
    done = run("eval", "endpoint:old", "endpoint:new", "--data", "sums.jsonl")
    old, new = done.summary["models"]
    assert (old["pass@1"], new["pass@1"], new["versus_first"]["pass@1"]) == (0.25, 0.75, 0.5)
    assert new["versus_first"]["interval"][0] > 0
    assert re.search(r"math +new .* \+50.0%", done.err)


def test_a_judged_benchmark_runs_beside_a_graded_one(run, server, reference_data):
    server.reply = lambda prompt: "[[A=B]]"
    data = ("--data", "sums.jsonl", f"Arena-Hard-v1={reference_data / 'arena_hard'}", "--limit", 3)
    done = run("eval", "endpoint", *data, "--max-tokens", 77, "tasks.judge.model=referee")
    assert (done.summary["problems"], done.summary["judged"]["arena_hard_v1"]["prompts"]) == (3, 3)
    assert sum(request["max_tokens"] == 77 for request in server.requests) == 6
    assert done.summary["judged"]["arena_hard_v1"]["judge"] == "referee"
    assert "not a leaderboard score" in done.err
    assert "no effect" not in done.err


def test_the_probe_tells_feedback_from_luck(run, server):
    def reply(prompt):
        number = asked(prompt)
        if "Feedback" not in prompt:  # a third request for a prompt belongs to the second try
            return answer(prompt, number <= 2 or (number == 3 and server.prompts.count(prompt) > 2))
        worked = answer(prompt) if number == 18 else f"2 * {number} = {answer(prompt)}"
        if number == 19:
            return f"Thanks for the feedback. {worked}"
        return completion(worked, "length" if number == 20 else "stop")

    server.reply = reply
    done = run(*PROBE)
    summary = done.summary
    counts = [summary[key] for key in ("groups", "all_fail_groups", "rescued_by_refinement", "rescued_by_second_try")]
    assert counts == [20, 18, 15, 1]
    assert summary["rejected_scaffolds"] == {"truncated": 2, "mentions_feedback": 2, "repeats_critique": 2, "faulty": 0}
    assert summary["tokens"]["refinements"]["prompt"] > summary["tokens"]["attempts"]["prompt"] > 0
    assert all(text in done.err for text in ("Feedback rescues more", "may be a copy", "Tokens are estimated"))
    assert run(*PROBE).summary == summary
    assert len(server.requests) == 2 * (20 + 18 + 18)


@pytest.mark.parametrize(
    ("right", "options", "words"),
    [
        (True, [], "nothing to rescue"),
        (False, [], "Feedback rescued no group"),
        (False, ["--max-prompt-tokens", 5], "4 groups left no room"),
    ],
)
def test_the_probe_says_when_golf_will_not_help(run, server, right, options, words):
    server.reply = lambda prompt: answer(prompt, right)
    assert words in run(*PROBE, "--limit", 4, *options).err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--data", "sums.jsonl"], "Name a model"),
        (["endpoint"], "There is no data"),
        (["endpoint", "--data", "aime99"], "no benchmark or file aime99"),
        (["./a/missing/model", "--data", "sums.jsonl"], "is not a folder"),
        ([".", "--data", "sums.jsonl"], "no config.json and no checkpoint"),
        ([*EVAL[1:], "-n", "0"], "must be 1 or more"),
        ([*EVAL[1:], "--temperature", "nan"], "must be 0 or more"),
        ([*EVAL[1:], "trainer.nnodes=2"], "Cannot use `trainer.nnodes=2`"),
        ([*EVAL[1:], "--refine", "method.reqest=x"], "no setting method.reqest"),
        ([*EVAL[1:], "--output-dir", "sums.jsonl"], "Set --output-dir"),
        ([*EVAL[1:], "--responses", "sums.jsonl"], "Leave out the models"),
    ],
)
def test_a_mistake_is_one_message_before_any_request(run, server, arguments, words):
    assert words in run("eval", *arguments, status=2).err
    assert not server.requests


def test_saved_progress_is_neither_shared_nor_read_when_damaged(tmp_path):
    progress = RecordFile(tmp_path / "data.jsonl", "index", {"identity": {}})
    with pytest.raises(UserError, match="already writing"):
        RecordFile(tmp_path / "data.jsonl", "index", {"identity": {}})
    progress.close()
    with progress.path.open("a") as file:
        file.write(json.dumps([1]) + "\n")
    with pytest.raises(UserError, match="line 2 is damaged"):
        RecordFile(tmp_path / "data.jsonl", "index", {"identity": {}})


def test_a_reply_without_content_is_a_wrong_answer(run, server):
    silent = Raw(200, {"choices": [{"message": {"role": "assistant"}}]})
    server.reply = lambda prompt: answer(prompt) if asked(prompt) <= 5 else silent
    summary = run(*EVAL).summary
    assert (summary["pass@1"], summary["unanswered_problems"]) == (0.25, 0)


def test_a_refused_parameter_stops_the_start_and_can_be_omitted(run, server):
    refusal = Raw(400, {"error": {"message": "Unknown name 'seed'."}})
    server.check_reply = lambda request: refusal if "seed" in request else completion("READY")
    server.reply = answer
    assert "--omit seed" in run(*EVAL, status=2).err
    assert not server.requests
    summary = run(*EVAL, "--omit", "seed,temperature").summary
    assert (summary["pass@1"], summary["settings"]["temperature"]) == (1, None)
    assert not any({"seed", "temperature"} & request.keys() for request in server.requests)


def test_the_waits_are_flags(run, server):
    server.check_reply = lambda request: Raw(429)
    assert "The limit is 0.1 s (--patience)" in run(*EVAL, "--patience", 0.1, status=2).err
