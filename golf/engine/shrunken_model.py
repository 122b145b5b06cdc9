"""A shrunken copy of a model's architecture, with random weights. It needs the model's config and tokenizer alone."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from omegaconf import DictConfig
from transformers import AutoConfig

from golf.core.errors import UserError
from golf.run.merging import auto_class

_WIDTH = 64
_EXPERTS = 4
# By the names that Transformers' configs use. What is not named here, the vocabulary above all, stays as it is.
_AT_MOST = {
    **dict.fromkeys(["intermediate_size", "moe_intermediate_size", "shared_expert_intermediate_size"], 2 * _WIDTH),
    **dict.fromkeys(["shared_intermediate_size", "block_ff_dim"], 2 * _WIDTH),
    **dict.fromkeys(["ffn_dim", "ffn_hidden_size", "n_inner", "intermediate_size_mlp"], 2 * _WIDTH),
    **dict.fromkeys(["num_experts", "num_local_experts", "n_routed_experts"], _EXPERTS),
    **dict.fromkeys(["num_experts_per_tok", "n_group", "depth", "linear_num_key_heads"], 2),
    **dict.fromkeys(["topk_group", "first_k_dense_replace", "max_window_layers"], 1),
    "linear_num_value_heads": 4,
    "sliding_window": 32,  # so that a rehearsal's rows outgrow it
}


def write_shrunken_model(model: DictConfig, tokenizer: Any, folder: Path, heads: int, context: int) -> Any:
    """`model` is verl's `actor_rollout_ref.model`. The copy has a multiple of `heads` key heads. Returns the copy."""
    source, trusted = model.hf_config_path or model.path, model.trust_remote_code
    try:
        original = AutoConfig.from_pretrained(source, trust_remote_code=trusted)
    except (OSError, ValueError) as error:
        raise UserError(f"cannot load the config of {source}: {str(error).splitlines()[0]}") from None
    if hasattr(original, "quantization_config"):
        raise UserError(f"{source} is quantised, and cannot be trained. Name the model that it was made from.")
    original.update({key: value for key, value in model.override_config.items() if hasattr(original, key)})
    config = shrunken_config(original, heads, context)
    torch.manual_seed(0)
    network = auto_class(config).from_config(config, dtype=original.dtype or torch.bfloat16, trust_remote_code=trusted)
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return network


def shrunken_config(config: Any, heads: int, context: int) -> Any:
    return type(config).from_dict(_shrunken(config, heads, context))


def _shrunken(config: Any, heads: int, context: int) -> dict[str, Any]:
    values = config.to_dict()
    for name in config.sub_configs:
        if (part := getattr(config, name, None)) is not None:
            values[name] = _shrunken(part, heads, context)

    def put(name: str, value: Any) -> None:
        values[config.attribute_map.get(name, name)] = value

    for name, most in _AT_MOST.items():
        if isinstance(size := getattr(config, name, None), int):
            put(name, min(size, most))
    if layers := getattr(config, "num_hidden_layers", None):
        kept = _one_layer_of_each_kind(values, layers)
        values |= {name: [values[name][layer] for layer in kept] for name in _by_layer(values, layers)}
        put("num_hidden_layers", len(kept))
    if config is config.get_text_config():
        values |= _narrowed(config, values, heads)
        put("initializer_range", 0.1)  # at the usual 0.02 so narrow a model is almost uniform, whatever its weights
        if getattr(config, "max_position_embeddings", context) < context:
            put("max_position_embeddings", context)
    return values


def _by_layer(values: Mapping[str, Any], layers: int) -> list[str]:
    return [
        name for name, value in values.items() if "layer" in name and isinstance(value, list) and len(value) == layers
    ]


def _one_layer_of_each_kind(values: Mapping[str, Any], layers: int) -> list[int]:
    first: dict[str, int] = {}
    for layer in range(layers):
        first.setdefault(str([values[name][layer] for name in _by_layer(values, layers)]), layer)
    return list(first.values()) if len(first) > 1 else [0, layers - 1]


def _narrowed(config: Any, values: Mapping[str, Any], key_heads: int) -> dict[str, Any]:
    """Each head keeps its size, by which attention kernels are chosen."""
    head_size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    grouped = (getattr(config, "num_key_value_heads", None) or config.num_attention_heads) < config.num_attention_heads
    heads = key_heads * (2 if grouped else 1)
    # Rotary settings that list a value for each channel are checked against the model's width.
    by_channel = any(isinstance(value, list) for value in (values.get("rope_parameters") or {}).values())
    sizes = {"hidden_size": heads * head_size if by_channel else _WIDTH, "num_attention_heads": heads}
    sizes |= {"num_key_value_heads": key_heads, "head_dim": head_size}
    if "mamba_n_heads" in values:  # its heads must fill the widened stream exactly
        sizes |= {"mamba_n_heads": 4, "mamba_d_head": config.mamba_expand * sizes["hidden_size"] // 4}
    return {config.attribute_map.get(name, name): size for name, size in sizes.items()}
