"""Everything that a user can set under `tasks`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, make_dataclass
from pathlib import Path
from typing import Any

from golf.core.errors import UserError
from golf.core.settings import TEXT_SETTINGS, build_settings, check_secrets, escaped
from golf.judging.settings import JudgeSettings
from golf.tasks.table import BUILT_IN_TASKS, TASKS

#: These change how fast a grader works or what it costs, and never its verdict.
SPEED_SETTINGS = {"workers", "concurrency", "retries", "cache_dir", "load_timeout", "reuse"}


@dataclass
class EnvSettings:
    #: What `env=` names: built-in environments, or files of the user's own. With any, they take every row.
    use: list[str] = field(default_factory=list)
    #: What `env.KEY=value` sets: their arguments, for all of them or under the name of one.
    kwargs: dict[str, Any] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        """`tool` for tool, `mine` for path/mine.py, and what follows the colon for path.py:Mine or textarena:Game.

        An address makes a poor name, so servers are `openenv`, `mcp`, `mcp2` and so on.
        """
        names, kinds = [], []
        for choice in self.use:
            kind, _, member = choice.partition(":")
            kinds.append(kind)
            if kind in ("openenv", "mcp"):
                member = kind if kinds.count(kind) == 1 else f"{kind}{kinds.count(kind)}"
            elif kind == "verifiers":
                member = Path(member.partition("@")[0]).stem
            names.append(member or Path(choice).stem)
        return names


def environment_setting(key: str, value: Any) -> tuple[str, Any]:
    """Spells out `env=...` and `env.KEY=...` as settings under `tasks.env`. Any other pair is returned as it is."""
    if key == "env":
        return "tasks.env.use", [str(name) for name in (value if isinstance(value, list) else [value])]
    return (f"tasks.env.kwargs.{key.removeprefix('env.')}" if key.startswith("env.") else key), value


_sections = [(entry.package, entry.settings, field(default_factory=entry.settings)) for entry in TASKS.values()]
_TaskSections: Any = make_dataclass("_TaskSections", _sections)


@dataclass
class TaskSettings(_TaskSections):
    """A section for each task in the table, such as `math`, and those below."""

    judge: JudgeSettings = field(default_factory=JudgeSettings)
    env: EnvSettings = field(default_factory=EnvSettings)
    #: The task for each `data_source` that GOLF does not know, or should treat otherwise.
    sources: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for source, task in self.sources.items():
            if not isinstance(task, str) or task not in TASKS:
                raise UserError(f"tasks.sources.{source} is {task!r}. Use one of: {', '.join(TASKS)}.")
        if (grader := self.feedback.grader) not in (None, *BUILT_IN_TASKS):
            raise UserError(
                f"tasks.feedback.grader is {grader!r}. Use one of {', '.join(BUILT_IN_TASKS)}, "
                "or name your own as tasks.custom.function=path.py:function."
            )

    @property
    def grader_of_log(self) -> str | None:
        """The task that grades live attempts under task=feedback, if there is one."""
        judged = "wildchat" if self.judge.model or self.judge.local_model else None
        return self.feedback.grader or ("custom" if self.custom.function else judged)


def task_settings(values: Mapping[str, Any]) -> TaskSettings:
    """Lays `values`, the contents of `tasks`, over the defaults."""
    check_secrets({"tasks": values})
    if isinstance(own := values.get("custom"), Mapping):
        texts = {name: escaped(text) for name, text in own.items() if f"tasks.custom.{name}" in TEXT_SETTINGS}
        values = {**values, "custom": {**own, **texts}}
    return build_settings(TaskSettings, values, "tasks", {name: entry.package for name, entry in TASKS.items()})
