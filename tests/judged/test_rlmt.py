import json
import random

import pytest

from golf.cli import main
from golf.evaluation.judged.rlmt import length_controlled
from tests.judged.support import arena_answer, comparing, is_for_judge, requests_to, run, write, write_arena
from tests.judged.test_benchmarks import write_alpaca, write_wildbench
from tests.tasks.chat.server import section, verdict_line


def test_wildbench_is_pairwise_and_a_failure_counts_minus_100(server, tmp_path):
    write_wildbench(tmp_path, {prompt: ["Math"] for prompt in "abcd"})
    margins = {"a": 2, "b": 1, "c": 0, "d": "Hm."}
    server.reply = comparing(lambda conversation: margins[conversation.strip()[-1]])
    summary = run("wildbench", tmp_path, protocol="rlmt")
    assert (summary["score"], summary["score_of_judged"], summary["judge_failures"]) == (12.5, 50, 1)


def test_the_judge_sees_2000_words_of_each_answer(server, tmp_path):
    write_wildbench(tmp_path, {"a": ["Math"]}, reference="old " * 2500)
    server.reply = lambda prompt: verdict_line(prompt, "A=B") if is_for_judge(prompt) else "new " * 2001
    run("wildbench", tmp_path, protocol="rlmt")
    shown = "".join(section(server.prompts[-1], f"response-{side}") for side in "AB")
    assert (shown.count("old"), shown.count("new")) == (2000, 2000)


def test_alpaca_eval_plays_one_game_without_ties(server, tmp_path):
    write_alpaca(tmp_path, "abcd")
    server.reply = comparing({"a": 2, "b": 1, "c": 0, "d": -1}.get)
    summary = run("alpacaeval2", tmp_path, protocol="rlmt")
    assert (summary["win_rate"], summary["score"], summary["judge_failures"]) == (50, 50, 1)
    assert len(requests_to(server, "judge")) == 4 and "A=B" not in server.prompts[-1]


def games(seed, count):
    rng = random.Random(seed)
    gaps = [rng.randint(-200, 900) for _ in range(count)]
    return [float(rng.random() < 0.2 + gap / 1500) for gap in gaps], gaps


@pytest.mark.parametrize(("seed", "count", "expected"), [(0, 805, 19.1639), (1, 12, 24.4225)])
def test_length_control_agrees_with_scikit_learn(seed, count, expected):
    """The values are from its LogisticRegression, run to convergence on both sides of each game."""
    assert length_controlled(*games(seed, count)) == pytest.approx(expected, abs=0.001)


def test_each_result_names_its_protocol_and_both_share_the_answers(server, tmp_path, capsys):
    categories = {"clear win": "hard_prompt", "loss": "hard_prompt", "unread": "hard_prompt", "win": "creative_writing"}
    write(tmp_path / "question.jsonl", [{"uid": k, "category": v, "prompt": k} for k, v in categories.items()])
    for baseline in ("o3-mini-2025-01-31", "gemini-2.0-flash-001"):
        write(tmp_path / f"model_answer/{baseline}.jsonl", [arena_answer(uid, "base") for uid in categories])
    server.reply = comparing({"clear win": 2, "loss": -1, "unread": "Hm.", "win": 1}.get)
    command = ["eval", "endpoint:player", "tasks.judge.model=judge", "tasks.judge.cache_dir=null", "--reuse"]
    command += ["--data", f"arena_hard_v2={tmp_path}", "--output-dir", str(tmp_path / "out")]
    for flags, protocol, score in [([], "authors", 75), (["--protocol", "rlmt"], "rlmt", 62.5)]:
        assert main([*command, *flags]) == 0
        out, table = capsys.readouterr()
        summary = json.loads(out)["judged"]["arena_hard_v2"]
        assert (summary["protocol"], summary["score"]) == (protocol, score) and f"  {protocol}  " in table
    assert len(requests_to(server, "player")) == 4
    assert {path.name for path in tmp_path.rglob("summary*")} == {"summary.json", "summary-rlmt.json"}


def test_a_benchmark_that_the_harness_lacks_keeps_its_authors_protocol(server, tmp_path):
    write_arena(tmp_path, ["a"])
    server.reply = comparing(lambda question: 1)
    assert run("arena_hard_v1", tmp_path, protocol="rlmt")["protocol"] == "authors"
