"""`golf score`: grades the `response` of each row and prints one JSON line a row."""

import argparse
import asyncio
import json
import logging
from collections.abc import Sequence
from contextlib import aclosing, suppress
from typing import Any

from golf.core.estimates import mean
from golf.core.types import DataRow, Grade, Verdict
from golf.evaluation.overrides import Overrides
from golf.evaluation.responses import grade_rows
from golf.evaluation.table import figure
from golf.tasks.table import TASK_CHOICES
from golf.tasks.task_set import TaskSet

logger = logging.getLogger(__name__)

_USAGE = "After its one file, golf score takes task=NAME, env=NAME and tasks.KEY=VALUE."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="rows with a `response`: Parquet, JSONL, JSON, CSV or a hub id")
    parser.add_argument(
        "overrides",
        nargs="*",
        default=[],
        metavar="key=value",
        help=f"task={TASK_CHOICES} for rows with no data_source (default: math), and any tasks.* setting",
    )


def run(args: argparse.Namespace) -> None:
    overrides = Overrides.parse(args.overrides, _USAGE)
    tasks, rows = overrides.task_set(), overrides.read_rows(args.file)
    with suppress(BrokenPipeError):  # the reader, such as `head`, has all the rows that it wants
        asyncio.run(_score(tasks, rows))


async def _score(tasks: TaskSet, rows: Sequence[DataRow]) -> None:
    verdicts = []
    async with aclosing(grade_rows(tasks, rows)) as graded:
        async for _, _, grade in graded:
            print(json.dumps(_fields(grade)), flush=True)
            if isinstance(grade, Verdict):
                verdicts.append(grade)
    if (score := mean(verdict.score for verdict in verdicts)) is not None:
        passed = sum(verdict.passed for verdict in verdicts)
        logger.info("%d of %d graded rows passed; the mean score is %s.", passed, len(verdicts), figure(score, 4))
    if ungraded := len(rows) - len(verdicts):
        logger.warning("%d of %d rows could not be graded; see their `error`.", ungraded, len(rows))


def _fields(grade: Grade) -> dict[str, Any]:
    if isinstance(grade, Verdict):
        return {"score": grade.score, "passed": grade.passed, "critique": grade.critique, "parts": dict(grade.parts)}
    return {"score": None, "passed": None, "critique": None, "parts": {}, "error": grade.error}
