"""The decoder's layers. On a CPU, no bit of a token's result depends on the others in its batch.

Which requests share a batch is a matter of timing, and one changed bit can change a sampled token.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import nn

_BLOCK_ROWS = 16
_SERIAL_ELEMENTS = 2**15  # torch splits anything larger among threads, and rounds the odd ends of the parts otherwise


class DecoderLinear(nn.Module):
    """A linear layer whose weight can be dropped and replaced, with an optional LoRA adapter beside it."""

    _weight: torch.Tensor

    def __init__(self, linear: nn.Linear, dtype: torch.dtype):
        super().__init__()
        self.bias, self._dtype = linear.bias, dtype
        for name in ("_weight", "_down", "_up"):  # as buffers, they follow the model from device to device
            self.register_buffer(name, torch.empty(0), persistent=False)
        self.load(linear.weight)

    @property
    def weight(self) -> torch.Tensor:
        """Some models ask it for its device or its type."""
        return self._weight

    def load(self, weight: torch.Tensor) -> None:
        self._weight = weight.detach().to(self._weight.device, self._dtype)

    def drop(self) -> None:
        self._weight = torch.empty(0, device=self._weight.device)

    def set_adapter(self, down: torch.Tensor, up: torch.Tensor) -> None:
        """Takes LoRA's two factors, already scaled."""
        self._down, self._up = (factor.to(self._weight.device, self._dtype) for factor in (down, up))

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        output = self._product(narrowed := hidden.to(self._dtype)).to(hidden.dtype)
        if self._down.numel():
            output += self._adapter_product(narrowed)
        return output

    def _own_bias(self) -> torch.Tensor | None:
        return None if self.bias is None else self.bias.to(self._dtype)

    def _product(self, hidden: torch.Tensor) -> torch.Tensor:
        return nn.functional.linear(hidden, self._weight, self._own_bias())

    def _adapter_product(self, hidden: torch.Tensor) -> torch.Tensor:
        return hidden @ self._down.T @ self._up.T


class ExactLinear(DecoderLinear):
    """Keeps its weight in oneDNN's blocked layout, which a plain product would rebuild for every token."""

    def load(self, weight: torch.Tensor) -> None:
        super().load(weight)
        # Not on Apple silicon, nor for bfloat16 on older processors.
        if torch.backends.mkldnn.is_available() and (
            self._dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported()
        ):
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, _BLOCK_ROWS)

    def _product(self, hidden: torch.Tensor) -> torch.Tensor:
        if self._weight.is_mkldnn:
            return torch.ops.mkldnn._linear_pointwise(hidden, self._weight, self._own_bias(), "none", [], "")
        return _in_blocks(super()._product, hidden)

    def _adapter_product(self, hidden: torch.Tensor) -> torch.Tensor:
        return _in_blocks(super()._adapter_product, hidden)


def prepare_layers(model: nn.Module, dtype: torch.dtype, exact: bool) -> None:
    """With `exact`, only the matrix products take `dtype`, and everything between them is float32."""
    for parent in list(model.modules()):
        for name, child in list(parent.named_children()):
            if type(child) is nn.Linear:
                setattr(parent, name, (ExactLinear if exact else DecoderLinear)(child, dtype))
            elif name in ("act_fn", "activation") and exact:
                child.forward = partial(_serially, child.forward)
    for parameter in model.parameters():  # not the buffers: rotary frequencies need float32
        parameter.data = parameter.data.to(torch.float32 if exact else dtype)


def _in_blocks(product: Callable[[torch.Tensor], torch.Tensor], hidden: torch.Tensor) -> torch.Tensor:
    """BLAS picks its kernel by the number of rows, so it always gets the same number."""
    rows = hidden.flatten(0, -2)
    blocks = nn.functional.pad(rows, (0, 0, 0, -len(rows) % _BLOCK_ROWS)).split(_BLOCK_ROWS)
    return torch.cat([product(block) for block in blocks])[: len(rows)].unflatten(0, hidden.shape[:-1])


def _serially(activation: Callable[[torch.Tensor], torch.Tensor], hidden: torch.Tensor) -> torch.Tensor:
    if hidden.numel() <= _SERIAL_ELEMENTS or torch.get_num_threads() == 1:
        return activation(hidden)
    return torch.cat([activation(part) for part in hidden.flatten().split(_SERIAL_ELEMENTS)]).view_as(hidden)
