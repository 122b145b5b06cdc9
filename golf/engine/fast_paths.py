"""Tries the speed-ups before a run's first step, against the plain computation on the same device.

They run on a shrunken copy of the model, whose heads have the real size. So a failure leaves no sharded model half way
through a pass, and the run can still be built without them.
"""

import copy
from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
from torch.nn.utils import parameters_to_vector

from golf.compute import shared_prefix
from golf.compute.pack import Pack
from golf.core.text import shorten
from golf.engine.shrunken_model import shrunken_config
from golf.run.merging import auto_class

_VOCABULARY, _PROMPT, _ANSWERS = 512, 150, (120, 7, 60)  # the pack is three of FlexAttention's blocks
_TOLERANCES = {torch.float32: 1e-3, torch.bfloat16: 0.1}  # of the relative difference

Rows = Sequence[tuple[torch.Tensor, torch.Tensor]]


def failures(model_config: Any, names: Collection[str], device: str, trusted: bool) -> dict[str, str]:
    """Returns, for each of these `speedups` that cannot be relied on, the reason."""
    found, dtype = {}, torch.float32 if device == "cpu" else torch.bfloat16
    for name in names:
        try:
            with torch.random.fork_rng():
                torch.manual_seed(0)
                model = _small_model(model_config, trusted).to(device)
                difference = _CHECKS[name](model, dtype)
            if not difference <= _TOLERANCES[dtype]:
                found[name] = f"on a small batch its result is {difference:.2g} away from the plain one"
        except Exception as error:  # a compiler, a kernel or a model's own code may raise anything
            found[name] = f"on a small batch it failed with {type(error).__name__}: {shorten(str(error), 300)}"
    return found


def _small_model(model_config: Any, trusted: bool) -> Any:
    config = shrunken_config(model_config, 2, _PROMPT + max(_ANSWERS))
    config.get_text_config().update({"vocab_size": _VOCABULARY, "pad_token_id": None})
    return auto_class(config).from_config(config, dtype=torch.float32, trust_remote_code=trusted).train()


def _shared_prefix(model: Any, dtype: torch.dtype) -> float:
    prompt, *answers = (
        torch.randint(_VOCABULARY, (_PROMPT + sum(_ANSWERS),)).to(model.device).split([_PROMPT, *_ANSWERS])
    )
    rows, packed = [(prompt, answer) for answer in answers], copy.deepcopy(model)
    shared_prefix.enable(packed)
    with torch.autocast(model.device.type, dtype, enabled=dtype != torch.float32):
        plain, fast = _row_by_row(model, rows), shared_prefix.answer_log_probs(packed, Pack.of(rows))[0]
    gradients = _gradient(packed, fast), _gradient(model, plain)
    return float(torch.stack([_difference(fast - plain.mean(), plain - plain.mean()), _difference(*gradients)]).max())


def _row_by_row(model: Any, rows: Rows) -> torch.Tensor:
    def log_probs(prompt: torch.Tensor, answer: torch.Tensor) -> torch.Tensor:
        logits = model(input_ids=torch.cat([prompt, answer[:-1]])[None], use_cache=False).logits[0, len(prompt) - 1 :]
        return logits.float().log_softmax(-1).gather(1, answer[:, None])[:, 0]

    return torch.cat([log_probs(*row) for row in rows])


def _gradient(model: Any, log_probs: torch.Tensor) -> torch.Tensor:
    log_probs.mean().backward()
    return parameters_to_vector(weight.grad for weight in model.parameters() if weight.grad is not None)


def _fused_optimizer(model: Any, _dtype: torch.dtype) -> float:
    start = parameters_to_vector(model.parameters()).detach()
    gradients = torch.randn(2, len(start)).to(start.device)

    def moved(fused: bool) -> torch.Tensor:
        weight = start.clone().requires_grad_()
        optimizer = torch.optim.AdamW([weight], lr=1e-2, fused=fused)
        for weight.grad in gradients:
            optimizer.step()
        return weight - start

    return float(_difference(moved(True), moved(False)))


def _difference(ours: torch.Tensor, plain: torch.Tensor) -> torch.Tensor:
    return ((ours - plain).norm() / plain.norm()).detach()


_CHECKS: dict[str, Callable[[Any, torch.dtype], float]] = {
    "shared_prefix": _shared_prefix,
    "fused_optimizer": _fused_optimizer,
}
