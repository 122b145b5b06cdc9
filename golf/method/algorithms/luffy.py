"""LUFFY (arXiv 2504.14945)."""

from dataclasses import dataclass

from golf.core.errors import UserError
from golf.core.types import Problem
from golf.method.records import Group
from golf.method.rollouts import Rollouts
from golf.method.teachers import InjectingTargets


@dataclass
class Luffy(InjectingTargets):
    """Keeps a slot in every group for a teacher's answer."""

    injection: str = "reserved"
    _INJECTIONS = ("reserved",)

    async def run(self, problem: Problem, rollouts: Rollouts) -> Group:
        n = rollouts.settings.n
        group = Group(problem, await rollouts.attempt(n - self.scaffolds_per_group))
        if slots := range(len(group.attempts.samples), n):
            group.targets = await self.graded_targets(rollouts)
        group.rows = await self.inject(group, slots, rollouts)
        return group

    def most_samples(self, n: int) -> tuple[int, int]:
        if self.scaffolds_per_group >= n:
            raise UserError(f"method.scaffolds_per_group={self.scaffolds_per_group} reserves every slot of a group.")
        return n - self.scaffolds_per_group, 0
