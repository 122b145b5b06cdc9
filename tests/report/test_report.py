import json
import math
import re
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from golf.cli import main
from golf.core.types import StopReason
from golf.report.diagnosis import diagnose
from golf.report.groups import FEWEST_STEPS, select_groups
from golf.report.page import write_report
from golf.report.runs import read_runs
from golf.run.folder import RunFolder
from tests.report.synthetic import group, learning, refined, write_run

HEALTHY = [group([1, 0], [1, 0]), group([0, 0], [0, 1])]


def report_of(*runs):
    output = runs[0] / "report.html"
    write_report(runs, output)
    return json.loads(re.search(r'type="application/json">(.*?)</script>', output.read_text())[1])


def curve(report, title):
    return next((chart["series"] for chart in report["charts"] if chart["title"] == title), None)


def test_the_page_is_written_without_torch():
    check = "import sys, golf.report.page; assert not {'torch', 'numpy', 'ray'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_curves_have_gaps_where_there_was_nothing_to_measure(tmp_path):
    golf = write_run(tmp_path / "golf", [HEALTHY, [group([1, 1])]], {"actor/entropy": math.nan})
    report = report_of(golf, write_run(tmp_path / "grpo", [[group([0, 0])]]))
    assert curve(report, "Reward") == [[None, 0.25, 1], [None, 0]]
    assert curve(report, "Rescue rate") == [[None, 1, None], [None, 0]]
    assert curve(report, "Refinement reward") == [[None, 0.5, None], [None, None]]
    assert curve(report, "Entropy") == [[None] * 3, [None, 0.5]]
    assert report["runs"][0]["axes"] == {"step": [0, 1, 2], "rollouts": [0, 8, 10], "tokens": [0, 16, 20]}


@pytest.mark.parametrize(
    ("groups", "metrics", "titles"),
    [
        (HEALTHY, {"rollout_corr/kl": 1e-3}, []),
        ([group([0, 0])], {}, ["All rewards are zero"]),
        ([group([0, 0], [0, 0])], {}, ["All rewards are zero", "Feedback rescues nothing"]),
        ([group([1, 1])], {"golf/optimizer_steps": 0}, ["Nothing to learn from"]),
        ([group([1, 0], stop=StopReason.LENGTH)], {}, ["Most answers are cut off"]),
        ([group([1, None])], {}, ["The grader failed"]),
        ([group([None, None])], {}, ["The grader failed"]),
        (HEALTHY, {"rollout_corr/kl": -0.3}, ["Sampler and trainer are drifting apart"]),
        (HEALTHY, {"actor/grad_norm": math.inf}, ["The gradient was not finite"]),
        (HEALTHY, {"golf/val_reward": 0.1}, ["Validation has fallen"]),
        (HEALTHY, {"golf/val_reward": 0.22}, ["No better than at the start"]),
        (HEALTHY, {"golf/val_reward": 0.3}, []),
        (HEALTHY, {"golf/no_room_to_refine": 1}, ["No room for feedback"]),
        (HEALTHY, {"golf/reward/tool_calls": 0}, ["Tools are never called"]),
    ],
)
def test_trouble_is_named(tmp_path, groups, metrics, titles):
    (run,) = read_runs([write_run(tmp_path / "run", [groups] * 3, metrics)])
    assert [finding.title for finding in diagnose(run)] == titles


