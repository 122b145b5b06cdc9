"""The curves of benchmarks/learning.py."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from learning_report import AXES, by_method
from learning_study import Run
from matplotlib.figure import Figure


def draw(runs: Sequence[Run], path: Path) -> None:
    """A thin line for each seed, and a thick one for their median, as far as all of them go."""
    figure = Figure(figsize=(12, 3.2), layout="constrained")
    panels = figure.subplots(1, len(AXES), sharey=True)
    for panel, (axis, name) in zip(panels, AXES.items(), strict=True):
        for number, (method, own) in enumerate(by_method(runs).items()):
            curves = [np.array([(point[axis], point["accuracy"]) for point in run.result()["curve"]]).T for run in own]
            for costs, accuracies in curves:
                panel.plot(costs, accuracies, color=f"C{number}", linewidth=0.6, alpha=0.4)
            grid = np.linspace(max(costs[0] for costs, _ in curves), min(costs[-1] for costs, _ in curves), 200)
            middle = np.median([np.interp(grid, *curve) for curve in curves], axis=0)
            panel.plot(grid, middle, color=f"C{number}", linewidth=2.2, label=f"{method} (seeds: {len(own)})")
        panel.axhline(runs[0].target, color="grey", linewidth=0.8, linestyle=":")
        panel.set(xlabel=name, xlim=(0, None), ylim=(-0.02, 1.02))
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("held-out accuracy")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)
    figure.savefig(path, dpi=110)
