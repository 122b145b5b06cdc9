import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.judged.support import is_for_judge, requests_to
from tests.tasks.chat.server import section, verdict_line

SCRIPT = Path(__file__).parents[2] / "eval_scripts/eval_fuzzy.sh"


def test_the_script_scores_arena_hard_and_resumes(server, reference_data, tmp_path):
    """The model replays GPT-3.5's published answers, and the judge prefers the longer answer."""

    def answers_of(model):
        rows = map(json.loads, (reference_data / f"arena_hard/model_answer/{model}.jsonl").read_bytes().splitlines())
        return {row["uid"]: row["messages"][-1]["content"]["answer"] for row in rows}

    questions = map(json.loads, (reference_data / "arena_hard/question.jsonl").read_bytes().splitlines())
    uids = {question["prompt"]: question["uid"] for question in questions}
    model, baseline = answers_of("gpt-3.5-turbo-0125"), answers_of("gpt-4-0314")

    def reply(prompt):
        if not is_for_judge(prompt):
            return model[uids[prompt]]
        first, second = (len(section(prompt, f"response-{side}")) for side in "AB")
        return verdict_line(prompt, "A>B" if first > second else "B>A" if second > first else "A=B")

    server.reply = reply
    (tmp_path / "my copies").mkdir()
    (tmp_path / "my copies/arena_hard_v1").symlink_to(reference_data / "arena_hard")
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "BENCHMARKS": "arena_hard_v1",
        "FUZZY_EVAL_WORKDIR": str(tmp_path / "my copies"),
        "FUZZY_OUTPUT_ROOT": str(tmp_path / "my results"),
    }
    command = [SCRIPT, "endpoint:player", "tasks.judge.model=judge", "tasks.judge.cache_dir=null", "--reuse"]
    first, second = (subprocess.run(command, env=environment, capture_output=True, text=True) for _ in range(2))

    assert first.returncode == 0, first.stderr
    summary = json.loads(first.stdout)["judged"]["arena_hard_v1"]
    gaps = [len(model[uid]) - len(baseline[uid]) for uid in uids.values()]
    assert summary["score"] == pytest.approx(100 * (sum(gap > 0 for gap in gaps) + gaps.count(0) / 2) / 190)
    assert (summary["scored"], summary["judge_failures"]) == (190, 0)
    assert "not a leaderboard score" in first.stderr
    assert Path(summary["folder"]).is_relative_to(tmp_path / "my results")
    asked = requests_to(server, "player")
    assert {(request["temperature"], request["top_p"], request["max_tokens"]) for request in asked} == {
        (0.7, 0.95, 8192)
    }
    assert (len(asked), len(requests_to(server, "judge"))) == (190, 380)
    assert second.stdout == first.stdout
