"""Learns from a log alone, and only what is known: what users liked, disliked or corrected."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import TYPE_CHECKING

from golf.compute.losses import LossInputs, register_loss
from golf.core.chat_format import ChatFormat
from golf.core.errors import UserError
from golf.core.types import LoggedReply, Problem, Sampler, Tone, Verdict
from golf.logs import general
from golf.logs.reader import GradedByReader, Reader
from golf.method.records import Group, Round, Row, Scaffold
from golf.method.refinement import Refining
from golf.method.rollouts import Rollouts
from golf.method.targets import imitation

if TYPE_CHECKING:
    from torch import Tensor

_SATURATION = 0.5  # a nat; at 4 nats below the first model, a disliked reply is pushed with a quarter of the force


@register_loss("against")
def against(rows: LossInputs) -> "Tensor":
    """Lowers a reply against the first model, as KTO does, and ever less: the loss is bounded below by 0."""
    from torch.nn.functional import softplus

    gain = ((rows.log_probs - rows.contexts["first"]) * rows.mask).sum(-1, keepdim=True)
    length = rows.mask.sum(-1, keepdim=True).clamp(min=1)
    return (2 / _SATURATION * softplus(_SATURATION * gain) / length).expand_as(rows.mask)


@register_loss("hold")
def hold(rows: LossInputs) -> "Tensor":
    """Restores each token that has become less likely than it was for the first model."""
    return (rows.contexts["first"] - rows.log_probs).relu()


@dataclass
class Hindsight(Refining):
    """Imitates liked replies and corrections, trains against disliked replies, and holds on to general knowledge."""

    layout: str = "dialogue"
    max_shown: int | None = 1
    max_refinements: int | None = 4
    request: str | None = "Answer again."
    against_weight: float = 0.5  # of a disliked reply
    neutral_weight: float = 0.0  # of a reply that drew no feedback
    general_share: float = 0.5  # the chance that a logged reply trains beside a general prompt
    refiner_first: bool = False  # with a refiner, the policy writes nothing itself
    reads_comments_itself = False  # no setting: a subclass that needs no model to read a comment says so

    async def run(self, problem: Problem, rollouts: Rollouts) -> Group:
        assert problem.logged
        logged = problem.logged
        if logged.tone is Tone.UNREAD:
            logged = replace(logged, tone=await Reader(rollouts).tone())
            problem = rollouts.problem = replace(problem, logged=logged)
        is_disliked = logged.tone is Tone.COMPLAINT
        group = Group(
            problem,
            rollouts.given(logged.text, Verdict(float(not is_disliked), not is_disliked, logged.feedback), "log"),
        )
        (sent,) = group.attempts.rows()
        if is_disliked:
            disliked = replace(sent, loss="against", weight=self.against_weight, contexts={"first": sent.prompt})
            target = await self._better_reply(group, logged, rollouts)
            group.scaffolds = {0: target} if target else {}
            group.rows = [disliked] * bool(self.against_weight) + [
                imitation(one, group) for one in group.scaffolds.values()
            ]
        elif weight := {Tone.PRAISE: 1.0, Tone.NEUTRAL: self.neutral_weight}.get(logged.tone):
            liked = await self._target(group, group.attempts, "log", rollouts)
            group.rows = [replace(imitation(liked, group), weight=weight)] if liked else []
        limit = rollouts.settings.sampling.max_tokens  # a reply that is cut loses its end, so it teaches no early stop
        group.rows = [replace(row, tokens=row.tokens[:limit]) for row in group.rows]
        if self.state.get("general") and rollouts.rng.random() < self.general_share:
            prompt, reply = rollouts.rng.choice(self.state["general"])
            group.rows.append(Row(prompt, reply, loss="hold", contexts={"first": prompt}, origin="general"))
        return group

    async def _better_reply(self, group: Group, logged: LoggedReply, rollouts: Rollouts) -> Scaffold | None:
        """Returns the user's correction, or else a rewrite that the grader or the reader passes."""
        if logged.correction:
            group.targets = rollouts.given(logged.correction, Verdict(1.0, True, ""), "user_correction")
            return await self._target(group, group.targets, "user_correction", rollouts)
        if group.problem.task == "feedback":  # there is no grader
            if not (logged.feedback and Reader(rollouts)):
                return None
            rollouts = replace(rollouts, task=GradedByReader(rollouts))
        if not (
            told := self.refinement_prompt(group.attempts, rollouts) if logged.feedback else group.problem.messages
        ):
            group.no_room = True
            return None
        if not (self.refiner_first and rollouts.refiner):
            group.refinements = await rollouts.sample(told, self.max_refinements, "rewrites")
            if target := await self._target(group, group.refinements, "refinement", rollouts):
                return target
        group.targets = await rollouts.ask_refiner(told)
        return await self._target(group, group.targets, "refiner", rollouts) if group.targets else None

    async def _target(self, group: Group, answers: Round, origin: str, rollouts: Rollouts) -> Scaffold | None:
        if not answers.passed:
            return None
        best = max(answers.passed, key=lambda index: answers.verdicts[index].score)
        made = await self.make_target(group, answers, best, origin, rollouts)
        group.rejections = {best: made} if isinstance(made, str) else {}
        return None if isinstance(made, str) else made

    async def before_training(self, sampler: Sampler, chat: ChatFormat, longest_row: int) -> None:
        if self.general_share and "general" not in self.state:
            self.state["general"] = await general.first_replies(sampler, chat, longest_row)

    async def measure(self, sampler: Sampler, chat: ChatFormat, longest_row: int) -> dict[str, float]:
        answered = await general.quiz(sampler, chat, longest_row)
        return {"golf/val_general": fmean(answered.values())} if answered else {}

    def check(self, problems: Sequence[Problem]) -> None:
        if not problems[0].logged:
            raise UserError("method=hindsight learns from a log, so it needs task=feedback.")

    def most_samples(self, n: int) -> tuple[int, int]:
        return 0, self.max_refinements or n

    @property
    def teacher_decay(self) -> float | None:
        return 1.0 if self.against_weight or self.general_share else None

    def __post_init__(self) -> None:
        super().__post_init__()
        for key in ("neutral_weight", "general_share"):
            self._require(0 <= getattr(self, key) <= 1, key, "must be between 0 and 1")
        self._require(self.against_weight >= 0, "against_weight", "must not be negative")
