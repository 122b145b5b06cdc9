"""The code task: a program scores 1 if it passes every test."""

import logging
import sys
from collections.abc import Sequence
from functools import cached_property, partial

from golf.core.concurrency import finish_all
from golf.core.errors import UserError
from golf.core.types import DataRow, Grade, NoVerdict, Problem, Sample, Verdict
from golf.tasks.base import Task, once_each
from golf.tasks.code.feedback import Failure
from golf.tasks.code.grading import BrokenProblem, first_failure
from golf.tasks.code.layouts import ANSWER_FORMAT, read_problem
from golf.tasks.code.program import MAX_PROGRAM_CHARACTERS, extract_program, fenced, place_of_line, programs_in
from golf.tasks.code.sandbox.runner import MIB, Limits, Sandbox, SandboxError
from golf.tasks.code.settings import CodeSettings
from golf.tasks.code.suite import Kind, Suite
from golf.tasks.code.weak_tests import expects_nothing, passes_when_empty, worth_running

logger = logging.getLogger(__name__)

CAUSES = ("wrong_answer", "error", "timeout", "no_program")
_EMPTY_PASSES = "an empty program passes its tests, so wrong answers are rewarded."
_EMPTY_PROGRAM_SECONDS = 1.0
_ROWS_NAMED = 5
_GIVE_UP = (
    "Set tasks.code.sandbox=subprocess. Generated programs can then read and change your files and use the network."
)
REMEDIES = f"""Do one of these:
  - Install bubblewrap 0.8 or later: `apt-get install bubblewrap`, or `conda install -c conda-forge bubblewrap`.
  - If it is installed, let it make namespaces: start a container with `--privileged`; on Ubuntu 24.04, give bwrap
    an AppArmor profile that allows `userns`.
  - {_GIVE_UP}"""
REMEDIES_WITHOUT_LINUX = f"""Do one of these:
  - Run GOLF in a Linux container or virtual machine.
  - {_GIVE_UP}"""


class CodeTask(Task):
    refinement_request = (
        "First say in a few sentences why these attempts failed. Then write one complete, corrected program. "
        "It must stand on its own: its comments must not mention the attempts or the feedback. "
        "End your answer with it, in one ```python block."
    )

    def __init__(self, settings: CodeSettings) -> None:
        self.settings = settings

    def problem(self, row: DataRow) -> Problem:
        return read_problem(row)

    async def check(self, problems: Sequence[Problem]) -> None:
        isolated = self.sandbox.isolated
        try:
            outcome = await self.sandbox.run("import json, math; print(json.dumps(math.isqrt(49)))")
            if outcome.stdout != "7\n":
                raise SandboxError(f"Python does not work in it: {outcome.stderr.strip()[-500:]}")
            await self._warn_of_weak_tests(problems)
        except SandboxError as error:
            remedies = f"\n{REMEDIES if sys.platform == 'linux' else REMEDIES_WITHOUT_LINUX}" if isolated else ""
            raise UserError(f"The code task cannot start its sandbox: {error}.{remedies}") from None
        finally:
            await self.close()  # The process that checks may never grade.
        if not isolated:
            logger.warning("tasks.code.sandbox=subprocess: generated programs can reach your files and the network.")
        stated = sum(problem.ground_truth.time_limit is not None for problem in problems)
        if stated and self.settings.time_limit != CodeSettings.time_limit:
            logger.warning("tasks.code.time_limit has no effect on the %d rows that state their own.", stated)

    async def grade(self, problem: Problem, samples: Sequence[Sample]) -> list[Grade]:
        wanted = problem.ground_truth.wanted_names
        programs = [extract_program(sample.answer, wanted) for sample in samples]
        outcomes = await once_each(programs, partial(self._run_program, problem.ground_truth))
        return [_grade(*each) for each in zip(samples, programs, outcomes, strict=True)]

    def scaffold_text(self, refinement: str) -> str:
        return "\n\n".join(fenced(program.code) for program in programs_in(refinement)) or refinement

    @cached_property
    def sandbox(self) -> Sandbox:
        return Sandbox(self.settings.sandbox == "bubblewrap", self.settings.workers)

    async def _warn_of_weak_tests(self, problems: Sequence[Problem]) -> None:
        async def fault(problem: Problem) -> str | None:
            limits = Limits(_EMPTY_PROGRAM_SECONDS, self.settings.memory_mb * MIB)
            try:
                return _EMPTY_PASSES if await passes_when_empty(self.sandbox, problem.ground_truth, limits) else None
            except BrokenProblem as error:
                return f"the problem cannot be graded: {error}."

        tried = worth_running(problems)
        if len(tried) < (total := sum(problem.ground_truth.kind is Kind.TEST_CODE for problem in problems)):
            logger.info("Trying an empty program on %d of the %d problems with test code.", len(tried), total)
        faults = [(problem, _EMPTY_PASSES) for problem in problems if expects_nothing(problem.ground_truth)]
        faults += [(each, text) for each, text in zip(tried, await finish_all(map(fault, tried)), strict=True) if text]
        for problem, text in faults[:_ROWS_NAMED]:
            logger.warning("%s: %s Mend its tests or remove the row.", problem.row.origin, text)
        if len(faults) > _ROWS_NAMED:
            logger.warning("The tests of %d more rows have such a fault.", len(faults) - _ROWS_NAMED)

    async def _run_program(self, suite: Suite, program: str | None) -> Failure | NoVerdict | None:
        if not program:
            return None
        if len(program) > MAX_PROGRAM_CHARACTERS:
            return Failure("error", f"The program is longer than {MAX_PROGRAM_CHARACTERS:,} characters.")
        limits = Limits(suite.time_limit or self.settings.time_limit, self.settings.memory_mb * MIB)
        try:
            return await first_failure(self.sandbox, program, suite, limits)
        except SandboxError as error:
            return NoVerdict(f"the sandbox failed: {error}")
        except BrokenProblem as error:
            return NoVerdict(f"the problem cannot be graded: {error}")


def _no_program(sample: Sample) -> Failure:
    if sample.truncated:
        critique = "The answer was cut off before its program was complete. Write less before the program."
    else:
        critique = f"The answer holds no closed code block. {ANSWER_FORMAT}"
    return Failure("no_program", critique)


def _grade(sample: Sample, program: str | None, outcome: Failure | NoVerdict | None) -> Grade:
    if isinstance(outcome, NoVerdict):
        return outcome
    failure = outcome if program else _no_program(sample)
    parts = {cause: float(failure is not None and failure.cause == cause) for cause in CAUSES}
    if not failure:
        return Verdict(1.0, True, "All tests passed.", parts)
    place = place_of_line(sample.answer, program, failure.line) if program else None
    return Verdict(0.0, False, failure.critique, parts, sample.place_in_text(place))
