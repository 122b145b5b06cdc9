"""The tables of benchmarks/learning.py."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import median

from learning_study import Run

AXES = {"steps": "steps", "rollouts": "rollouts", "tokens": "generated tokens", "seconds": "seconds of training"}
FINALS = ("pass@1", "pass@8", "entropy", "echo")


def cost_to_target(run: Run, axis: str) -> float:
    """Infinite for a run that never got there, so that it still counts in a median."""
    return next((point[axis] for point in run.result()["curve"] if point["accuracy"] >= run.target), math.inf)


def spread(values: Iterable[float], digits: int = 0) -> str:
    ordered = sorted(values)
    middle, least, most = (
        "never" if math.isinf(value) else f"{value:,.{digits}f}" for value in (median(ordered), ordered[0], ordered[-1])
    )
    return f"{middle} ({least} to {most})" if len(ordered) > 1 else middle


def table(runs: Sequence[Run]) -> str:
    methods, target = by_method(runs), runs[0].target
    columns = []
    for own in methods.values():
        results = [run.result() for run in own]
        reached = sum(math.isfinite(cost_to_target(run, "steps")) for run in own)
        columns.append(
            {f"seeds that reached {target}": f"{reached} of {len(own)}"}
            | {f"{name} to {target}": spread(cost_to_target(run, axis) for run in own) for axis, name in AXES.items()}
            | {f"rollouts to {target}, by seed": ", ".join(spread([cost_to_target(run, "rollouts")]) for run in own)}
            | {f"{name} in all": spread(found["curve"][-1][axis] for found in results) for axis, name in AXES.items()}
            | {"final accuracy": spread((found["curve"][-1]["accuracy"] for found in results), 2)}
            | {f"final {name}": spread((found[name] for found in results), 2) for name in FINALS}
        )
    return _markdown(["", *methods], [[name, *(column[name] for column in columns)] for name in columns[0]])


def tuning_table(runs: Sequence[Run]) -> str:
    rows = [
        [run.method, f"{run.rate:g}", str(run.seed), spread([cost_to_target(run, "rollouts")]), f"{_best(run):.2f}"]
        for run in sorted(runs, key=lambda run: (run.method, run.rate, run.seed))
    ]
    return _markdown(["method", "learning rate", "seed", f"rollouts to {runs[0].target}", "best accuracy"], rows)


def _best(run: Run) -> float:
    return max(point["accuracy"] for point in run.result()["curve"])


def by_method(runs: Sequence[Run]) -> dict[str, list[Run]]:
    several_rates = len({(run.method, run.rate) for run in runs}) > len({run.method for run in runs})
    methods = defaultdict(list)
    for run in runs:
        methods[f"{run.method} at {run.rate:g}" if several_rates else run.method].append(run)
    return methods


def _markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
