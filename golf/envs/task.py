"""An environment as a task, which is all that the trainer and the evaluator see of it."""

import asyncio
import copy
import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from golf.envs import shipping
from golf.envs.base import Environment, MultiStepEnv
from golf.envs.checks import check_environment
from golf.envs.data import example, rows_of
from golf.envs.episodes import EnvironmentFailed, Rules, play_episodes
from golf.envs.scoring import Scored, accepted, by_name, described, read_scores, required, verdict
from golf.errors import GraderDown, UserError
from golf.method.metrics import TOOL_CALLS
from golf.rubrics.base import RewardFunction, reward_functions
from golf.tasks.base import Task
from golf.tasks.rows import data_source_of, messages_of
from golf.tasks.settings import TaskSettings
from golf.tools.calls import call_results
from golf.tools.services import Services, resolved
from golf.types import DataRow, Grade, Message, NoVerdict, Problem, Sample, Sampler, Sampling, ScoringSampler, Verdict


@dataclass(frozen=True)
class Entrant:
    """An environment as it takes part in a run."""

    name: str
    environment: Environment
    reward_functions: Sequence[RewardFunction] | None = None  # in place of its rubric
    data: Mapping[str, Sequence[DataRow]] = field(default_factory=dict)  # by split, in place of its own


class EnvironmentTask(Task):
    refinement_request = (
        "Now start the original task again, in the same format. Nothing has been done yet, so take every step that "
        "it needs yourself. Do not mention the attempts or the feedback."
    )

    def __init__(
        self, entrant: Entrant, mixed: bool, settings: TaskSettings, load_model: Callable[[str], ScoringSampler]
    ) -> None:
        self.name, self._environment, self._mixed = entrant.name, entrant.environment, mixed
        self.key = f"env:{self.name}"  # apart from the tasks, some of which have the same names
        self._data = entrant.data
        check_environment(self.name, self._environment)
        self._functions = by_name(reward_functions(entrant.reward_functions or self._environment.get_rubric()))
        if not self._functions:
            raise UserError(f"The environment {self.name} has no reward function. Return some from get_rubric().")
        self._columns = {name: required(function) for name, function in self._functions.items()}
        self._settings, self._load_model = settings, load_model
        self._started: Services | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        # The user's classes may exist only in this process, so they travel by value, whoever pickles the task.
        return _unpacked, (shipping.dumps(vars(self) | {"_started": None, "_data": {}}),)

    @property
    def needs(self) -> set[str]:
        users = [*self._functions.values(), *getattr(self._environment, "tools", ())]
        return {name for function in users for name in getattr(function, "needs", ())}

    def rows(self, split: str) -> list[DataRow]:
        if split in self._data:
            return list(self._data[split])
        data = self._environment.get_dataset() if split == "train" else self._environment.get_eval_dataset()
        return [] if data is None else rows_of(data, "train" if split == "train" else "test", f"{self.name}'s data")

    def problem(self, row: DataRow) -> Problem:
        environment = self._environment
        row = DataRow(example(row, environment.system_prompt, environment.few_shot), row.origin)
        for function, columns in self._columns.items():
            for column in columns:
                if column not in row.fields and column not in ("prompts", "completions"):
                    raise UserError(f"{row.origin}: the reward function {function} needs a column `{column}`. Add it.")
        messages = messages_of(row)
        if schemas := getattr(environment, "function_schemas", ()):
            messages[0]["tools"] = list(schemas)
        source = self.name if self._mixed else data_source_of(row, self.name)
        multi_turn = isinstance(environment, MultiStepEnv)
        return Problem(self.key, source, messages, row.fields.get("answer"), row, multi_turn)

    def about(self, problem: Problem) -> Task:
        """The task that plays this problem's episodes, in which the environment can see the row."""
        return _AboutProblem(self, problem)

    async def check(self, problems: Sequence[Problem]) -> None:
        services = Services(self._settings, self._load_model)  # of its own, since episodes may run on another loop
        try:
            await services.check(self.needs)
        finally:
            await services.close()

    async def play(
        self, sampler: Sampler, messages: Sequence[Message], n: int, sampling: Sampling, row: DataRow | None = None
    ) -> list[Sample]:
        environment = self._environment
        given = environment.sampling_args.get("stop") or ()
        stop = (*getattr(environment, "stop", ()), *([given] if isinstance(given, str) else given))
        sampling = replace(sampling, stop=tuple(dict.fromkeys(stop)))
        turn_tokens = min(environment.sampling_args.get("max_tokens") or sampling.max_tokens, sampling.max_tokens)
        if not isinstance(environment, MultiStepEnv):
            return await sampler.sample(messages, n, replace(sampling, max_tokens=turn_tokens))

        async def respond(conversation: list[Message], state: dict[str, Any]) -> list[Message]:
            offered = {"row": dict(row.fields if row else {}), "state": state}
            try:
                return await self._call(lambda: _replies(environment, copy.deepcopy(conversation), offered), "turns")
            except GraderDown:
                raise
            except Exception as error:
                raise EnvironmentFailed(f"The environment {self.name} raised {described(error)}") from None

        rules = Rules(environment.max_steps, turn_tokens, environment.read_turn, respond)
        return await play_episodes(sampler, messages, n, sampling, rules)

    async def grade(self, problem: Problem, samples: Sequence[Sample]) -> list[Grade]:
        scores = await asyncio.gather(*(self._scores(name, problem, samples) for name in self._functions))
        grades = []
        for sample, own in zip(samples, zip(*scores, strict=True), strict=True):
            named = dict(zip(self._functions, own, strict=True))
            grade = verdict(sample, named, self._functions, self._environment.pass_mark)
            if isinstance(grade, Verdict):
                parts = {f"env/{self.name}": grade.score} if self._mixed else {}
                if getattr(self._environment, "tools", ()):
                    parts[TOOL_CALLS] = float(len(call_results(sample.messages)))
                grade = replace(grade, parts={**grade.parts, **parts})
            grades.append(grade)
        return grades

    async def close(self) -> None:
        services, self._started = self._started, None
        if services:
            await services.close()

    async def _scores(self, name: str, problem: Problem, samples: Sequence[Sample]) -> list[Scored]:
        function, count = self._functions[name], len(samples)

        def scores() -> list[Scored]:
            columns = {key: [value] * count for key, value in problem.row.fields.items() if key != "prompt"}
            columns["prompts"] = [list(problem.messages)] * count
            columns["completions"] = [list(s.messages) or [{"role": "assistant", "content": s.text}] for s in samples]
            # Copies, so that a function which changes its arguments changes nothing else.
            return read_scores(name, resolved(function(**copy.deepcopy(accepted(function, columns)))), count)

        try:
            return await self._call(scores, "rewards")
        except GraderDown:
            raise
        except Exception as error:
            return [NoVerdict(f"{name} raised {described(error)}")] * count

    async def _call(self, function: Callable[[], Any], queue: str) -> Any:
        self._started = self._started or Services(self._settings, self._load_model)
        return await self._started.call(function, queue, self._environment.max_workers, self._environment.timeout)


