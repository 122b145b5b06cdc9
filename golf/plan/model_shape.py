"""The sizes that decide a model's memory, counted from its config."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from golf.plan.model_config import ModelConfig, logit_setting, text_config

# Models whose layers are as counted below. Any other is taken for a Llama of its sizes, and marked as rough.
_COUNTED_EXACTLY = (
    *("llama", "mistral", "mixtral", "phi3", "smollm3", "granite"),
    *("qwen2", "qwen2_moe", "qwen3", "qwen3_moe", "gemma", "gemma2", "gemma3_text"),
)
_NORMALISED_HEADS = ("qwen3", "qwen3_moe", "gemma3_text")
_FOUR_NORMS = ("gemma2", "gemma3_text")
_REQUIRED = ("hidden_size", "num_hidden_layers", "num_attention_heads", "vocab_size")


@dataclass(frozen=True)
class ModelShape:
    parameters: int
    expert_parameters: int  # the routed experts' part of `parameters`
    largest_layer: int  # parameters
    largest_tensor: int
    tied: bool  # the output head is the embedding
    layers: int
    hidden: int
    vocabulary: int
    heads: int
    kv_heads: int
    head_size: int
    mlp_width: int  # that one token passes through; in a mixture, the sum over its experts
    experts_per_token: int  # 0 for a dense model
    normalised_heads: bool  # queries and keys pass a norm
    changes_logits: bool  # after the output head
    linear_widths: dict[str, int]  # inputs plus outputs of the linear layers of each name, over all layers
    exact: bool

    @property
    def embedding(self) -> int:
        return self.vocabulary * self.hidden

    def lora_parameters(self, rank: int, targets: str | Collection[str] | None) -> int:
        """A pattern, or a list that names no layer that we know, counts as every linear layer."""
        names = {targets} if isinstance(targets, str) else {name.rpartition(".")[2] for name in targets or ()}
        return rank * sum(self.linear_widths[name] for name in names & set(self.linear_widths) or self.linear_widths)


def model_shape(config: ModelConfig) -> ModelShape | None:
    """Returns None for a config that lacks the usual sizes of a transformer."""
    text = text_config(config)
    if not all(_size(text, key) for key in _REQUIRED):
        return None
    hidden, layers, heads, vocabulary = (text[key] for key in _REQUIRED)
    kind = text.get("model_type")
    kv_heads, head_size = _size(text, "num_key_value_heads") or heads, _size(text, "head_dim") or hidden // heads
    queries, keys = heads * head_size, kv_heads * head_size
    dense_width = _size(text, "intermediate_size") or 4 * hidden

    attention = 2 * hidden * (queries + keys) + 2 * head_size * (kind in _NORMALISED_HEADS)
    if text.get("attention_bias"):
        attention += queries + 2 * keys + hidden
    elif kind == "qwen2" or text.get("qkv_bias"):
        attention += queries + 2 * keys
    without_mlp = attention + hidden * (4 if kind in _FOUR_NORMS else 2)
    dense_layer = without_mlp + 3 * hidden * dense_width + (2 * dense_width + hidden) * bool(text.get("mlp_bias"))

    experts = _size(text, "num_experts", "num_local_experts", "n_routed_experts")
    expert_width = _size(text, "moe_intermediate_size") or dense_width
    shared_width = _size(text, "shared_expert_intermediate_size") or _size(text, "n_shared_experts") * expert_width
    routed = 3 * hidden * expert_width * experts
    sparse_layer = without_mlp + routed + hidden * (experts + 3 * shared_width + (kind == "qwen2_moe"))
    sparse = sum(_is_sparse(text, index) for index in range(layers)) if experts else 0
    chosen = (_size(text, "num_experts_per_tok") or 1) if sparse else 0

    tied = bool(config.get("tie_word_embeddings", text.get("tie_word_embeddings")))
    outside_layers = vocabulary * hidden * (1 if tied else 2) + hidden + _towers(config)
    mlp_widths = (layers - sparse) * (hidden + dense_width) + sparse * (hidden + shared_width) * bool(shared_width)
    return ModelShape(
        parameters=outside_layers + sparse * sparse_layer + (layers - sparse) * dense_layer,
        expert_parameters=sparse * routed,
        largest_layer=sparse_layer if sparse else dense_layer,
        largest_tensor=max(vocabulary * hidden, hidden * dense_width, 2 * routed // 3),
        tied=tied,
        layers=layers,
        hidden=hidden,
        vocabulary=vocabulary,
        heads=heads,
        kv_heads=kv_heads,
        head_size=head_size,
        mlp_width=chosen * expert_width + shared_width if sparse else dense_width,
        experts_per_token=chosen,
        normalised_heads=kind in _NORMALISED_HEADS,
        changes_logits=bool(logit_setting(text)),
        linear_widths={
            **dict.fromkeys(("q_proj", "o_proj"), layers * (hidden + queries)),
            **dict.fromkeys(("k_proj", "v_proj"), layers * (hidden + keys)),
            **dict.fromkeys(("gate_proj", "up_proj"), mlp_widths + sparse * experts * (hidden + 2 * expert_width)),
            "down_proj": mlp_widths + sparse * experts * (hidden + expert_width),
        },
        exact=kind in _COUNTED_EXACTLY and text is config and not config.get("quantization_config"),
    )


def _size(config: ModelConfig, *names: str) -> int:
    """The first of these that is a whole number above 0, or 0. Some models have a list, with a value a layer."""
    return next((config[name] for name in names if type(config.get(name)) is int and config[name] > 0), 0)


def _is_sparse(text: ModelConfig, layer: int) -> bool:
    dense = layer in (text.get("mlp_only_layers") or ()) or layer < _size(text, "first_k_dense_replace")
    return not dense and (layer + 1) % (_size(text, "decoder_sparse_step") or 1) == 0


def _towers(config: ModelConfig) -> int:
    """Roughly, the parameters of a vision or audio tower."""

    def count(tower: Any) -> int:
        hidden = _size(tower, "embed_dim", "hidden_size")
        width = _size(tower, "intermediate_size") or 4 * hidden
        return _size(tower, "num_hidden_layers", "depth") * hidden * (4 * hidden + 2 * width)

    return sum(count(config[key]) for key in ("vision_config", "audio_config") if isinstance(config.get(key), dict))
