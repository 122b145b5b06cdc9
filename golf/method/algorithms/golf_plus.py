"""Our variant of GOLF: answer once, repair the answer until it passes, and imitate it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from golf.core.types import Problem
from golf.method.records import Group, Scaffold
from golf.method.repair import Repairing
from golf.method.rollouts import Rollouts
from golf.method.targets import imitation


@dataclass
class GolfPlus(Repairing):
    """Where feedback yields no passing answer, the group is filled up and trained as GRPO's."""

    async def run(self, problem: Problem, rollouts: Rollouts) -> Group:
        # Until the grader has given feedback, it may have nothing but scores. So the first answer is one for GRPO.
        drafts = self.state.get("has_feedback", False)
        group = Group(problem, await (rollouts.draft(self.repair_temperature) if drafts else rollouts.attempt(1)))
        if not group.attempts.passed:
            target = await self.repair(group, rollouts) or await self.ask_refiner(group, rollouts)
            group.scaffolds = {0: target} if target else {}
        else:
            made = await self.make_target(group, group.attempts, 0, "attempt", rollouts)
            target = made if drafts and isinstance(made, Scaffold) else None
        if target:
            group.rows = [imitation(target, group), replace(group.attempts.row(0), loss=None, log_probs=())]
        else:
            more = await rollouts.attempt(rollouts.settings.n - (not drafts))
            group.attempts = group.attempts.joined(more)
            group.rows = rollouts.with_advantages((more if drafts else group.attempts).rows())
        return group

    def after_step(self, groups: Sequence[Group]) -> None:
        if any(group.repairs or group.scaffolds for group in groups):
            self.state["has_feedback"] = True

    def most_samples(self, n: int) -> tuple[int, int]:
        return n + 1, self.max_repairs

    @property
    def injects(self) -> bool:
        return True
