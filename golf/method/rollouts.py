"""The steps that every algorithm takes for a problem: sampling, grading and advantages."""

import random
import statistics
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import cast

from golf.core.chat_format import ChatFormat
from golf.core.concurrency import finish_all
from golf.core.errors import GraderDown
from golf.core.seeds import derive_seed
from golf.core.types import Grade, GuidedSampling, Message, Problem, Sample, Sampler, Sampling, TokenSampler, Verdict
from golf.judging.refiner import Refiner
from golf.method.records import Round, Row
from golf.method.replay import Replay
from golf.tasks.base import Task, with_prefill
from golf.tasks.critiquing import CritiquingTask


@dataclass(frozen=True)
class RolloutSettings:
    """Settings shared by all groups of one training step, or of one validation."""

    n: int  # the size of a group
    sampling: Sampling
    max_prompt_tokens: int
    divide_by_deviation: bool = False
    refine_solved: bool = False  # as GOLF's released code does; such refinements teach nothing
    step: int = 0  # counted from 1 in training
    critiques_on_demand: bool = False  # a model writes none until `with_critiques` asks


@dataclass
class Rollouts:
    """Samples and grades answers to one problem. Every draw is seeded, and counted in the metrics."""

    problem: Problem
    task: Task
    sampler: Sampler
    chat: ChatFormat
    settings: RolloutSettings
    seed: int
    barrier: Callable[[], Awaitable[object]] | None = None  # set when speedups.overlap_rounds is off
    refiner: Refiner | None = None
    drawn: list[Round] = field(default_factory=list)
    calls: Counter[str] = field(default_factory=Counter)  # to other models, with their tokens and failures

    def __post_init__(self) -> None:
        self.rng = random.Random(derive_seed(self.seed, "injection"))  # for an algorithm's own random choices
        self._names: set[tuple[object, ...]] = set()

    async def attempt(self, n: int | None = None) -> Round:
        """Samples `n` answers to the problem's own prompt, by default a whole group, and grades them."""
        attempts = await self.sample(self.problem.messages, n, "attempts")
        await self.wait_for_other_groups()
        return attempts

    async def sample(
        self,
        messages: Sequence[Message],
        n: int | None = None,
        *name: object,
        contrast: Sequence[Message] | None = None,
        guidance: float = 0.0,
    ) -> Round:
        """Samples `n` answers to any prompt, and grades them against the problem. `name` goes into their seed.

        With `guidance`, it amplifies what the model does otherwise than after `contrast`. Such answers are off-policy.
        """
        sampling = self._seeded(name)
        if guided := bool(guidance and contrast and not self.problem.multi_turn):
            tokens = tuple(self.chat.prompt_tokens(contrast or ()))
            sampling = GuidedSampling(**vars(sampling), contrast=tokens, strength=guidance)
        samples = await self.task.rollout(self.problem, self.sampler, messages, n or self.settings.n, sampling)
        return await self._graded(messages, [replace(one, log_probs=()) for one in samples] if guided else samples)

    async def draft(self, temperature: float) -> Round:
        """Samples one answer to the problem at another temperature. Its log-probs are not the policy's."""
        sampling, messages = replace(self._seeded(("draft",)), temperature=temperature), self.problem.messages
        return await self._graded(messages, await self.task.rollout(self.problem, self.sampler, messages, 1, sampling))

    async def resume(
        self, messages: Sequence[Message], earlier: Sample, cut: int, temperature: float, **biases: Mapping[int, float]
    ) -> Round:
        """Samples one answer that starts with `cut` tokens of an earlier one, under ResumedSampling's biases."""
        sampling = replace(self._seeded(("repair", len(self.drawn))), temperature=temperature)
        replay = Replay(cast(TokenSampler, self.sampler), self.chat.prompt_tokens(messages), earlier, cut, **biases)
        return await self._graded(messages, await self.task.rollout(self.problem, replay, messages, 1, sampling))

    async def grade(self, texts: Iterable[str]) -> Round:
        """Grades answers that the policy did not write, such as a teacher's. Their rows are off-policy."""
        samples, messages = [*map(self._as_sample, texts)], self.problem.messages
        return Round(messages, self.chat.prompt_tokens(messages), samples, await self._grades(samples), "teacher")

    def given(self, text: str, verdict: Verdict, origin: str) -> Round:
        """Returns an answer that a person has graded."""
        messages = self.problem.messages
        return Round(messages, self.chat.prompt_tokens(messages), [self._as_sample(text)], [verdict], origin)

    async def with_critiques(self, answers: Round, indices: Iterable[int]) -> Round | None:
        """Has the judge write those of these answers' critiques that it owes. Returns None if a call fails."""
        owed = {index: (answers.samples[index].answer.strip(), answers.verdicts[index]) for index in answers.owed}
        asked = {owed[index][0]: index for index in indices if index in owed}
        texts = await finish_all(self._critique(answers, index) for index in asked.values())
        if None in texts:
            return None
        written, grades = dict(zip(asked, map(str, texts), strict=True)), list(answers.grades)
        for index, (answer, verdict) in owed.items():  # equal answers share a call
            if answer in written:
                grades[index] = replace(verdict, critique=written[answer], provisional=False, score_only=False)
        return replace(answers, grades=grades)

    async def ask_refiner(self, messages: Sequence[Message]) -> Round | None:
        """Returns the refiner's graded reply to a refinement prompt. It is None if there is no refiner or no reply."""
        paid = self.calls["refiner_calls"]
        if not (self.refiner and (reply := await self.refiner.write(self.problem, messages, self.calls))):
            return None
        if self.calls["refiner_calls"] > paid:
            self.calls["refiner_tokens"] += len(self.chat.prompt_tokens(messages) + self.chat.text_tokens(reply.text))
        return await self.grade([reply.answer.strip()])

    def with_advantages(self, rows: Iterable[Row]) -> list[Row]:
        """Gives each row its score minus the rows' mean, over their deviation if `norm_adv_by_std_in_grpo` is set."""
        rows = list(rows)
        scores = [row.score for row in rows]
        if len(set(scores)) < 2:  # exactly zero, with no rounding residue for the deviation to inflate
            return [replace(row, advantage=0.0) for row in rows]
        mean = statistics.fmean(scores)
        scale = statistics.stdev(scores) + 1e-6 if self.settings.divide_by_deviation else 1.0  # verl's epsilon
        return [replace(row, advantage=(row.score - mean) / scale) for row in rows]

    async def wait_for_other_groups(self) -> None:
        barrier, self.barrier = self.barrier, None
        if barrier:
            await barrier()

    def _as_sample(self, text: str) -> Sample:
        prompt = self.chat.prompt_tokens(self.problem.messages)
        return self.chat.sample([*self.chat.answer_tokens(text, prompt), self.chat.end_of_turn()], [], (), prompt)

    def _seeded(self, name: tuple[object, ...]) -> Sampling:
        while name in self._names:  # or a second call would draw the same answers
            name = (*name, "again")
        self._names.add(name)
        return replace(self.settings.sampling, seed=derive_seed(self.seed, *name))

    async def _graded(self, messages: Sequence[Message], samples: Sequence[Sample]) -> Round:
        origin = "attempt" if messages == self.problem.messages else "refinement"
        self.drawn.append(
            Round(messages, self.chat.prompt_tokens(messages), samples, await self._grades(samples), origin)
        )
        return self.drawn[-1]

    async def _grades(self, samples: Sequence[Sample]) -> list[Grade]:
        on_demand = self.settings.critiques_on_demand and isinstance(self.task, CritiquingTask)
        grade = cast(CritiquingTask, self.task).grade_only if on_demand else self.task.grade
        return await with_prefill(grade, self.problem, samples)

    async def _critique(self, answers: Round, index: int) -> str | None:
        assert isinstance(self.task, CritiquingTask)
        sample, text = answers.samples[index], None
        with suppress(GraderDown):  # the scores stand, so the run can go on
            text = await self.task.critique(self.problem, sample, str(answers.verdicts[index].critique))
        tokens = len(answers.prompt) + len(sample.tokens) + len(self.chat.text_tokens(text or ""))
        self.calls.update(critique_calls=1, critique_failures=int(text is None), critique_tokens=tokens)
        return text
