"""Evaluates one model on its problems, saving each as it finishes."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import cast

from golf.config.hardware import local_gpus
from golf.core.concurrency import work_through
from golf.core.errors import RunFailed
from golf.core.reasoning import recorded_text
from golf.core.types import Message, Problem, Sample, Sampling, StopReason
from golf.evaluation.benchmarks import Dataset
from golf.evaluation.groups import ROUNDS, record_of
from golf.evaluation.job import EvalJob
from golf.evaluation.models import Model, open_model
from golf.evaluation.token_counts import CountingTask, counting_format
from golf.sampling.connection import EndpointDown, RequestFailed
from golf.sampling.store import FORMAT_VERSION, Record, RecordFile, digest
from golf.tasks.base import Task, with_prefill
from golf.tasks.trl_arguments import UNKNOWN_TOKENS

logger = logging.getLogger(__name__)

_SAMPLES_PER_GPU = 512

_Work = tuple[RecordFile, int, Problem]  # where a problem is saved, its position in its data set, and the problem


@dataclass(frozen=True)
class ProblemResult:
    """A problem with its graded answers."""

    problem: Problem
    record: Record | None  # None if the model gave no answer
    vote: float | None = None  # the chance that the majority's answer is right; `summarise` adds it for math


class EvalRunner(AsyncExitStack):
    """Runs an `EvalJob`. It loads the model only when an answer is missing, and frees it and the graders on exit."""

    def __init__(self, job: EvalJob):
        super().__init__()
        self.job = job
        self.files: list[str] = []
        self._model: Model | None = None
        self._opening = asyncio.Lock()
        self.push_async_callback(job.tasks.close)

    async def model(self) -> Model:
        async with self._opening:
            if self._model is None:
                job = self.job
                self._model = await self.enter_async_context(open_model(job.source, job.options, job.groups.sampling))
            return self._model

    async def sample(self, messages: Sequence[Message], n: int, sampling: Sampling) -> list[Sample]:
        """Makes the runner a sampler, for the judged benchmarks, which bring their own prompts."""
        return await (await self.model()).sampler.sample(self.job.with_system_prompt(messages), n, sampling)

    async def name(self) -> str:
        source = self.job.source
        return (source.path or (await self.model()).name) if source.kind == "endpoint" else source.name

    async def evaluate(self, datasets: Sequence[Dataset]) -> list[ProblemResult]:
        """Returns a result for each problem, sampling only those that an earlier command has not saved."""
        problems = [self.job.problems(dataset) for dataset in datasets]
        await self.job.tasks.check([problem for part in problems for problem in part])
        name = await self.name()
        work = []
        for dataset, part in zip(datasets, problems, strict=True):
            file = self._open_file(name, dataset)
            work += [(file, index, problem) for index, problem in enumerate(part)]

        await self._in_parallel(self._grade_again, [item for item in work if item[1] in item[0].records], "checking")
        missing = [(file, index, problem) for file, index, problem in work if index not in file.records]
        if len(missing) < len(work):
            logger.info("%s: %d of %d problems are saved already.", name, len(work) - len(missing), len(work))
        if missing:
            await self._answer(missing, name)
        return [ProblemResult(problem, file.records.get(index)) for file, index, problem in work]

    def _open_file(self, model: str, dataset: Dataset) -> RecordFile:
        """Opens the saved answers. The name covers all that decides them, so a changed evaluation starts a new file."""
        header = {"format_version": FORMAT_VERSION, "identity": self.job.identity(model, dataset)}
        name = f"{file_name(dataset.name)}-{digest(header)[:12]}.jsonl"
        path = self.job.options.output_dir / file_name(model) / name
        file = RecordFile(path, "index", header, self.job.stamp(), self.job.options.reuse)
        self.callback(file.close)
        self.files.append(str(file.path))
        return file

    async def _grade_again(self, item: _Work) -> None:
        """Grades saved answers anew, since nothing tells all that a grader reads. With --reuse, only its failures."""
        file, index, problem = item
        record, reuse = file.records[index], self.job.options.reuse
        if not self.job.grades_again:
            if any(answer["score"] is None for name in (*ROUNDS, "repairs") for answer in record.get(name, ())):
                del file.records[index]
            return
        attempts = record["attempts"]
        due = {place: answer for place, answer in enumerate(attempts) if answer["score"] is None or not reuse}
        samples = [Sample(recorded_text(one), StopReason(one["stop"]), range(one["tokens"])) for one in due.values()]
        grades = await with_prefill(self.job.tasks.task_of(problem).grade, problem, samples) if due else []
        fresh = dict(zip(due, record_of(problem, samples, grades)["attempts"], strict=True))
        if (
            any(UNKNOWN_TOKENS in answer.get("error", "") for answer in fresh.values())
            and self.job.source.kind != "endpoint"
        ):
            del file.records[index]  # the reward reads tokens, which are not saved
        elif (regraded := [fresh.get(place, answer) for place, answer in enumerate(attempts)]) != attempts:
            file.add(record | {"attempts": regraded})

    async def _answer(self, missing: Sequence[_Work], name: str) -> None:
        groups = self.job.groups
        how = f"temperature {groups.sampling.temperature:g}, up to {groups.sampling.max_tokens} tokens"
        logger.info("%s: %d problems, n=%d, %s.", name, len(missing), groups.n, how)
        model = await self.model()
        chat = model.chat or counting_format(self.job.options.tokenizer)
        failures = []

        async def answer(item: _Work) -> None:
            file, index, problem = item
            task = self.job.tasks.task_of(problem)
            task = task if model.chat else cast(Task, CountingTask(task, chat))
            try:
                file.add({"index": index} | await groups.run(problem, index, task, model.sampler, chat))
            except EndpointDown as error:
                raise RunFailed(f"{error}. The finished problems are saved; --reuse goes on with them.") from None
            except RequestFailed as error:
                failures.append(f"{problem.row.origin}: {error}")

        await self._in_parallel(answer, missing, name)
        if failures:
            logger.warning(
                "%d problems got no answer; a second run with --reuse tries only those. %s", len(failures), failures[0]
            )

    async def _in_parallel(self, work: Callable[[_Work], Awaitable[None]], items: Sequence[_Work], label: str) -> None:
        """Keeps the sampler full and no more, so that problems finish steadily rather than all at the end."""
        options = self.job.options
        on_gpus = self.job.source.kind != "endpoint" and options.uses_gpus
        samples = _SAMPLES_PER_GPU * local_gpus() if on_gpus else options.concurrency
        await work_through(items, work, label, 2 * max(1, samples // self.job.groups.n), cancel_on_error=True)


def file_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "-", name, flags=re.ASCII).strip(".-")[-100:] or "unnamed"
