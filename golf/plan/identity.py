"""What decides a run's result: its settings, its model, its data and the user's code."""

import re
from collections.abc import Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from omegaconf import OmegaConf

from golf.config.compose import listed
from golf.config.verl_defaults import shapes_the_result
from golf.core.settings import leaves
from golf.core.types import Problem
from golf.run import fingerprints
from golf.run.folder import RunFolder
from golf.run.manifest import CODE, DATA_FILES, LOG, ROWS, Identity
from golf.tasks.settings import SPEED_SETTINGS

if TYPE_CHECKING:
    from golf.plan.plan import Plan

_MODEL = "actor_rollout_ref.model"
_DECISIVE = (
    *("seed", "task", "tasks.*", "method.*", "refiner.*", "critic.optim.lr", "trainer.skip_updates_without_signal"),
    *(f"{_MODEL}.{name}" for name in ("path", "lora_adapter_path", "custom_chat_template", "tokenizer_path")),
    *(f"data.{name}" for name in ("seed", "prompt_key", "reward_fn_key", "apply_chat_template_kwargs.*")),
)
#: How long and how fast a run goes may change.
_FREE = ("trainer.total_*", "method.name", "method.algorithm", "refiner.max_calls", "*.timeout", "*.patience")


def identity_of(plan: "Plan") -> Identity:
    config, algorithm = plan.run.config, plan.run.algorithm
    values = cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))
    train, validation = plan.train.problems, plan.validation.problems
    sources = [Path(name).expanduser() for split in ("train", "val") for name in listed(config.data[f"{split}_files"])]
    code = fingerprints.with_helpers(fingerprints.code_files([values["tasks"], config.method.algorithm]))
    files = {CODE: code, **({DATA_FILES: sources} if sources and all(map(Path.is_file, sources)) else {})}

    unused = {f"method.{name}" for name in values["method"].keys() - vars(algorithm)}
    facts = {key: value for key, value in _settings(values).items() if key not in unused}
    prompts = fingerprints.of_values([each.data_source, each.messages] for each in train)
    facts |= {
        "method.algorithm": type(algorithm).__name__,  # a user's file may move
        "the model's weights": fingerprints.of_model(config.actor_rollout_ref.model.path),
        CODE: fingerprints.of_code(code),
        DATA_FILES: fingerprints.of_files(sources) if DATA_FILES in files else None,
        ROWS[0]: plan.train.digest or f"{len(train)} prompts ({prompts})",
        ROWS[1]: fingerprints.of_values(map(_columns, train)),
    }
    if validation and not config.trainer.val_only:  # the best model's score holds for these rows alone
        facts[ROWS[2]] = f"{len(validation)} rows ({fingerprints.of_values(map(_columns, validation))})"
    if plan.tasks.reads_a_log:
        facts[LOG] = fingerprints.of_values(each.logged for each in train)
    if plan.tasks.built_environments:
        facts["your environment or reward"] = fingerprints.of_objects(plan.tasks.built_environments)
    stored = RunFolder(config.trainer.default_local_dir)
    return Identity(facts, files, plan.run.user_keys, _settings(stored.config.read() if stored.saved_steps() else {}))


def _settings(config: Mapping[str, Any]) -> dict[str, Any]:
    def decides(key: str) -> bool:
        is_free = key.rpartition(".")[2] in SPEED_SETTINGS or any(fnmatch(key, pattern) for pattern in _FREE)
        return not is_free and (shapes_the_result(key) or any(fnmatch(key, pattern) for pattern in _DECISIVE))

    settings = {key: _wherever_it_lies(value) for key, value in leaves(config) if decides(key)}
    # Keys that only one of two runs has would go unnoticed.
    for section in ("custom", "env"):
        own = {key: settings.pop(key) for key in sorted(settings) if key.startswith(f"tasks.{section}.kwargs")}
        arguments = {key.removeprefix(f"tasks.{section}.kwargs."): value for key, value in own.items() if value != {}}
        settings |= {f"tasks.{section}.kwargs": arguments} if own else {}
    return settings


def _wherever_it_lies(value: Any) -> Any:
    """Code and data are known by their content, so their folders do not count."""
    if isinstance(value, list):
        return [*map(_wherever_it_lies, value)]
    is_file = isinstance(value, str) and re.search(r"\.(py(:[\w,]+)?|jsonl?|csv|parquet)$", value)
    return value.rpartition("/")[2] if is_file else value


def _columns(problem: Problem) -> list[tuple[str, Any]]:
    return sorted(problem.row.fields.items(), key=lambda column: str(column[0]))
