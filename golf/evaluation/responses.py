"""Grades answers that rows already carry, for `golf score` and `golf eval --responses`."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncGenerator, Sequence

from golf.core.concurrency import cancel_all
from golf.core.errors import GraderDown, UserError
from golf.core.text import shorten
from golf.core.types import DataRow, Grade, NoVerdict, Problem, Sample, StopReason
from golf.data.cells import is_missing
from golf.tasks.base import with_prefill
from golf.tasks.task_set import TaskSet

logger = logging.getLogger(__name__)

# Each task limits its own processes and requests. This bounds how far grading runs ahead of its reader.
_ROWS_IN_FLIGHT = 256
_FLAGS = {"true": True, "yes": True, "1": True, "1.0": True, "false": False, "no": False, "0": False, "0.0": False}


async def grade_rows(tasks: TaskSet, rows: Sequence[DataRow]) -> AsyncGenerator[tuple[Problem, Sample, Grade], None]:
    """Checks every row, then yields them in order. It closes `tasks` when it ends or is closed."""
    pending: deque[asyncio.Task[tuple[Problem, Sample, Grade]]] = deque()
    try:
        samples = [_sample(row) for row in rows]
        problems = [tasks.problem(row) for row in rows]
        try:
            await tasks.check(problems)
        except GraderDown as error:
            logger.warning("%s", error)
        for problem, sample in zip(problems, samples, strict=True):
            pending.append(asyncio.create_task(_graded(tasks, problem, sample)))
            if len(pending) == _ROWS_IN_FLIGHT:
                yield await pending.popleft()
        while pending:
            yield await pending.popleft()
    finally:
        await cancel_all(pending)
        await tasks.close()


async def _graded(tasks: TaskSet, problem: Problem, sample: Sample) -> tuple[Problem, Sample, Grade]:
    try:
        return problem, sample, (await with_prefill(tasks.task_of(problem).grade, problem, [sample]))[0]
    except GraderDown as error:
        return problem, sample, NoVerdict(str(error))


def _sample(row: DataRow) -> Sample:
    response = row.fields.get("response")
    if response is None:
        raise UserError(f"{row.origin}: there is no `response`. Add the text to grade under that name.")
    if isinstance(response, bool) or not isinstance(response, str | int | float):
        raise UserError(f"{row.origin}: `response` must be text, not {shorten(repr(response), 60)}.")
    flag = row.fields.get("truncated")
    truncated = False if is_missing(flag) else _FLAGS.get(str(flag).strip().lower())
    if truncated is None:
        raise UserError(f"{row.origin}: `truncated` must be true or false, not {shorten(repr(flag), 60)}.")
    return Sample(str(response), StopReason.LENGTH if truncated else StopReason.FINISHED)