class _AboutProblem(Task):
    def __init__(self, task: EnvironmentTask, problem: Problem) -> None:
        self._task, self._row = task, problem.row
        self.refinement_request = task.refinement_request

    def problem(self, row: DataRow) -> Problem:
        return self._task.problem(row)

    async def play(self, sampler: Sampler, messages: Sequence[Message], n: int, sampling: Sampling) -> list[Sample]:
        return await self._task.play(sampler, messages, n, sampling, self._row)

    async def grade(self, problem: Problem, samples: Sequence[Sample]) -> list[Grade]:
        return await self._task.grade(problem, samples)


def _unpacked(payload: bytes) -> EnvironmentTask:
    task = EnvironmentTask.__new__(EnvironmentTask)
    vars(task).update(pickle.loads(payload))
    return task


def _replies(environment: MultiStepEnv, conversation: list[Message], offered: Mapping[str, Any]) -> list[Message]:
    if resolved(environment.is_completed(conversation, **accepted(environment.is_completed, offered))):
        return []
    response = resolved(environment.env_response(conversation, **accepted(environment.env_response, offered)))
    replies = []
    for reply in response if isinstance(response, list) and response else [response]:
        match reply:
            case str(text):
                reply = {"role": "user"}
            case {"role": "user" | "tool" | "system", "content": str(text)}:
                pass
            case _:
                raise TypeError('env_response must return text or {"role": "user", "content": text}')
        replies.append({**reply, "content": text.encode(errors="replace").decode()})
    return replies
