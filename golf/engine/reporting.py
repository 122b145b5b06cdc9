"""Sends a step's results everywhere they go: the console, the run's folder and verl's loggers."""

import json
import logging
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any, cast

import psutil
from omegaconf import DictConfig, OmegaConf
from verl.trainer.ppo.metric_utils import compute_data_metrics, compute_throughout_metrics, compute_timing_metrics
from verl.utils.tracking import Tracking, ValidationGenerationsLogger

from golf.core.console import Console
from golf.core.privacy import without_secrets
from golf.engine.entries import Entry
from golf.engine.estimators import as_data_proto
from golf.method.batch import Batch
from golf.method.metrics import OF_ATTEMPTS
from golf.method.recording import answers, reply_records
from golf.method.records import Group
from golf.run.folder import RunFolder
from golf.run.trust import remember_choice
from golf.run.wandb_run import same_wandb_run

logger = logging.getLogger(__name__)
_SHOWN_CAUSES = 10
_NEW_PEAK = 1.25  # times the last one that was shown
_SOURCES_OF_A_GRADIENT = {  # each feeds those below it, so the first that is not finite is the cause
    "critic/score/mean": "a reward",
    "critic/values/mean": "a value",
    "critic/advantages/mean": "an advantage",
    "rollout_corr/kl": "a log-prob",
    "{role}/kl_loss": "the KL term",
    "{role}/entropy_loss": "the entropy term",
    "{role}/scaffold_loss": "the scaffolds' loss",
    "{role}/loss": "the loss",
}


