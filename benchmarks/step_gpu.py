"""`step.py --gpu`: the same GRPO step on one card through our trainer, stock verl and TRL, each with vLLM."""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from measuring import run_measured
from step_workload import GROUP, QUESTIONS

from golf.core.settings import format_overrides

HERE = Path(__file__).parent.absolute()
PROMPTS, NEW_TOKENS, PROMPT_TOKENS, VLLM_SHARE = 16, 512, 256, 0.4
A, R = "actor_rollout_ref.actor", "actor_rollout_ref.rollout"

SHARED = {
    "data.train_batch_size": PROMPTS,
    "data.max_prompt_length": PROMPT_TOKENS,
    "data.max_response_length": NEW_TOKENS,
    "data.shuffle": False,
    f"{R}.name": "vllm",
    f"{R}.n": GROUP,
    f"{R}.tensor_model_parallel_size": 1,
    f"{R}.gpu_memory_utilization": VLLM_SHARE,
    f"{A}.ppo_mini_batch_size": PROMPTS,
    f"{A}.optim.lr": 1e-6,
    "trainer.n_gpus_per_node": 1,
    "trainer.total_epochs": 1,
    "trainer.val_before_train": False,
    "trainer.test_freq": -1,
    "trainer.save_freq": -1,
}
OURS = SHARED | {"hardware": "gpu", "task": f"{HERE / 'step_workload.py'}:compute_score", "trainer.max_step_kl": None}
VERL = SHARED | {
    "algorithm.adv_estimator": "grpo",
    f"{A}.strategy": "fsdp2",
    f"{A}.use_dynamic_bsz": True,
    f"{A}.ppo_max_token_len_per_gpu": 16384,
    "actor_rollout_ref.model.use_fused_kernels": True,
    "reward.custom_reward_function.path": HERE / "step_workload.py",
    "trainer.logger": ["file"],
}
TRL = {
    "precision": "mixed",
    "use_cpu": False,
    "use_vllm": True,
    "vllm_mode": "colocate",
    "vllm_gpu_memory_utilization": VLLM_SHARE,
    "vllm_max_model_length": PROMPT_TOKENS + NEW_TOKENS,
    "num_generations": GROUP,
    "max_completion_length": NEW_TOKENS,
    "generation_batch_size": GROUP * PROMPTS,
    "per_device_train_batch_size": 16,
    "beta": 0.0,
    "optim": "adamw_torch_fused",
    "learning_rate": 1e-6,
}
CONTENDERS = ("golf", "grpo", "verl", "trl")


def write_data(path: Path, steps: int) -> None:
    with path.open("w") as file:
        for number in range(PROMPTS * steps):
            prompt = [{"role": "user", "content": f"Problem {number}. {QUESTIONS[number % len(QUESTIONS)]}"}]
            # A quarter of the groups fail throughout, so that `golf` refines.
            reward_model = {"ground_truth": "none" if number % 4 == 0 else "half"}
            file.write(json.dumps({"prompt": prompt, "data_source": "step", "reward_model": reward_model}) + "\n")


def command_of(name: str, model: str, data: Path, args: argparse.Namespace) -> list[str]:
    if name == "trl":
        return [str(HERE / "step_trl.py"), model, str(data), str(data.parent), json.dumps(TRL | args.trl)]
    places = {"actor_rollout_ref.model.path": model, "data.train_files": data}
    places["trainer.default_local_dir"] = data.parent
    if name == "verl":
        return ["-m", "verl.trainer.main_ppo", *format_overrides(VERL | places | {"data.val_files": data} | args.verl)]
    return ["-m", "golf", "train", *format_overrides(OURS | places | {"method": name})]


@contextlib.contextmanager
def card_memory() -> Iterator[list[float]]:
    """Collects the GiB in use on the first card, by any process."""
    query = ["nvidia-smi", "--id=0", "--query-gpu=memory.used", "--format=csv,noheader,nounits", "--loop-ms=100"]
    readings: list[float] = []
    with subprocess.Popen(query, stdout=subprocess.PIPE, text=True) as watcher:
        threading.Thread(target=lambda: readings.extend(int(line) / 1024 for line in watcher.stdout)).start()
        try:
            yield readings
        finally:
            watcher.terminate()


def tokens_of(metrics: dict[str, float]) -> float:
    return metrics.get("golf/generated_tokens") or metrics["response_length/mean"] * PROMPTS * GROUP


def run_once(name: str, args: argparse.Namespace) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch, card_memory() as readings:
        data, metrics = Path(scratch, "data.jsonl"), Path(scratch, "metrics.jsonl")
        write_data(data, args.steps + 1)
        command = [sys.executable, *command_of(name, args.model, data, args)]
        variables = {"VERL_FILE_LOGGER_PATH": str(metrics)} if name == "verl" else {}
        run_measured(command, data.with_name("output.log"), env=os.environ | variables)
        _, *steps = (line.get("data", line) for line in map(json.loads, metrics.read_text().splitlines()))
    seconds = [step["timing_s/step"] for step in steps]
    return {
        "step": median(seconds),
        "tokens_per_s": sum(map(tokens_of, steps)) / sum(seconds),
        "peak_gib": max(readings),
    }


def compare(args: argparse.Namespace) -> None:
    names = args.only or CONTENDERS
    runs = [{name: run_once(name, args) for name in names} for _ in range(args.runs)]
    medians = {name: {key: median(run[name][key] for run in runs) for key in runs[0][name]} for name in names}
    for name, figures in medians.items():
        print(f"{name:6}", *(f"{key} {value:9.1f}" for key, value in figures.items()))
    if others := [medians[name]["step"] for name in ("verl", "trl") if name in medians]:
        for name in medians.keys() & {"golf", "grpo"}:
            print(
                f"{name}: {min(others) / medians[name]['step']:.2f} times as fast as the faster GRPO step of the others"
            )
    if args.json:
        print(json.dumps(medians))
