"""An environment as a task, which is all that the trainer and the evaluator see of it.

Its replies, tools and rewards run in a worker process (`golf.envs.worker`), so that a call which hangs can be stopped.
"""

import asyncio
import itertools
import pickle
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from operator import methodcaller
from typing import Any

from golf.core.errors import UserError
from golf.core.text import shorten
from golf.core.types import (
    DataRow,
    Grade,
    Message,
    NoVerdict,
    Problem,
    Sample,
    Sampler,
    Sampling,
    Verdict,
    annotation_of,
)
from golf.core.user_code import pickle_by_value
from golf.envs import worker
from golf.envs.base import Environment, TurnTakingEnv, check_environment
from golf.envs.data import rows_of, with_prompt
from golf.envs.episodes import EnvironmentFailed, Episode, EpisodeRules, Turn, rollout_episodes
from golf.envs.session_client import SessionClient
from golf.envs.sessions import SessionEnv
from golf.envs.single_turn import SingleTurnEnv, posed
from golf.tasks.base import TOOL_CALLS, Task
from golf.tasks.rewards import Reward, RewardFunction, RewardInfo, Score, score_group, scorers_of, weighted_verdict
from golf.tasks.rows import data_source_of, messages_of
from golf.tasks.services import Services
from golf.tasks.workers import Ask, Pool, WorkerHung, WorkerLost
from golf.tools.calls import call_results, first_failed_call

_ERRORS_SHOWN = 3
_episode_numbers = itertools.count()


@dataclass(frozen=True)
class WeightedEnv:
    """An environment of a run, under its name, with the weighted rewards and the data that replace its own."""

    name: str
    environment: Environment
    reward_functions: Sequence[RewardFunction] | None = None
    data: Mapping[str, Sequence[DataRow]] = field(default_factory=dict)  # by split
    build_again: Callable[[], Environment] | None = None  # for a worker, if the environment does not pickle


