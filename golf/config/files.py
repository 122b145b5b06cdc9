"""`--config` and `--print-config`: a run's settings as one YAML file."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import yaml
from omegaconf import DictConfig, OmegaConf

from golf.config.compose import FILLED_IN, RunConfig, compose_overrides, compose_unchecked
from golf.config.legacy import A, R
from golf.config.methods import PRESETS
from golf.config.verl_defaults import shapes_the_result, verl_defaults
from golf.core.errors import UserError
from golf.core.privacy import without_secrets
from golf.core.settings import TEXT_SETTINGS, Override, config_errors, escaped, leaves, parse_overrides, read_yaml
from golf.run.folder import RunFolder
from golf.run.upgrades import upgraded

_DATA = ("data.train_files", "data.val_files")
_THINKING = "data.apply_chat_template_kwargs.enable_thinking"
#: What a run writes into its own config as it starts.
_SET_BY_THE_RUN = re.compile(
    r".*\.(_target_|optim\.total_training_steps|mixed_precision\.autocast|reward_model\.(nnodes|n_gpus_per_node))"
    r"|trainer\.v1\.separate_async\.parameter_sync_step|trainer\.accept_changes"
)
_EXPONENT = re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+")  # PyYAML takes 1e-5 for text
#: A key on the command line, and the file's keys that would contradict it.
_REPLACES = {
    "method": ("method.name", "method.algorithm"),
    **dict.fromkeys(("task", "env"), ("task", "env", "tasks.env.use", "tasks.custom.function")),
}


def as_yaml(config: DictConfig) -> str:
    with config_errors():
        return yaml.safe_dump(without_secrets(OmegaConf.to_container(config, resolve=True)), sort_keys=False)


@config_errors()
def compose_with_file(path: Path | None, arguments: Sequence[str]) -> RunConfig:
    """The arguments win over the file."""
    given = parse_overrides(arguments)
    replaced = {key for override in given for key in _REPLACES.get(override.key, ())}
    from_file = _overrides_in(path.expanduser()) if path else []
    return compose_overrides([*(override for override in from_file if override.key not in replaced), *given])


def _overrides_in(path: Path) -> list[Override]:
    stored = RunFolder(path if path.is_dir() else path.parent).config
    path = stored.path if path.is_dir() else path
    if not isinstance(values := stored.read() if path == stored.path and path.exists() else read_yaml(path), dict):
        raise UserError(f"{path} must hold settings as `key: value`.")
    values.pop("hydra", None)
    if (others := values.pop("defaults", None) or []) and not all(one in ("ppo_trainer", "_self_") for one in others):
        raise UserError(f"{path} has a Hydra `defaults` list beyond ppo_trainer. Put those files' settings into it.")
    settings = {key: _number(key, value) for key, value in leaves(upgraded(values))}
    if f"{A}._target_" in settings:
        return _differences(settings)
    if settings.get("method.name") in PRESETS and not settings.keys() & {"method", "method.algorithm"}:
        settings["method"] = settings.pop("method.name")
    return [Override(key, value, adds=True) for key, value in settings.items() if value != {}]


def _number(key: str, value: Any) -> Any:
    is_name = key in TEXT_SETTINGS or key.endswith(("name", "path", "dir", "files"))
    return float(value) if isinstance(value, str) and _EXPONENT.fullmatch(value) and not is_name else value


def _differences(saved: Mapping[str, Any]) -> list[Override]:
    """Turns a whole config into the fewest overrides that give it.

    Then what followed from other settings goes on following, and a new `seed=` also changes the run's folder.
    """
    is_ours = "method.name" in saved
    wanted = {key: value for key, value in saved.items() if not _is_incidental(key, saved, is_ours)}
    chosen = _choices(saved) if is_ours else {"method": "verl_grpo", **{key: saved.get(key) for key in _DATA}}

    def overrides() -> list[Override]:
        # Our files hold resolved values, so a `${` in them is text.
        literal = {key: escaped(value) for key, value in chosen.items() if is_ours and key not in TEXT_SETTINGS}
        return [Override(key, literal.get(key, value), adds=True) for key, value in chosen.items()]

    while True:
        config = compose_unchecked(overrides(), resuming=False).config
        raw, now = (dict(leaves(cast(Any, OmegaConf.to_container(config, resolve=one)))) for one in (False, True))
        if chosen["method"] in PRESETS:  # a built-in method may have lost settings since
            wanted = {key: value for key, value in wanted.items() if key in now or not key.startswith("method.")}
        differing = [key for key, value in wanted.items() if key not in chosen and value not in (now.get(key), {})]
        if not differing:
            break
        ranks = {key: _rank(key, raw.get(key)) for key in differing}
        first = _DATA if 0 in ranks.values() else [key for key in differing if ranks[key] == min(ranks.values())]
        chosen |= {key: saved.get(key) for key in first}
    return overrides() + [Override(_THINKING, None, deletes=True)] * (_THINKING in now and _THINKING not in saved)


def _choices(saved: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that choose which of our files are composed."""
    keys = ["task", "hardware", "model_engine", "starter", "tasks.env.use", "tasks.custom.function"]
    keys += _DATA if saved.get("task") in ("custom", "feedback") else ()
    name, algorithm = saved["method.name"], saved.get("method.algorithm")  # older runs have only the name
    is_preset = name in PRESETS and algorithm in (None, read_yaml(PRESETS[name])["method"]["algorithm"])
    method = name if is_preset else algorithm or "golf"
    return {"starter": "none", **{key: saved[key] for key in keys if saved.get(key)}, "method": method}


def _is_incidental(key: str, saved: Mapping[str, Any], is_ours: bool) -> bool:
    if not is_ours and not shapes_the_result(key):  # verl's default for the engine may not suit this machine
        return key.endswith("._target_") or saved[key] == verl_defaults().get(key)
    return bool(
        _SET_BY_THE_RUN.fullmatch(key)
        or (key == f"{R}.dtype" and saved.get("hardware") == "cpu" and saved.get(f"{R}.name") != "vllm")
        or (key == f"{A}.optim.override_optimizer_config.fused" and saved[key] == saved.get("speedups.fused_optimizer"))
    )


def _rank(key: str, default: Any) -> int:
    """Orders keys so that each comes after those from which its default follows."""
    if key in _DATA:
        return 0
    if key == "trainer.default_local_dir":
        return 4
    if key in FILLED_IN:
        return 2
    return 3 if "${" in str(default) else 1
