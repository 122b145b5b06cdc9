"""Log-probs of a pack's answers: each prompt is computed once, and logits only where an answer token is predicted."""

from collections.abc import Callable
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from torch.utils.checkpoint import checkpoint
from transformers import AttentionInterface

from golf.compute.attention import BlockSparseAttention, SegmentedAttention
from golf.compute.pack import Pack

Attention = Callable[[torch.Tensor, torch.Tensor, torch.Tensor, float], torch.Tensor]

_ATTENTION = "golf_shared_prefix"
_CHUNK_LOGITS = 2**25  # beyond this many, logits are made in chunks and made again for the backward pass
# Their attention is plain softmax, and at most `logits_scaling` stands between their last projection and the logits.
_MODEL_TYPES = ("llama", "mistral", "qwen2", "qwen3", "granite", "granitemoehybrid")


def obstacle(config: Any) -> str | None:
    """Says why a model with this Transformers config cannot share prefixes."""
    if config.model_type not in _MODEL_TYPES:
        return f"it supports {', '.join(_MODEL_TYPES)}, not {config.model_type}"
    if "mamba" in (getattr(config, "layers_block_type", None) or ()) or getattr(config, "num_local_experts", None):
        return "the model has Mamba layers or experts"
    if getattr(config, "sliding_window", None):
        return "the model has a sliding window"
    if config.attention_dropout:
        return "the model has attention dropout"
    return None


def enable(model: Any) -> None:
    """From here on the model runs only through `answer_log_probs`."""
    if model.config._attn_implementation == _ATTENTION:
        return
    AttentionInterface.register(_ATTENTION, _attend)
    model.config._attn_implementation = _ATTENTION  # the public setter does not know the class that FSDP swaps in
    if not model.is_gradient_checkpointing:
        for layer in model.get_decoder().layers:
            if hasattr(layer, "mlp"):
                layer.mlp.forward = partial(_lean_mlp, layer.mlp)
            for norm in (layer.input_layernorm, layer.post_attention_layernorm):  # cheap to remake
                norm.forward = partial(checkpoint, norm.forward, use_reentrant=False)


def answer_log_probs(
    model: Any, pack: Pack, temperature: float = 1.0, entropy: bool = False, attention: Attention | None = None
) -> torch.Tensor:
    """Returns a row of log-probs, one for each of `pack.targets`, and a row of entropies if asked."""
    attention = attention or (BlockSparseAttention(pack) if pack.tokens.is_cuda else SegmentedAttention(pack))
    head, scaling = model.get_output_embeddings(), getattr(model.config, "logits_scaling", 1)
    chunked = partial(_chunked_head, head.forward, head, pack.targets, temperature * scaling, entropy)
    # FSDP gathers the head's weight only inside the model's own call, so the chunking has to happen in there.
    with patch.object(head, "forward", chunked):
        output = model(
            input_ids=pack.tokens[None],
            position_ids=pack.positions[None],
            logits_to_keep=pack.predictors,
            use_cache=False,
            pack_attention=attention,
        )
    return output.logits * scaling  # Granite has divided what it took for logits


def _chunked_head(
    project: Callable[[torch.Tensor], torch.Tensor],
    head: Any,
    targets: torch.Tensor,
    temperature: float,
    entropy: bool,
    hidden: torch.Tensor,
) -> torch.Tensor:
    def score(states: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
        logits = project(states).float()
        logits = logits if temperature == 1 else logits / temperature
        if not entropy:
            return _TargetLogProbs.apply(logits, wanted)[None]
        log_probs = logits.log_softmax(-1)
        return torch.stack([log_probs.gather(1, wanted[:, None])[:, 0], -(log_probs.exp() * log_probs).sum(-1)])

    size = max(1, _CHUNK_LOGITS * (8 if hidden.is_cuda else 1) // head.out_features)
    # The backward pass starts with the last chunk, so that one is full and is kept: remaking it would save no memory.
    cuts = list(range(len(targets) % size or size, len(targets), size))
    *earlier, last = zip(hidden[0].tensor_split(cuts), targets.tensor_split(cuts), strict=True)
    return torch.cat([*(checkpoint(score, *chunk, use_reentrant=False) for chunk in earlier), score(*last)], 1)


class _TargetLogProbs(torch.autograd.Function):
    """Turns its saved table into the gradient in place, where autograd would fill two more of that size."""

    @staticmethod
    def forward(context: Any, logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        log_probs = logits.log_softmax(-1)
        context.save_for_backward(log_probs, targets[:, None])
        return log_probs.gather(1, targets[:, None])[:, 0]

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        (log_probs, targets), weights = context.saved_tensors, gradients[0][:, None]
        return log_probs.exp_().mul_(-weights).scatter_add_(1, targets, weights), None


def _lean_mlp(mlp: Any, hidden: torch.Tensor) -> torch.Tensor:
    """Keeps two of the block's four wide activations. Remaking the others stops short of the last product."""

    def gated(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
        return mlp.down_proj(mlp.act_fn(gate) * up)

    return checkpoint(gated, mlp.gate_proj(hidden), mlp.up_proj(hidden), use_reentrant=False)


def _attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    pack_attention: Attention,
    scaling: float,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    return pack_attention(query, key, value, scaling), None
