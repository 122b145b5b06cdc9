"""A model's config.json as a plain mapping, read without torch and without the weights."""

from collections.abc import Mapping
from typing import Any

from omegaconf import DictConfig, OmegaConf

ModelConfig = Mapping[str, Any]


def read_model_config(path: str, trust_remote_code: bool = False) -> ModelConfig | None:
    """Returns the config with its class's defaults filled in, or None if it cannot be read."""
    from transformers import AutoConfig

    try:
        return _as_mapping(AutoConfig.from_pretrained(path, trust_remote_code=trust_remote_code))
    except Exception:  # a model's own code and validators raise anything, and loading it will name the cause
        return None


def trainer_overrides(model: DictConfig) -> dict[str, Any]:
    """The changes that verl makes to the trainer's copy of the config. `model` is `actor_rollout_ref.model`."""
    changes = plain(model.override_config)
    return changes.get("model_config", changes)


def plain(node: DictConfig | None) -> dict[str, Any]:
    return dict(OmegaConf.to_container(node, resolve=True)) if OmegaConf.is_dict(node) else {}  # type: ignore[arg-type]


def with_overrides(config: ModelConfig, changes: Mapping[str, Any]) -> ModelConfig:
    changed = dict(config)
    for key, value in changes.items():
        name = "rope_parameters" if key == "rope_scaling" else key  # its name since Transformers 5
        nested = isinstance(value, Mapping) and isinstance(changed.get(name), Mapping)
        changed[name] = with_overrides(changed[name], value) if nested else value
    return changed


def text_config(config: ModelConfig) -> ModelConfig:
    """The language model's part of a config that may also describe a vision or audio tower."""
    return config.get("text_config") or config


def logit_setting(text: ModelConfig) -> str | None:
    """Names a setting by which the model changes its logits after the output head, which fused kernels would skip."""
    keys = ("final_logit_softcapping", "output_logit_soft_cap", "logit_scale", "logits_scaling", "lm_head_multiplier")
    return next((key for key in keys if text.get(key) not in (None, 1)), None)


def _as_mapping(config: Any) -> dict[str, Any]:
    values = config.to_dict()
    # GPT-2 stores `hidden_size` as `n_embd`, and so on.
    values |= {usual: values[own] for usual, own in config.attribute_map.items() if own in values}
    if hasattr(getattr(config, "text_config", None), "to_dict"):
        values["text_config"] = _as_mapping(config.text_config)
    return values
