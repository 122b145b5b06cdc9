"""AMPO (arXiv 2510.02227)."""

from dataclasses import dataclass

from golf.core.types import Problem
from golf.method.records import Group
from golf.method.rollouts import Rollouts
from golf.method.teachers import InjectingTargets


@dataclass
class Ampo(InjectingTargets):
    """Where every attempt fails, injects the teacher's answer that the policy finds likeliest."""

    targets: str = "target_lst"
    selection: str = "likeliest"
    success_threshold: float = 0.001  # met by one pass

    async def run(self, problem: Problem, rollouts: Rollouts) -> Group:
        group = Group(problem, await rollouts.attempt())
        if slots := self.open_slots(group.attempts, rollouts):
            group.targets = await self.graded_targets(rollouts)
        group.rows = await self.inject(group, slots, rollouts)
        return group
