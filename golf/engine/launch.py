"""Starts a run. verl and Ray read their environment on import, so they are imported only once it is set."""

import importlib.util
import logging
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from omegaconf import DictConfig

from golf.config.compose import RunConfig
from golf.console import Console, quiet_console
from golf.engine.environment import process_environment
from golf.errors import GraderDown, RunFailed, UserError
from golf.plan import Plan
from golf.report.page import write_report
from golf.run_folder import RunFolder

if TYPE_CHECKING:
    from golf.engine.trainer import GolfTrainer

logger = logging.getLogger(__name__)


def train(plan: Plan) -> None:
    config = plan.run.config
    if config.actor_rollout_ref.rollout.name == "vllm" and not importlib.util.find_spec("vllm"):
        raise UserError('vLLM is not installed. Run `pip install -e ".[gpu]"` in the checkout, or use hardware=cpu.')
    folder = RunFolder(config.trainer.default_local_dir)
    with folder.locked():
        checkpoint = _checkpoint_to_resume(config, folder)
        step = int(checkpoint.name.rpartition("_")[2]) if checkpoint else 0
        identity = plan.identity()
        if checkpoint and config.trainer.resume_mode == "auto":
            folder.check_same_run(identity)
        if step >= plan.total_steps and not config.trainer.val_only:
            logger.info("this run has already reached step %d. Raise trainer.total_training_steps to go on.", step)
            return
        if not config.trainer.val_only:
            folder.start(step, identity)
        with quiet_console(folder.log) as console:
            try:
                with started_trainer(plan, folder, console, checkpoint, step) as trainer:
                    trainer.fit()
            except Exception as error:
                traceback.print_exc()
                cause = getattr(error, "cause", None) or error  # Ray wraps what a worker raised
                if isinstance(cause, UserError | GraderDown):
                    raise cause from None
                raise RunFailed(f"the run failed with {type(cause).__name__}: {cause}\nSee {folder.log}.") from None
            if not config.trainer.val_only:
                write_report([folder.path], folder.path / "report.html")
            console.note(f"done: {folder.path}")


def check_new_keys(run: RunConfig) -> None:
    _set_environment(run.config)
    from golf.engine import verl_config

    verl_config.check_new_keys(run)


def _checkpoint_to_resume(config: DictConfig, folder: RunFolder) -> Path | None:
    if config.trainer.resume_mode == "resume_path":
        path = Path(config.trainer.resume_from_path).expanduser().absolute()
        if not (path / "actor").is_dir():
            raise UserError(f"trainer.resume_from_path={path} is not a checkpoint: it has no actor folder")
        return path
    steps = folder.saved_steps() if config.trainer.resume_mode == "auto" else []
    return folder.checkpoint(steps[-1]) if steps else None


def _set_environment(config: DictConfig) -> None:
    environment = process_environment(config)
    if "verl" in sys.modules and os.environ.get("VERL_PLATFORM") != environment.get("VERL_PLATFORM"):
        raise UserError("verl was imported before GOLF could choose its platform. Start the run in a new process.")
    os.environ.update(environment)


@contextmanager
def started_trainer(
    plan: Plan, folder: RunFolder, console: Console, checkpoint: Path | None = None, step: int = 0
) -> Iterator["GolfTrainer"]:
    console.note(f"starting Ray; the full log is {folder.log}")
    _set_environment(plan.run.config)
    from golf.engine import verl_config
    from golf.engine.cluster import ray_cluster
    from golf.engine.trainer import GolfTrainer

    verl_config.check_new_keys(plan.run)
    with ray_cluster(plan.run):
        verl_config.finish(plan)
        console.note(f"resuming from {checkpoint}" if checkpoint else "loading the model")
        trainer = GolfTrainer(plan, folder, console, checkpoint, step)
        trainer.init()
        succeeded = False
        try:
            yield trainer
            succeeded = True
        finally:
            trainer.reporter.finish(succeeded)
            trainer.refiners.close()
