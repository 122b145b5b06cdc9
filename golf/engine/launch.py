"""Starts a run. verl and Ray read their environment on import, so they are imported only once it is set."""

import importlib.util
import json
import logging
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from omegaconf import DictConfig

from golf.config.hardware import find_cards, fit_to_gpus, sampling_ranks
from golf.core import durable
from golf.core.console import Console, quiet_console
from golf.core.errors import GraderDown, RunFailed, UserError
from golf.core.privacy import hide_secrets
from golf.engine.environment import process_environment
from golf.engine.stopping import how_to_resume, stop_signals
from golf.plan.hardware_plan import as_lines
from golf.plan.identity import identity_of
from golf.plan.megatron import require_megatron
from golf.plan.plan import Plan
from golf.plan.reward_trial import try_reward
from golf.plan.scripted import try_algorithm
from golf.run.folder import RunFolder
from golf.run.manifest import Identity

if TYPE_CHECKING:
    from golf.engine.trainer import GolfTrainer

logger = logging.getLogger(__name__)


def train(plan: Plan, report: Callable[[Path], str] = lambda _: "", prints_steps: bool = True) -> None:
    """Trains, or resumes. When the run ends or is stopped, `report` gets its folder and returns a summary."""
    config = plan.run.config
    if config.actor_rollout_ref.rollout.name == "vllm" and not importlib.util.find_spec("vllm"):
        raise UserError(
            'vLLM is not installed. Run `pip install -e ".[gpu]"` in the checkout, sample without it by '
            "actor_rollout_ref.rollout.name=golf, or use hardware=cpu."
        )
    if config.actor_rollout_ref.actor.strategy == "megatron":
        require_megatron()
    folder = RunFolder(config.trainer.default_local_dir)
    with folder.locked():
        try:
            _train_in(folder, plan, report, prints_steps)
        except (UserError, GraderDown):
            raise
        except Exception as error:
            raise _explained(error, folder, config.trainer.resume_mode) from None


def _train_in(folder: RunFolder, plan: Plan, report: Callable[[Path], str], prints_steps: bool) -> None:
    settings = plan.run.config.trainer
    identity = identity_of(plan)
    checkpoint, step = _where_to_start(settings, folder, identity)
    if reached := _already_done(plan, folder, step):
        logger.info("%s", reached)
        if settings.resume_mode == "auto":  # it may have been killed just after its last save
            folder.clear_unfinished()
            print(report(folder.path), file=sys.stderr)
        return
    if not settings.val_only:
        folder.start(step, identity, settings.resume_mode)
    with quiet_console(folder.log, prints_steps) as console, console.naming_stalls(settings.stall_seconds):
        with started_trainer(plan, folder, console, checkpoint, step) as trainer, stop_signals(console) as stop:
            trainer.fit(stop.requested)
        if not settings.val_only:
            if summary := report(folder.path):
                console.note(summary)
            folder.warn_if_best_is_worse()
            if not trainer.is_done:
                done = trainer.global_steps
                console.note(f"stopped. {how_to_resume(done, settings.resume_mode) if done else 'No step was taken.'}")
                stop.end_process()
        console.note(f"done: {folder.path}")


def _explained(error: Exception, folder: RunFolder, resume_mode: str) -> Exception:
    """Logs the traceback, and returns what the user should read in its place."""
    with suppress(OSError), folder.log.open("a") as log:
        log.write(hide_secrets("".join(traceback.format_exception(error))))
    cause = getattr(error, "cause", None) or error  # Ray wraps what a worker raised
    if isinstance(cause, UserError | GraderDown):
        return cause
    try:
        durable.check_space(folder.path)
    except RunFailed as full:
        cause = full
    what = str(cause) if isinstance(cause, RunFailed) else f"the run failed with {type(cause).__name__}: {cause}"
    saved = "".join(f" {how_to_resume(step, resume_mode)}" for step in folder.saved_steps()[-1:])
    return RunFailed(f"{what}\nSee {folder.log}.{saved}")


def dry_run(plan: Plan, output: TextIO) -> None:
    """Checks the folder as a start does, and tries the user's own code, and has verl validate the config."""
    settings = plan.run.config.trainer
    folder = RunFolder(settings.default_local_dir)
    checkpoint, step = _where_to_start(settings, folder, identity_of(plan))
    if checkpoint:
        print(as_lines({"resuming": _already_done(plan, folder, step) or f"from {checkpoint}"}), file=output)
        check_same_ranks(plan.run.config, checkpoint)
    if tried := try_reward(plan):
        print(tried, file=output, flush=True)
    if ".py:" in plan.run.config.method.algorithm:
        try_algorithm(plan)
    if plan.run.needs_verl_to_check:
        validate_with_verl(plan)


