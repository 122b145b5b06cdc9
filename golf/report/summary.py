"""What a run bought and what it cost, in a few lines."""

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta

from golf.core.estimates import change_interval
from golf.report.diagnosis import VALIDATION, diagnose
from golf.report.replies import first_and_latest
from golf.report.runs import Run, finite


@dataclass(frozen=True)
class Score:
    name: str
    before: float | None  # None if the run did not validate before its first step
    after: float
    interval: list[float] | None  # of the change, over the validation problems

    def __str__(self) -> str:
        return f"{self.after:.3g}" if self.before is None else f"{self.before:.3g} → {self.after:.3g}"

    @property
    def change(self) -> str:
        return "{:+.2f} to {:+.2f}".format(*self.interval) if self.interval else ""


def score_of(run: Run) -> Score | None:
    for key, (name, _) in VALIDATION.items():
        if values := run.values(key):
            before = values.get(0) if (last := max(values)) else None
            return Score(name, before, values[last], None if before is None else _paired_interval(run, last))
    return None


def totals(run: Run) -> dict[str, str]:
    seconds = run.total("timing_s/step") + run.total("timing_s/testing")
    counted = ("endpoint", "val_endpoint") if run.values("golf/endpoint_calls") else ("critique", "refiner")
    return {
        "Steps": f"{max(run.steps, default=0):,}",
        "Rollouts": f"{run.total('golf/rollouts'):,.0f}",
        "Tokens": f"{run.total('golf/generated_tokens'):,.0f}",
        "Time": str(timedelta(seconds=round(min(seconds, 1e9)))),
        "Paid calls": f"{sum(run.total(f'golf/{kind}_calls') for kind in counted):,.0f}",
    }


def summary_of(run: Run) -> dict[str, str]:
    cost, lines = totals(run), {"score": "not measured; set data.val_files"}
    if score := score_of(run):
        change = f"; the change is {score.change}, at 95%" * bool(score.change)
        lines["score"] = f"{score.name} {score}{change}"
    if general := [*run.values("golf/val_general").values()]:
        lines["general"] = " → ".join(f"{share:.0%}" for share in (general[0], *general[1:][-1:])) + " of questions"
    lines["cost"] = (
        f"{cost['Rollouts']} rollouts, {cost['Tokens']} generated tokens, {cost['Time']} in {cost['Steps']} steps, "
        f"{cost['Paid calls']} paid calls"
    )
    if signal := run.total("golf/signal"):
        lines["signal"] = f"{run.total('golf/signal_from_feedback') / signal:.0%} came from feedback"
    return lines


def describe(run: Run) -> str:
    findings = [("finding", f"{one.title}. {one.evidence} {one.advice}") for one in diagnose(run)]
    return "\n".join(f"{name:9}{text}" for name, text in [*summary_of(run).items(), *findings])


def _paired_interval(run: Run, last_step: int) -> list[float] | None:
    """Each data source counts equally, as it does in the score."""
    records = first_and_latest(run.path)
    if records.keys() != {0, last_step} or len({len(part) for part in records.values()}) > 1:
        return None
    changes = [
        (str(new.get("data_source")), after - before)
        for old, new in zip(*records.values(), strict=True)
        if old.get("origin") == new.get("origin")
        and (before := finite(old.get("mean_score"))) is not None
        and (after := finite(new.get("mean_score"))) is not None
    ]
    sizes = Counter(source for source, _ in changes)
    weighted = [change * len(changes) / len(sizes) / sizes[source] for source, change in changes]
    return change_interval(weighted) if weighted else None
