"""The two losses that a log needs beside imitation. The context `first` is the first model under the same prompt."""

from typing import TYPE_CHECKING

from golf.compute.losses import LossInputs, register_loss

if TYPE_CHECKING:
    from torch import Tensor


@register_loss("against")
def against(rows: LossInputs) -> "Tensor":
    """Lowers the chance of a reply's tokens, and ever less as the reply falls below the first model's chance of it.

    It takes the chance and not its logarithm, as KTO would. Pushing on a token that is unlikely already only feeds the
    likeliest one, which may be wrong too. The fading is TOPR's (arXiv 2503.14286). The loss lies between 0 and 1.
    """
    gain = ((rows.log_probs.detach() - rows.contexts["first"]) * rows.mask).sum(-1, keepdim=True)
    return rows.log_probs.exp() * gain.clamp(max=0).exp()


@register_loss("hold")
def hold(rows: LossInputs) -> "Tensor":
    """Restores each token that has become less likely than it was for the first model."""
    return (rows.contexts["first"] - rows.log_probs).relu()