@pytest.mark.parametrize(
    ("key", "values", "titles"),
    [
        ("golf/val_reward", [0.40, 0.36, 0.31], ["No better than at the start"]),
        ("golf/val_reward", [0.40, 0.40], ["No better than at the start"]),
        ("golf/val_reward", [0.40, 0.36, 0.41], []),
        ("golf/attempt_reward", [0.5, 0.4] * 6, ["No better than at the start"]),
        ("golf/attempt_reward", [0.5, 0.4], []),
        ("golf/val_general", [0.6, 0.1], ["General knowledge has faded"]),
        ("val/loss", [2.0, 1.9, 2.1], ["No better than at the start"]),
        ("val/loss", [2.0, 1.0, 1.5], ["Validation loss has risen"]),
        ("val/loss", [2.0, 1.0, 1.1], []),
        ("train/loss", [2.0] * 5 + [2.2] * 5, ["No better than at the start"]),
        ("train/loss", [2.0] * 5 + [1.2] * 5, []),
        ("train/loss", [2.0, math.nan], ["The loss was not finite"]),
    ],
)
def test_a_run_is_compared_with_its_start(tmp_path, key, values, titles):
    lines = [json.dumps({"step": step, key: value}) for step, value in enumerate(values, 1)]
    (tmp_path / "metrics.jsonl").write_text("\n".join(lines))
    assert [finding.title for finding in diagnose(*read_runs([tmp_path]))] == titles


@pytest.mark.parametrize(
    ("settings", "limit", "numbers"),
    [
        ({}, 9999, [3, None, 1, 2, 1]),
        ({"show_reasoning": True}, 9999, [3, None, 1, 2, 1]),
        ({"show_critiques": False}, 9999, [3, None, 1, 2, 1]),
        ({"show_attempts": False}, 9999, [3, None, 1, 2, 1]),
        ({"max_shown": 2}, 9999, [None, None, 1, 2, 1]),
        ({}, 50, [None, None, 1, None, 1]),
        ({"layout": "dialogue"}, 9999, [None] * 5),
    ],
)
def test_each_attempt_knows_its_number_in_the_refinement_prompt(tmp_path, settings, limit, numbers):
    short = "It is 41, " * 12
    texts = [f"{short}\n\nAttempt 2 (score 0):\nor so", "42", short, f"<think>Hm.</think>{'40 ' * 41}", short]
    made = refined(texts, [0, 1, 0, 0, 0], limit, **settings)
    (shown,) = report_of(write_run(tmp_path / "run", [[made]]))["runs"][0]["groups"]
    assert [attempt.get("quoted_as") for attempt in shown["attempts"]] == numbers


@pytest.mark.parametrize(("unsolved", "titles"), [(0.5, ["Entropy has collapsed"]), (0, [])])
def test_only_recent_trouble_is_named_and_being_sure_of_right_answers_is_none(tmp_path, unsolved, titles):
    early = {"golf/attempt_reward": 0, "golf/truncated_share": 1, "actor/entropy": 1}
    late = {"golf/attempt_reward": 1 - unsolved, "golf/all_fail_share": unsolved, "actor/entropy": 0.01}
    lines = [json.dumps({"step": step} | metrics) for step, metrics in enumerate([early] * 30 + [late] * 10, 1)]
    (tmp_path / "metrics.jsonl").write_text("\n".join(lines))
    assert [finding.title for finding in diagnose(*read_runs([tmp_path]))] == titles


def test_torn_lines_are_counted_and_the_rest_is_shown(tmp_path):
    path = write_run(tmp_path / "run", [HEALTHY, HEALTHY])
    for file in (path / "metrics.jsonl", path / "groups/step_2.jsonl"):
        file.write_bytes(file.read_bytes()[:-30])
    (run,) = report_of(path)["runs"]
    assert (run["axes"]["step"], len(run["groups"]), run["damaged"]) == ([0, 1], 3, 1)
    assert [finding["title"] for finding in run["findings"]] == ["Damaged metrics"]


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["role", "text", "score"]), inner),
    max_leaves=4,
)


@pytest.fixture
def one_step(tmp_path):
    path = write_run(tmp_path / "run", [[HEALTHY[1]]])
    files = (path / "metrics.jsonl", path / "groups/step_1.jsonl")
    return path, {file: json.loads(file.read_text().splitlines()[-1]) for file in files}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_any_value_in_any_field_gives_a_page_of_strict_json(one_step, data):
    path, records = one_step
    for file, record in records.items():
        file.write_text(json.dumps(record | {data.draw(st.sampled_from(list(record))): data.draw(JSON)}))
    report = report_of(path)
    json.dumps(report, allow_nan=False)
    assert len(report["runs"][0]["groups"]) + report["runs"][0]["damaged"] == 1


