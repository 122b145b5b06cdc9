"""Adds the judge's written critique to another task's failed answers."""

from collections.abc import Sequence
from dataclasses import replace

from golf.core.types import Grade, Problem, Sample, Verdict
from golf.judging.case import Case, transcript
from golf.judging.judge import Judge
from golf.tasks.base import Task, TaskWrapper
from golf.tasks.critiquing import CritiquingTask


class WithJudgeCritique(CritiquingTask, TaskWrapper):
    """Keeps a task's scores and extends its critiques. The judge sees those, but never the ground truth."""

    def __init__(self, task: Task, judge: Judge) -> None:
        super().__init__(task)
        self._judge = judge

    @property
    def needs(self) -> set[str]:
        return {"judge", *getattr(self.task, "needs", ())}

    async def check(self, problems: Sequence[Problem]) -> None:
        await self._judge.check()
        await self.task.check(problems)

    async def grade_only(self, problem: Problem, samples: Sequence[Sample]) -> list[Grade]:
        return [
            replace(grade, provisional=True, score_only=False)
            if sample.answer.strip() and isinstance(grade, Verdict) and not grade.passed
            else grade
            for sample, grade in zip(samples, await self.task.grade(problem, samples), strict=True)
        ]

    async def critique(self, problem: Problem, sample: Sample, provisional: str) -> str | None:
        case = Case(transcript(problem.messages), sample.answer.strip(), feedback=provisional)
        return f"{provisional}\n{written}".strip() if (written := await self._judge.criticise(case)) else None

    async def close(self) -> None:
        try:
            await self.task.close()
        finally:
            await self._judge.close()
