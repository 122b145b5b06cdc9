"""Layers for decoding on a CPU. A token's result does not depend, in any bit, on the others in its batch.

Which requests share a batch is a matter of timing, and one changed bit can change a sampled token.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import nn

_BLOCK_ROWS = 16
_SERIAL_ELEMENTS = 2**15  # torch splits anything larger among threads, and rounds the odd ends of the parts otherwise


class PackedLinear(nn.Module):
    """Keeps its weight in oneDNN's blocked layout, which a plain product would rebuild for every token."""

    def __init__(self, linear: nn.Linear):
        super().__init__()
        self.bias = linear.bias
        self.adapter: tuple[torch.Tensor, torch.Tensor] | None = None  # LoRA's two factors, already scaled
        self._packed = torch.backends.mkldnn.is_available()  # not on Apple silicon
        self.load(linear.weight)

    def load(self, weight: torch.Tensor) -> None:
        weight = weight.detach().float()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight, _BLOCK_ROWS) if self._packed else weight

    def drop(self) -> None:
        self._weight = torch.empty(0)

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        if self._packed:
            output = torch.ops.mkldnn._linear_pointwise(hidden, self._weight, self.bias, "none", [], "")
        else:
            output = _in_blocks(lambda rows: nn.functional.linear(rows, self._weight, self.bias), hidden)
        if self.adapter is not None:
            down, up = self.adapter
            output += _in_blocks(lambda rows: rows @ down.T @ up.T, hidden)
        return output


def prepare_layers(model: nn.Module) -> None:
    for parent in list(model.modules()):
        for name, child in list(parent.named_children()):
            if type(child) is nn.Linear:
                setattr(parent, name, PackedLinear(child))
            elif name == "act_fn":
                child.forward = partial(_serially, child.forward)


def _in_blocks(product: Callable[[torch.Tensor], torch.Tensor], hidden: torch.Tensor) -> torch.Tensor:
    """BLAS picks its kernel by the number of rows, so it always gets the same number."""
    rows = hidden.flatten(0, -2)
    blocks = nn.functional.pad(rows, (0, 0, 0, -len(rows) % _BLOCK_ROWS)).split(_BLOCK_ROWS)
    return torch.cat([product(block) for block in blocks])[: len(rows)].unflatten(0, hidden.shape[:-1])


def _serially(activation: Callable[[torch.Tensor], torch.Tensor], hidden: torch.Tensor) -> torch.Tensor:
    if hidden.numel() <= _SERIAL_ELEMENTS or torch.get_num_threads() == 1:
        return activation(hidden)
    return torch.cat([activation(part) for part in hidden.flatten().split(_SERIAL_ELEMENTS)]).view_as(hidden)
