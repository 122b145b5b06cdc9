"""Runs every example of docs/migrating.md, in order, with the tiny model in the place of the one that it names."""

import asyncio
import importlib
import json
import re
import shlex
import sys
from types import SimpleNamespace

import pytest
import yaml

import golf
from golf.cli import main
from golf.config.files import as_yaml, compose_with_file
from golf.integrations.api.training_process import TrainingProcess
from tests.support.runs import ROOT, read_lines

PAGE = (ROOT / "docs" / "migrating.md").read_text()


@pytest.fixture
def page(tiny_folder, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.delenv("PROJECT_ROOT", raising=False)
    text = PAGE.replace("HuggingFaceTB/SmolLM2-135M-Instruct", str(tiny_folder))
    for name, rows in re.findall(r"`(\w+\.jsonl)`[^`]*```jsonl\n(.*?)```", text, re.DOTALL):
        (tmp_path / name).write_text(rows)
    for name, code in re.findall(r"```python\n# (\w+\.py)\n(.*?)```", text, re.DOTALL):
        (tmp_path / name).write_text(code)

    def blocks(heading, language):
        section = text.partition(f"# {heading}\n")[2].partition("\n##")[0]
        return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)

    def commands(heading):
        printed = []
        for line in "".join(blocks(heading, "bash")).replace("\\\n", " ").splitlines():
            command, _, target = line.partition(" > ")
            status = main(shlex.split(command)[1:])
            printed.append(capfd.readouterr())
            assert status == 0, printed[-1].err
            if target:
                (tmp_path / target).write_text(printed[-1].out)
        return printed

    yield SimpleNamespace(blocks=blocks, commands=commands)
    sys.modules.pop("reward", None)


def test_a_verl_script_even_where_verl_is_imported_already(page, monkeypatch):
    importlib.import_module("verl")
    monkeypatch.delenv("VERL_PLATFORM", raising=False)
    (printed,) = page.commands("From verl")
    assert "verl_grpo on custom" in printed.out and "reward              gave 0 to 0" in printed.out
    assert "n=5" in printed.out and "loss_agg_mode" not in printed.out and "critique" not in printed.err


def test_a_config_as_a_file(page):
    first, second = page.commands("A config as a file")
    assert yaml.safe_load(first.out)["actor_rollout_ref"]["actor"]["clip_ratio_c"] == 3
    assert "custom_verl_grpo_words_seed1" in second.out and not second.err


def test_trl_s_reward_functions(page):
    scored, evaluated, planned = page.commands("Reward functions")
    assert [json.loads(line)["score"] for line in scored.out.splitlines()] == [1, 0]
    assert json.loads(evaluated.out)["parts"] == pytest.approx({"exact": 0.5, "brief": (1 / 3 + 1 / 11) / 2})
    assert re.search(r"part of the reward +mean\n.* exact +0\.500\n.* brief +0\.212", evaluated.err)
    assert "gave 0.00741 to 0.2" in planned.out
    assert "loss_agg_mode=seq-mean-token-sum-norm (verl: token-mean)" in planned.out


def test_prompts_from_columns(page):
    (printed,) = page.commands("Prompts from columns")
    assert "14 to 14 tokens" in printed.out and "method=golf learns from critiques" in printed.err


def test_trl_s_config_as_far_as_the_start_of_ray(page, monkeypatch, capfd):
    plans = []
    monkeypatch.setattr("golf.engine.launch.train", lambda plan, *_: plans.append(plan))
    monkeypatch.setattr(TrainingProcess, "run_in_child", TrainingProcess.run)
    monkeypatch.setattr("datasets.load_dataset", lambda _, data_files, split: read_lines(data_files))  # it calls out
    exec(*page.blocks("GRPOConfig", "python"), {})
    assert "GRPOEnvTrainer runs method=grpo" in capfd.readouterr().err
    (plan,) = plans
    actor, problem = plan.run.config.actor_rollout_ref.actor, plan.train.problems[0]
    assert (actor.loss_agg_mode, actor.clip_ratio_high, plan.total_steps) == ("token-mean", 0.28, 2)

    async def grade():
        try:
            return await plan.tasks.task_of(problem).grade(problem, [golf.Sample("sun")])
        finally:
            await plan.tasks.close()

    assert asyncio.run(grade())[0].score == pytest.approx(1 + 0.2 / 3)


def test_a_notebook_and_then_a_chat(page, tmp_path, capfd):
    (code,) = page.blocks("In a notebook", "python")
    assert len(code.splitlines()) < 15
    watch = "def step(completions, trainer_state, completion_ids):\n"
    watch += "    return [trainer_state.global_step + (ids[0] >= 0) for ids in completion_ids]\n"
    names = {"__name__": "__main__"}

    async def cell():  # a notebook has a running event loop
        exec(watch + code.replace("rows[:4], reward,", "rows[:4], [reward, step], reward_weights=[1, 0],"), names)

    asyncio.run(cell())
    assert names["model"] == tmp_path / "words" / "merged_hf_model" / "global_step_2"
    assert (names["scores"]["answers"], names["scores"]["parts"]) == (8, {"reward": 0, "step": 1})
    steps = [step for step in read_lines(tmp_path / "words" / "metrics.jsonl") if step["step"]]
    assert [(step["golf/reward/step"], step["golf/refined_groups"]) for step in steps] == [(1, 2), (2, 2)]

    saved = yaml.safe_load((tmp_path / "words" / "config.yaml").read_text())
    again = compose_with_file(tmp_path / "words", [])
    assert yaml.safe_load(as_yaml(again.config))["data"] == saved["data"]
    assert again.config.trainer.default_local_dir == str(tmp_path / "words")

    capfd.readouterr()
    (printed,) = page.commands("Talking to a checkpoint")
    assert re.fullmatch(r"\[words/global_step_2\]\n.*\n\n\[base: tiny\w*\]\n.*\n\n", printed.out)
