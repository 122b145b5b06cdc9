"""Controls of feedback.py and logs.py."""

from dataclasses import dataclass, replace

import golf
from golf.compute.losses import LossInputs, register_loss
from golf.logs.hindsight import Hindsight
from golf.method.algorithms import GolfPlus
from golf.method.records import Scaffold


@dataclass
class RandomPlace(GolfPlus):
    """Repairs from a random place."""

    def first_fault(self, sample: golf.Sample, verdict: golf.Verdict, rollouts: golf.Rollouts) -> int | None:
        return rollouts.rng.randrange(len(sample.tokens))


@dataclass
class Labelled(GolfPlus):
    """Imitates the right answer of booking.py's row where its first answer fails. It shows what repair could give."""

    async def repair(self, group: golf.Group, rollouts: golf.Rollouts) -> Scaffold | None:
        label = await rollouts.grade([group.problem.row.fields["details"]])
        return await self._written_by(group, label, "correction", rollouts)


@register_loss("told")
def told(rows: LossInputs):
    return -(rows.contexts["told"] - rows.contexts["first"]) * rows.log_probs


@dataclass
class Unread(Hindsight):
    """Also moves a logged reply's tokens by how much the user's comment changes their chance (arXiv 2603.12273)."""

    reads_comments_itself = True

    async def run(self, problem: golf.Problem, rollouts: golf.Rollouts) -> golf.Group:
        group = await super().run(problem, rollouts)
        if comment := problem.logged.feedback:
            *earlier, last = problem.messages
            hint = {**last, "content": f"{last['content']}\n\n(After your reply I will say: {comment})"}
            contexts = {"told": rollouts.chat.prompt_tokens([*earlier, hint]), "first": group.attempts.prompt}
            group.rows.append(replace(group.attempts.row(0), loss="told", contexts=contexts))
        return group
