"""Builds the task that `task=path.py:name` names."""

import asyncio
import inspect
import logging
import math
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from golf.core.errors import GraderDown, UserError, loading_failure
from golf.core.types import DataRow, Grade, NotApplicable, NoVerdict, Problem, Sample, Verdict
from golf.core.user_code import UserCode, describe_error
from golf.tasks.base import Task, TaskWrapper
from golf.tasks.custom.settings import CustomSettings
from golf.tasks.prompt_templates import with_system_prompt, with_template
from golf.tasks.rewards import (
    RewardInfo,
    Score,
    Scorer,
    checked_repair,
    fault_in,
    score_group,
    scorers_of,
    unreadable,
    weighted_verdict,
)
from golf.tasks.services import Services
from golf.tasks.trl_arguments import has_tokens
from golf.tasks.workers import Pool, WorkerHung, WorkerLost

logger = logging.getLogger(__name__)


def custom_task(settings: CustomSettings, services: Services) -> Task:
    code = UserCode.read(str(settings.function))
    return UserTask(code, settings) if code.is_class else RewardTask(code, settings, services)


class RewardTask(Task):
    """Grades with a user's reward function or Rubric, whose file runs only in worker processes."""

    def __init__(self, code: UserCode, settings: CustomSettings, services: Services) -> None:
        self._code, self._settings, self._services = code, settings, services
        self._loaded: tuple[list[RewardInfo], bool] | None = None  # the functions, and whether they are a rubric's

    @property
    def needs(self) -> set[str]:
        return {name for reward in self._loaded[0] for name in reward.needs} if self._loaded else set()

    def problem(self, row: DataRow) -> Problem:
        return _posed(super().problem, row, self._settings)

    async def check(self, problems: Sequence[Problem]) -> None:
        if self._settings.tokenizer:
            self._with_tokens(Sample(""))
        try:
            rewards, _ = self._loaded = await self._pool.describe()
        except WorkerLost as error:
            raise UserError(f"Cannot load {self._code.path}. {error}") from None
        finally:
            await self.close()  # The process that checks may never grade.
        await self._services.check(self.needs)
        for reward in rewards:
            for problem in problems:
                reward.check_columns(problem)

    async def grade(self, problem: Problem, samples: Sequence[Sample]) -> list[Grade]:
        try:
            rewards, is_rubric = self._loaded = self._loaded or await self._pool.describe()
            scores = await score_group(rewards, list(map(self._with_tokens, samples)), partial(self._call, problem))
        except WorkerLost as error:
            return [NoVerdict(str(error))] * len(samples)
        except UserError as error:  # It loaded where it was checked, so this machine lacks something.
            raise GraderDown(str(error)) from None
        if not is_rubric:
            return [
                self._verdict(score, sample, rewards[0].batched)
                for (score,), sample in zip(scores, samples, strict=True)
            ]
        mark = self._settings.pass_mark
        return [weighted_verdict(rewards, own, sample, mark) for own, sample in zip(scores, samples, strict=True)]

    @cached_property
    def _pool(self) -> Pool:
        start = partial(_start_worker, self._code, self._settings, self._services)
        load_limit = (self._settings.load_timeout, "tasks.custom.load_timeout")
        return Pool("The reward function", start, self._settings.timeout, self._settings.concurrency, load_limit)

    @cached_property
    def _tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        try:
            return AutoTokenizer.from_pretrained(self._settings.tokenizer)
        except (OSError, ValueError) as error:
            raise UserError(f"Cannot load tasks.custom.tokenizer: {loading_failure(error)}") from None

    def _with_tokens(self, sample: Sample) -> Sample:
        if has_tokens(sample) or not self._settings.tokenizer:
            return sample
        end = [] if sample.truncated or self._tokenizer.eos_token_id is None else [self._tokenizer.eos_token_id]
        return replace(sample, tokens=self._tokenizer.encode(sample.text, add_special_tokens=False) + end)

    async def _call(self, problem: Problem, index: int, samples: list[Sample]) -> list[Score] | NoVerdict:
        try:
            return await self._pool.ask((index, problem, samples))
        except WorkerHung:
            seconds = self._settings.timeout
            return NoVerdict(f"The reward function did not return within {seconds:g} s (tasks.custom.timeout).")
        except WorkerLost as error:
            return NoVerdict(str(error))

    def _verdict(self, score: Score, sample: Sample, batched: bool) -> Grade:
        if score is None and batched:
            return NotApplicable(f"{self._code} returned None: it does not apply to this answer.")
        if score is None or isinstance(score, NoVerdict):
            return score or unreadable(str(self._code), None)
        mark = self._settings.pass_mark
        critique = score.critique or f"The answer scored {score:g}, and the pass mark is {mark:g}."
        passed = score >= mark if score.passed is None else score.passed
        return Verdict(
            float(score),
            passed,
            critique,
            score.parts,
            fault_in(sample, score),
            score.correction,
            score_only=not score.critique,
        )