def validate_with_verl(plan: Plan) -> None:
    """Finishes a copy of the config as a start would, for the cards of the plan."""
    run = replace(plan.run, config=plan.run.config.copy())
    if "verl" not in sys.modules:  # validating needs no platform, but a run that follows in this process does
        _set_environment(run.config)
    from golf.engine import verl_config

    cards, trainer = find_cards(run.config), run.config.trainer
    nodes, ranks = (cards.nodes, cards.per_node) if cards else (trainer.nnodes or 1, trainer.n_gpus_per_node or 1)
    trainer.nnodes, trainer.n_gpus_per_node = nodes, ranks
    fit_to_gpus(run.config, run.user_keys, [ranks + sampling_ranks(run.config)] * nodes)
    verl_config.check_new_keys(run)
    verl_config.finish(replace(plan, run=run), has_cluster=False)


def _already_done(plan: Plan, folder: RunFolder, step: int) -> str:
    if plan.run.config.trainer.val_only or not plan.is_done(step, folder.rollouts_until(step)):
        return ""
    limit = "total_training_steps" if step >= plan.total_steps else "max_rollouts"
    return f"this run has already reached step {step}. Raise trainer.{limit} to go on."


def _where_to_start(settings: DictConfig, folder: RunFolder, identity: Identity) -> tuple[Path | None, int]:
    checkpoint = _checkpoint_to_resume(settings, folder, identity)
    return checkpoint, int(checkpoint.name.rpartition("_")[2]) if checkpoint else 0


def _checkpoint_to_resume(settings: DictConfig, folder: RunFolder, identity: Identity) -> Path | None:
    if settings.resume_mode == "resume_path":
        path = Path(settings.resume_from_path).expanduser().absolute()
        if not (path / "actor").is_dir():
            raise UserError(f"trainer.resume_from_path={path} is not a checkpoint: it has no actor folder")
        if not settings.val_only and (damage := durable.damage(path)):
            raise UserError(f"trainer.resume_from_path={path} is damaged: {damage}. Name another checkpoint.")
        return path
    if settings.resume_mode != "auto" or not folder.saved_steps():
        return None
    folder.check_same_run(identity, settings.accept_changes)
    if step := folder.last_whole_step():
        return folder.checkpoint(step)
    if settings.val_only:
        raise UserError(f"{folder.path} holds no whole checkpoint to validate")
    return None


def check_same_ranks(config: DictConfig, checkpoint: Path) -> None:
    """FSDP's shards load only into as many ranks as wrote them, and a cluster may have lost a node since."""
    layout = checkpoint / "actor" / "fsdp_config.json"
    ranks = (config.trainer.nnodes or 0) * (config.trainer.n_gpus_per_node or 0)  # 0 until Ray has counted them
    if ranks and layout.exists() and (before := json.loads(layout.read_text())["world_size"]) != ranks:
        raise UserError(
            f"{checkpoint} was saved by {before} ranks, and this run has {ranks}. Resume on {before}, "
            "or start a new run from the model that `golf merge` makes of it."
        )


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
    console.stage("starting Ray")
    _set_environment(plan.run.config)
    from golf.engine import verl_config
    from golf.engine.async_trainer import AsyncGolfTrainer
    from golf.engine.cluster import check_cluster_memory, ray_cluster
    from golf.engine.trainer import GolfTrainer

    verl_config.check_new_keys(plan.run)
    with ray_cluster(plan.run):
        verl_config.finish(plan)
        check_cluster_memory(plan.run)
        if checkpoint:
            check_same_ranks(plan.run.config, checkpoint)
        console.stage("starting the workers and loading the model")
        console.note(f"resuming from {checkpoint}" if checkpoint else "loading the model")
        kind = AsyncGolfTrainer if plan.run.config.trainer.max_staleness else GolfTrainer
        trainer = kind(plan, folder, console, checkpoint, step)
        trainer.init()
        succeeded = False
        try:
            yield trainer
            succeeded = True
        finally:
            console.stage("shutting down")
            trainer.group_workers.close()
            trainer.reporter.finish(succeeded)
