"""GOLF (Huang et al. 2026, arXiv 2603.04597)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from golf.core.errors import UserError
from golf.core.types import Problem
from golf.method.injection import Injecting
from golf.method.records import Group, Round, Row, Scaffold
from golf.method.refinement import Refining
from golf.method.repair import Repairing
from golf.method.rollouts import Rollouts


@dataclass
class Golf(Injecting, Refining, Repairing):
    """Refines a group's failures from their critiques, injects a success, and trains both rounds."""

    refine_when: str = "any_failed"  # or `injecting`: only groups that would take a scaffold
    train_refinements: bool = True
    max_repairs: int = 0  # above 0, a group that is due a scaffold and has none repairs an attempt

    async def run(self, problem: Problem, rollouts: Rollouts) -> Group:
        # 1. Attempt.
        group = Group(problem, await rollouts.attempt())
        slots = self.open_slots(group.attempts, rollouts)
        # 2. Aggregate the attempts and their critiques into one prompt. 3. Refine.
        if self.is_due(group.attempts, slots, rollouts):
            await self.refine(group, rollouts)
        # 4. Inject passing refinements under the original prompt. 5. Take advantages within each round.
        first_round = await self.inject(group, slots, rollouts)
        # 6. Both rounds go into the same update.
        group.rows = first_round + self.refinement_rows(group, rollouts)
        return group

    def is_due(self, attempts: Round, slots: Sequence[int], rollouts: Rollouts) -> bool:
        """Whether the group gets a second round."""
        return bool(slots) if self.refine_when == "injecting" else self.should_refine(attempts, rollouts)

    async def find_scaffolds(self, group: Group, rollouts: Rollouts) -> list[Scaffold]:
        if usable := await super().find_scaffolds(group, rollouts):
            return usable
        return [repaired] if (repaired := await self.repair(group, rollouts)) else []

    def refinement_rows(self, group: Group, rollouts: Rollouts) -> list[Row]:
        if not (group.refinements and self.train_refinements):
            return []
        rows = [replace(row, round=1) for row in group.refinements.rows()]
        return rollouts.with_advantages(rows) if group.attempts.failed else [replace(row, loss=None) for row in rows]

    def most_samples(self, n: int) -> tuple[int, int]:
        return n, super().most_samples(n)[1] + self.max_repairs

    def unused_settings(self) -> Iterator[str]:
        yield from super().unused_settings()
        yield from ["max_repairs"] * (not self.injects) + ["repair_temperature"] * (not self.max_repairs)

    @property
    def trained_rounds(self) -> int:
        return 2 if self.train_refinements else 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_choice("refine_when", "any_failed", "injecting")
        if not (self.injects or self.train_refinements):
            raise UserError("refinements would be neither injected nor trained. Use method=grpo.")
