"""Spends on feedback only while passes are rare: `method.refine_below` and `method.first_attempts`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from golf.method.group import GroupPlan
from golf.method.records import Round


@dataclass
class Scarcity:
    plan: GroupPlan  # the run's
    latest: list[list[int]] = field(default_factory=list)  # the passed and graded attempts of each of the last steps

    def plan_of(self, step: int) -> GroupPlan:
        method, n = self.plan.method, self.plan.n
        if not self._passes_are_rare():
            return replace(self.plan, may_refine=False)
        if method.refine and method.first_attempts:
            # Until a scaffold has taught something, more attempts would only be more failures.
            return replace(self.plan, attempts=min(method.first_attempts * 2 ** min(step - 1, n), n))
        return self.plan

    def add_step(self, attempts: Sequence[Round]) -> None:
        """Keeps the fewest steps in which the share means a whole pass, so that a small batch is not judged alone."""
        if share := self.plan.method.refine_below:
            self.latest.append([sum(len(one.passed) for one in attempts), sum(len(one.verdicts) for one in attempts)])
            while sum(graded for _, graded in self.latest[1:]) * share >= 1:
                del self.latest[0]

    def _passes_are_rare(self) -> bool:
        if not (self.plan.method.refine_below and self.latest):
            return True
        passed, graded = map(sum, zip(*self.latest, strict=True))
        return passed < self.plan.method.refine_below * graded
