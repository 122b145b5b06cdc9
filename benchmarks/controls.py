"""A control of feedback.py: golf_plus that repairs from a random place."""

from dataclasses import dataclass

import golf
from golf.method.algorithms import GolfPlus


@dataclass
class RandomPlace(GolfPlus):
    def first_fault(self, sample: golf.Sample, verdict: golf.Verdict, rollouts: golf.Rollouts) -> int | None:
        return rollouts.rng.randrange(len(sample.tokens))
