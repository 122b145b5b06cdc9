"""Log-probs of a pack's answers: what rows share is computed once, and logits only for answer tokens."""

from collections.abc import Callable
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from torch.utils.checkpoint import checkpoint
from transformers import AttentionInterface

from golf.compute.architecture import beyond_plain_attention
from golf.compute.attention import BlockSparseAttention, SegmentedAttention
from golf.compute.pack import Pack

Attention = Callable[[torch.Tensor, torch.Tensor, torch.Tensor, float | None, int | None], torch.Tensor]

_ATTENTION = "golf_shared_prefix"
_CHUNK_LOGITS = 2**25  # beyond this many, logits are made in chunks and made again for the backward pass
_GATED_MLPS = ("LlamaMLP", "MistralMLP", "Qwen2MLP", "Qwen3MLP", "GraniteMLP", "Gemma3MLP")


def obstacle(model: Any) -> str | None:
    """Says why a model cannot share prefixes."""
    if feature := beyond_plain_attention(model):
        return f"the model has {feature}"
    return (
        "the model has attention dropout" if getattr(model.config.get_text_config(), "attention_dropout", 0) else None
    )


def enable(model: Any) -> None:
    """From here on the model runs only through `answer_log_probs`."""
    if model.config._attn_implementation == _ATTENTION:
        return
    AttentionInterface.register(_ATTENTION, _attend)
    model.config._attn_implementation = _ATTENTION  # the public setter does not know the class that FSDP swaps in
    for name, module in () if model.is_gradient_checkpointing else model.named_modules():
        if type(module).__name__ in _GATED_MLPS:
            module.forward = partial(_lean_mlp, module)
        elif name.endswith(("input_layernorm", "post_attention_layernorm")):  # cheap to remake
            module.forward = partial(checkpoint, module.forward, use_reentrant=False)


def answer_log_probs(
    model: Any, pack: Pack, temperature: float = 1.0, entropy: bool = False, attention: Attention | None = None
) -> torch.Tensor:
    """Returns a row of log-probs, one for each of `pack.targets`, and a row of entropies if asked."""
    attention = attention or (BlockSparseAttention(pack) if pack.tokens.is_cuda else SegmentedAttention(pack))
    (predictors, targets), places = torch.stack([pack.predictors, pack.targets]).unique(dim=1, return_inverse=True)
    head, found = model.get_output_embeddings(), []
    logits_of = partial(_logits, head.forward, model.config.get_text_config(), temperature)

    def chunked(hidden: torch.Tensor) -> torch.Tensor:
        found.append(_chunked_head(logits_of, head.out_features, targets, entropy, hidden))
        return found[0]

    def undo_what_follows_the_head(_model: Any, _inputs: Any, output: Any) -> None:
        output.logits = found.pop()

    # FSDP gathers the head's weight only inside the model's own call, and finds the backward pass by what that returns.
    with patch.object(head, "forward", chunked), model.register_forward_hook(undo_what_follows_the_head, prepend=True):
        output = model(
            input_ids=pack.tokens[None],
            position_ids=pack.positions[None],
            logits_to_keep=predictors,
            use_cache=False,
            pack_attention=attention,
        )
    return output.logits[:, places]


def _logits(
    project: Callable[[torch.Tensor], torch.Tensor], config: Any, temperature: float, hidden: torch.Tensor
) -> torch.Tensor:
    """Granite and Cohere scale what the head gives, and Gemma caps it."""
    logits = project(hidden).float()
    if cap := getattr(config, "final_logit_softcapping", None):
        logits = (logits / cap).tanh() * cap
    divisor = temperature * getattr(config, "logits_scaling", 1) / (getattr(config, "logit_scale", None) or 1)
    return logits if divisor == 1 else logits / divisor


def _chunked_head(
    logits_of: Callable[[torch.Tensor], torch.Tensor],
    vocabulary: int,
    targets: torch.Tensor,
    entropy: bool,
    hidden: torch.Tensor,
) -> torch.Tensor:
    def score(states: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
        logits = logits_of(states)
        if not entropy:
            return _TargetLogProbs.apply(logits, wanted)[None]
        log_probs = logits.log_softmax(-1)
        return torch.stack([log_probs.gather(1, wanted[:, None])[:, 0], -(log_probs.exp() * log_probs).sum(-1)])

    size = max(1, _CHUNK_LOGITS * (8 if hidden.is_cuda else 1) // vocabulary)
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
    scaling: float | None = None,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    return pack_attention(query, key, value, scaling, sliding_window), None
