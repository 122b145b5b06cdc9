"""The step that finds a better reply than a disliked one."""

from dataclasses import dataclass, replace

from golf.core.types import LoggedReply, Verdict
from golf.logs.reader import GradedByReader, Reader
from golf.method.records import Group, Round, Scaffold
from golf.method.refinement import Refining
from golf.method.rollouts import Rollouts


@dataclass
class Rewriting(Refining):
    """An algorithm with the `better_reply` step and its settings."""

    layout: str = "dialogue"
    max_shown: int | None = 1
    max_refinements: int | None = 4
    request: str | None = "Answer again."
    refiner_first: bool = False  # with a refiner, the policy writes nothing itself

    async def better_reply(self, group: Group, logged: LoggedReply, rollouts: Rollouts) -> Scaffold | None:
        """Returns the user's correction, or else a rewrite that the grader or the reader passes."""
        if logged.correction:
            group.targets = rollouts.given(logged.correction, Verdict(1.0, True, ""), "user_correction")
            return await self.best_target(group, group.targets, "user_correction", rollouts)
        wave = most = self.max_refinements or rollouts.settings.n
        if group.problem.task == "feedback":  # there is no grader
            if not (logged.feedback and Reader(rollouts)):
                return None
            rollouts, wave = replace(rollouts, task=GradedByReader(rollouts)), 1  # each check costs a call
        told = self.refinement_prompt(group.attempts, rollouts) if logged.feedback else group.problem.messages
        if not told:
            group.no_room = True
            return None
        for _ in range(0 if self.refiner_first and rollouts.refiner else most // wave):
            more = await rollouts.sample(told, wave, "rewrites")
            group.refinements = group.refinements.joined(more) if group.refinements else more
            if target := await self.best_target(group, group.refinements, "refinement", rollouts):
                return target
        group.targets = await rollouts.ask_refiner(told)
        return await self.best_target(group, group.targets, "refiner", rollouts) if group.targets else None

    async def best_target(self, group: Group, answers: Round, origin: str, rollouts: Rollouts) -> Scaffold | None:
        if not answers.passed:
            return None
        best = max(answers.passed, key=lambda index: answers.verdicts[index].score)
        made = await self.make_target(group, answers, best, origin, rollouts)
        group.rejections = {best: made} if isinstance(made, str) else {}
        return None if isinstance(made, str) else made
