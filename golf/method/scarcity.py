"""Whether passes are still so rare that feedback is worth its rollouts: `method.refine_below`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from golf.method.records import Round


@dataclass
class Scarcity:
    below: float | None  # a share of attempts; None makes passes always count as rare
    steps: list[list[int]] = field(default_factory=list)  # the latest steps' passed and graded attempts

    def add_step(self, attempts: Sequence[Round]) -> None:
        """Keeps the fewest steps in which the share means a whole pass, so that a small batch is not judged alone."""
        if self.below is not None:
            self.steps.append([sum(len(one.passed) for one in attempts), sum(len(one.verdicts) for one in attempts)])
            while sum(graded for _, graded in self.steps[1:]) * self.below >= 1:
                del self.steps[0]

    @property
    def passes_are_rare(self) -> bool:
        if self.below is None or not self.steps:
            return True
        passed, graded = map(sum, zip(*self.steps, strict=True))
        return passed < self.below * graded
