"""Bounds a step by how far it moves the policy, since no learning rate suits every model."""

import math
import random
from collections.abc import Callable, Sequence

import numpy as np

from golf.engine.entries import Entry

_MEASURED_ROWS = 4
_MOST_MEASUREMENTS = 6  # of one step; after these it is undone
_AIM = 0.5  # of the bound, so that most steps need no second measurement
_CALM = 0.1  # of the bound; the rate grows back only towards steps of this size
_MOST_GROWTH = 2.0

LogProbs = Callable[[Sequence[Entry]], Sequence[np.ndarray]]


class StepBound:
    """Shrinks a step that went too far, and starts the next from the share of the rate that was left."""

    def __init__(self, max_kl: float):
        self.max_kl = max_kl
        self.rate_share = 1.0

    def witnesses(self, entries: Sequence[Entry], seed: int) -> list[Entry]:
        """Picks the rows on which a step is measured: one a prompt, and a sample rather than a target."""
        shuffled = random.Random(seed).sample(list(entries), len(entries))
        shuffled.sort(key=lambda entry: entry.row.off_policy and entry.row.loss is not None)
        first_of_group = {entry.group: entry for entry in reversed(shuffled)}
        return [entry for entry in shuffled if first_of_group[entry.group] is entry][:_MEASURED_ROWS]

    def enforce(
        self, rows: Sequence[Entry], before: Sequence[np.ndarray], log_probs: LogProbs, shrink: Callable[[float], None]
    ) -> dict[str, float]:
        """Call it after the step. `shrink(share)` takes the weights back to that share of their way."""
        kept = 1.0
        for _ in range(_MOST_MEASUREMENTS):
            if (moved := divergence(rows, before, log_probs(rows))) <= self.max_kl:
                break
            # Only a small step's divergence grows with its square. A ruined model's hardly grows at all.
            ratio = _AIM * self.max_kl / moved if math.isfinite(moved) else 0.0
            shrink(share := ratio**0.75)
            kept *= share
        else:
            shrink(kept := 0.0)
            moved = 0.0
        used = self.rate_share * kept
        growth = min(max(1.0, math.sqrt(_CALM * self.max_kl / max(moved, 1e-12))), _MOST_GROWTH)
        # An undone step says only that the rate is too high, or that the gradient was not finite.
        self.rate_share = min(1.0, used * growth) or self.rate_share / 2
        return {"actor/step_kl": moved, "actor/rate_share": used}


def divergence(rows: Sequence[Entry], before: Sequence[np.ndarray], after: Sequence[np.ndarray]) -> float:
    """Returns the mean KL divergence of the choice between each written token and all others.

    That is a lower bound on the divergence over the vocabulary, which needs only the token's own log-probs, and holds
    whether or not the policy sampled it.
    """
    written = np.concatenate([entry.row.mask or np.ones(len(entry.row.tokens)) for entry in rows]).astype(bool)
    old, new = (np.minimum(np.concatenate(each).astype(np.float64)[written], -1e-6) for each in (before, after))
    old_rest, new_rest = np.log(-np.expm1(old)), np.log(-np.expm1(new))
    return float(np.mean(np.exp(old) * (old - new) + np.exp(old_rest) * (old_rest - new_rest)))
