"""Linear layers for decoding on a CPU."""

import torch
from torch import nn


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
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight, 16) if self._packed else weight

    def drop(self) -> None:
        self._weight = torch.empty(0)

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        if self._packed:
            output = torch.ops.mkldnn._linear_pointwise(hidden, self._weight, self.bias, "none", [], "")
        else:
            output = nn.functional.linear(hidden, self._weight, self.bias)
        if self.adapter is not None:
            down, up = self.adapter
            output += hidden @ down.T @ up.T
        return output


def pack_linears(model: nn.Module) -> None:
    for parent in list(model.modules()):
        for name, child in list(parent.named_children()):
            if type(child) is nn.Linear:
                setattr(parent, name, PackedLinear(child))
