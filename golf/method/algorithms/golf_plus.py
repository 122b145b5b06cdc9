"""Our variant of GOLF: it finds one passing answer to each problem, in as few rollouts as it can, and imitates it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from golf.core.types import Problem
from golf.method import fixing
from golf.method.records import Group, Round
from golf.method.rollouts import Rollouts
from golf.method.stated_results import MOST_CUTS, imitate_calculation, merely_copies, stated_result

_WINDOW = 16  # the latest groups with an outcome, by which it judges what works
_BATCH = 8  # prompts; a smaller step is noisier, and takes a lower rate


@dataclass
class GolfPlus(fixing.Fixing):
    """Where feedback yields no passing answer, the group is filled up and trained as GRPO's."""

    layout: str = "dialogue"
    max_shown: int | None = 1
    max_refinements: int | None = 4
    request: str | None = "Answer again."
    calculation_request: str = "Show only the calculation."  # in its place, where the critique states the result
    careful_rate: float = 0.3  # the share of the learning rate for GRPO groups, and while critiques go unheeded

    async def run(self, problem: Problem, rollouts: Rollouts) -> Group:
        group, result = Group(problem, await rollouts.attempt(1), metrics={"rate": 1.0}), None
        worth_trying = self._share("fixed", 1) >= 0.1 or rollouts.rng.random() < 0.125  # else only now and then
        if group.attempts.passed and self._share("fixed", 0) >= 0.5:
            group.rows = [fixing.imitation(group.attempts, 0, rollouts)[1]]
        elif group.all_failed and worth_trying and await self.has_feedback(group, rollouts):
            copied = self._share("copied", 1) >= 0.25 and await self.copy_option(group, rollouts)
            if copied or not (result := await stated_result(group, rollouts)):
                group.metrics["fixed"] = copied or await self._refine(group, rollouts)
            group.metrics["told_the_result"] = bool(result)
        if not group.rows:
            first, more = group.attempts, await rollouts.attempt(rollouts.settings.n - 1)
            group.attempts = first.joined(more)
            group.rows = rollouts.with_advantages(group.attempts.rows())
            group.metrics |= {"rate": self.careful_rate, "solved": not group.all_failed}
            if self._share("told_the_result", 0) >= 0.5:  # full steps for the last few failures undo what it knew
                group.metrics["rate"] *= len(group.attempts.failed) / len(group.attempts.samples)
            if not result:
                fixing.add_better_refinement(group, rollouts)
            elif group.all_failed and self._share("solved", 0) < 0.25:
                await self._work_out(group, first, result, rollouts)
        return group

    async def _work_out(self, group: Group, first: Round, result: str, rollouts: Rollouts) -> None:
        if not (messages := replace(self, request=self.calculation_request).refinement_prompt(first, rollouts)):
            group.no_room = True
            return
        refinements = await rollouts.sample(messages, None, "refinements")
        if not await imitate_calculation(group, refinements, result, rollouts):
            await fixing.imitate_refiner(group, messages, rollouts)

    async def _refine(self, group: Group, rollouts: Rollouts) -> bool:
        """Until the policy heeds its critiques, refinements are guided, and a fix also trains under their prompt."""
        if not (messages := self.refinement_prompt(group.attempts, rollouts)):
            group.no_room = True
            return False
        heeds, contrast = self._share("heeded", 0) >= 0.7, self.contrast_prompt(group.attempts, rollouts)
        for drawn in range(self.max_refinements or rollouts.settings.n):
            guidance = 0.0 if heeds and not drawn else self.guidance / (drawn + 1)  # strong guidance repeats itself
            more = await rollouts.sample(messages, 1, "refinements", drawn, contrast=contrast, guidance=guidance)
            group.refinements = group.refinements.joined(more) if group.refinements else more
            group.metrics.setdefault("heeded", bool(more.passed))
            if more.passed and fixing.stands_alone(more, 0, group) and not merely_copies(more, group.attempts):
                fixing.imitate_alone(group, drawn, rollouts)
                if not heeds:
                    group.rows.append(replace(group.rows[0], prompt=more.prompt, round=1))
                    group.metrics["rate"] = self.careful_rate
                return True
        return await fixing.imitate_refiner(group, messages, rollouts)

    def after_step(self, groups: Sequence[Group]) -> None:
        super().after_step(groups)
        for outcome in ("fixed", "copied", "heeded", "solved", "told_the_result"):
            latest = [group.metrics[outcome] for group in groups if outcome in group.metrics]
            self.state[outcome] = (self.state.get(outcome, []) + latest)[-max(_WINDOW, len(latest)) :]
        self.learning_rate_scale = fmean(one.metrics["rate"] for one in groups) * min(1, len(groups) / _BATCH) ** 0.5

    def _share(self, outcome: str, at_first: float) -> float:
        return fmean(self.state.get(outcome) or [at_first])

    def most_samples(self, n: int) -> tuple[int, int]:
        return n, fixing.MOST_OPTIONS + 1 + max(self.max_refinements or n, n + MOST_CUTS)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require(0 < self.careful_rate <= 1, "careful_rate", "must be above 0 and at most 1")
