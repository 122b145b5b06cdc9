"""`train`, `merge` and `evaluate`: the commands of the same names as functions, with the same settings and defaults."""

import asyncio
import json
import logging
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from golf.core.errors import UserError
from golf.core.privacy import own_umask
from golf.core.settings import format_overrides, unknown_setting
from golf.envs.base import Environment
from golf.envs.data import rows_of
from golf.envs.task import WeightedEnv
from golf.integrations.api.training_process import (
    TrainingProcess,
    as_arguments,
    named_environments,
    run_in_child,
    run_on_rank_zero,
)
from golf.run.models import merge_run

logger = logging.getLogger(__name__)

Place = str | os.PathLike[str]
Environments = Environment | Sequence[Environment] | Mapping[str, Environment]
Settings = Sequence[str] | Mapping[str, Any]


def train(
    env: Environments,
    model: Place | None = None,
    *,
    output_dir: Place | None = None,
    config: Place | None = None,
    overrides: Settings = (),
    dry_run: bool = False,
    **settings: Any,
) -> Path:
    """Trains as `golf train` does, or resumes, and returns the run's folder.

    `settings` are its keys without a dot, such as `method` and `seed`. `overrides` takes any key, and wins.
    """
    if not isinstance(model, str | os.PathLike | None):
        raise UserError("model must be a folder or a hub id. To train a loaded model, use GRPOEnvTrainer.")
    places = {"actor_rollout_ref.model.path": model, "trainer.default_local_dir": output_dir}
    named = {"task": "env", **{key: place for key, place in places.items() if place is not None}, **settings}
    arguments = [*format_overrides(named), *as_arguments(overrides)]
    process = TrainingProcess(arguments, _weighted(env), config=Path(config) if config else None, dry_run=dry_run)
    if (folder := run_on_rank_zero(process.run_in_child)) is None:
        raise UserError("golf.train starts its own workers. Run the script once, with no launcher.")
    return folder


@own_umask()
def merge(
    run: Place,
    step: int | str | None = None,
    output_dir: Place | None = None,
    dtype: str | None = None,
    adapter: bool = False,
) -> Path:
    """Writes the latest checkpoint, or `step`, or "best", as a folder that Transformers loads, and returns that."""
    if dtype not in (None, "float32", "bfloat16"):
        raise UserError(f'dtype is {dtype!r}. Use "float32" or "bfloat16".')
    steps = [] if step is None else [str(step)]
    return next(merge_run(Path(run), steps, Path(output_dir) if output_dir else None, dtype, adapter))


def evaluate(
    model: Place | Sequence[Place],
    env: Environments | None = None,
    *,
    data: Any = None,
    limit: int | None = None,
    overrides: Settings = (),
    **options: Any,
) -> dict[str, Any]:
    """Evaluates as `golf eval` does, prints its table and returns its summary. `options` are its flags, such as `n`.

    `data` is a list of rows, or benchmarks and files by name. The default is the environment's `eval_dataset`.
    """
    from golf.evaluation.job import EvalOptions

    models = [model] if isinstance(model, str | os.PathLike) else model
    if not (isinstance(models, Sequence) and models and all(isinstance(one, str | os.PathLike) for one in models)):
        raise UserError("model must be a folder, a hub id or a run, or a list of them. Save a loaded model first.")
    known = [field.name for field in fields(EvalOptions) if field.name not in ("overrides", "probe", "template")]
    for name in options.keys() - known:
        raise unknown_setting(name, known)
    for name, value in {"limit": limit, **{name: options.get(name) for name in ("n", "max_tokens")}}.items():
        if value is not None and (type(value) is not int or value < 1):
            raise UserError(f"{name}={value!r} must be a whole number above 0.")
    if isinstance(overrides, Mapping):  # `task` and `env` are read as they are typed, and the rest as YAML
        written = {key: json.dumps(value, default=str, ensure_ascii=False) for key, value in overrides.items()}
        overrides = [f"{key}={overrides[key] if key in ('task', 'env') else text}" for key, text in written.items()]
    environments = [] if env is None else _weighted(env)
    return run_in_child(
        _Evaluation(list(map(str, models)), environments, data, limit, as_arguments(overrides), options)
    )


@dataclass(frozen=True)
class _Evaluation:
    """It runs in a child process, which has an event loop of its own and gives the GPUs back when it ends."""

    models: Sequence[str]
    environments: Sequence[WeightedEnv]
    data: Any
    limit: int | None
    arguments: Sequence[str]
    options: Mapping[str, Any]

    def run(self) -> dict[str, Any]:
        from golf.evaluation.comparison import JudgedRequest, evaluate_models
        from golf.evaluation.defaults import make_job
        from golf.evaluation.job import EvalOptions
        from golf.evaluation.overrides import Overrides
        from golf.evaluation.sources import locate
        from golf.evaluation.table import tables
        from golf.sampling.store import FORMAT_VERSION

        usage = "overrides takes task, env and the keys under tasks., env. and method."
        overrides = Overrides.parse(self.arguments, usage, groups=("tasks", "env", "method"))
        given = {name: value for name, value in self.options.items() if value is not None}
        options = EvalOptions(**given, overrides=replace(overrides, environments=self.environments))
        options = replace(options, output_dir=Path(options.output_dir).expanduser())
        sources = list(map(locate, self.models))
        reference = next((source for source in sources if source.run), sources[0])
        datasets = [dataset.subset(self.limit, options.seed) for dataset in self._datasets(reference, options)]
        jobs = [make_job(source, options, datasets, reference) for source in sources]
        summaries = asyncio.run(evaluate_models(jobs, datasets, JudgedRequest({}, None, None, options)))
        print(tables(summaries), file=sys.stderr)
        return summaries[0] if len(summaries) == 1 else {"format_version": FORMAT_VERSION, "models": summaries}

    def _datasets(self, reference: Any, options: Any) -> list[Any]:
        from golf.evaluation.benchmarks import Dataset
        from golf.evaluation.defaults import load_datasets

        data = [self.data] if isinstance(self.data, str | os.PathLike) else self.data
        if data is not None and not all(isinstance(one, str | os.PathLike) for one in data):
            rows, tasks = rows_of(data, "test", "data"), options.overrides.task_set()
            return [Dataset("rows", tasks.environment_rows("val", rows))]
        if data or not self.environments or reference.setting("data.val_files"):
            return load_datasets(list(map(str, data or ())), reference, options)
        tasks = options.overrides.task_set()
        if not (rows := tasks.environment_rows("val")):
            if not (rows := tasks.environment_rows("train")):
                raise UserError("There is no data. Give the environment an eval_dataset, or pass data=.")
            logger.warning("The environment has no eval_dataset, so these scores are on its training rows.")
        return [Dataset("-".join(one.name for one in self.environments), rows)]


def _weighted(env: Environments) -> list[WeightedEnv]:
    return [WeightedEnv(name, environment) for name, environment in named_environments(env).items()]
