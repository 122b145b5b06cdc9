"""The user's own task: one reward function in a file of theirs."""

import asyncio
from collections.abc import Sequence
from typing import Any

from golf.errors import GraderDown, UserError
from golf.tasks.base import Task
from golf.tasks.custom.reward import Call
from golf.tasks.custom.settings import CustomSettings
from golf.tasks.custom.source import Source
from golf.tasks.custom.worker import timed_out
from golf.tasks.rows import data_source_of, ground_truth_of, messages_of
from golf.tasks.workers import Pool, Service, WorkerHung, WorkerLost
from golf.types import DataRow, Grade, NoVerdict, Problem, Sample


class CustomTask(Task):
    def __init__(self, settings: CustomSettings) -> None:
        if not settings.function:
            raise UserError("The custom task has no reward function. Set tasks.custom.function=path.py:function.")
        self._settings = settings
        self._source = Source.read(settings.function)
        self._pool: Pool | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_pool": None}

    def problem(self, row: DataRow) -> Problem:
        return Problem("custom", data_source_of(row, "custom"), messages_of(row), ground_truth_of(row), row)

    async def check(self, problems: Sequence[Problem]) -> None:
        pool = self._new_pool()  # of its own, since the process that checks may never grade
        try:
            await pool.check()
        except WorkerLost as error:
            raise UserError(f"Cannot load {self._source.path}. {error}") from None
        finally:
            await asyncio.to_thread(pool.close)

    async def grade(self, problem: Problem, samples: Sequence[Sample]) -> list[Grade]:
        pool = self._pool = self._pool or self._new_pool()
        prompt = next(message["content"] for message in reversed(problem.messages) if message["role"] == "user")
        row = dict(problem.row.fields)
        calls = (Call(prompt, sample.text, row, problem.data_source, problem.ground_truth) for sample in samples)
        return await asyncio.gather(*(self._grade(pool, call) for call in calls))

    async def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool is not None:
            await asyncio.to_thread(pool.close)

    def _new_pool(self) -> Pool:
        setup = (self._source, self._settings)
        service = Service("The reward function", "golf.tasks.custom.worker", setup, self._settings.timeout)
        return Pool(service, self._settings.concurrency)

    async def _grade(self, pool: Pool, call: Call) -> Grade:
        try:
            return await pool.ask(call)
        except WorkerHung:
            return timed_out(self._settings.timeout)
        except WorkerLost as error:
            return NoVerdict(str(error))
        except UserError as error:  # It loaded where it was checked, so this machine lacks something.
            raise GraderDown(str(error)) from None
