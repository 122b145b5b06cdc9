"""From `method=` and the `method.*` keys to an Algorithm."""

import inspect
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from golf.core.errors import UserError
from golf.core.settings import Override, build_settings, read_yaml
from golf.core.user_code import UserCode
from golf.logs.hindsight import Hindsight
from golf.method.algorithm import Algorithm
from golf.method.algorithms import Ampo, CritiqueGrpo, Golf, GolfLean, GolfPlus, Grpo, Luffy, Sdpo, Supervised

ALGORITHMS: dict[str, type[Algorithm]] = {
    "grpo": Grpo,
    "golf": Golf,
    "golf_lean": GolfLean,
    "golf_plus": GolfPlus,
    "sdpo": Sdpo,
    "hindsight": Hindsight,
    "critique_grpo": CritiqueGrpo,
    "luffy": Luffy,
    "ampo": Ampo,
    "sft": Supervised,
}
PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("method").glob("*.yaml"))}
_BUILT_IN_KEYS = {one.name for kind in ALGORITHMS.values() for one in fields(kind)}
#: Keys that ask for another algorithm, with the way to get it.
_OTHER_METHODS = {
    "refine": "method=grpo has no second round, and method=golf has one",
    "targets": "method=luffy and method=ampo train on teachers' answers",
    **dict.fromkeys(("refine_below", "first_attempts", "wave"), "method=golf_lean has it"),
}


def expand_method(overrides: Sequence[Override]) -> list[Override]:
    """Rewrites `method=mine.yaml` and `method=mine.py:Class`, so that `method=` names a preset."""
    choice = str(next((one.value for one in reversed(overrides) if one.key == "method"), "golf"))
    overrides = [one for one in overrides if one.key != "method"]
    if choice.endswith((".yaml", ".yml")):
        overrides = [*_overrides_in(Path(choice).expanduser()), *overrides]
    elif choice not in PRESETS:
        overrides.insert(0, Override("method.algorithm", choice))
    given = {one.key: one.value for one in overrides}
    algorithm = str(given.get("method.algorithm", choice if choice in PRESETS else "golf"))
    overrides = [one for one in overrides if one.key != "method.algorithm"]
    if algorithm in PRESETS:
        return [*overrides, Override("method", algorithm)]
    if ".py" not in algorithm:
        raise UserError(f"there is no method={algorithm}. Choose from {', '.join(PRESETS)}, path.py:Class, path.yaml.")
    code = UserCode.read(algorithm)
    name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", code.name).lower()
    return [Override("method.name", name), *overrides, Override("method.algorithm", f"{code.path}:{code.name}")]


def method_section(given: Mapping[str, Any], of_the_task: Mapping[str, Any]) -> dict[str, Any]:
    """Returns `method.*` before the overrides. The task's values yield to the algorithm's own and the preset's."""
    name = given.get("method", "")
    preset = read_yaml(PRESETS[name])["method"] if name else {"algorithm": given["method.algorithm"]}
    kind = _algorithm_class(preset["algorithm"])
    # By `getattr`, a subclass can also change a default without repeating its annotation.
    defaults = {one.name: getattr(kind, one.name, None) for one in fields(kind)}
    defaults |= {one.name: one.default_factory() for one in fields(kind) if callable(one.default_factory)}
    own = {key: value for key, value in defaults.items() if (key, value) not in vars(Golf()).items()}
    return {**defaults, **of_the_task, **own, "name": name, **preset}


def without_foreign_keys(overrides: Sequence[Override], section: Collection[str]) -> list[Override]:
    """Leaves out settings of other algorithms than the one with this `method` section. `unused_keys` names them."""
    kept = []
    for override in overrides:
        group, _, name = override.key.partition(".")
        is_foreign = group == "method" and name not in section
        if is_foreign and name in _OTHER_METHODS and override.value is not None:
            raise UserError(f"{override.key} is no setting of this method: {_OTHER_METHODS[name]}.")
        kept += [] if is_foreign and name in _BUILT_IN_KEYS else [override]
    return kept


def build_algorithm(values: Mapping[str, Any]) -> Algorithm:
    """Takes the whole `method` section, of which the algorithm gets the keys that are its fields."""
    kind = _algorithm_class(values["algorithm"])
    return build_settings(kind, {one.name: values[one.name] for one in fields(kind) if one.name in values}, "method")


def unused_keys(algorithm: Algorithm, keys: Sequence[str]) -> list[str]:
    read = {one.name for one in fields(algorithm)} - {*algorithm.unused_settings()} | {"algorithm"}
    return [key for key in keys if key.startswith("method.") and key.split(".")[1] not in read]


def _algorithm_class(reference: str) -> type[Algorithm]:
    if reference in ALGORITHMS:
        return ALGORITHMS[reference]
    kind = (code := UserCode.read(reference)).load()
    if not (inspect.isclass(kind) and issubclass(kind, Algorithm)):
        raise UserError(f"{code} must be a subclass of golf.Algorithm.")
    if not inspect.iscoroutinefunction(kind.run) or inspect.isabstract(kind):
        raise UserError(f"{code} needs `async def run(self, problem, rollouts)`.")
    if inspect.get_annotations(kind) and "__dataclass_fields__" not in vars(kind):
        raise UserError(f"{code} declares settings, so it needs @dataclass above it.")
    return kind


def _overrides_in(path: Path) -> list[Override]:
    """Reads a file laid out like a preset, or one that holds only what a preset has under `method`."""
    values = read_yaml(path)
    if not isinstance(values, dict) or not isinstance(method := values.get("method", values), dict):
        raise UserError(f"{path} must hold settings as `key: value`, with the method's under `method:`.")
    if ".py" in str(method.get("algorithm")):
        method["algorithm"] = str(path.parent / Path(method["algorithm"]).expanduser())
    return [Override("method.name", path.stem), *_flattened(values, "method." * (method is values))]


def _flattened(values: Mapping[str, Any], prefix: str) -> Iterator[Override]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield Override(f"{prefix}{key}", value, adds=True)
