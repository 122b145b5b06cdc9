"""The table of losses that a row can name. It imports no torch, so that algorithms and dry runs need none."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from golf.core.errors import UserError

if TYPE_CHECKING:
    from torch import Tensor

#: verl's own policy loss, which `actor_rollout_ref.actor.policy_loss.loss_mode` chooses. It is not in the table.
POLICY = "policy"
#: The losses of off-policy rows, each -A * f(u) for a token, with no clip.
SHAPINGS = ("saturating", "none", "logp", "square_root", "pow", "likelihood")


@dataclass(frozen=True)
class LossInputs:
    """What a loss sees of a micro-batch. Each tensor is [rows, tokens], and only `log_probs` has a gradient."""

    log_probs: "Tensor"
    old_log_probs: "Tensor"  # under the weights that sampled this step
    advantages: "Tensor"
    contexts: Mapping[str, "Tensor"]  # log-probs of the same tokens under each of the rows' other prompts
    mask: "Tensor" = None  # type: ignore[assignment]  # 1 for the tokens that count


@dataclass(frozen=True)
class Loss:
    function: Callable[..., "Tensor"]
    needs_advantage: bool

    def __call__(self, inputs: LossInputs, settings: Any) -> "Tensor":
        return self.function(inputs, **self.arguments(settings))

    def arguments(self, settings: Any) -> dict[str, Any]:
        _, *wanted = inspect.signature(self.function).parameters.values()
        values = {one.name: getattr(settings, one.name, one.default) for one in wanted}
        if missing := [name for name, value in values.items() if value is inspect.Parameter.empty]:
            raise UserError(f"the loss {self.function.__name__} takes `{missing[0]}`, which is no setting.")
        return values


LOSSES: dict[str, Loss] = {}
Function = TypeVar("Function", bound=Callable[..., "Tensor"])


def register_loss(name: str, needs_advantage: bool = False) -> Callable[[Function], Function]:
    """Decorates a function from LossInputs to each token's loss, so that `Row(loss=name)` trains with it.

    Further parameters get the algorithm's settings of the same name. The trainer masks, weights and sums the result.
    With `needs_advantage` the loss is zero where the advantage is, and such rows skip the model.
    """

    def register(function: Function) -> Function:
        if name == POLICY or (name in SHAPINGS and name in LOSSES):
            raise UserError(f"the loss `{name}` is built in. Register yours under another name.")
        LOSSES[name] = Loss(function, needs_advantage)
        return function

    return register


def check_loss(name: str | None, settings: Any) -> None:
    if name in LOSSES:
        LOSSES[name].arguments(settings)
    elif name not in (None, POLICY):
        raise UserError(f"a row names the loss `{name}`, and there are {', '.join([POLICY, *LOSSES])}.")


def _log_ratio(rows: LossInputs) -> "Tensor":
    """Returns log u: the token's probability, over that under the prompt that sampled it, if the row gives one."""
    return rows.log_probs - rows.contexts.get("behaviour", 0.0)


@register_loss("saturating", needs_advantage=True)
def _saturating(rows: LossInputs, shaping_constant: float = 0.1) -> "Tensor":
    # u / (u + constant), written so that a large u cannot overflow.
    return -rows.advantages * (_log_ratio(rows) - math.log(shaping_constant)).sigmoid()


@register_loss("logp", needs_advantage=True)
def _logp(rows: LossInputs) -> "Tensor":
    return -rows.advantages * _log_ratio(rows)


@register_loss("likelihood")
def _likelihood(rows: LossInputs) -> "Tensor":
    return -_log_ratio(rows)


@register_loss("pow", needs_advantage=True)
def _power(rows: LossInputs, shaping_exponent: float = 0.5) -> "Tensor":
    return -rows.advantages * (shaping_exponent * _log_ratio(rows).clamp(max=20)).exp()  # verl's bound on its ratios


register_loss("none", needs_advantage=True)(lambda rows: _power(rows, 1.0))
register_loss("square_root", needs_advantage=True)(lambda rows: _power(rows, 0.5))
