"""Times one training step of the real trainer on a CPU, against TRL's and against the machine's limits.

Each run is a fresh process that takes a warm-up step first. Where the CPU has bfloat16 units, everything also runs in
bfloat16, and the ratios compare each side's fastest. Needs the `benchmark` extra. With --gpu, see step_gpu.py.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import step_gpu
import yaml
from measuring import run_measured
from step_limits import least_seconds, machine_limits
from step_workload import GROUP, NEW_TOKENS, QUESTIONS, rows

import golf.config
from golf.config.hardware import has_bfloat16_units
from golf.core.settings import format_overrides
from golf.engine.environment import REUSE_MEMORY

HERE = Path(__file__).parent
DEFAULTS = yaml.safe_load((Path(golf.config.__file__).parent / "train.yaml").read_text())
SPEEDUPS = [*(f"speedups.{name}" for name in DEFAULTS["speedups"]), "actor_rollout_ref.rollout.enable_prefix_caching"]
ONE_OF_EACH, ALL_MIXED = (0, GROUP // 2, GROUP), (GROUP // 2,) * 3

OURS = {
    "hardware": "cpu",
    "tasks.custom.concurrency": 1,  # the reward counts its calls
    "data.shuffle": False,
    "data.train_batch_size": len(QUESTIONS),
    "data.max_response_length": NEW_TOKENS,
    "actor_rollout_ref.rollout.n": GROUP,
    "actor_rollout_ref.actor.optim.lr": 1e-6,
    "trainer.save_freq": -1,
    "trainer.max_step_kl": None,  # TRL has no such bound
}
# One generation batch for the whole step, and no pass that the gradient does not need.
TRL = {
    "use_cpu": True,
    "num_generations": GROUP,
    "max_completion_length": NEW_TOKENS,
    "generation_batch_size": GROUP * len(QUESTIONS),
    "per_device_train_batch_size": 4,  # faster than 2 or 8
    "gradient_checkpointing": False,
    "beta": 0.0,
    "optim": "adamw_torch_fused",
    "learning_rate": 1e-6,
}
# Each contender's passes in each group, and its settings.
CONTENDERS = {
    "golf": (ONE_OF_EACH, OURS | {"method": "golf"}),
    "grpo": (ALL_MIXED, OURS | {"method": "grpo"}),
    "trl": (ALL_MIXED, TRL),
    "unoptimised": (ONE_OF_EACH, OURS | {"method": "golf"} | dict.fromkeys(SPEEDUPS, False)),
}
PRECISIONS = ("float32", "mixed", "bfloat16")  # the last, which keeps no float32 weights, is for TRL alone
RATIOS = {
    "vs_trl": ("trl", "grpo"),
    "golf_vs_trl_grpo": ("trl", "golf"),
    "vs_unoptimised": ("unoptimised", "golf"),
}
TIMED = ("step", "gen", "old_log_prob", "update_actor", "update_weights")
COLUMNS = (*TIMED, "tokens", "start_up", "peak_gib")

Figures = dict[str, float]


def run_once(name: str, settings: dict[str, object], model: str, steps: int) -> dict[str, list[float]]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        data = folder / "data.jsonl"
        data.write_text("".join(json.dumps(row) + "\n" for row in rows(CONTENDERS[name][0], steps)))
        if name == "trl":
            command = [str(HERE / "step_trl.py"), model, str(data), scratch, json.dumps(settings)]
        else:
            places = {
                "task": f"{HERE / 'step_workload.py'}:reward",
                "data.train_files": data,
                "actor_rollout_ref.model.path": model,
                "trainer.default_local_dir": folder,
            }
            command = ["-m", "golf", "train", *format_overrides(settings | places)]
        launched = time.time()
        _, peak = run_measured([sys.executable, *command], folder / "output.log")
        warm_up, *lines = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
        # We record a step's groups as it ends.
        warm = warm_up.get("ended") or (folder / "groups" / "step_1.jsonl").stat().st_mtime
        found = {
            **{key: [line[f"timing_s/{key}"] for line in lines] for key in TIMED if f"timing_s/{key}" in lines[0]},
            "tokens": [line["golf/generated_tokens"] for line in lines],
            "start_up": [warm - warm_up["timing_s/step"] - launched],
            "peak_gib": [peak],
        }
        if name in ("golf", "grpo"):
            least = least_seconds(folder / "groups" / "step_2.jsonl", model, str(settings["precision"]))
            found |= {key: [seconds] for key, seconds in least.items()}
    return found


def ratios_of(figures: dict[str, Figures]) -> Figures:
    return {
        ratio: figures[slow]["step"] / figures[fast]["step"]
        for ratio, (slow, fast) in RATIOS.items()
        if slow in figures and fast in figures
    }


def show(medians: dict[str, dict[str, Figures]]) -> None:
    print(f"\n{'medians':22}" + "".join(f"{column:>15}" for column in COLUMNS))
    flat = {f"{name} {precision}": one for name, found in medians.items() for precision, one in found.items()}
    for label, one in flat.items():
        print(f"{label:22}" + "".join(f"{one[key]:15.1f}" if key in one else " " * 15 for key in COLUMNS))
    for label, one in flat.items():
        for stage in ("gen", "update_actor"):
            if f"{stage}_arithmetic" in one:
                arithmetic, memory = (one[f"{stage}_{limit}"] / one[stage] for limit in ("arithmetic", "memory"))
                print(f"{label}, {stage}: {arithmetic:.0%} of the arithmetic limit, {memory:.0%} of the memory's")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--runs", type=int, default=3, help="of each contender, interleaved")
    parser.add_argument("--steps", type=int, default=1, help="timed steps in each run")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--only", nargs="+", choices=[*CONTENDERS, "verl"], help="by default, all but unoptimised")
    parser.add_argument("--gpu", action="store_true", help="on one card, against stock verl too")
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, help="by default, those that the CPU is fast in")
    parser.add_argument("--trl", type=json.loads, default={}, metavar="JSON", help="changes to TRL's settings")
    parser.add_argument("--verl", type=json.loads, default={}, metavar="JSON", help="changes to stock verl's settings")
    parser.add_argument("--json", action="store_true", help="end with a line of JSON")
    args = parser.parse_args()
    if (absent := "unoptimised" if args.gpu else "verl") in (args.only or ()):
        parser.error(f"{absent} runs only {'without' if args.gpu else 'with'} --gpu")
    if args.gpu:
        return step_gpu.compare(args)
    os.environ["OMP_NUM_THREADS"] = str(args.threads)
    os.environ.setdefault("GLIBC_TUNABLES", REUSE_MEMORY)  # our workers take these, and they speed TRL up too

    settings = {
        (name, precision): CONTENDERS[name][1] | {"precision": precision} | (args.trl if name == "trl" else {})
        for name in args.only or ["golf", "grpo", "trl"]
        for precision in args.precisions or (PRECISIONS if has_bfloat16_units() else ["float32"])
        if name == "trl" or precision != "bfloat16"
    }
    limits = machine_limits()
    print(f"{args.threads} threads, GLIBC_TUNABLES={os.environ['GLIBC_TUNABLES']}")
    print("limits:", ", ".join(f"{value:.0f} {name}" for name, value in limits.items()))
    for (name, _), values in settings.items():
        print(f"{name}:", *format_overrides(values), flush=True)

    measured: dict[tuple[str, str], dict[str, list[float]]] = {key: defaultdict(list) for key in settings}
    for run in range(1, args.runs + 1):
        for (name, precision), values in settings.items():
            result = run_once(name, values, args.model, args.steps)
            shown = {key: round(median(result[key]), 1) for key in COLUMNS if key in result}
            print(f"run {run}, {name} {precision}: {shown}", file=sys.stderr)
            for key, found in result.items():
                measured[name, precision][key] += found

    medians: dict[str, dict[str, Figures]] = defaultdict(dict)
    for (name, precision), found in measured.items():
        medians[name][precision] = {key: median(values) for key, values in found.items()}
    fastest = {name: min(found.values(), key=lambda one: one["step"]) for name, found in medians.items()}
    ratios = ratios_of(fastest)
    exact = ratios_of({name: found["float32"] for name, found in medians.items() if "float32" in found})
    show(medians)
    for label, values in [("each at its fastest", ratios), ("both in float32", exact)]:
        print(f"{label}:", "  ".join(f"{ratio} {value:.2f}" for ratio, value in values.items()))
    if args.json:
        details = {"contenders": fastest, "by_precision": medians, "limits": limits}
        print(json.dumps({**ratios, "float32": exact, "threads": args.threads, **details}))


if __name__ == "__main__":
    main()
