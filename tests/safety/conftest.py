"""A stored run, made without training: the real plan, folder and files, around a tiny model's weights."""

import json
from types import SimpleNamespace

import pytest
import torch
from omegaconf import OmegaConf

from golf.cli import main
from golf.config.compose import compose_run
from golf.plan.identity import identity_of
from golf.plan.plan import make_plan
from golf.run.folder import RunFolder
from golf.run.trust import remember_choice
from golf.sampling.local import load_model
from golf.tasks.task_set import TaskSet
from tests.support import tiny
from tests.support.runs import write_lines
from tests.tasks.chat.conftest import no_real_endpoint, server  # noqa: F401

REWARD = "from helpers.marks import MARK\n\ndef grade(prompt, response, row, api_key=None):\n    return MARK\n"


def save_actor(model, actor):
    """As verl's FSDP engine saves one rank."""
    base = model.get_base_model() if hasattr(model, "peft_config") else model
    base.config.save_pretrained(actor / "huggingface")
    tiny.tiny_tokenizer().save_pretrained(actor / "huggingface")
    torch.save(model.state_dict(), actor / "model_world_size_1_rank_0.pt")
    (actor / "fsdp_config.json").write_text('{"world_size": 1}')
    if base is not model:
        adapter = model.peft_config["default"]
        (actor / "lora_train_meta.json").write_text(json.dumps({"r": adapter.r, "lora_alpha": adapter.lora_alpha}))


@pytest.fixture
def golf(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))

    def run(*arguments, status=0):
        ended = main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        assert ended == status, out + err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture
def arguments(golf, tmp_path, tiny_folder):
    (tmp_path / "helpers").mkdir()
    (tmp_path / "helpers" / "marks.py").write_text("MARK = 0.25\n")
    (tmp_path / "reward.py").write_text(REWARD)
    write_lines(tmp_path / "data.jsonl", [{"prompt": f"say {letter}"} for letter in "abcd"])
    return [
        *("hardware=cpu", "method=grpo", "task=reward.py:grade", f"actor_rollout_ref.model.path={tiny_folder}"),
        *("data.train_files=data.jsonl", "data.val_files=data.jsonl", "data.max_response_length=3"),
        *("trainer.default_local_dir=run", "trainer.total_training_steps=2"),
    ]


@pytest.fixture
def store(arguments, tmp_path):
    def store(*more, steps=(2,)):
        run = compose_run([*arguments, *more])
        folder = RunFolder(run.config.trainer.default_local_dir)
        identity = identity_of(make_plan(run, TaskSet(run.tasks, run.config.task, load_model)))
        with folder.locked():
            folder.start(0, identity)
        folder.config.write(OmegaConf.to_container(run.config, resolve=True))
        remember_choice(folder.config.read()["tasks"])
        folder.add_metrics(0, {"golf/val_reward": 0.5})
        for step in steps:
            folder.add_metrics(step, {})
            with folder.new_checkpoint(step, None) as path:
                save_actor(tiny.tiny_model(seed=step), path / "actor")
        with folder.new_best(steps[-1], 0.25) as path:
            save_actor(tiny.tiny_model(seed=9), path / "actor")
        return folder

    return store
