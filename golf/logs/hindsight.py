"""Learns from a log alone, and only what is known: what users liked, disliked or corrected."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from golf.core.chat_format import ChatFormat
from golf.core.errors import UserError
from golf.core.types import Problem, Sampler, Tone, Verdict
from golf.logs import general, losses  # noqa: F401 (the second registers them)
from golf.logs.reader import Reader
from golf.logs.rewriting import Rewriting
from golf.method.records import Group, Row
from golf.method.rollouts import Rollouts
from golf.method.targets import imitation


@dataclass
class Hindsight(Rewriting):
    """Imitates liked replies and corrections, trains against disliked replies, and holds on to general knowledge."""

    against_weight: float = 0.5  # of a disliked reply
    neutral_weight: float = 0.0  # of a reply that drew no feedback
    general_share: float = 0.5  # the chance that a logged reply trains beside a general prompt
    reads_comments_itself = False  # no setting: a subclass that needs no model to read a comment says so

    async def run(self, problem: Problem, rollouts: Rollouts) -> Group:
        assert problem.logged
        logged = problem.logged
        if logged.tone is Tone.UNREAD:
            logged = replace(logged, tone=await Reader(rollouts).tone())
            problem = rollouts.problem = replace(problem, logged=logged)
        is_disliked = logged.tone is Tone.COMPLAINT
        verdict = Verdict(float(not is_disliked), not is_disliked, logged.feedback)
        group = Group(problem, rollouts.given(logged.text, verdict, "log"))
        (sent,) = group.attempts.rows()
        if is_disliked:
            disliked = replace(sent, loss="against", weight=self.against_weight, contexts={"first": sent.prompt})
            target = await self.better_reply(group, logged, rollouts)
            group.scaffolds = {0: target} if target else {}
            group.rows = [disliked] * bool(self.against_weight) + ([imitation(target, group)] if target else [])
        elif weight := {Tone.PRAISE: 1.0, Tone.NEUTRAL: self.neutral_weight}.get(logged.tone):
            liked = await self.best_target(group, group.attempts, "log", rollouts)
            group.rows = [replace(imitation(liked, group), weight=weight)] if liked else []
        limit = rollouts.settings.sampling.max_tokens  # a reply that is cut loses its end, so it teaches no early stop
        group.rows = [replace(row, tokens=row.tokens[:limit]) for row in group.rows]
        if self.state.get("general") and rollouts.rng.random() < self.general_share:
            prompt, reply = rollouts.rng.choice(self.state["general"])
            group.rows.append(Row(prompt, reply, loss="hold", contexts={"first": prompt}, origin="general"))
        return group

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
