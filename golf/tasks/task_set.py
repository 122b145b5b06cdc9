"""Chooses each row's task by its `data_source`, so that one batch can mix tasks.

Any command turns `env=...` into tasks and rows in three steps: `golf.tasks.settings.environment_setting` spells the
arguments out as settings, a `TaskSet` with those settings loads the environments, and `TaskSet.environment_rows` gives
their rows.
"""

import logging
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import TYPE_CHECKING

from golf.core.errors import UserError
from golf.core.text import shorten
from golf.core.types import DataRow, Problem, ScoringSampler
from golf.tasks.base import Task
from golf.tasks.rows import data_source_of
from golf.tasks.services import Services
from golf.tasks.settings import TaskSettings
from golf.tasks.table import BUILT_IN_TASKS, TASKS

if TYPE_CHECKING:
    from golf.envs.task import EnvironmentTask, WeightedEnv

logger = logging.getLogger(__name__)

KNOWN_SOURCES = {source: name for name, entry in TASKS.items() for source in entry.data_sources.split()}


class TaskSet:
    """The tasks of one run, each imported and built when a row first needs it. It pickles whenever they do."""

    def __init__(
        self,
        settings: TaskSettings,
        default: str,
        load_model: Callable[[str], ScoringSampler],
        weighted_envs: Sequence["WeightedEnv"] = (),  # environments that are built already, in place of `tasks.env.use`
    ) -> None:
        self._services = Services(settings, load_model)
        self.built_environments = weighted_envs
        self._environments = _environment_tasks(weighted_envs, self._services)
        if default == "env" and not self._environments:
            raise UserError("No environment is named. Set env=tool, env=[tool,code] or env=path.py.")
        if default not in (*TASKS, "env"):
            raise UserError(f"There is no task {default!r}. Use {', '.join(BUILT_IN_TASKS)} or path.py:function.")
        self._settings = settings
        self.reads_a_log = default == "feedback"
        self._default = settings.grader_of_log or default if self.reads_a_log else default
        self._sources = (
            KNOWN_SOURCES
            | {source.lower(): task for source, task in settings.sources.items()}
            | {source.lower(): "custom" for source in settings.custom.data_sources}
        )
        if not settings.custom.function and "custom" in (default, *self._sources.values()):
            raise UserError("The custom task has no reward function. Set tasks.custom.function=path.py:function.")
        self._tasks: dict[str, Task] = {}

    def problem(self, row: DataRow) -> Problem:
        if self._is_for_environments(row):
            return self._environment_of(row).problem(row)
        return self._task(TASKS[self._task_name(row)].package).problem(row)

    def task_of(self, problem: Problem) -> Task:
        return self._task(problem.task)

    @property
    def has_environments(self) -> bool:
        return bool(self._environments)

    def environment_rows(self, split: str, rows: Sequence[DataRow] | None = None) -> list[DataRow]:
        """Returns the environments' own rows for `train` or `val`, each naming its environment in the column `env`.

        Given `rows`, it returns those instead, and each that names no environment once for every environment.
        """
        tasks = self._environments.values()
        if rows is None:
            return [_with_env(row, task.name) for task in tasks for row in task.rows(split)]
        assigned = []
        for row in rows:
            is_open = self._is_for_environments(row) and not row.fields.get("env")
            assigned += [_with_env(row, task.name) for task in tasks] if is_open else [row]
        return assigned

    async def check(self, problems: Sequence[Problem]) -> None:
        for name in dict.fromkeys(problem.task for problem in problems):
            await self._task(name).check([problem for problem in problems if problem.task == name])
        self._warn_of_unused_settings()

    async def close(self) -> None:
        async with AsyncExitStack() as closing:
            for holder in (self._services, *self._environments.values(), *self._tasks.values()):
                closing.push_async_callback(holder.close)

    def _is_for_environments(self, row: DataRow) -> bool:
        """Environments take every row but those whose source the user has given to another task."""
        if not self._environments:
            return False
        claimed = (*self._settings.sources, *self._settings.custom.data_sources)
        return data_source_of(row, default="").lower() not in map(str.lower, claimed)

    def _environment_of(self, row: DataRow) -> "EnvironmentTask":
        tasks = {task.name: task for task in self._environments.values()}
        name = row.fields.get("env") or (next(iter(tasks)) if len(tasks) == 1 else None)
        if not isinstance(name, str) or name not in tasks:
            raise UserError(f"{row.origin}: `env` is {shorten(repr(name), 60)}. Use one of: {', '.join(tasks)}.")
        return tasks[name]

    def _task_name(self, row: DataRow) -> str:
        if self._settings.custom.function and not self._settings.custom.data_sources:
            return "custom"
        source = data_source_of(row, default="")
        if not source or self._default == "feedback":
            return self._default
        if source.lower() not in self._sources:
            source, (first, *others) = shorten(source, 80), BUILT_IN_TASKS
            raise UserError(
                f"{row.origin}: unknown data_source {source!r}. Name its task with tasks.sources.{source}={first} "
                f"(or {', '.join(others)}), or grade it yourself with task=path.py:function. "
                f"The known names are: {', '.join(self._sources)}."
            )
        return self._sources[source.lower()]

    def _task(self, name: str) -> Task:
        if name not in self._tasks:
            task = self._environments.get(name) or self._build(name)
            if self._settings.judge.add_critique and name not in ("chat", "feedback"):
                from golf.tasks.chat.critic import WithJudgeCritique

                task = WithJudgeCritique(task, self._services.judge)
            self._tasks[name] = task
        return self._tasks[name]

    def _build(self, name: str) -> Task:
        entry = next(entry for entry in TASKS.values() if entry.package == name)
        extra = [entry.also_takes(self._services)] if entry.also_takes else []
        return getattr(entry.module("task"), entry.builder)(getattr(self._settings, name), *extra)

    def sections_used(self) -> set[str]:
        """Returns the sections of `tasks` that the rows so far use, and `web` if a tool searches it."""
        used = {*self._tasks, *(["env"] if self._environments else []), *["feedback"] * self.reads_a_log}
        return used.union(
            *(getattr(task, "needs", ()) for task in (*self._environments.values(), *self._tasks.values()))
        )

    def _warn_of_unused_settings(self) -> None:
        used = self.sections_used()
        defaults = TaskSettings()
        for name in (*(entry.package for entry in TASKS.values()), "judge", "env"):
            if name not in used and getattr(self._settings, name) != getattr(defaults, name):
                logger.warning("The settings under tasks.%s have no effect: no row uses them.", name)


def _environment_tasks(built: Sequence["WeightedEnv"], services: Services) -> dict[str, "EnvironmentTask"]:
    """Returns a task for each environment, under the name that its problems carry."""
    if not (built or services.settings.env.use):
        return {}
    from golf.envs.loading import load_environments
    from golf.envs.task import EnvironmentTask

    built = [*built, *load_environments(services.settings.env)]
    tasks = [EnvironmentTask(weighted, len(built) > 1, services) for weighted in built]
    if len({task.name for task in tasks}) < len(tasks):
        raise UserError(f"Two environments have the same name, among {', '.join(task.name for task in tasks)}.")
    return {task.key: task for task in tasks}


def _with_env(row: DataRow, environment: str) -> DataRow:
    return replace(row, fields={**row.fields, "env": environment})
