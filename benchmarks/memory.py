"""Compares the plan's memory estimate with the peaks of the real trainer, in the GPU configuration, on one rank.

The models have random weights, and every row is as long as the limits allow. Without a GPU it needs Linux and glibc.
"""

import argparse
import ctypes
import json
import os
import re
import secrets
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from golf.config.compose import compose_run
from golf.config.legacy import A, R
from golf.core.console import quiet_console
from golf.engine.launch import started_trainer
from golf.plan.memory import estimate
from golf.plan.plan import make_plan
from golf.plan.scripted import ScriptedTasks
from golf.plan.workload import GIB, M
from golf.run.folder import RunFolder

PHASES = {"gen": "sampling", "old_log_prob": "log-probs", "update_actor": "update"}  # by the trainer's stages
SIZES = {"hidden_size": 1024, "intermediate_size": 3072, "num_attention_heads": 16, "num_key_value_heads": 8}
# Each case's architecture, whether its embeddings are tied, and its overrides.
CASES = {
    "qwen3": ("qwen3", False, []),
    "qwen3_lora": ("qwen3", True, [f"{M}.lora_rank=32"]),
    "llama_unfused": ("llama", False, [f"{M}.use_fused_kernels=false"]),
}


def take_peak(worker: Any) -> float:
    """Runs in a worker. Returns the most bytes that tensors have held since the last call."""
    if torch.cuda.is_available():
        peak = torch.cuda.max_memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        return peak

    class MallocInfo(ctypes.Structure):  # in here, since Ray cannot pickle it
        _fields_ = (("before", ctypes.c_size_t * 4), ("mapped_bytes", ctypes.c_size_t), ("after", ctypes.c_size_t * 5))

    # The blocks that malloc has mapped now, and how far the resident size has been above its present one.
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = MallocInfo
    kib = dict(re.findall(r"(Vm\w+):\s+(\d+)", Path("/proc/self/status").read_text()))
    Path("/proc/self/clear_refs").write_text("5")
    return mallinfo().mapped_bytes + 1024 * (int(kib["VmHWM"]) - int(kib["VmRSS"]))


def write_inputs(folder: Path, architecture: str, tied: bool, args: argparse.Namespace) -> None:
    tokenizer = AutoTokenizer.from_pretrained(args.tokenizer)
    shape = SIZES | {"num_hidden_layers": args.layers, "vocab_size": len(tokenizer), "head_dim": 128}
    config = AutoConfig.for_model(architecture, **shape, tie_word_embeddings=tied, max_position_embeddings=2**17)
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder / "model")
    tokenizer.save_pretrained(folder / "model")
    (folder / "prompts.jsonl").write_text(json.dumps({"prompt": "Go on. " * args.prompt}))


def measure(folder: Path, overrides: Sequence[str]) -> dict[str, dict[str, float]]:
    """Gives each phase's peak GiB over two steps, since Adam has its state only in the second."""
    plan, run_folder = make_plan(compose_run(overrides), ScriptedTasks()), RunFolder(folder / "run")
    assert plan.hardware and plan.hardware.work
    estimated = {phase.name: phase.tensors / GIB for phase in estimate(plan.hardware.work, 0)}
    measured: dict[str, float] = {}
    with (
        run_folder.locked(),
        quiet_console(run_folder.log) as console,
        started_trainer(plan, run_folder, console) as trainer,
    ):
        import ray  # only now is its environment set

        in_worker, stage = trainer.actor_rollout_wg.workers[0].__ray_call__, trainer._stage

        @contextmanager
        def measured_stage(name: str) -> Iterator[None]:
            if name != "gen" and name in PHASES:
                trainer._sleep()
            ray.get(in_worker.remote(take_peak))
            with stage(name):
                yield
            if phase := PHASES.get(name):
                measured[phase] = max(measured.get(phase, 0), ray.get(in_worker.remote(take_peak)) / GIB)

        with patch.object(trainer, "_stage", measured_stage), patch.object(trainer.updater, "_stage", measured_stage):
            for step in (1, 2):
                trainer.train_step(step)
    return {phase: {"estimated": estimated[phase], "measured": gib} for phase, gib in measured.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--layers", type=int, default=2)
    parser.add_argument("--prompt", type=int, default=480, help="tokens")
    parser.add_argument("--answer", type=int, default=32, help="tokens")
    parser.add_argument("--json", action="store_true", help="end with a line of JSON")
    args = parser.parse_args()
    os.environ["GLIBC_TUNABLES"] = "glibc.malloc.mmap_threshold=65536"  # each tensor is a block, returned when freed
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))  # Ray remembers that of its first start

    device = "cuda" if torch.cuda.is_available() else "cpu"
    shared = [
        *("hardware=gpu", f"trainer.device={device}", "trainer.n_gpus_per_node=1", "trainer.total_training_steps=2"),
        *("method=grpo", "speedups.reuse_log_probs=false", "data.train_batch_size=1", f"{A}.ppo_mini_batch_size=1"),
        *("data.filter_overlong_prompts=false", "data.truncation=right", f"{R}.name=golf", f"{R}.agent.num_workers=0"),
        *(f"data.max_prompt_length={args.prompt}", f"data.max_response_length={args.answer}"),
        *(f"{R}.n=4", f"{R}.max_num_seqs=4"),  # two micro-batches of two rows
        *(f"{A}.fsdp_config.{part}_offload={device == 'cuda'}" for part in ("param", "optimizer")),
    ]
    results = {}
    for name in args.only:
        architecture, tied, overrides = CASES[name]
        with tempfile.TemporaryDirectory() as place:
            write_inputs(folder := Path(place), architecture, tied, args)
            files = [f"{M}.path={folder}/model", f"data.train_files={folder}/prompts.jsonl"]
            results[name] = measure(folder, [*shared, *files, f"trainer.default_local_dir={folder}/run", *overrides])
        for phase, gib in results[name].items():
            error = gib["estimated"] / gib["measured"] - 1
            print(
                f"{name:16}{phase:12}{gib['estimated']:.2f} GiB estimated, {gib['measured']:.2f} measured, {error:+.0%}"
            )
    if args.json:
        print(json.dumps({"device": device, "cases": results}))


if __name__ == "__main__":
    main()