class UserTask(TaskWrapper):
    """A user's Task subclass. It runs in the grading process itself, and this wrapper names its mistakes."""

    def __init__(self, code: UserCode, settings: CustomSettings) -> None:
        self._name, self._settings, cls = str(code), settings, code.load()
        if not (inspect.isclass(cls) and issubclass(cls, Task)):
            raise UserError(f"{code} must extend golf.Task. For a Rubric or any other callable, name an instance.")
        if inspect.isabstract(cls):
            raise UserError(f"{code} lacks the method `async def grade(self, problem, samples)`. Add it.")
        for method in ("grade", "rollout", "check", "close"):
            if not inspect.iscoroutinefunction(inspect.unwrap(getattr(cls, method))):
                raise UserError(f"{code}.{method} must be written as `async def {method}`.")
        try:
            super().__init__(cls(**settings.kwargs))
        except Exception as error:
            raise UserError(f"Cannot build {code} from tasks.custom.kwargs: {describe_error(error)}.") from None
        for name in ("load_timeout", "concurrency", "pass_mark", "weights", "tokenizer"):
            if getattr(settings, name) != getattr(CustomSettings(), name):
                logger.warning("tasks.custom.%s has no effect on a Task subclass.", name)

    def problem(self, row: DataRow) -> Problem:
        try:
            return replace(_posed(self.task.problem, row, self._settings), task="custom")
        except UserError:
            raise
        except Exception as error:
            raise UserError(f"{row.origin}: {self._name}.problem gave no Problem: {describe_error(error)}.") from None

    async def grade(self, problem: Problem, samples: Sequence[Sample]) -> list[Grade]:
        seconds = self._settings.timeout * max(len(samples), 1)
        try:
            grades = await asyncio.wait_for(self.task.grade(problem, samples), seconds)
        except GraderDown:
            raise
        except asyncio.TimeoutError:
            late = NoVerdict(
                f"{self._name}.grade did not return within {seconds:g} s (tasks.custom.timeout an answer)."
            )
            return [late] * len(samples)
        except Exception as error:
            return [NoVerdict(f"{self._name}.grade raised {describe_error(error)}")] * len(samples)
        if not isinstance(grades, list | tuple) or len(grades) != len(samples):
            wrong = NoVerdict(f"{self._name}.grade returned {reprlib.repr(grades)}, not a Verdict for each sample.")
            return [wrong] * len(samples)
        return [self._checked(grade) for grade in grades]

    def _checked(self, grade: Any) -> Grade:
        """Returns the grade in plain Python types, which JSON can hold."""
        try:
            parts = {str(name): float(value) for name, value in grade.parts.items()}
            if all(map(math.isfinite, (grade.score, *parts.values()))) and isinstance(grade.critique, str):
                repair = checked_repair(getattr(grade, "fault_at", None), getattr(grade, "correction", ""))
                return Verdict(float(grade.score), bool(grade.passed), grade.critique, parts, *repair)
        except (AttributeError, TypeError, ValueError):
            if isinstance(grade, NoVerdict):
                return grade
        return NoVerdict(f"{self._name}.grade gave {grade!r:.200}, not a Verdict with a finite score and a critique.")


def _posed(read: Callable[[DataRow], Problem], row: DataRow, settings: CustomSettings) -> Problem:
    problem = read(with_template(row, settings.prompt_template))
    return replace(problem, messages=with_system_prompt(problem.messages, settings.system_prompt))


def _start_worker(code: UserCode, settings: CustomSettings, services: Services) -> tuple[Callable[[Any], Any], Any]:
    """Loads the reward in a worker process. Plain functions get the main thread, where signals work."""
    services.serve_this_process()
    found, *others = (replace(code, name=name).load() for name in code.name.split(","))
    if inspect.isclass(found) and issubclass(found, Task):
        raise UserError(f"{code} is imported from elsewhere. Define it in the file: `class Mine({code.name}): ...`.")
    is_rubric = bool(others or settings.weights) or not callable(found)
    kwargs, weights = settings.kwargs, settings.weights
    scorers = scorers_of([found, *others], kwargs) if is_rubric else [Scorer(found, str(code), kwargs, from_task=True)]
    if not scorers:
        raise UserError(f"{code} holds no reward function.")
    infos = [scorer.info for scorer in scorers]
    if weights and len(weights) != len(infos):
        names = ", ".join(info.name for info in infos)
        raise UserError(f"tasks.custom.weights is {weights}. Give one number for each of: {names}.")
    infos = [replace(info, weight=weights[index]) for index, info in enumerate(infos)] if weights else infos
    loop = asyncio.new_event_loop()  # one for all calls, since an async client is bound to the loop of its first

    def score(request: tuple[int, Problem, list[Sample]]) -> list[Score]:
        if scorers[request[0]].is_async:
            return loop.run_until_complete(score_async(request))
        return scorers[request[0]].score(*request[1:])

    async def score_async(request: tuple[int, Problem, list[Sample]]) -> list[Score]:
        return await scorers[request[0]].score_async(*request[1:])

    return score_async if all(scorer.is_async for scorer in scorers) else score, (infos, is_rubric)