class EnvironmentTask(Task):
    """Samples episodes with an environment, and grades them with its rubric."""

    refinement_request = (
        "Now start the original task again, in the same format. Nothing has been done yet, so take every step that "
        "it needs yourself. Do not mention the attempts or the feedback."
    )

    def __init__(self, weighted: WeightedEnv, mixed: bool, services: Services) -> None:
        self.name, self._environment, self._data = weighted.name, weighted.environment, weighted.data
        self.key = f"env:{self.name}"  # apart from the tasks, some of which have the same names
        self._mixed, self._services, self._build_again = mixed, services, weighted.build_again
        check_environment(self.name, self._environment)
        self._scorers = scorers_of(weighted.reward_functions or self._environment.get_rubric())
        if not self._scorers and not isinstance(self._environment, SessionEnv):
            raise UserError(f"The environment {self.name} has no reward function. Return some from get_rubric().")
        self._rewards = [scorer.info for scorer in self._scorers]

    def __reduce__(self) -> tuple[Any, ...]:
        # The user's classes may exist only in this process, so they travel by value, whoever pickles the task.
        return _unpickled, (pickle_by_value(self.__getstate__() | {"_data": {}}),)

    @property
    def needs(self) -> set[str]:
        users = [*self._rewards, *getattr(self._environment, "tools", ())]
        return {name for user in users for name in getattr(user, "needs", ())}

    def rows(self, split: str) -> list[DataRow]:
        if split in self._data:
            return list(self._data[split])
        data = self._environment.get_dataset() if split == "train" else self._environment.get_eval_dataset()
        return [] if data is None else rows_of(data, "train" if split == "train" else "test", f"{self.name}'s data")

    def problem(self, row: DataRow) -> Problem:
        environment = self._environment
        if isinstance(environment, SessionEnv):
            environment.check_row(row)
        if isinstance(environment, SingleTurnEnv):
            row, messages = posed(environment, row)
        else:
            row = DataRow(with_prompt(row, environment.system_prompt, environment.few_shot), row.origin)
            messages = messages_of(row)
        if schemas := getattr(environment, "function_schemas", ()):
            messages[0]["tools"] = list(schemas)
        source = self.name if self._mixed else data_source_of(row, self.name)
        multi_turn = isinstance(environment, TurnTakingEnv)
        if multi_turn and annotation_of(messages, "prefill"):
            raise UserError(f"{row.origin}: the prompt opens the reply, which an environment with turns cannot take.")
        problem = Problem(self.key, source, messages, row.fields.get("answer"), row, multi_turn)
        for reward in self._rewards:
            reward.check_columns(problem)
        return problem

    async def check(self, problems: Sequence[Problem]) -> None:
        await self._services.check(self.needs)

    async def rollout(
        self, problem: Problem, sampler: Sampler, messages: Sequence[Message], n: int, sampling: Sampling
    ) -> list[Sample]:
        environment = self._environment
        given = environment.sampling_args.get("stop") or ()
        stop = (*getattr(environment, "stop", ()), *([given] if isinstance(given, str) else given))
        sampling = replace(sampling, stop=tuple(dict.fromkeys(stop)))
        turn_tokens = min(environment.sampling_args.get("max_tokens") or sampling.max_tokens, sampling.max_tokens)
        if not isinstance(environment, TurnTakingEnv):
            return await sampler.sample(messages, n, replace(sampling, max_tokens=turn_tokens))
        row, has_sessions = dict(problem.row.fields), isinstance(environment, SessionEnv)
        open_episode = partial(self._sessions.episode if has_sessions else self._episode, row)
        opens_late = isinstance(environment, SessionEnv) and environment.opens_late(row)
        rules = EpisodeRules(environment.max_steps, turn_tokens, environment.read_turn, open_episode, opens_late)
        return await rollout_episodes(sampler, messages, n, sampling, rules)

    async def grade(self, problem: Problem, samples: Sequence[Sample]) -> list[Grade]:
        scores = await score_group(self._rewards, samples, partial(self._score, problem))
        scores = scores or [()] * len(samples)  # An environment that keeps its own score needs no rubric.
        return [self._verdict(sample, own) for sample, own in zip(samples, scores, strict=True)]

    async def close(self) -> None:
        if sessions := vars(self).pop("_sessions", None):
            await sessions.close()  # while its worker still lives
        await super().close()

    @asynccontextmanager
    async def _episode(self, row: dict[str, Any]) -> AsyncIterator[Episode]:
        """Keeps an episode in one process, which holds its state."""
        episode = next(_episode_numbers)
        ask: Ask | None = None

        async def respond(conversation: list[Message], turn: Turn) -> list[Message]:
            nonlocal ask
            if turn.is_last:
                return []
            try:
                ask = ask or await closing.enter_async_context(self._pool.session())
                async with self._slots["turns"]:
                    return await ask(methodcaller("respond", episode, conversation, row))
            except (EnvironmentFailed, WorkerLost) as error:
                raise EnvironmentFailed(self._failure(f"The environment {self.name}", error)) from None

        async with AsyncExitStack() as closing:
            yield Episode(respond)
            if ask:
                with suppress(WorkerLost):
                    await ask(methodcaller("forget", episode))

    async def _score(self, problem: Problem, index: int, samples: list[Sample]) -> list[Score] | NoVerdict:
        try:
            async with self._slots["rewards"]:
                return await self._pool.ask(methodcaller("score", index, problem, samples))
        except WorkerLost as error:
            return NoVerdict(self._failure(self._rewards[index].name, error))

    def _failure(self, subject: str, error: Exception) -> str:
        if isinstance(error, WorkerHung):
            return f"{subject} gave no result within {self._environment.timeout:g} seconds."
        return str(error) if isinstance(error, WorkerLost) else f"{subject} {error}"

    def _verdict(self, sample: Sample, scores: Sequence[Score]) -> Grade:
        if sample.error:
            return NoVerdict(sample.error)
        if not (scores or sample.rewards):
            return NoVerdict(f"The environment {self.name} gave no reward. It grades only the episodes that it plays.")
        rewards = [*(RewardInfo(part.name, part.weight, False, (), ()) for part in sample.rewards), *self._rewards]
        scores = [*(Reward(part.score, part.critique) for part in sample.rewards), *scores]
        results = call_results(sample.messages)
        # Repeated in the critique, because a long episode is shown with its middle cut out.
        errors = list(dict.fromkeys(result for result in results if result.startswith("Error:")))[:_ERRORS_SHOWN]
        faults = [f"A call failed with:{shorten(error, 200).removeprefix('Error:')}" for error in errors]
        grade = weighted_verdict(rewards, scores, sample, self._environment.pass_mark, faults)
        if not isinstance(grade, Verdict):
            return grade
        parts = {f"env/{self.name}": grade.score} if self._mixed else {}
        parts |= {TOOL_CALLS: float(len(results))} if getattr(self._environment, "tools", ()) else {}
        places = [one for one in (grade.fault_at, first_failed_call(sample)) if one is not None and not grade.passed]
        return replace(grade, parts={**grade.parts, **parts}, fault_at=min(places, default=None))

    @cached_property
    def _slots(self) -> dict[str, asyncio.Semaphore]:
        """Turns and rewards have `max_workers` slots each, so that slow rewards hold up no episode."""
        return {kind: asyncio.Semaphore(self._environment.max_workers) for kind in ("turns", "rewards")}

    @cached_property
    def _sessions(self) -> SessionClient:
        return SessionClient(f"The environment {self.name}", self._environment, self._pool)

    @cached_property
    def _pool(self) -> Pool:
        environment = self._environment
        try:
            load = partial(pickle.loads, pickle_by_value(worker.HostedEnvironment(environment, self._scorers)))
        except UserError:
            if not self._build_again:
                raise
            load = partial(worker.HostedEnvironment.built_by, self._build_again)
        start = partial(worker.start, load, self._services)
        size = 2 * environment.max_workers + 1  # the last opens and closes episodes
        load_limit = (environment.load_timeout, "env.load_timeout")
        return Pool(f"The environment {self.name}", start, environment.timeout, size, load_limit)


def _unpickled(pickled: bytes) -> EnvironmentTask:
    task = EnvironmentTask.__new__(EnvironmentTask)
    vars(task).update(pickle.loads(pickled))
    return task
