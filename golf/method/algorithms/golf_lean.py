"""Our variant of GOLF, which pays for feedback only while passes are rare."""

from collections.abc import Sequence
from dataclasses import dataclass

from golf.core.errors import UserError
from golf.core.types import Problem
from golf.method.algorithms.golf import Golf
from golf.method.records import Group
from golf.method.rollouts import Rollouts


@dataclass
class GolfLean(Golf):
    """Uses feedback to get a run started, only where it becomes a scaffold, and then is GRPO."""

    refine_when: str = "injecting"
    train_refinements: bool = False
    refine_below: float | None = 1 / 32  # refinement pauses while this share of the latest attempts passes
    first_attempts: int | None = 2  # a group's attempts in the first step; they double each step, up to n
    wave: int | None = 4  # refinements are sampled this many at a time, until enough are usable

    async def run(self, problem: Problem, rollouts: Rollouts) -> Group:
        n, rare = rollouts.settings.n, self._passes_are_rare()
        if rare and self.first_attempts:
            # Until a scaffold has taught something, more attempts would only be more failures.
            n = min(self.first_attempts * 2 ** min(rollouts.settings.step - 1, n), n)
        group = Group(problem, await rollouts.attempt(n))
        slots = self.open_slots(group.attempts, rollouts)

        async def enough() -> bool:
            return len(await self.usable_scaffolds(group, rollouts)) >= len(slots)

        if rare and self.is_due(group.attempts, slots, rollouts):
            await self.refine(group, rollouts, self.wave, enough)
        group.rows = await self.inject(group, slots, rollouts) + self.refinement_rows(group, rollouts)
        return group

    def after_step(self, groups: Sequence[Group]) -> None:
        """Keeps the counts of the fewest steps in which the share means a whole pass, so a small batch is not alone."""
        if self.refine_below:
            latest, rounds = self.state.setdefault("latest_passes", []), [group.attempts for group in groups]
            latest.append([sum(len(one.passed) for one in rounds), sum(len(one.verdicts) for one in rounds)])
            while sum(graded for _, graded in latest[1:]) * self.refine_below >= 1:
                del latest[0]

    def _passes_are_rare(self) -> bool:
        if not (self.refine_below and self.state.get("latest_passes")):
            return True
        passed, graded = map(sum, zip(*self.state["latest_passes"], strict=True))
        return passed < self.refine_below * graded

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_counts("wave")
        below, first = self.refine_below, self.first_attempts
        self._require(below is None or 0 < below <= 1, "refine_below", "must be above 0 and at most 1, or null")
        self._require(first is None or first >= 2, "first_attempts", "must be 2 or more, to compare answers, or null")
        if self.wave and self.train_refinements:
            raise UserError(
                "method.wave stops at the first usable refinement, which biases that group. "
                "Set method.train_refinements=false, or method.wave=null."
            )
