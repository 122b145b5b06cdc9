"""Configs as files, verl's defaults, and TRL's keys."""

from pathlib import Path

import pytest
import yaml
from omegaconf import OmegaConf

import golf
from golf.config.compose import compose_run
from golf.config.files import as_yaml, compose_with_file
from golf.config.legacy import A, R
from golf.config.verl_defaults import departures, leaves
from golf.core.errors import UserError
from tests.support.runs import ROOT
from tests.support.stock_verl import stock_config


def values(run):
    return dict(leaves(yaml.safe_load(as_yaml(run.config))))


@pytest.mark.parametrize(
    "arguments",
    [
        ["hardware=gpu", "task=code", "method=golf_plus", "starter=24gb", f"{A}.ppo_micro_batch_size_per_gpu=2"],
        [
            *("hardware=cpu", f"method={ROOT}/examples/own_algorithm.py:ImitateFixes", "task=r.py:f"),
            *("data.train_files=a.csv", "tasks.custom.prompt_template=It costs ${price}, {name}."),
            "~data.apply_chat_template_kwargs.enable_thinking",
        ],
    ],
)
def test_a_printed_config_with_changes_is_the_command_with_those_changes(arguments, tmp_path):
    (tmp_path / "run.yaml").write_text(as_yaml(compose_run(arguments).config))
    changes = ["seed=3", "data.max_response_length=64"]
    assert values(compose_with_file(tmp_path / "run.yaml", changes)) == values(compose_run([*arguments, *changes]))


def test_the_config_that_the_release_saved_starts_a_run(warnings, tmp_path):
    stored, file = ROOT / "tests/promises/format_1/stored/run/config.yaml", tmp_path / "config.yaml"
    file.write_text(stored.read_text().replace("@FOLDER@", str(tmp_path)))
    saved, found = dict(leaves(yaml.safe_load(file.read_text()))), values(compose_with_file(file, []))
    changed = {key.removeprefix(f"{A}.") for key, value in saved.items() if found.get(key) != value}
    assert changed <= {
        *("optim.total_training_steps", "critic.optim.total_training_steps", "optim.override_optimizer_config.fused"),
        *(f"{R}.dtype", "reward.reward_model.nnodes", "reward.reward_model.n_gpus_per_node"),
        *(f"{R}.name", "method.refine", "tasks.judge.max_tokens"),  # which `upgraded` rewrites
    }
    assert not warnings.messages


def test_a_short_file_yields_to_the_command_line(tmp_path):
    file = tmp_path / "run.yaml"
    file.write_text(
        "defaults: [ppo_trainer, _self_]\nhardware: cpu\ntask: r.py:f\nseed: 1\nmethod: {name: grpo}\n"
        "actor_rollout_ref.actor.optim.lr: 3e-5\ndata:\n  train_files: a.csv\n"
    )
    run = compose_with_file(file, ["seed=2", "task=math"])
    expected = {
        "seed": 2,
        "task": "math",
        "tasks.custom.function": None,
        "method.algorithm": "grpo",
        f"{A}.optim.lr": 3e-5,
    }
    assert values(run).items() >= expected.items()
    file.write_text("hardware: cpu\ndata:\n  train_file: a.csv\n")
    with pytest.raises(UserError, match=r"Did you mean data\.train_files"):
        compose_with_file(file, [])


def test_a_whole_config_of_verl_s_keeps_verl_s_defaults(tmp_path):
    theirs = stock_config("algorithm.adv_estimator=grpo", f"{R}.n=4", "data.train_files=a.parquet")
    OmegaConf.save(theirs, tmp_path / "verl.yaml")
    run = compose_with_file(tmp_path / "verl.yaml", ["hardware=cpu"])
    assert departures(run).splitlines()[1:] == ["as you set them: n=4"]


@pytest.mark.parametrize("task", ["code", "bleu"])  # whose own defaults go furthest
def test_verl_grpo_on_own_data_departs_only_in_the_group_s_size_and_the_grader(task):
    run = compose_run(["hardware=gpu", "method=verl_grpo", f"task={task}", "data.train_files=a.csv", "starter=none"])
    assert departures(run).splitlines()[1:] == [f"{R}.n=8 (verl: 1)"]


def test_trl_s_keys_arrive_or_say_why_not(warnings):
    from peft import LoraConfig

    args = golf.GRPOConfig(
        **{"loss_type": "cispo", "scale_rewards": "none", "top_k": 0, "warmup_ratio": 0.1, "num_train_epochs": 2.0},
        **{"steps_per_generation": 32, "adam_epsilon": 1e-6, "chat_template_kwargs": {"enable_thinking": True}},
        **{"use_cpu": True, "push_to_hub": False, "repetition_penalty": 1.0, "dataloader_num_workers": 2},
    )
    trainer = golf.GRPOEnvTrainer("some/model", golf.MathEnv(), args=args, peft_config=LoraConfig(lora_dropout=0.05))
    expected = {
        f"{A}.policy_loss.loss_mode": "cispo",
        f"{A}.clip_ratio_high": 4,
        "algorithm.norm_adv_by_std_in_grpo": False,
        f"{R}.top_k": -1,
        f"{A}.optim.lr_warmup_steps": -1,
        f"{A}.optim.lr_warmup_steps_ratio": 0.1,
        f"{A}.optim.override_optimizer_config.eps": 1e-6,
        "data.apply_chat_template_kwargs.enable_thinking": True,
        "data.train_batch_size": 32,
        f"{A}.ppo_mini_batch_size": 16,
    }
    found = values(compose_run(trainer._process(None).arguments))
    assert {key: found[key] for key in expected} == expected
    assert [message.partition(" has no effect")[0] for message in warnings.messages] == [
        "dataloader_num_workers",
        "lora_dropout=0.05",
    ]
    for given, nearest in [({"min_p": 0.1}, "nearest is top_p"), ({"optim": "paged_adamw_8bit"}, "LoRA")]:
        with pytest.raises(UserError, match=nearest):
            golf.GRPOConfig(**given)


def test_a_resumed_run_keeps_its_rate_and_so_does_a_new_seed_from_its_config(tmp_path, monkeypatch):
    monkeypatch.setenv("PROJECT_ROOT", str(tmp_path))
    config = compose_with_file(None, ["hardware=cpu", f"{A}.optim.lr=0.5"]).config
    (folder := Path(config.trainer.default_local_dir)).joinpath("global_step_1").mkdir(parents=True)
    (folder / "config.yaml").write_text(as_yaml(config))
    runs = [(None, ["hardware=cpu"]), (folder, ["seed=1"]), (None, ["hardware=cpu", "seed=1"])]
    assert [compose_with_file(*run).config.actor_rollout_ref.actor.optim.lr for run in runs] == [0.5, 0.5, 4e-5]
