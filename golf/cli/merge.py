"""`golf merge`: turns a run's checkpoints into folders that Transformers loads, and prints their paths."""

import argparse
from pathlib import Path

from golf.run.models import merge_run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="a run's folder, or one checkpoint in it")
    parser.add_argument(
        "steps", nargs="*", default=[], metavar="STEP", help="step numbers or `best` (default: the latest)"
    )
    parser.add_argument("--output-dir", type=Path, help="where the merged folders go (default: RUN/merged_hf_model)")
    parser.add_argument(
        "--dtype", choices=("float32", "bfloat16"), help="default: float32 for a CPU run, else bfloat16"
    )
    parser.add_argument("--adapter", action="store_true", help="write a LoRA run's adapter alone, for peft and vLLM")


def run(args: argparse.Namespace) -> None:
    for target in merge_run(args.run, args.steps, args.output_dir, args.dtype, args.adapter):
        print(target, flush=True)
