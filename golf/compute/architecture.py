"""What a Transformers model has beyond plain attention, which is all that our own kernels compute."""

from typing import Any

_ATTENTION_LAYERS = {"full_attention", "sliding_attention", "attention"}  # the last is Granite 4's name for the first


def beyond_plain_attention(model: Any) -> str | None:
    """The model may be on the meta device."""
    features = {
        "recurrent, convolutional or chunked layers": has_other_layers(model),
        "capped attention or attention sinks": needs_eager_attention(model),
        "latent attention": getattr(model.config.get_text_config(), "kv_lora_rank", None),
        "rotary frequencies that follow the longest row": rope_changes_at(model),
        "attention code of its own": not model.is_backend_compatible(),
    }
    return next((feature for feature, present in features.items() if present), None)


def has_other_layers(model: Any) -> bool:
    """Such a layer may carry a state from token to token, and so from one packed row into the next."""
    config = model.config.get_text_config()
    kinds = getattr(config, "layer_types", None) or getattr(config, "layers_block_type", None)
    return bool(set(kinds) - _ATTENTION_LAYERS) if kinds else model._is_stateful


def needs_eager_attention(model: Any) -> bool:
    """SDPA has neither sinks nor a cap, and Transformers leaves the cap out in silence."""
    is_capped = getattr(model.config.get_text_config(), "attn_logit_softcapping", None)
    return bool(is_capped) or any(hasattr(module, "sinks") for module in model.modules())


def rope_changes_at(model: Any) -> int | None:
    """Returns the length above which a row changes the rotary frequencies of its whole batch."""
    config = model.config.get_text_config()
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") not in ("longrope", "dynamic"):
        return None
    return rope.get("original_max_position_embeddings") or config.max_position_embeddings
