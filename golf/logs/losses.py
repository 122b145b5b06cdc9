"""The two losses that a log needs beside imitation. The context `first` is the first model under the same prompt."""

from typing import TYPE_CHECKING

from golf.compute.losses import LossInputs, register_loss

if TYPE_CHECKING:
    from torch import Tensor

_SATURATION = 0.5  # a nat; at 4 nats below the first model, a disliked reply is pushed with a quarter of the force


@register_loss("against")
def against(rows: LossInputs) -> "Tensor":
    """Lowers a reply against the first model, as KTO does, and ever less: the loss is bounded below by 0."""
    from torch.nn.functional import softplus

    gain = ((rows.log_probs - rows.contexts["first"]) * rows.mask).sum(-1, keepdim=True)
    length = rows.mask.sum(-1, keepdim=True).clamp(min=1)
    return (2 / _SATURATION * softplus(_SATURATION * gain) / length).expand_as(rows.mask)


@register_loss("hold")
def hold(rows: LossInputs) -> "Tensor":
    """Restores each token that has become less likely than it was for the first model."""
    return (rows.contexts["first"] - rows.log_probs).relu()
