"""`golf train`"""

import argparse
import asyncio
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from golf.cli import main
from golf.core.errors import UserError
from golf.tasks.table import TASK_CHOICES

logger = logging.getLogger(__name__)
_KEYS = (
    f"task=feedback|{TASK_CHOICES}, method=golf|golf_plus|grpo|verl_grpo|...|path.py:Class|path.yaml, "
    "hardware=cpu|gpu, seed=0, or any key of verl's or ours"
)


def add_arguments(parser: argparse.ArgumentParser, keys: str = _KEYS) -> None:
    parser.add_argument("overrides", nargs="*", metavar="key=value", help=keys)
    parser.add_argument("--dry-run", action="store_true", help="check config and data, print the plan, and stop")
    parser.add_argument(
        "--preview",
        nargs="?",
        const="8",
        metavar="N",
        help="run the algorithm on N problems (8) with the real model, show what it would train, and stop",
    )
    parser.add_argument(
        "-m", "--multirun", action="store_true", help="train once for each combination, as in seed=0,1,2, and compare"
    )
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="start from a YAML file, or from a run's saved config"
    )
    parser.add_argument("--print-config", action="store_true", help="print the resolved config as YAML, and stop")
    parser.add_argument(
        "--rehearse",
        action="store_true",
        help="train, save, resume and merge a shrunken model with these settings, on whatever device is here",
    )


def run(args: argparse.Namespace, prints_steps: bool = True) -> Any:
    """Returns the config of a run that it has trained."""
    from golf.config.files import as_yaml, compose_with_file
    from golf.engine import collect_garbage_rarely
    from golf.plan.hardware_plan import check_hardware
    from golf.plan.plan import make_plan
    from golf.sampling.local import load_model
    from golf.tasks.task_set import TaskSet

    if args.preview and not (args.preview.isdecimal() and int(args.preview)):  # argparse took the next setting for N
        args.overrides, args.preview = [*args.overrides, args.preview], "8"
    if len(modes := [name for name in ("dry_run", "rehearse", "preview") if getattr(args, name)]) > 1:
        raise UserError(
            f"--{' and --'.join(modes).replace('_', '-')} each check another part. Run one after the other."
        )
    if args.multirun:
        from golf.cli.sweep import sweep

        return sweep(args)
    collect_garbage_rarely()
    settings = compose_with_file(args.config, args.overrides)
    config = settings.config
    if args.print_config:
        return print(as_yaml(config), end="")
    if args.rehearse:
        print(check_hardware(settings).describe(), file=sys.stderr, flush=True)
        from golf.engine.rehearsal.stages import rehearse

        return print(rehearse(settings))

    reward_models = any(key.startswith("tasks.reference") for key in settings.user_keys)
    own_code = settings.tasks.env.use or ".py:" in config.method.algorithm
    may_need_torch = settings.needs_verl_to_check or own_code or settings.tasks.judge.local_model or reward_models
    if args.dry_run and args.own_process and not may_need_torch:
        # Transformers imports torch if it can, which takes seconds, and a tokenizer does not need it.
        sys.modules.setdefault("torch", None)  # type: ignore[arg-type]
        os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")
    hardware = check_hardware(settings)  # before any data is fetched
    prepare_missing_data(config.task, settings.recipe_files)
    plan = make_plan(settings, TaskSet(settings.tasks, config.task, load_model), hardware)
    print(plan.describe(), file=sys.stdout if args.dry_run else sys.stderr, flush=True)
    if args.preview:
        from golf.evaluation.preview import preview

        return print(asyncio.run(preview(plan, int(args.preview))))

    from golf.engine import launch
    from golf.report.page import write_run_report

    if args.dry_run:
        return launch.dry_run(plan, sys.stdout)
    launch.train(plan, write_run_report, prints_steps)
    return None if config.trainer.val_only else config


def prepare_missing_data(recipe: str, files: Sequence[Path]) -> None:
    if missing := [file for file in files if not file.exists()]:
        logger.info("preparing the recipe's data in %s", missing[0].parent)
        if main(["data", recipe, "--output-dir", str(missing[0].parent)]):
            raise UserError("the recipe's data could not be prepared. Name your own with data.train_files=<file>.")
