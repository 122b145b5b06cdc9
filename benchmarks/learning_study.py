"""The studies of learning.yaml, as lists of runs."""

import json
import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from golf.data.reading import read_rows

RESULT = "result.json"
_STUDIES = yaml.safe_load(Path(__file__).with_name("learning.yaml").read_text())


@dataclass(frozen=True)
class Run:
    method: str
    seed: int
    rate: float
    folder: str
    overrides: list[str]
    target: float
    rollouts: int | None  # the run ends with the step that uses them up, if its steps last that long
    check_growth: float  # validation is due when the rollouts have grown by this factor
    tuning: bool  # it then ends at the target

    def result(self) -> dict[str, Any]:
        return json.loads((Path(self.folder) / RESULT).read_text())


@dataclass(frozen=True)
class Study:
    name: str
    overrides: list[str]
    target: float
    seeds: list[int]
    rates: dict[str, float]  # by method
    tuning: dict[str, Any] = field(default_factory=dict)
    rollouts: int | None = None
    check_growth: float = 1.2

    @staticmethod
    def names() -> list[str]:
        return list(_STUDIES)

    @classmethod
    def named(cls, name: str) -> "Study":
        return cls(name, **_STUDIES[name])

    def runs(
        self,
        folder: Path,
        tuning: bool,
        methods: Sequence[str] | None,
        seeds: Sequence[int] | None,
        rates: Sequence[float] | None,
        overrides: Sequence[str],
    ) -> list[Run]:
        """Seed by seed, so that a slow spell of the machine falls on every method."""
        folder = folder / (f"{self.name}-tuning" if tuning else self.name)
        shared = [*self.overrides, *(self._tuning_data(folder) if tuning else []), *overrides]
        budget = self.tuning.get("rollouts", self.rollouts) if tuning else self.rollouts
        runs = []
        for seed in seeds or (self.tuning["seeds"] if tuning else self.seeds):
            for method in methods or self.rates:
                for rate in rates or (self.tuning["rates"] if tuning else [self.rates.get(method, self.rates["golf"])]):
                    path = folder / f"{method}_lr{rate:g}_seed{seed}"
                    own = [f"method={method}", f"seed={seed}", f"actor_rollout_ref.actor.optim.lr={rate:e}"]
                    own.append(f"trainer.default_local_dir='{path}'")
                    runs.append(
                        Run(
                            method,
                            seed,
                            rate,
                            str(path),
                            [*shared, *own],
                            self.target,
                            budget,
                            self.check_growth,
                            tuning,
                        )
                    )
        return runs

    def _tuning_data(self, folder: Path) -> list[str]:
        """Splits the training problems, so that tuning never sees those on which results are reported."""
        rows = [row.fields for row in read_rows(self.tuning["data"])]
        random.Random(0).shuffle(rows)
        folder.mkdir(parents=True, exist_ok=True)
        held_out = self.tuning["held_out"]
        for split, part in [("train", rows[held_out:]), ("val", rows[:held_out])]:
            if not (path := folder / f"{split}.jsonl").exists():
                path.write_text("".join(json.dumps(row) + "\n" for row in part))
        return [f"data.{split}_files='{folder / split}.jsonl'" for split in ("train", "val")]
