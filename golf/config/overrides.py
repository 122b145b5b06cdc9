"""Applies `key=value` arguments to a Hydra config, with a clear message for each mistake."""

from collections.abc import Iterator
from typing import Any

from omegaconf import DictConfig, OmegaConf

from golf.core.errors import UserError
from golf.core.settings import TEXT_SETTINGS, Override, escaped, unknown_setting, with_literal_paths

# Mappings that are handed on as they are, so any key below them is welcome.
_OPEN = ("_kwargs", "kwargs", "sources", "fields", "ray_init", "mixed_precision", "wrap_policy")


def apply_override(config: DictConfig, override: Override) -> bool:
    """Returns whether the key is new to one of verl's config classes, which alone can tell if it exists."""
    key = override.key
    value = (escaped if key in TEXT_SETTINGS else with_literal_paths)(override.value)
    parts = key.split(".")
    node: Any = OmegaConf.to_container(config[parts[0]]) if OmegaConf.is_dict(config.get(parts[0])) else None
    known = int(parts[0] in config.keys())  # noqa: SIM118 (`in config` is false for a value that is missing)
    while known and known < len(parts) and isinstance(node, dict) and parts[known] in node:
        node, known = node[parts[known]], known + 1
    is_open = any(part.endswith(_OPEN) or part.startswith("override_") for part in parts[:known])
    for_verl = override.adds and known == len(parts) - 1 and isinstance(node, dict) and "_target_" in node
    if known < len(parts) and not (is_open or for_verl):
        raise unknown_key(key, config)
    if override.deletes:
        parent = OmegaConf.select(config, ".".join(parts[:-1]))
        if not is_open:
            raise UserError(f"{key} cannot be deleted. Give it a value instead.")
        parent.pop(parts[-1], None)
        return False
    if known == len(parts):
        _check_type(key, OmegaConf.select(config, key), value)
    OmegaConf.update(config, key, value, merge=True, force_add=True)
    return known < len(parts) and not is_open


def unknown_key(key: str, config: DictConfig) -> UserError:
    return unknown_setting(key, _keys(OmegaConf.to_container(config)))


def _keys(node: Any, prefix: str = "") -> Iterator[str]:
    for name, child in node.items():
        if isinstance(child, dict) and child:
            yield from _keys(child, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}"


def _check_type(key: str, current: Any, value: Any) -> None:
    if value is None or (isinstance(value, str) and "${" in value):
        return
    if isinstance(current, bool) and not isinstance(value, bool):
        raise UserError(f"{key}={value} must be true or false")
    if type(current) in (int, float) and type(value) not in (int, float):
        raise UserError(f"{key}={value} must be a number")
    if OmegaConf.is_dict(current) and not isinstance(value, dict):
        raise UserError(f"{key} is a group of settings. Set one of them, as in {key}.{next(iter(current), 'name')}=...")
