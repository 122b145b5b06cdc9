"""Tries GOLF on this machine's GPU, with no network: the GPU tests, a rehearsal, and the benchmark of the update.

The rehearsal runs with our own sampler, and once more with vLLM if that is installed.
A part that fails does not stop the others. Each leaves a log in the output folder, beside results.json.
The status is 0 if every part passed, 1 if one failed, and 2 if nothing could be tried.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from install import ROOT, installed, refuse

sys.path.insert(0, str(ROOT))

from golf.core.errors import UserError
from golf.plan.driver import check_driver

PARTS = ("tests", "rehearsal", "vllm", "update")
SAMPLERS = {"rehearsal": "golf", "vllm": "vllm"}
TOY_UPDATE = ("--prompt=32", "--answer=8", "--answers=2", "--layers=1", "--runs=1")
REPORTED_PACKAGES = ("torch", "transformers", "verl", "vllm", "ray", "flash-attn")


def describe_machine(allow_cpu: bool) -> dict[str, Any]:
    """Raises unless torch can use a GPU, or the CPU is allowed."""
    way_out = "--allow-cpu runs the same parts at toy size, which proves nothing about a GPU."
    if not (driver := check_driver()) and not allow_cpu:
        raise UserError(f"nvidia-smi lists no visible GPU. {way_out}")
    if not find_spec("torch"):
        raise UserError(f"{sys.executable} has no torch. Activate the environment that GOLF is installed in.")
    # In a process of its own, so that this one holds none of the memory that the parts measure.
    source = "import torch.cuda as cuda; [print(cuda.get_device_name(n)) for n in range(cuda.device_count())]"
    probe = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)
    if probe.returncode:
        raise UserError(f"torch fails here: {probe.stderr.strip().splitlines()[-1:] or probe.returncode}")
    if not (gpus := probe.stdout.splitlines()) and not allow_cpu:
        raise UserError(f"torch sees no GPU ({driver}). {way_out}")
    versions = {name: version for name, version in installed().items() if name in REPORTED_PACKAGES}
    return {"gpus": gpus, "driver": driver, "python": sys.version.split()[0], "packages": versions}


def write_model_config(parent: Path) -> Path:
    """Writes what a rehearsal needs of the math recipe's model: its config, with a toy tokenizer."""
    from tests.support.architectures import write_model_folder
    from tests.support.tiny import tiny_tokenizer

    tokenizer = tiny_tokenizer()
    ids = {"bos_token_id": tokenizer.bos_token_id, "eos_token_id": tokenizer.eos_token_id}
    return write_model_folder("Qwen/Qwen3-8B", parent, vocab_size=len(tokenizer), **ids)


def command_of(part: str, args: argparse.Namespace, on_gpu: bool) -> list[str]:
    if part == "tests":
        return ["-m", "pytest", "-q", "-p", "no:cacheprovider", str(ROOT / "tests" / "compute")]
    if part == "update":
        return [str(ROOT / "benchmarks" / "update.py"), *(() if on_gpu else TOY_UPDATE)]
    model = args.model or write_model_config(args.output / "model")
    settings = [f"actor_rollout_ref.model.path='{model}'", f"actor_rollout_ref.rollout.name={SAMPLERS[part]}"]
    return ["-m", "golf", "train", "hardware=gpu", *settings, *args.overrides, "--rehearse"]


def run_part(command: list[str], log: Path, seconds: float) -> dict[str, Any]:
    """Runs Python with these arguments. The result holds the figures, if the output is JSON."""
    started = time.monotonic()
    with log.open("w") as errors, log.with_suffix(".out").open("w+") as output:
        process = subprocess.Popen([sys.executable, *command], stdout=output, stderr=errors, start_new_session=True)
        try:
            status: int | str = process.wait(seconds)
        except subprocess.TimeoutExpired:
            status = "timed out"
        finally:  # what the part has started would hold the GPU against the next part
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        output.seek(0)
        printed = output.read()
    result = {"passed": status == 0, "status": status, "seconds": round(time.monotonic() - started), "command": command}
    with suppress(ValueError):
        result["figures"] = json.loads(printed)
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="settings for the rehearsal")
    parser.add_argument("--output", type=Path, default=Path("outputs", "gpu-check"))
    parser.add_argument("--model", help="rehearse this model; its config and tokenizer must be on this machine")
    parser.add_argument("--only", action="append", choices=PARTS, help="run this part; may be repeated")
    parser.add_argument("--minutes", type=float, default=20, help="after which a part counts as failed")
    parser.add_argument("--allow-cpu", action="store_true", help="without a GPU, run at toy size, to try this script")
    args = parser.parse_intermixed_args()
    args.output = args.output.absolute()

    os.environ["HF_HUB_OFFLINE"] = "1"
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    try:
        machine = describe_machine(args.allow_cpu)
        args.output.mkdir(parents=True, exist_ok=True)
    except (UserError, OSError) as error:
        refuse(str(error))
    chosen = dict.fromkeys(args.only or PARTS)
    if "vllm" in chosen and not (machine["gpus"] and "vllm" in machine["packages"]):  # our sampler would stand in
        if args.only:
            refuse("--only vllm needs a GPU and vLLM. See docs/installing.md.")
        del chosen["vllm"]
    print(f"on {', '.join(machine['gpus']) or 'the CPU, at toy size'}: {', '.join(chosen)}", file=sys.stderr)

    parts: dict[str, Any] = {}
    for part in chosen:
        log = args.output / f"{part}.log"
        try:
            parts[part] = run_part(command_of(part, args, bool(machine["gpus"])), log, 60 * args.minutes)
        except Exception as error:  # in preparing the part, as when Transformers does not import
            log.write_text(f"{error!r}\n")
            parts[part] = {"passed": False, "status": repr(error), "seconds": 0}
        verdict = (
            "passed" if parts[part]["passed"] else f"FAILED ({parts[part]['status']}), see {log.with_suffix('.*')}"
        )
        print(f"{part:10} {parts[part]['seconds']:4} s  {verdict}", flush=True)
        # After each part, since a batch job may end at any moment.
        (args.output / "results.json").write_text(json.dumps({"machine": machine, "parts": parts}, indent=2) + "\n")
    print(f"results: {args.output / 'results.json'}")
    return 0 if all(result["passed"] for result in parts.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
