"""Learns from a log alone: it imitates each reply as it should have been."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from golf.core.errors import UserError
from golf.core.types import Problem, Tone, Verdict
from golf.method.complaint_model import fit_complaint_model
from golf.method.records import Group, Round, Row, Scaffold
from golf.method.refinement import Refining
from golf.method.rewrite_check import RewriteCheck
from golf.method.rollouts import Rollouts
from golf.method.targets import imitation

logger = logging.getLogger(__name__)
_WORDLESS = "That was not a good reply."
_FITTED_REPLIES = 2000


@dataclass
class Hindsight(Refining):
    """Imitates a praised reply. One that drew a complaint is first corrected, or written anew."""

    layout: str = "dialogue"
    max_shown: int | None = 1
    max_refinements: int | None = 4
    request: str | None = "Answer again."
    neutral_weight: float = 0.1  # of a reply that drew no comment, which is weak evidence that it was good
    refiner_first: bool = False  # with a refiner, the policy writes nothing itself
    complaint_model = None  # no setting: `check` fits it

    async def run(self, problem: Problem, rollouts: Rollouts) -> Group:
        logged, rollouts = problem.logged, replace(rollouts, task=RewriteCheck(rollouts.task, self.complaint_model))
        assert logged
        good = logged.tone is not Tone.COMPLAINT
        verdict = Verdict(float(good), good, logged.feedback or ("" if good else _WORDLESS))
        group = Group(problem, replace(await rollouts.grade([logged.text]), grades=[verdict]))
        if good and (weight := 1.0 if logged.tone is Tone.PRAISE else self.neutral_weight):
            group.rows = [replace(row, weight=weight) for row in await self._imitate(group, group.attempts, rollouts)]
        elif logged.correction:
            group.targets = replace(await rollouts.grade([logged.correction]), grades=[Verdict(1.0, True, "")])
        elif not good:
            await self._rewrite(group, rollouts)
        if (fixes := group.candidates) and fixes.passed:
            group.rows = await self._imitate(group, fixes, rollouts)
        limit = rollouts.settings.sampling.max_tokens  # a reply that is cut loses its end, so it teaches no early stop
        group.rows = [replace(row, tokens=row.tokens[:limit]) for row in group.rows]
        return group

    async def _imitate(self, group: Group, answers: Round, rollouts: Rollouts) -> list[Row]:
        """Returns the row of the best answer that passed. RewriteCheck has screened those that a model wrote."""
        best = max(answers.passed, key=lambda index: answers.verdicts[index].score)
        is_logged = answers is group.attempts or bool(group.problem.logged and group.problem.logged.correction)
        target = await self.make_target(group, answers, best, "log" if is_logged else "rewrite", rollouts)
        if not isinstance(target, Scaffold):
            return []
        group.scaffolds = {} if answers is group.attempts else {0: target}
        return [imitation(target, group)]

    async def _rewrite(self, group: Group, rollouts: Rollouts) -> None:
        told = self.refinement_prompt(group.attempts, rollouts)
        # Where the log shows what draws complaints, a fresh reply may do. It is cheaper, and copies no fault.
        prompts = [group.problem.messages if self.complaint_model else None, told]
        for messages in filter(None, () if self.refiner_first and rollouts.refiner else prompts):
            group.refinements = await rollouts.sample(messages, self.max_refinements, "rewrites")
            if group.refinements.passed:
                return
        group.targets, group.no_room = await rollouts.ask_refiner(told) if told else None, not told

    def check(self, problems: Sequence[Problem]) -> None:
        if not problems[0].logged:
            raise UserError("method=hindsight learns from a log, so it needs task=feedback.")
        logs = [one.logged for one in problems[:_FITTED_REPLIES] if one.logged and not one.logged.correction]
        model = fit_complaint_model([one.text for one in logs], [one.tone is Tone.COMPLAINT for one in logs])
        if model:
            logger.info("a reply's style predicts complaints (AUC %.2f), so rewrites are screened by it", model.auc)
        self.complaint_model = model  # type: ignore[assignment]

    def unused_settings(self) -> Iterator[str]:
        yield "accept_copies"

    def most_samples(self, n: int) -> tuple[int, int]:
        return 0, (self.max_refinements or n) * (2 if self.complaint_model else 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require(0 <= self.neutral_weight <= 1, "neutral_weight", "must be between 0 and 1")