class Reporter:
    def __init__(self, config: DictConfig, folder: RunFolder, console: Console, total_steps: int):
        self._trainer, self._folder, self._console, self._total_steps = config.trainer, folder, console, total_steps
        names = config.trainer.project_name, config.trainer.experiment_name
        values = cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))
        if not config.trainer.val_only:
            folder.config.write(values)
            remember_choice(folder.config.read().get("tasks", {}))
        with same_wandb_run(folder, () if config.trainer.val_only else config.trainer.logger):
            self._tracking = Tracking(*names, list(config.trainer.logger), without_secrets(values))
        self._causes: set[str] = set()
        self._peak = 0.0
        self._generations = ValidationGenerationsLogger(*names)

    def metrics(self, step: int, metrics: dict[str, Any]) -> None:
        plain = {name: value if isinstance(value, int) else float(value) for name, value in metrics.items()}
        self._console.stage("logging metrics")
        if not self._trainer.val_only:
            self._folder.add_metrics(step, plain)
        self._tracking.log(plain, step)
        self._console.step(step, self._total_steps, plain)
        peak, planned = (plain.get(f"perf/{name}_gb", 0) for name in ("max_memory_allocated", "planned_memory"))
        if planned and peak > _NEW_PEAK * self._peak:
            self._peak = peak
            self._console.note(f"a rank's memory has peaked at {peak:.1f} GiB; the plan estimated {planned:.1f}")
        for warning in skipped_updates(plain):
            logger.warning("step %d %s", step, warning)

    def grader_failures(self, groups: Sequence[Group]) -> None:
        """Shows each new cause once. Causes that differ only in their numbers are one."""
        errors = [failure.error for group in groups for drawn in group.drawn for failure in drawn.failures]
        for cause, error in {re.sub(r"\d+", "", error): error for error in errors}.items():
            if cause not in self._causes and len(self._causes) < _SHOWN_CAUSES:
                self._causes.add(cause)
                logger.warning("%d answers got no verdict, one of them because: %s", len(errors), error)

    def training_groups(self, batch: Batch) -> None:
        self._console.stage("recording groups")
        self._folder.add_groups(batch.step, batch.records)
        _dump(self._trainer.rollout_data_dir, batch.step, batch.answers)

    def validation_groups(self, step: int, groups: Sequence[Group]) -> None:
        _dump(self._trainer.validation_data_dir, step, answers(groups))
        if not self._trainer.val_only:
            self._folder.add_replies(step, reply_records(groups))
        if count := self._trainer.log_val_generations:
            shown = [(answer["input"], answer["output"], answer["score"]) for answer in answers(groups)]
            self._generations.log(self._trainer.logger, shown[:: max(1, len(shown) // count)][:count], step)

    def finish(self, succeeded: bool) -> None:
        self._tracking.finish(exit_code=0 if succeeded else 1)


def skipped_updates(metrics: Mapping[str, float]) -> Iterator[str]:
    for role in ("actor", "critic"):
        if count := metrics.get(f"{role}/skipped_updates"):
            sources = ((what, metrics.get(key.format(role=role), 0)) for key, what in _SOURCES_OF_A_GRADIENT.items())
            cause = next((what for what, value in sources if not math.isfinite(value)), "the gradient of a finite loss")
            yield f"skipped {count:.0f} of the {role}'s updates, because {cause} was not finite"


def cpu_seconds() -> float:
    """Returns the CPU time of this process and its descendants, which on one machine are the whole run."""
    total, driver = 0.0, psutil.Process()
    for process in (driver, *driver.children(recursive=True)):
        with suppress(psutil.Error):  # it has just ended, and now counts among its parent's children
            total += sum(process.cpu_times()[:4])
    return total


def verl_metrics(entries: Sequence[Entry], timing: dict[str, float], ranks: int, use_critic: bool) -> dict[str, Any]:
    """Returns verl's usual metrics, over every row of the step, dropped or not."""
    if not entries:
        return {f"timing_s/{name}": seconds for name, seconds in timing.items()}
    batch = as_data_proto(entries)
    batch.meta_info["global_token_num"] = [len(entry.row.prompt) + len(entry.row.tokens) for entry in entries]
    batch.batch["responses"] = batch.batch["response_mask"]  # only its width is read
    longest_prompt = int(batch.batch["prompt_length"].max())
    batch.batch["prompts"] = batch.batch["response_mask"][:, :1].expand(-1, longest_prompt)  # likewise
    return {
        **compute_data_metrics(batch, use_critic),
        **compute_timing_metrics(batch, timing),
        **compute_throughout_metrics(batch, timing, ranks),
    }


def loss_metrics(metrics: Mapping[str, float]) -> dict[str, float]:
    """Keeps what holds for a run whose answers come from its data, and names its loss as verl's SFT trainer does."""
    kept = {name: value for name, value in metrics.items() if not name.startswith(OF_ATTEMPTS)}
    return kept | {"train/loss": metrics.get("actor/loss", 0.0), "train/grad_norm": metrics["actor/grad_norm"]}


def validation_summary(groups: Sequence[Group]) -> dict[str, float]:
    """Returns what verl's validation metrics lack: the mean over data sources, reward parts and grader failures."""
    scores, parts = defaultdict(list), defaultdict(list)
    for group in groups:
        source = group.problem.data_source
        for verdict in group.attempts.verdicts.values():
            scores[source].append(verdict.score)
            for name, value in verdict.parts.items():
                parts[f"val-aux/{source}/{name}/mean"].append(value)
    return {
        "golf/val_reward": fmean(map(fmean, scores.values())),
        "golf/val_grader_failures": sum(len(group.attempts.failures) for group in groups),
        "golf/val_endpoint_calls": sum(group.calls.get("endpoint_calls", 0) for group in groups),
        "golf/val_incomplete": int(any(group.attempts.is_incomplete for group in groups)),
        **{name: fmean(values) for name, values in parts.items()},
    }


def _dump(folder: str | None, step: int, attempts: Iterable[Mapping[str, Any]]) -> None:
    if folder:
        Path(folder).mkdir(parents=True, exist_ok=True)
        with (Path(folder) / f"{step}.jsonl").open("w") as file:
            file.writelines(json.dumps({**answer, "step": step}, default=str) + "\n" for answer in attempts)