@pytest.mark.parametrize(("usual", "count"), [(20, 60), (1, 600)])
def test_a_long_run_is_sampled_evenly_fills_its_room_and_keeps_rare_groups(tmp_path, usual, count):
    steps = [[*(group([1, 0]) for _ in range(usual)), group([0, 0], [0, 1]), group([1, None])]] * count
    selection = select_groups(*read_runs([write_run(tmp_path / "run", steps)]), room=300_000)
    shown = sorted({each["step"] for each in selection.groups})
    assert (shown[0], shown[-1]) == (1, count) and len(shown) >= FEWEST_STEPS
    assert 280_000 < sum(len(json.dumps(each)) for each in selection.groups) <= 300_000
    assert sum(each["outcome"] == "rescued" for each in selection.groups) >= FEWEST_STEPS
    assert sum("ungraded" in each["flags"] for each in selection.groups) >= FEWEST_STEPS


def test_the_summary_pairs_the_validation_problems_and_adds_up_the_cost(tmp_path):
    metrics = {"golf/val_reward": 0.75, "timing_s/step": 40, "golf/endpoint_calls": 3}
    path = write_run(tmp_path / "run", [HEALTHY] * 2, metrics | {"golf/signal": 4, "golf/signal_from_feedback": 1})
    for step, solved in [(0, 25), (2, 75)]:
        RunFolder(path).add_replies(step, ({"origin": str(at), "mean_score": int(at < solved)} for at in range(100)))
    assert report_of(path)["runs"][0]["summary"] == {
        "score": "validation reward 0.25 → 0.75; the change is +0.39 to +0.59, at 95%",
        "cost": "16 rollouts, 32 generated tokens, 0:01:20 in 2 steps, 6 paid calls",
        "signal": "25% came from feedback",
    }


def test_a_finding_names_its_cause(tmp_path):
    (run,) = read_runs([write_run(tmp_path / "run", [[group([0, 0], [0, 0])]])])
    assert diagnose(run)[-1].evidence.endswith("No refinement passed.")


def test_a_short_run_is_whole_and_a_long_text_keeps_both_ends(tmp_path):
    path = write_run(tmp_path / "run", [*learning(50, 2), [group([1], text=f"start{'.' * 50_000}end")]])
    groups = report_of(path)["runs"][0]["groups"]
    assert len(groups) == 101
    assert re.fullmatch(r"start.*44,008 characters left out.*end", groups[-1]["attempts"][0]["text"], re.DOTALL)


def test_runs_with_one_name_are_told_apart(tmp_path):
    paths = [write_run(tmp_path / name, []) for name in ("a/run", "b/run", "other")]
    assert [run.name for run in read_runs([*paths, paths[0]])] == ["a/run", "b/run", "other"]


def test_the_command_prints_where_it_wrote(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        write_run(tmp_path / name, [HEALTHY])
    assert main(["report", "a"]) == main(["report", "a", "b"]) == 0
    assert capsys.readouterr().out.split() == [str(tmp_path / "a/report.html"), str(tmp_path / "report.html")]
    assert (tmp_path / "a/report.html").exists() and (tmp_path / "report.html").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing"], "holds no metrics.jsonl"),
        (["."], "Name a run inside it"),
        (["newer"], "newer GOLF"),
        (["run", "-o", "run/metrics.jsonl"], "not the name of an HTML file"),
        (["run", "-o", "run/metrics.jsonl/a.html"], "Cannot write"),
    ],
)
def test_a_mistake_is_one_message(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    write_run(tmp_path / "run", [])
    (write_run(tmp_path / "newer", []) / "run.json").write_text('{"format_version": 99}')
    assert main(["report", *arguments]) == 2
    assert message in capsys.readouterr().err
