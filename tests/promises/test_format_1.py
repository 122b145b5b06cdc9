"""A run's folder of format 1 opens whole. Release 7481d84 wrote format_1/ (see write_format_1.py); never rewrite it."""

import json
import re
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.support.runs import golf, groups, read_lines

STORED, EXPECTED = (Path(__file__).parent / "format_1" / name for name in ("stored", "expected"))


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    for path in (tmp_path / "run" / "config.yaml", tmp_path / "run" / "run.json"):
        path.write_text(path.read_text().replace("@FOLDER@", str(tmp_path)))
    return tmp_path


def released_weights(checkpoint):
    return load_file(EXPECTED / f"{checkpoint}.safetensors")


def merged_weights(run, checkpoint):
    return AutoModelForCausalLM.from_pretrained(run / "merged_hf_model" / checkpoint).state_dict()


def distance(weights, others):
    return float(torch.cat([(weights[name] - others[name]).flatten() for name in others]).norm())


def part_of(found, released):
    """`found` without the fields that were added since the release."""
    if isinstance(released, dict):
        return {key: part_of(found[key], value) for key, value in released.items() if key != "format_version"}
    if isinstance(released, list):
        return [part_of(*pair) for pair in zip(found, released, strict=True)]
    return found


def test_it_is_reported(folder):
    golf("report", "run", cwd=folder)
    page = (folder / "run" / "report.html").read_text()
    data = json.loads(re.search(r'type="application/json"[^>]*>(.*?)</script>', page, re.DOTALL)[1])
    (run,) = data["runs"]
    assert [group["step"] for group in run["groups"]] == [1, 1, 2, 2]
    assert all(group["scaffolds"][0]["text"] == "g c e b" for group in run["groups"])
    rewards = [line["golf/attempt_reward"] for line in read_lines(STORED / "run" / "metrics.jsonl") if line["step"]]
    assert all(f"{reward:.4g}" in json.dumps(data["charts"]) for reward in rewards)


def test_it_resumes_and_merges_as_it_did_in_the_release(folder):
    run, overrides = folder / "run", json.loads((folder / "overrides.json").read_text())
    golf("merge", "run", "best", "2", cwd=folder)
    for checkpoint in ("best", "global_step_2"):
        torch.testing.assert_close(merged_weights(run, checkpoint), released_weights(checkpoint), rtol=0, atol=0)
    assert AutoTokenizer.from_pretrained(run / "merged_hf_model" / "best").chat_template

    as_released = ["method.accept_copies=true", "trainer.max_step_kl=null"]  # its scaffolds are copies
    golf("train", *overrides, *as_released, "trainer.total_training_steps=3", cwd=folder)
    assert list(run.glob("replaced*")) == []
    assert (run / "metrics.jsonl").read_bytes().startswith((STORED / "run" / "metrics.jsonl").read_bytes())
    assert [line["step"] for line in read_lines(run / "metrics.jsonl")] == [0, 1, 2, 3]
    for name in ("groups/step_1.jsonl", "groups/step_2.jsonl", "best/best.json"):
        assert (run / name).read_bytes() == (STORED / "run" / name).read_bytes()

    # The draws are seeded and few, so another processor's rounding is most unlikely to change a token.
    released = read_lines(EXPECTED / "step_3.jsonl")
    assert part_of(groups(run, 3), released) == part_of(released, released)
    passes = "latest_passes.json"  # it still counts the two stored steps
    assert read_lines(run / "global_step_3" / passes) == read_lines(EXPECTED / passes)

    golf("merge", "run", "3", cwd=folder)
    before, after = released_weights("global_step_2"), released_weights("global_step_3")
    assert distance(merged_weights(run, "global_step_3"), after) < 0.01 * distance(before, after)


def test_a_run_of_the_golf_plus_that_had_no_repair_resumes_from_its_own_config_at_its_own_rate(folder):
    """Release ce4af33 wrote it, in two steps on the same model and data."""
    run = shutil.copytree(STORED.with_name("stored_golf_plus") / "plus", folder / "plus")
    for path in (run / "config.yaml", run / "run.json"):
        path.write_text(path.read_text().replace("@FOLDER@", str(folder)))
    stored = (run / "metrics.jsonl").read_bytes()
    golf("train", "--config", "plus", "trainer.total_training_steps=3", cwd=folder)
    assert (run / "metrics.jsonl").read_bytes().startswith(stored) and list(run.glob("replaced*")) == []
    assert read_lines(run / "metrics.jsonl")[-1]["golf/repairs"] > 0
    assert "lr: 0.0003" in (run / "config.yaml").read_text()
    data = json.loads(
        re.search(r'type="application/json"[^>]*>(.*?)</script>', (run / "report.html").read_text(), re.DOTALL)[1]
    )
    assert [group["step"] for group in data["runs"][0]["groups"]] == [1, 1, 2, 2, 3, 3]


def test_a_run_from_a_log_resumes_from_its_own_config_in_another_folder(folder):
    """Release ce4af33 wrote it, in two steps, from a log that it named by a relative path."""
    shutil.copytree(STORED.with_name("stored_feedback"), folder, dirs_exist_ok=True)
    run = folder / "logged"
    for path in (run / "config.yaml", run / "run.json"):
        path.write_text(path.read_text().replace("@FOLDER@", str(folder)))
    stored = (run / "metrics.jsonl").read_bytes()
    golf("train", "--config", run, "trainer.total_training_steps=3", cwd=folder / "model")
    assert (run / "metrics.jsonl").read_bytes().startswith(stored) and list(run.glob("replaced*")) == []
    assert read_lines(run / "metrics.jsonl")[-1]["step"] == 3


def test_a_run_of_the_sft_that_had_its_own_trainer_goes_on_as_it_did_there(folder):
    """Release ce4af33 wrote two steps of it, and gave these losses for the next two."""
    shutil.copytree(STORED.with_name("stored_sft"), folder, dirs_exist_ok=True)
    run = folder / "sft"
    for path in (run / "config.yaml", run / "run.json"):
        path.write_text(path.read_text().replace("@FOLDER@", str(folder)))
    settings = ["hardware=cpu", "model.path=model", "data.train_files=references.jsonl", "data.train_batch_size=4"]
    settings += ["trainer.total_training_steps=4", "trainer.default_local_dir=sft"]
    assert "optim.lr was 0.001" in golf("sft", *settings, "optim.lr=0.1", "--dry-run", cwd=folder, status=2).stderr
    done = golf("sft", *settings, "optim.lr=1e-3", cwd=folder)
    losses = [line["train/loss"] for line in read_lines(run / "metrics.jsonl")]
    assert losses[2:] == pytest.approx([3.6294, 4.3305], abs=1e-3)
    assert done.stdout == f"{run / 'model-sft'}\n"
