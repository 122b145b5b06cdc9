"""Tasks whose critiques cost a call to a model, which training makes only for a critique that it will show."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

from golf.core.types import Grade, Problem, Sample, Verdict
from golf.tasks.base import Task, once_each


class CritiquingTask(Task):
    @abstractmethod
    async def grade_only(self, problem: Problem, samples: Sequence[Sample]) -> list[Grade]:
        """Marks as provisional each critique that a model could write."""

    @abstractmethod
    async def critique(self, problem: Problem, sample: Sample, provisional: str) -> str | None:
        """Returns the whole critique, or None if the call failed."""

    async def grade(self, problem: Problem, samples: Sequence[Sample]) -> list[Grade]:
        grades = await self.grade_only(problem, samples)
        wanted = {
            index: (samples[index].answer.strip(), str(grade.critique))
            for index, grade in enumerate(grades)
            if isinstance(grade, Verdict) and grade.provisional
        }
        sample_of = {key: samples[index] for index, key in wanted.items()}
        written = await once_each([*wanted.values()], lambda key: self.critique(problem, sample_of[key], key[1]))
        critiques = {index: text or wanted[index][1] for index, text in zip(wanted, written, strict=True)}
        return [
            replace(grade, critique=critiques[index], provisional=False)
            if index in critiques and isinstance(grade, Verdict)
            else grade
            for index, grade in enumerate(grades)
        ]
