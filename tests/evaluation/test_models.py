"""Real weights on a CPU: a folder, a raw checkpoint and its merged copy."""

import json
from pathlib import Path

import pytest
import torch
import yaml

from golf.cli import generate, main
from golf.evaluation.benchmarks import Dataset
from golf.evaluation.defaults import make_job
from golf.evaluation.job import EvalOptions
from golf.evaluation.sources import locate
from golf.run.folder import RunFolder
from golf.run.trust import remember_choice
from tests.support.runs import read_lines, write_lines
from tests.support.tiny import save, tiny_model

CPU = ("--hardware", "cpu")


def save_checkpoint(actor, seed):
    model = tiny_model(seed=seed)
    save(model, actor / "huggingface")
    torch.save(model.state_dict(), actor / "model_world_size_1_rank_0.pt")
    (actor / "fsdp_config.json").write_text('{"world_size": 1}')


@pytest.fixture
def trained(run, tmp_path):
    """A run's folder, laid out as the trainer leaves it."""
    Path("reward.py").write_text("def reward(prompt, response, row):\n    return float('a' in response.split())\n")
    write_lines("rows.jsonl", [{"prompt": f"say {letter}"} for letter in "abcdef"])
    save_checkpoint(tmp_path / "run/global_step_2/actor", seed=1)
    data = {"train_files": "rows.jsonl", "val_files": ["rows.jsonl"], "max_response_length": 5}
    config = {
        "hardware": "cpu",
        "task": "custom",
        "data": data | {"apply_chat_template_kwargs": {"enable_thinking": True}},
        "actor_rollout_ref": {"rollout": {"n": 3, "temperature": 0.9, "val_kwargs": {"n": 2, "temperature": 1.5}}},
        "method": {"refine": False, "request": "say a"},
        "tasks": {
            "custom": {"function": "reward.py:reward"},
            "math": {"instruction": "Be brief.", "require_box": True},
            "code": {"sandbox": "subprocess"},
        },
    }
    Path("run/config.yaml").write_text(yaml.safe_dump(config))
    remember_choice(RunFolder("run").config.read()["tasks"])
    return "run"


def texts(summary):
    records = sorted(read_lines(summary["files"][0])[1:], key=lambda record: record["index"])
    return [answer["text"] for record in records for answer in record["attempts"]]


def test_a_checkpoint_and_its_merged_copy_answer_alike_with_their_runs_settings(run, trained, capsys):
    assert main(["merge", trained]) == 0
    merged = capsys.readouterr().out.strip()
    raw, copy, other = run("eval", trained, merged, save(tiny_model(seed=2), "base"), *CPU).summary["models"]
    assert texts(raw) == texts(copy) != texts(other)
    assert raw["files"] != copy["files"]
    assert [raw["model"], copy["model"]] == [trained, merged]
    assert raw["pass@1"] == pytest.approx(sum("a" in text.split() for text in texts(raw)) / 12)
    assert 1 <= raw["mean_tokens"] <= 5
    expected = {"n": 2, "temperature": 1.5, "max_tokens": 5, "thinking": True}
    assert all(expected.items() <= summary["settings"].items() for summary in (raw, copy, other))


def test_new_weights_in_the_same_place_are_evaluated_afresh(run, trained):
    before = run("eval", trained, *CPU).summary
    assert "6 of 6 problems are saved" in run("eval", f"{trained}/global_step_2/actor", *CPU).err
    save_checkpoint(Path("run/global_step_2/actor"), seed=2)
    assert texts(run("eval", trained, *CPU).summary) != texts(before)


def test_the_probe_samples_as_the_run_did_and_refines_though_it_did_not(run, trained):
    summary = run("probe", trained, *CPU, "--max-tokens", 2).summary
    assert (summary["settings"]["n"], summary["settings"]["temperature"], summary["groups"]) == (3, 0.9, 6)
    records = read_lines(summary["files"][0])[1:]
    all_fail = [record for record in records if not any(answer["passed"] for answer in record["attempts"])]
    assert summary["all_fail_groups"] == len(all_fail) > 0
    assert all(record["refinement_prompt"][-1]["content"].endswith("say a") for record in all_fail)
    assert summary["tokens"]["second_try"]["generated"] >= 3 * len(all_fail)


def test_a_benchmark_keeps_the_runs_prompt_but_not_its_graders(trained):
    def settings(is_benchmark):
        job = make_job(locate(trained), EvalOptions(), [Dataset("data", [], is_benchmark)])
        return job.options.overrides.task_settings()

    benchmark, own = settings(True), settings(False)
    assert (benchmark.math.instruction, benchmark.math.require_box, benchmark.custom.function) == (
        "Be brief.",
        False,
        None,
    )
    assert (own.math.require_box, own.code.sandbox) == (True, "bubblewrap")
    assert own.custom.function.endswith("/reward.py:reward")


@pytest.mark.parametrize(("template", "prompt_tokens"), [("luffy", 6), ("no", 2), ("qwen", 18), ("prime", 23)])
def test_a_template_can_replace_the_models_own(run, capsys, template, prompt_tokens):
    write_lines("rows.jsonl", [{"question": "say a", "answer": "1"}])
    flags = f"--input_file rows.jsonl --output_file out/x.jsonl --max_tokens 3 --template {template}".split()
    assert generate.main([*flags, "--model_path", save(tiny_model(), "base")], pass_k=False) == 0
    assert 1 <= json.loads(capsys.readouterr().out)["overall_avg_response_tokens"] <= 3
    assert read_lines(next(Path("out/progress").rglob("*.jsonl")))[1]["prompt_tokens"]["attempts"] == prompt_tokens
