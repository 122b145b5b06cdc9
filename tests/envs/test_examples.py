"""Each example trains a tiny model through the real trainer."""

import importlib.util
import os
import socket
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

from tests.envs.support import QUESTION
from tests.report.browser import opened
from tests.support import tiny
from tests.support.runs import ROOT, golf, read_lines, write_lines

EXAMPLES = ROOT / "examples"
# One token each, so that even a random model makes calls and gives answers.
ACTIONS = [
    '<tool>{"name":"percent_of","args":{"percent":50,"amount":84}}</tool>',
    "<code>print(6*7)</code>",
    "<answer>42</answer>",
    "<answer>41</answer>",
    "[7]",
]
SHORT = [
    "hardware=cpu",
    "trainer.total_training_steps=2",
    "data.max_response_length=48",
    "actor_rollout_ref.rollout.n=8",
]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("agent")
    tokenizer = tiny.tiny_tokenizer()
    tokenizer.add_tokens(ACTIONS)
    tokenizer.save_pretrained(folder)
    tiny.tiny_model(vocab_size=len(tokenizer), initializer_range=0.02).save_pretrained(folder)
    return folder


@pytest.fixture
def data(tmp_path):
    return write_lines(tmp_path / "questions.jsonl", QUESTION * 2)


def run_python(folder, *arguments):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("WANDB_")}
    environment["PYTHONPATH"] = str(ROOT)
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def replies(run):
    groups = [group for file in (run / "groups").iterdir() for group in read_lines(file)]
    messages = [message for group in groups for sample in group["attempts"] for message in sample.get("messages", ())]
    return {message["content"] for message in messages if message["role"] == "user"}


def changed(model, trained):
    before, after = (load_file(folder / "model.safetensors") for folder in (model, trained))
    assert before.keys() == after.keys()
    return {name for name in before if not torch.equal(before[name], after[name])}


def test_examples_are_short():
    for name in ("tool_agent", "code_agent", "own_environment"):
        assert len((EXAMPLES / f"{name}.py").read_text().splitlines()) < 50


def test_the_tool_agent_starts_one_run_under_torchrun_and_every_rank_gets_the_weights(model, data, tmp_path):
    (tmp_path / "script.py").write_text(
        "import os, runpy, sys\n"
        f"train = runpy.run_path({str(EXAMPLES / 'tool_agent.py')!r})['train']\n"
        "train(*sys.argv[1:]).save_pretrained('rank' + os.environ['RANK'])\n"
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    done = run_python(tmp_path, *torchrun, "script.py", model, data, *SHORT)

    run = tmp_path / "outputs" / "tool-agent"
    assert done.stderr.count("starting Ray") == 1
    assert "<result>\n42.0\n</result>" in replies(run)
    steps = read_lines(run / "metrics.jsonl")
    assert [step["step"] for step in steps] == [1, 2]
    for step in steps:
        assert step["golf/reward/tool_calls"] > 0 and "golf/reward/exact_answer_reward_func" in step
        assert abs(step["rollout_corr/kl"]) < 1e-4  # it would not be, if the environment's tokens counted
    assert "model.embed_tokens.weight" in changed(model, tmp_path / "rank0")
    assert not changed(tmp_path / "rank0", tmp_path / "rank1")
    with opened(run) as page:
        page.all("[name=text]")[0].send_keys("42.0")
        assert "42.0" in page.texts(".message mark") and page.texts(".row")


def test_the_code_agent_trains_adapters_on_a_mix(model, data, tmp_path):
    run_python(tmp_path, EXAMPLES / "code_agent.py", model, data, *SHORT)
    run = tmp_path / "outputs" / "code-agent"
    assert "<output>\n42\n</output>" in replies(run)
    curves = {name for step in read_lines(run / "metrics.jsonl") for name in step}
    assert {"golf/reward/env/code", "golf/reward/env/math", "golf/reward/code_execution_reward_func"} <= curves
    trained = changed(model, run / "final")
    assert trained and all(name.endswith("_proj.weight") for name in trained)


def test_an_own_environment_trains_with_ppo_from_the_command_line_beside_the_extras(model, tmp_path):
    extras = {"textarena": "GuessTheNumber-v0", "reasoning_gym": "chain_sum"}
    extras = {package: name for package, name in extras.items() if importlib.util.find_spec(package)}
    use = [f"{EXAMPLES / 'own_environment.py'}:GuessLetter", *map(":".join, extras.items())]
    sizes = [f"env.{name}.{key}={size}" for name in extras.values() for key, size in [("size", 16), ("eval_size", 1)]]
    ppo = ["method=grpo", "algorithm.adv_estimator=gae", "data.train_batch_size=8", "actor_rollout_ref.rollout.n=2"]
    places = [f"actor_rollout_ref.model.path={model}", f"trainer.default_local_dir={tmp_path}"]
    golf("train", f"env=[{','.join(use)}]", *sizes, *SHORT, *ppo, *places)

    assert any(reply.startswith("Mine comes") for reply in replies(tmp_path))
    steps = read_lines(tmp_path / "metrics.jsonl")
    assert steps[-1]["critic/vf_loss"] > 0 and steps[-1]["actor/grad_norm"] > 0
    curves = {name for step in steps for name in step}
    assert {"golf/reward/found", *(f"golf/reward/env/{name}" for name in extras.values())} <= curves
