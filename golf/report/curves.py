"""Which curves the page draws, and their values."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from golf.report.runs import Metrics, Run

Reader = Callable[[Metrics], float | None]


@dataclass(frozen=True)
class Curve:
    title: str
    meaning: str
    read: Reader
    share: bool = False  # drawn from 0 to 100%
    smooth: bool = True


def _metric(key: str, needs: str | None = None) -> Reader:
    """Reads `key`, with a gap where the count `needs` is 0, since the trainer writes 0 for a mean over nothing."""
    return lambda metrics: metrics.get(key) if needs is None or metrics.get(needs) else None


def _ratio(key: str, whole: str = "golf/rollouts") -> Reader:
    def read(metrics: Metrics) -> float | None:
        part, total = metrics.get(key), metrics.get(whole)
        return part / total if part is not None and total else None

    return read


_RESCUE_RATE = _metric("golf/rescued_share", needs="golf/all_fail_share")
MAIN = (
    Curve("Reward", "mean score of the attempts, before feedback", _metric("golf/attempt_reward")),
    Curve("Validation reward", "mean over the data sources", _metric("golf/val_reward"), smooth=False),
    Curve("Agreement with the log", "of new replies to held-out prompts", _metric("golf/val_agreement"), smooth=False),
    Curve("General questions", "answered rightly", _metric("golf/val_general"), share=True, smooth=False),
    Curve("Disliked replies", "their loss, which falls as they become less likely", _metric("actor/loss/against")),
    Curve("Forgetting", "the loss on the first model's replies to general prompts", _metric("actor/loss/hold")),
    Curve("Rescue rate", "all-fail groups that got a scaffold", _RESCUE_RATE, share=True),
    Curve("All-fail groups", "groups in which no attempt passed", _metric("golf/all_fail_share"), share=True),
    Curve("Entropy", "nats a token, over the attempts", _metric("actor/entropy")),
    Curve("Length", "tokens an answer, refinements included", _ratio("golf/generated_tokens")),
    Curve("Training loss", "on the training data", _metric("train/loss")),
    Curve("Validation loss", "on the validation data", _metric("val/loss"), smooth=False),
)
_MORE = (
    Curve(
        "Signal from feedback", "its share of the rows' pull", _ratio("golf/signal_from_feedback", "golf/signal"), True
    ),
    Curve("Refinement reward", "mean score after feedback", _metric("golf/refinement_reward", "golf/refined_groups")),
    Curve("Cut off", "attempts that reached the token limit", _metric("golf/truncated_share"), share=True),
    Curve("Grader failures", "answers without a verdict", _ratio("golf/grader_failures"), share=True),
    Curve("Gradient norm", "before clipping", _metric("actor/grad_norm", "golf/optimizer_steps")),
    Curve("Drift", "sampler's log-probability less the trainer's, a token", _metric("rollout_corr/kl")),
    Curve("Step time", "seconds", _metric("timing_s/step")),
)
_PART = re.compile(r"golf/reward/(.+)")
_SOURCE = re.compile(r"val-core/(.+)/\w+/mean@\d+")


def axes(run: Run) -> dict[str, list[float]]:
    """Returns where each step lies on each horizontal axis."""
    spent = {"rollouts": "golf/rollouts", "tokens": "golf/generated_tokens"}
    totals = {name: list(accumulate(step.get(key) or 0 for step in run.steps.values())) for name, key in spent.items()}
    return {"step": list(run.steps), **totals}


def charts(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """Returns the charts that have any value. Each has a list of values for each run, in the order of its `axes`."""
    drawn = []
    for curve in (*MAIN, *_MORE, *_named_curves(runs)):
        series = [[curve.read(metrics) for metrics in run.steps.values()] for run in runs]
        if any(value is not None for values in series for value in values):
            labels = {"title": curve.title, "meaning": curve.meaning, "share": curve.share, "smooth": curve.smooth}
            drawn.append(labels | {"main": curve in MAIN, "series": series})
    return drawn


def _named_curves(runs: Sequence[Run]) -> Iterator[Curve]:
    for key in sorted({key for run in runs for metrics in run.steps.values() for key in metrics}):
        if part := _PART.fullmatch(key):
            yield Curve(f"Reward part: {part[1]}", "mean over the attempts", _metric(key))
        elif (source := _SOURCE.fullmatch(key)) and source[1] != "feedback":
            yield Curve(f"Validation: {source[1]}", key, _metric(key), smooth=False)
