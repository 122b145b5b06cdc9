"""The table of benchmarks/feedback.py."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Any, NamedTuple


class Point(NamedTuple):
    """A validation, with all that training had cost by then."""

    score: float
    rollouts: float
    tokens: float
    cpu_seconds: float


Curve = list[Point]
_COSTS = ("golf/rollouts", "golf/tokens", "perf/cpu_s")


def curve_of(metrics: Sequence[Mapping[str, Any]], score: str) -> Curve:
    return [
        Point(line[score], *(sum(past.get(key, 0) for past in metrics[: index + 1]) for key in _COSTS))
        for index, line in enumerate(metrics)
        if score in line
    ]


def mean_curve(curves: Sequence[Curve]) -> Curve:
    """A run that used up its rollouts before the others stays at its last point."""
    by_check = ([curve[min(check, len(curve) - 1)] for curve in curves] for check in range(max(map(len, curves))))
    return [Point(*map(fmean, zip(*points, strict=True))) for points in by_check]


def interval(values: Sequence[float]) -> str:
    """Returns the mean, with Student's 95% interval over the seeds."""
    from scipy.stats import t

    if len(values) < 2:
        return f"{values[0]:.2f}"
    return f"{fmean(values):.2f} ± {t.ppf(0.975, len(values) - 1) * stdev(values) / math.sqrt(len(values)):.2f}"


def table(curves: Mapping[str, Sequence[Curve]], chosen: Mapping[str, tuple[float, str]]) -> str:
    """The target is the best point of the first method's mean curve."""
    target = max(point.score for point in mean_curve(next(iter(curves.values()))))

    def cost(point: Point | None) -> str:
        return " / ".join(f"{value:,.0f}" for value in point[1:]) if point else "never"

    columns = {}
    for method, runs in curves.items():
        mean = mean_curve(runs)
        columns[f"`{method}`"] = {
            "rate, schedule": "{:g}, {}".format(*chosen[method]),
            "final test score": interval([run[-1].score for run in runs]),
            "the same, by seed": ", ".join(f"{run[-1].score:.2f}" for run in runs),
            "best of the mean curve": f"{max(point.score for point in mean):.2f}",
            "rollouts / tokens / CPU seconds in all": cost(mean[-1]),
            f"the same, to {target:.2f}": cost(next((point for point in mean if point.score >= target), None)),
        }
    rows = [[name, *(column[name] for column in columns.values())] for name in next(iter(columns.values()))]
    return "\n".join(f"| {' | '.join(row)} |" for row in [["", *columns], ["---"] * (len(columns) + 1), *rows])
