"""Reads a run's folder. The run may still be going, or have died in the middle of a line."""

import json
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from golf.core.errors import UserError
from golf.core.settings import select
from golf.method.metrics import OF_ATTEMPTS
from golf.run.folder import RunFolder
from golf.run.manifest import FORMAT_VERSION

Metrics = Mapping[str, float | None]  # None stands for a value that was not finite

_SETTINGS = {
    "Task": "task",
    "Method": "method.name",
    "Model": "actor_rollout_ref.model.path",
    "Seed": "seed",
    "Prompts a step": "data.train_batch_size",
    "Attempts": "actor_rollout_ref.rollout.n",
    "Token limit": "data.max_response_length",
    "Learning rate": "actor_rollout_ref.actor.optim.lr",
}
_UNSHOWN = re.compile(r"^(method|hardware)$|_dir$|experiment_name$")  # whole sections, and names of the run


@dataclass(frozen=True)
class Run:
    name: str
    path: Path
    settings: Mapping[str, str]
    steps: Mapping[int, Metrics]  # in order
    damaged_lines: int
    from_log: bool = False  # its attempts are logged replies, which the model did not sample

    def values(self, key: str) -> dict[int, float]:
        return {step: value for step, metrics in self.steps.items() if (value := metrics.get(key)) is not None}

    def total(self, key: str) -> float:
        return sum(self.values(key).values())


def read_runs(paths: Sequence[Path]) -> list[Run]:
    folders = list(dict.fromkeys(path.expanduser().resolve() for path in paths))
    return [_read_run(folder, name) for folder, name in zip(folders, _names(folders), strict=True)]


def json_object(line: bytes) -> dict[str, Any] | None:
    """Parses one line, or returns None if it is damaged."""
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def finite(value: Any) -> float | None:
    return value if isinstance(value, int | float) and abs(value) < math.inf else None


def _read_run(path: Path, name: str) -> Run:
    file, manifest = path / "metrics.jsonl", path / "run.json"
    if not file.is_file():
        inside = sorted(found.parent for pattern in ("*/", "*/*/") for found in path.glob(f"{pattern}metrics.jsonl"))
        hint = f"Name a run inside it, such as {inside[0]}." if inside else "Name a run's trainer.default_local_dir."
        raise UserError(f"{path} is not a run: it holds no metrics.jsonl. {hint}")
    try:
        written_as = (json_object(manifest.read_bytes()) or {}) if manifest.exists() else {}
        lines = [json_object(line) or {} for line in file.read_bytes().splitlines() if line.strip()]
        config = RunFolder(path).config.read()
    except (OSError, UserError) as error:
        raise UserError(f"Cannot read the run in {path}: {error}") from None
    if (finite(written_as.get("format_version")) or 0) > FORMAT_VERSION:
        raise UserError(f"{path} was written by a newer GOLF. Upgrade to report on it.")
    whole = [line for line in lines if isinstance(line.get("step"), int)]
    steps: dict[int, dict[str, float | None]] = {}
    for line in sorted(whole, key=lambda line: line["step"]):
        steps.setdefault(line["step"], {}).update({key: finite(value) for key, value in line.items()})
    if from_log := select(config, "method.algorithm") == "hindsight" or any(map(_is_of_a_log, steps.values())):
        steps = {step: _as_of_a_log(metrics) for step, metrics in steps.items()}
    keys = _SETTINGS | {
        str(key): str(key) for key in written_as.get("user_keys") or () if not _UNSHOWN.search(str(key))
    }
    keys = {label: key for label, key in keys.items() if label in _SETTINGS or key not in _SETTINGS.values()}
    settings = {label: str(value) for label, key in keys.items() if (value := select(config, key)) is not None}
    return Run(name, path, settings, steps, len(lines) - len(whole), from_log)


def _is_of_a_log(metrics: Metrics) -> bool:
    return "golf/val_general" in metrics or "actor/loss/against" in metrics


def _as_of_a_log(metrics: Metrics) -> dict[str, float | None]:
    """Leaves out what describes the log. With no grader, validation measures only agreement with it."""
    kept = {key: value for key, value in metrics.items() if not key.startswith(OF_ATTEMPTS)}
    if "golf/val_reward" in kept and any(key.startswith("val-core/feedback/") for key in kept):
        kept["golf/val_agreement"] = kept.pop("golf/val_reward")
    return kept


def _names(folders: Sequence[Path]) -> list[str]:
    """Returns each folder's name, with as many of its parents as it takes to tell it from the others."""
    endings = [[str(Path(*folder.parts[-n:])) for n in range(1, len(folder.parts) + 1)] for folder in folders]
    uses = Counter(ending for options in endings for ending in options)
    return [next(ending for ending in options if uses[ending] == 1) for options in endings]
