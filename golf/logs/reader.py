"""Has a model read what a user wrote, in any language: the refiner, or else the judge."""

import re
from collections.abc import Sequence
from contextlib import suppress

from golf.core.errors import GraderDown
from golf.core.types import Grade, NoVerdict, Problem, Sample, Tone, Verdict
from golf.judging.case import JudgeFailed, transcript
from golf.judging.judge import Judge
from golf.method.rollouts import Rollouts
from golf.tasks.base import TaskWrapper

_TONES = {"satisfied": Tone.PRAISE, "dissatisfied": Tone.COMPLAINT, "unclear": Tone.NEUTRAL}


class Reader:
    def __init__(self, rollouts: Rollouts) -> None:
        self._rollouts = rollouts
        self._judge: Judge | None = getattr(rollouts.task, "judge", None)

    def __bool__(self) -> bool:
        return bool(self._rollouts.refiner or self._judge)

    async def tone(self) -> Tone:
        """Returns what the user's words say of the reply. It stays UNREAD unless two questions get the same answer.

        A weak model leans to one word whatever it reads, and a complaint that it took for praise would be imitated.
        """
        question = "What does that show about the user and the reply? A mere next request is unclear."
        tone = _TONES.get(await self._choose(question, *_TONES), Tone.UNREAD)
        if agreeing := {Tone.PRAISE: "yes", Tone.COMPLAINT: "no"}.get(tone):
            second = await self._choose("Does the user say that the reply was good?", "yes", "no")
            return tone if second == agreeing else Tone.UNREAD
        return tone

    async def accepts(self, answer: str) -> bool | None:
        question = (
            f"The assistant wrote a new reply:\n{answer}\n\n"
            "Did the user say what the reply should have been, and does the new reply do exactly that?"
        )
        return {"yes": True, "no": False}.get(await self._choose(question, "yes", "no"))

    async def _choose(self, question: str, *choices: str) -> str:
        problem, refiner, text = self._rollouts.problem, self._rollouts.refiner, ""
        assert problem.logged
        prompt = (
            f"A user asked an assistant:\n{transcript(problem.messages)}\n\nIt replied:\n{problem.logged.text}\n\n"
            f"The user then wrote:\n{problem.logged.feedback}\n\n"
            f"{question} Answer with one word: {' or '.join(choices)}."
        )
        if refiner:
            reply = await refiner.write(problem, [{"role": "user", "content": prompt}], self._rollouts.calls, question)
            text = reply.answer if reply else ""
        elif self._judge:
            with suppress(JudgeFailed, GraderDown):
                text = await self._judge.write(prompt)
        return next(iter(re.findall("[a-z]+", text.lower())), "")


class GradedByReader(TaskWrapper):
    """Stands in for a grader where a log has none: a new reply passes if it does what the user's comment asks."""

    def __init__(self, rollouts: Rollouts) -> None:
        super().__init__(rollouts.task)
        self._reader = Reader(rollouts)

    async def grade(self, problem: Problem, samples: Sequence[Sample]) -> list[Grade]:
        return [await self._grade(problem, sample) for sample in samples]

    async def _grade(self, problem: Problem, sample: Sample) -> Grade:
        assert problem.logged
        if sample.truncated or (answer := sample.answer.strip()) in ("", Sample(problem.logged.text).answer.strip()):
            return Verdict(0.0, False, "It is cut off, empty or the logged reply again.", score_only=True)
        if (accepted := await self._reader.accepts(answer)) is None:
            return NoVerdict("The model that reads comments gave no clear yes or no.")
        reason = f"It {'follows' if accepted else 'misses'} the comment."
        return Verdict(float(accepted), accepted, reason, score_only=True)
