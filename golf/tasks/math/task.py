"""Math problems with one final answer. The reward is 1 or 0."""

import asyncio
import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

from golf.core.errors import UserError
from golf.core.text import shorten
from golf.core.types import DataRow, Grade, NotApplicable, NoVerdict, Problem, Sample, Verdict
from golf.tasks.base import Task, once_each
from golf.tasks.math.comparison import Reference, is_right
from golf.tasks.math.equations import first_false_equation
from golf.tasks.math.final_answer import FinalAnswer
from golf.tasks.math.pool import WorkerLost, WorkerPool
from golf.tasks.math.rows import hint_of, question_of, reference_of
from golf.tasks.math.settings import MathSettings
from golf.tasks.rows import data_source_of

logger = logging.getLogger(__name__)

# Parsing takes milliseconds a reference, so `check` tries one of each form, and no more forms than this.
_MAX_FORMS_CHECKED = 1000
_ROWS_NAMED = 5
_CALCULATION = re.compile(r"[\d)}][^=\n\d]{1,30}\d[^=\n]{0,30}=")  # two numbers before an equals sign
_LONGEST_BARE = 200  # characters; a longer answer may argue in words


class MathTask(Task):
    refinement_request = (
        "Now write one complete solution to the original problem. Derive the result rather than just stating it, "
        "and do not mention the attempts or the feedback."
    )

    def __init__(self, settings: MathSettings) -> None:
        self._settings = settings

    def problem(self, row: DataRow) -> Problem:
        messages = question_of(row, self._settings.instruction)
        reference = reference_of(row)
        if self._settings.critique == "hint" and not hint_of(row):
            raise UserError(
                f"{row.origin}: tasks.math.critique=hint needs a `hint` or a worked `solution`, as a column or in "
                "`extra_info`. Add one, or set tasks.math.critique=answer."
            )
        return Problem("math", data_source_of(row, "math"), messages, reference, row)

    async def check(self, problems: Sequence[Problem]) -> None:
        """Warns of references that cannot be read. Large public sets hold a few, so they do not stop a run."""
        by_form: dict[str, list[Problem]] = {}
        references = {text: Reference.of(text) for text in {problem.ground_truth for problem in problems}}
        for problem in problems:
            if (reference := references[problem.ground_truth]).symbolic:
                by_form.setdefault(re.sub(r"\d+", "1", reference.latex), []).append(problem)
        # Unbalanced braces are the commonest damage, so those forms come first.
        forms = sorted(by_form, key=_is_damaged, reverse=True)[:_MAX_FORMS_CHECKED]
        if len(forms) < len(by_form):
            logger.info(
                "Checking %d of %d forms of math answer now, and the rest in grading.", len(forms), len(by_form)
            )
        try:
            readable = await asyncio.gather(
                *(self._pool.can_read(references[by_form[form][0].ground_truth].latex) for form in forms)
            )
        except WorkerLost as error:
            logger.warning("The math answers could not be checked in advance. %s", error)
            return
        unreadable = [problem for form, ok in zip(forms, readable, strict=True) if not ok for problem in by_form[form]]
        for problem in unreadable[:_ROWS_NAMED]:
            logger.warning("%s", _unreadable(problem))
        if len(unreadable) > _ROWS_NAMED:
            logger.warning(
                "The references of %d more rows cannot be read as math either.", len(unreadable) - _ROWS_NAMED
            )

    async def grade(self, problem: Problem, samples: Sequence[Sample]) -> list[Grade]:
        reference = Reference.of(problem.ground_truth, problem.messages[-1]["content"])
        try:
            if reference.symbolic and not await self._pool.can_read(reference.latex):
                if _is_damaged(reference.latex):
                    return [NotApplicable(_unreadable(problem))] * len(samples)
                reference = replace(reference, parses=False)
        except WorkerLost as error:
            return [NoVerdict(str(error))] * len(samples)

        answers = [reference.answer_in(sample.answer, sample.truncated, self._settings) for sample in samples]
        outcomes = await once_each(answers, partial(self._is_right, reference))
        if not reference.parses:  # another spelling may be right too
            unknown = NotApplicable(_unreadable(problem))
            outcomes = [
                unknown if answer and not right else right for answer, right in zip(answers, outcomes, strict=True)
            ]
        return [self._grade(problem, *graded) for graded in zip(samples, answers, outcomes, strict=True)]

    def other_input(self, problem: Problem) -> object:
        return self._guidance(problem)

    def shows_work(self, answer: str) -> bool:
        """Where the critique may state the result, a short answer needs an equation."""
        return self._settings.critique == "simple" or bool(_CALCULATION.search(answer)) or len(answer) > _LONGEST_BARE

    @cached_property
    def _pool(self) -> WorkerPool:
        return WorkerPool(self._settings)

    async def _is_right(self, reference: Reference, answer: FinalAnswer | None) -> bool | NoVerdict:
        try:
            return answer is not None and await is_right(reference, answer, self._pool)
        except WorkerLost as error:
            return NoVerdict(str(error))

    def _grade(self, problem: Problem, sample: Sample, answer: FinalAnswer | None, right: bool | NoVerdict) -> Grade:
        if isinstance(right, NoVerdict):
            return right
        critique = "Correct." if right else self._fault(sample, answer) + self._guidance(problem)
        fault_at = sample.place_in_text(first_false_equation(sample.answer))
        return Verdict(float(right), right, critique, {"answered": float(answer is not None)}, fault_at)

    def _fault(self, sample: Sample, answer: FinalAnswer | None) -> str:
        if sample.truncated:
            return "The solution was cut off before it ended" + (", and its answer is wrong." if answer else ".")
        if answer:
            return "The final answer is wrong."
        return "There is no final answer." if self._settings.last_number else "There is no final answer in \\boxed{}."

    def _guidance(self, problem: Problem) -> str:
        if self._settings.critique == "answer":
            return f" The correct answer is {problem.ground_truth}."
        if self._settings.critique == "hint":
            return f" Hint: {hint_of(problem.row)}"
        return ""


def _is_damaged(latex: str) -> bool:
    """No box can hold unbalanced braces, so no answer could match such a reference."""
    braces = re.sub(r"\\.", "", latex)
    return braces.count("{") != braces.count("}")


def _unreadable(problem: Problem) -> str:
    if _is_damaged(problem.ground_truth):
        outcome = "Its braces do not pair up, so the row gets no score. Mend it."
    else:
        outcome = "An answer that is written the same way passes, and any other gets no verdict."
    reference = shorten(problem.ground_truth, 80)
    return f"{problem.row.origin}: the reference answer `{reference}` cannot be read as math. {outcome}"
