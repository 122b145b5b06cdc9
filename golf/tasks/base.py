"""The Task interface, which built-in tasks, environments and users' own tasks all implement."""

import asyncio
import inspect
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from golf.core.concurrency import finish_all
from golf.core.types import DataRow, Grade, Message, Problem, Sample, Sampler, Sampling, Verdict, annotation_of
from golf.tasks.rows import data_source_of, ground_truth_of, messages_of

Item = TypeVar("Item")
Result = TypeVar("Result")

#: The part of a verdict that counts an episode's tool calls.
TOOL_CALLS = "tool_calls"


async def once_each(items: Sequence[Item], work: Callable[[Item], Awaitable[Result]]) -> list[Result]:
    """Returns the result of `work` for each item. Equal items, such as a group's repeated answers, share one call."""
    distinct = list(dict.fromkeys(items))
    results = dict(zip(distinct, await finish_all(map(work, distinct)), strict=True))
    return [results[item] for item in items]


async def with_prefill(
    grade: Callable[[Problem, Sequence[Sample]], Awaitable[list[Grade]]], problem: Problem, samples: Sequence[Sample]
) -> list[Grade]:
    """Calls `grade` on whole replies, where the prompt had opened them."""
    if not (prefill := annotation_of(problem.messages, "prefill")):
        return await grade(problem, samples)
    grades = await grade(problem, [replace(sample, text=prefill + sample.text) for sample in samples])
    return [
        replace(one, fault_at=max(one.fault_at - len(prefill), 0)) if isinstance(one, Verdict) and one.fault_at else one
        for one in grades
    ]


class LazyResources:
    """Treats each `functools.cached_property` as a resource of this process, which a pickled copy starts afresh."""

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self).items()
        return {key: value for key, value in state if not isinstance(getattr(type(self), key, None), cached_property)}

    async def close(self) -> None:
        """Drops every cached property, and calls its `close` if it has one. It starts again on its next use."""
        async with AsyncExitStack() as closing:
            for name in vars(self).keys() - LazyResources.__getstate__(self).keys():
                close = getattr(vars(self).pop(name), "close", None)
                if inspect.iscoroutinefunction(close):
                    closing.push_async_callback(close)
                elif close:
                    closing.push_async_callback(asyncio.to_thread, close)


class Task(LazyResources, ABC):
    """Turns data rows into problems, and grades answers to them. A subclass needs only `grade`.

    The driver builds a task, checks the data with it and sends copies to the workers that grade. So hold a model,
    client or pool in a `functools.cached_property`: those are left out of the copies, and closed by `close`.
    """

    #: The last paragraph of a refinement prompt.
    refinement_request = (
        "Now write one complete answer to the original request. "
        "It must stand on its own: do not mention the attempts or the feedback."
    )

    def problem(self, row: DataRow) -> Problem:
        """Reads a row's prompt and ground truth, by default from the usual columns. Raises UserError for a bad row."""
        return Problem("custom", data_source_of(row, "custom"), messages_of(row), ground_truth_of(row), row)

    @abstractmethod
    async def grade(self, problem: Problem, samples: Sequence[Sample]) -> list[Grade]:
        """Returns a Verdict for each sample, in order, or a NoVerdict for one that could not be graded.

        Many calls run at once on one event loop, so it must not block.
        """

    async def check(self, problems: Sequence[Problem]) -> None:
        """Runs once, before any model loads. Raises UserError for faults that are too slow for `problem` to find."""

    async def rollout(
        self, problem: Problem, sampler: Sampler, messages: Sequence[Message], n: int, sampling: Sampling
    ) -> list[Sample]:
        """Samples `n` answers to `messages`, which are the problem's prompt or a refinement prompt made from it."""
        return await sampler.sample(messages, n, sampling)

    def other_input(self, problem: Problem) -> object:
        """Returns what grading reads from the row beside the ground truth, so that the plan knows it to be used."""
        return None

    def scaffold_text(self, refinement: str) -> str:
        """Returns the part of a passing refinement that is trained under the original prompt."""
        return refinement

    def shows_work(self, answer: str) -> bool:
        """Whether a passing answer, written in view of a critique, holds more than a result that this may state."""
        return True


class TaskWrapper(Task):
    """Passes every call on to another task. A subclass overrides those that it changes."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.refinement_request = task.refinement_request

    def problem(self, row: DataRow) -> Problem:
        return self.task.problem(row)

    async def grade(self, problem: Problem, samples: Sequence[Sample]) -> list[Grade]:
        return await self.task.grade(problem, samples)

    async def check(self, problems: Sequence[Problem]) -> None:
        await self.task.check(problems)

    async def rollout(
        self, problem: Problem, sampler: Sampler, messages: Sequence[Message], n: int, sampling: Sampling
    ) -> list[Sample]:
        return await self.task.rollout(problem, sampler, messages, n, sampling)

    def other_input(self, problem: Problem) -> object:
        return self.task.other_input(problem)

    def scaffold_text(self, refinement: str) -> str:
        return self.task.scaffold_text(refinement)

    def shows_work(self, answer: str) -> bool:
        return self.task.shows_work(answer)

    async def close(self) -> None:
        await self.task.close()
