"""One run of benchmarks/learning.py: trains, validates as the rollouts grow, and examines the final policy."""

import json
import math
import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from statistics import fmean
from typing import Any

from learning_study import RESULT, Run

from golf.config.compose import compose_run
from golf.config.rollouts import validation_settings
from golf.core.console import quiet_console
from golf.engine import collect_garbage_rarely
from golf.engine.launch import started_trainer
from golf.method.algorithms import Grpo
from golf.method.metrics import group_metrics
from golf.plan.identity import identity_of
from golf.plan.plan import make_plan
from golf.registry.task_set import TaskSet
from golf.run.folder import RunFolder
from golf.sampling.local import load_model

COSTS = {"rollouts": "golf/rollouts", "tokens": "golf/generated_tokens", "seconds": "timing_s/step"}
ACCURACY = "golf/val_reward"
FIRST_CHECK = 64  # rollouts
FINAL_SAMPLES = 8

Metrics = dict[str, Any]  # of one step


def curve_of(history: Sequence[Metrics]) -> list[dict[str, float]]:
    """The accuracy at each validation, with all that had been spent by then. `history` begins at step 0."""
    spent = {cost: list(accumulate(metrics.get(key, 0) for metrics in history)) for cost, key in COSTS.items()}
    return [
        {"steps": step, **{cost: spent[cost][step] for cost in COSTS}, "accuracy": metrics[ACCURACY]}
        for step, metrics in enumerate(history)
        if ACCURACY in metrics
    ]


def train(trainer: Any, run: Run, history: list[Metrics]) -> None:
    """Validates whenever the rollouts have grown by a set factor, so each method's cost is known equally well."""
    if not history:
        history.append(trainer.validate())
        trainer.reporter.metrics(0, history[0])
    budget, save_every = run.rollouts or math.inf, trainer.config.trainer.save_freq
    for step in range(len(history), trainer.plan.total_steps + 1):
        curve = curve_of(history)
        reached = any(point["accuracy"] >= run.target for point in curve)
        if curve[-1]["rollouts"] >= budget or (reached and run.tuning):
            return
        history.append(metrics := trainer.train_step(step))
        spent = sum(past.get(COSTS["rollouts"], 0) for past in history)
        next_check = max(curve[-1]["rollouts"] * (1.6 if reached else run.check_growth), FIRST_CHECK)
        if spent >= min(next_check, budget) or step == trainer.plan.total_steps:
            # The same weights would draw the same answers.
            changed = any(past["golf/optimizer_steps"] for past in history[int(curve[-1]["steps"]) + 1 :])
            metrics |= trainer.validate() if changed else {ACCURACY: curve[-1]["accuracy"]}
        trainer.reporter.metrics(step, metrics)
        if save_every > 0 and step % save_every == 0:
            trainer.save()


def final_figures(trainer: Any, folder: Path) -> dict[str, Any]:
    """At temperature 1, where the mean surprise of a sampled token estimates the entropy."""
    settings = validation_settings(trainer.config)
    settings = replace(settings, n=FINAL_SAMPLES, sampling=replace(settings.sampling, temperature=1.0))
    groups = trainer.rollout(Grpo(), trainer.plan.validation.problems, settings)
    wording = critique_wording(folder)
    echoes = [
        bool((phrases(sample.text) - phrases(group.problem.messages[-1]["content"])) & wording)
        for group in groups
        for sample in group.attempts.samples
    ]
    return {
        "pass@1": fmean(verdict.passed for group in groups for verdict in group.attempts.verdicts.values()),
        f"pass@{FINAL_SAMPLES}": fmean(bool(group.attempts.passed) for group in groups),
        "entropy": group_metrics(groups)["actor/entropy"],
        "echo": fmean(echoes),
        "examples": [group.attempts.samples[0].text for group in groups[:8]],
    }


def critique_wording(folder: Path) -> set[tuple[str, ...]]:
    """The phrases that critiques used for more than one group, which leaves out what they merely quote."""
    counts: Counter[tuple[str, ...]] = Counter()
    for group in recorded_groups(folder):
        failed = [attempt for attempt in group["attempts"] if attempt.get("passed") is False]
        counts.update({phrase for one in failed for phrase in phrases(one["critique"]) - phrases(one["text"])})
    return {phrase for phrase, count in counts.items() if count > 1}


def recorded_groups(folder: Path) -> Iterable[dict[str, Any]]:
    return (json.loads(line) for file in folder.glob("groups/*.jsonl") for line in file.read_text().splitlines())


def phrases(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"[a-z]+", text.lower())
    return set(zip(words, words[1:], words[2:], strict=False))


def main(run: Run) -> None:
    collect_garbage_rarely()
    config = compose_run(run.overrides)
    plan = make_plan(config, TaskSet(config.tasks, config.config.task, load_model))
    folder = RunFolder(run.folder)
    folder.check_same_run(identity_of(plan))
    step = folder.last_whole_step()
    folder.start(step, identity_of(plan))
    history = [json.loads(line) for line in (folder.path / "metrics.jsonl").read_text().splitlines()]
    checkpoint = folder.checkpoint(step) if step else None
    with quiet_console(folder.log) as console, started_trainer(plan, folder, console, checkpoint, step) as trainer:
        train(trainer, run, history)
        result: dict[str, Any] = {"curve": curve_of(history)}
        if not run.tuning:
            result |= final_figures(trainer, folder.path)
    (folder.path / RESULT).write_text(json.dumps(result, indent=1))


if __name__ == "__main__":
    main(Run(**json.loads(Path(sys.argv[1]).read_text())))
