"""Open-ended chat, graded by a judge: against a rubric, against a reference, or on its own."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from golf.core.types import DataRow, Grade, NoVerdict, Problem, Sample, Unjudgeable, Verdict
from golf.judging.case import Case, JudgeFailed, transcript
from golf.judging.judge import Judge
from golf.tasks.base import once_each
from golf.tasks.chat.rows import GradingGuide, guide_of
from golf.tasks.chat.settings import ChatSettings
from golf.tasks.critiquing import CritiquingTask
from golf.tasks.rows import data_source_of, messages_of

HARMLESS_ANSWER = "I am not sure."
_EMPTY = Verdict(0.0, False, "There is no answer. Write one, outside any reasoning block.")
_CUT_OFF = "The answer was cut off at the length limit, so make it shorter."
_UNEXPLAINED = "The answer was not good enough. Check that it is correct and does all that was asked."


class ChatTask(CritiquingTask):
    needs = ("judge",)

    def __init__(self, settings: ChatSettings, judge: Judge) -> None:
        self._settings = settings
        self.judge = judge

    def problem(self, row: DataRow) -> Problem:
        return Problem("chat", data_source_of(row, "wildchat-if"), messages_of(row), guide_of(row), row)

    async def check(self, problems: Sequence[Problem]) -> None:
        if problems:
            await self.judge.check()

    async def grade_only(self, problem: Problem, samples: Sequence[Sample]) -> list[Grade]:
        answers = [(sample.answer.strip(), sample.truncated) for sample in samples]
        return await once_each(answers, lambda answer: self._grade(problem, *answer))

    async def critique(self, problem: Problem, sample: Sample, provisional: str) -> str | None:
        written = await self.judge.criticise(_case(problem, sample.answer.strip()))
        return provisional.replace(_UNEXPLAINED, written) if written else None

    async def close(self) -> None:
        await self.judge.close()

    async def _grade(self, problem: Problem, answer: str, truncated: bool) -> Grade:
        verdict = _EMPTY
        if answer:
            case = _case(problem, answer)
            try:
                verdict = await self._judged(case)
            except JudgeFailed as error:
                return (Unjudgeable if await self._is_to_blame(case, error) else NoVerdict)(str(error))
        if verdict.passed:
            return replace(verdict, critique=verdict.critique or "A good answer.")
        critique = (verdict.critique or _UNEXPLAINED) + f"\n{_CUT_OFF}" * truncated
        return replace(verdict, critique=critique, provisional=not verdict.critique)

    async def _is_to_blame(self, case: Case, error: JudgeFailed) -> bool:
        """Whether the answer made the judge fail: the failure is no passing one, and a harmless answer meets none."""
        with suppress(JudgeFailed):
            return error.is_lasting and bool(await self._judged(replace(case, answer=HARMLESS_ANSWER)))
        return False

    async def _judged(self, case: Case) -> Verdict:
        return await (self._compare(case) if case.reference and not case.rubric else self._rate(case))

    async def _compare(self, case: Case) -> Verdict:
        positions = "AB" if self._settings.order == "both" else "AB"[int(case.mark, 16) % 2]
        judgment = await self.judge.compare(case, positions)
        return Verdict(judgment.value, judgment.value > 0.5, judgment.critique, {"win": judgment.value})

    async def _rate(self, case: Case) -> Verdict:
        judgment = await self.judge.rate(case)
        passed = judgment.value >= self._settings.pass_rating
        return Verdict((judgment.value - 1) / 9, passed, judgment.critique, {"rating": judgment.value})


def _case(problem: Problem, answer: str) -> Case:
    guide: GradingGuide = problem.ground_truth
    return Case(transcript(problem.messages), answer, guide.reference, guide.rubric)
