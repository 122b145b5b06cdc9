"""The `key=value` settings of the commands that grade without training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from golf.core.errors import UserError
from golf.core.settings import Override, merge, names_a_path, nest, parse_overrides
from golf.core.types import DataRow
from golf.data.reading import read_rows
from golf.sampling.local import load_model
from golf.tasks.settings import TaskSettings, environment_setting, task_settings
from golf.tasks.task_set import TaskSet

if TYPE_CHECKING:
    from golf.envs.task import WeightedEnv


@dataclass(frozen=True)
class Overrides:
    """Task and method settings. It holds only what the user or a run set, so that one can be laid over the other."""

    task: str | None = None  # for rows with no data_source
    tasks: Mapping[str, Any] = field(default_factory=dict)
    method: Mapping[str, Any] = field(default_factory=dict)
    environments: Sequence["WeightedEnv"] = ()  # built in Python

    @classmethod
    def parse(cls, arguments: Sequence[str], usage: str, groups: Sequence[str] = ("tasks", "env")) -> "Overrides":
        """Reads `key=value` arguments. `groups` are the sections that the command takes, and `usage` lists them."""
        task = None
        pairs: list[tuple[str, Any]] = []
        for argument in arguments:
            key, equals, text = argument.lstrip("+").partition("=")
            if equals and key == "method" and "method" in groups:
                pairs.append(("method.algorithm", text))
                continue
            if not equals or not (key in ("task", "env") or key.startswith(tuple(f"{group}." for group in groups))):
                raise UserError(f"Cannot use `{argument}`. {usage}")
            if key == "task":
                task = "custom" if ":" in text or text.endswith(".py") else text
                pairs += [("tasks.custom.function", text)] if task != text else []
            elif key == "env":
                pairs.append((key, [text] if names_a_path(text) else split_names(text)))
            elif key.startswith("tasks.sources."):  # the name of a data source may hold dots
                pairs.append(("tasks.sources", {key.removeprefix("tasks.sources."): text}))
            else:
                pairs.append((key, parse_overrides([argument], yaml_values=True)[0].value))
        return cls(task, **nest(Override(*environment_setting(*pair)) for pair in pairs))

    def over(self, base: "Overrides") -> "Overrides":
        is_another = self.method.get("algorithm") not in (None, base.method.get("algorithm", "golf"))
        method = {**({} if is_another else base.method), **self.method}
        environments = self.environments or base.environments
        return Overrides(self.task or base.task, merge(base.tasks, self.tasks), method, environments)

    @property
    def names_environments(self) -> bool:
        return bool(self.environments or self.task_settings().env.use)

    def task_settings(self) -> TaskSettings:
        return task_settings(self.tasks)

    def task_set(self) -> TaskSet:
        return TaskSet(self.task_settings(), "math" if self.task is None else self.task, load_model, self.environments)

    def read_rows(self, source: str) -> list[DataRow]:
        return read_rows(source, self.task_settings().custom.prompt_column())


def split_names(text: str) -> list[str]:
    """Reads `a,b` or `[a,b]`."""
    return [name.strip(" '\"") for name in text.strip("[]").split(",")]
