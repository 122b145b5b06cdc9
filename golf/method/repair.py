"""The repair step: keeps a failed answer up to its first fault, and samples on from there with the critiques in view.

With k faults that each take 1/p tries, answering again needs about 1/p^k samples, and repair about k/p.
"""

from dataclasses import dataclass, replace

from golf.core.types import Sample, TokenSampler, Verdict
from golf.method.fault_places import fault_token
from golf.method.lessons import Lessons
from golf.method.records import Group, Round, Scaffold
from golf.method.replay import repair_record
from golf.method.rollouts import Rollouts
from golf.method.targets import Imitating


@dataclass
class Repairing(Imitating):
    """An algorithm with the `repair` step and its settings."""

    max_repairs: int = 6  # tries at one problem
    repair_temperature: float = 0.6  # bans do the exploring, so the rest of an answer can be near the model's best
    show_critiques: bool = True
    request: str | None = None  # a last paragraph for the repair prompt

    async def repair(self, group: Group, rollouts: Rollouts) -> Scaffold | None:
        """Mends the group's best failed attempt. Returns a target, or None. `group.repairs` records the tries."""
        if not (self.max_repairs and group.attempts.failed and isinstance(rollouts.sampler, TokenSampler)):
            return None
        index = max(group.attempts.failed, key=lambda index: group.attempts.verdicts[index].score)
        if target := await self._corrected(group, group.attempts.verdicts[index], rollouts):
            return target
        if not (critiqued := await rollouts.with_critiques(group.attempts, [index])):
            return None
        group.attempts, sample, verdict = critiqued, critiqued.samples[index], critiqued.verdicts[index]
        if not group.critiques and verdict.fault_at is None:
            return None

        lessons, messages = (
            Lessons(rollouts, self.show_critiques, self.request, group.complaint),
            group.problem.messages,
        )
        lessons.read(sample, verdict)
        for tries_left in reversed(range(self.max_repairs)):
            earlier, messages = messages, lessons.prompt()
            cut = self.first_fault(sample, verdict, rollouts)
            if cut is None and messages == earlier:  # it has nothing new to read, so it must go another way
                cut = _least_sure(sample)
            biases = lessons.biases(sample, verdict, cut)
            answers = await rollouts.resume(messages, sample, cut or 0, self.repair_temperature, **biases)
            answers = await rollouts.with_critiques(answers, answers.failed if tries_left else ()) or answers
            group.repairs.append(repair_record(sample, cut or 0, answers, rollouts.chat))
            if target := await self._target_of_try(group, rollouts):
                return target
            if not answers.verdicts:
                continue
            tried, latest = answers.samples[0], answers.verdicts[0]
            latest = replace(latest, critique="") if latest.passed else latest
            lessons.read(tried, latest)
            # The next try starts from this one, unless it is no better and nothing says where it went wrong.
            if (latest.score >= verdict.score and not latest.passed) or self.first_fault(tried, latest, rollouts):
                sample, verdict = tried, latest
            elif not tried.truncated:
                lessons.ban(tried, cut or 0)
        return None

    def first_fault(self, sample: Sample, verdict: Verdict, rollouts: Rollouts) -> int | None:
        """Returns the index of the token to go on from, or None to start again."""
        cut = fault_token(sample, verdict, rollouts.chat)
        return None if cut and sample.truncated and cut > len(sample.tokens) // 2 else cut  # or it would lack room too

    async def ask_refiner(self, group: Group, rollouts: Rollouts) -> Scaffold | None:
        """Returns the refiner's answer to a repair prompt as a target, if there is a refiner and it passes."""
        if not (rollouts.refiner and group.attempts.failed and group.critiques):
            return None
        answers = await rollouts.ask_refiner(
            Lessons(rollouts, self.show_critiques, self.request, *group.critiques).prompt()
        )
        return await self._written_by(group, answers, "refiner", rollouts) if answers else None

    async def _target_of_try(self, group: Group, rollouts: Rollouts) -> Scaffold | None:
        """Returns the latest try if it passed, or its correction. Records why one that passed is no target."""
        answers = group.repairs[-1].answers
        if not answers.passed:
            return await self._corrected(group, answers.verdicts[0], rollouts) if answers.failed else None
        if isinstance(target := await self.make_target(group, answers, 0, "repair", rollouts), Scaffold):
            return replace(target, source=len(group.repairs) - 1)
        group.repairs[-1] = replace(group.repairs[-1], rejected=target)
        return None

    async def _corrected(self, group: Group, verdict: Verdict, rollouts: Rollouts) -> Scaffold | None:
        """Returns the grader's correction, or else a log's, if it passes. One text is no whole episode."""
        logged = group.problem.logged.correction if group.problem.logged and not group.repairs else ""
        if not (correction := verdict.correction or logged) or group.problem.multi_turn:
            return None
        return await self._written_by(group, await rollouts.grade([correction]), "correction", rollouts)

    async def _written_by(self, group: Group, answers: Round, origin: str, rollouts: Rollouts) -> Scaffold | None:
        target = await self.make_target(group, answers, 0, origin, rollouts) if answers.passed else None
        group.targets, group.rejections = answers, {0: target} if isinstance(target, str) else {}
        return target if isinstance(target, Scaffold) else None

    @property
    def reads_critiques(self) -> bool:
        return self.show_critiques

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require(self.max_repairs >= 0, "max_repairs", "must not be negative")
        self._require(self.repair_temperature > 0, "repair_temperature", "must be above 0")


def _least_sure(sample: Sample) -> int:
    """Returns the index of the least likely token. An answer that was cut off has to start otherwise."""
    return 0 if sample.truncated else min(range(len(sample.tokens)), key=sample.log_probs.__getitem__)
