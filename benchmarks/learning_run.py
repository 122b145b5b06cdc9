"""One run of benchmarks/learning.py: trains, validates as the rollouts grow, and examines the final policy."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from learning_study import RESULT, Run

from golf.cli.models import load_model
from golf.config.compose import compose_run
from golf.config.group_plans import validation_plan
from golf.console import quiet_console
from golf.engine import collect_garbage_rarely
from golf.engine.launch import started_trainer
from golf.method.metrics import group_metrics
from golf.plan import make_plan
from golf.run_folder import RunFolder
from golf.tasks.registry import TaskSet

COSTS = {"rollouts": "golf/rollouts", "tokens": "golf/generated_tokens", "seconds": "timing_s/step"}
FINAL_SAMPLES = 8


def learning_curve(trainer: Any, run: Run) -> list[dict[str, float]]:
    """Validates whenever the rollouts have grown by a fifth, so each method's cost is known equally well."""
    curve: list[dict[str, float]] = []
    spent = dict.fromkeys(COSTS, 0.0)
    next_check, changed = 0.0, True
    for step in range(1, trainer.plan.total_steps + 1):
        metrics = trainer.train_step(step)
        spent = {cost: spent[cost] + metrics[key] for cost, key in COSTS.items()}
        changed |= bool(metrics["golf/optimizer_steps"])
        last = step == trainer.plan.total_steps or spent["rollouts"] >= (run.rollouts or float("inf"))
        if last or spent["rollouts"] >= next_check:
            metrics |= trainer.validate() if changed else {}  # the same weights would draw the same answers
            accuracy = metrics["golf/val_reward"] if changed else curve[-1]["accuracy"]
            curve.append({"steps": step, **spent, "accuracy": accuracy})
            reached = any(point["accuracy"] >= run.target for point in curve)
            last |= reached and run.tuning
            next_check, changed = max(spent["rollouts"] * (1.6 if reached else 1.2), spent["rollouts"] + 32), False
        trainer.reporter.metrics(step, metrics)
        if last:
            break
    return curve


def final_figures(trainer: Any, folder: Path) -> dict[str, Any]:
    """At temperature 1, where the mean surprise of a sampled token estimates the entropy."""
    plan = validation_plan(trainer.plan.run)
    plan = replace(plan, n=FINAL_SAMPLES, sampling=replace(plan.sampling, temperature=1.0))
    groups = trainer.play(trainer.plan.validation.problems, plan, "validation")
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
    folder.start(0, plan.identity())
    with quiet_console(folder.log) as console, started_trainer(plan, folder, console) as trainer:
        result: dict[str, Any] = {"curve": learning_curve(trainer, run)}
        if not run.tuning:
            result |= final_figures(trainer, folder.path)
    (folder.path / RESULT).write_text(json.dumps(result, indent=1))


if __name__ == "__main__":
    main(Run(**json.loads(sys.argv[1])))
