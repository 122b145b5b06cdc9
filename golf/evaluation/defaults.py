"""Fills in what the user left open, from the run that trained the model or else with our defaults."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import yaml

import golf.config
from golf.errors import UserError
from golf.evaluation.benchmarks import Dataset, load_dataset
from golf.evaluation.job import Choices, Job, code_files
from golf.evaluation.models import template_kwargs, uses_gpus
from golf.evaluation.overrides import Overrides
from golf.evaluation.sources import Source
from golf.method.group import GroupPlan
from golf.method.settings import Method
from golf.tasks.registry import TaskSet
from golf.types import DataRow, Sampling, ScoringSampler

logger = logging.getLogger(__name__)

_ROLLOUT = "actor_rollout_ref.rollout"


def load_datasets(
    data: Sequence[str], run: Source, choices: Choices, load_model: Callable[[str], ScoringSampler]
) -> list[Dataset]:
    """With no data named, an evaluation takes the run's or environment's validation set, a probe its training set."""
    split = "train" if choices.probe else "val"
    files = data or run.setting(f"data.{split}_files") or []
    datasets = [_with_columns_of(run, load_dataset(file)) for file in ([files] if isinstance(files, str) else files)]
    inherited = _inherited(run, run, choices, own_data=not any(dataset.is_benchmark for dataset in datasets))
    for file in code_files(inherited.tasks):
        logger.info("%s names %s, which will be run.", run.name, file)
    if (overrides := choices.overrides.over(inherited)).names_environments:
        tasks = overrides.task_set(load_model)
        datasets = [replace(dataset, rows=tasks.environment_rows(split, dataset.rows)) for dataset in datasets]
        if not datasets and (rows := tasks.environment_rows(split)):
            datasets = [Dataset("-".join(overrides.task_settings().env.names), rows)]
    if not datasets:
        raise UserError("There is no data. Name a benchmark, a file or a hub id with --data, after the models.")
    return datasets


def _with_columns_of(run: Source, dataset: Dataset) -> Dataset:
    """A run can keep its prompts and data sources in columns of other names."""
    columns = {"prompt": run.setting("data.prompt_key"), "data_source": run.setting("data.reward_fn_key")}
    renamed = {usual: own.lower() for usual, own in columns.items() if own and own != usual}

    def with_columns(row: DataRow) -> DataRow:
        found = {usual: row.fields[own] for usual, own in renamed.items() if own in row.fields}
        return replace(row, fields={**row.fields, **found})

    return replace(dataset, rows=list(map(with_columns, dataset.rows))) if not dataset.is_benchmark else dataset


def make_job(
    source: Source,
    choices: Choices,
    datasets: Sequence[Dataset],
    load_model: Callable[[str], ScoringSampler],
    reference: Source | None = None,
) -> Job:
    """`reference` is the first run of a comparison. It lends its graders to all, and its settings to plain models."""
    reference = reference or source
    run = source if source.run else reference
    slow = source.kind != "endpoint" and not uses_gpus(choices.hardware)
    sampled = _ROLLOUT if choices.probe else f"{_ROLLOUT}.val_kwargs"

    def chosen(name: str, key: str, default: Any) -> Any:
        given = getattr(choices, name)
        return run.setting(key, default) if given is None else given

    own_data = bool(datasets) and not any(dataset.is_benchmark for dataset in datasets)
    overrides = choices.overrides.over(_inherited(reference, run, choices, own_data))
    sampling = Sampling(
        chosen("max_tokens", "data.max_response_length", 512 if slow else 4096),
        chosen("temperature", f"{sampled}.temperature", 1.0 if choices.probe else 0.6),
        chosen("top_p", f"{sampled}.top_p", 1.0),
        chosen("top_k", f"{sampled}.top_k", -1),
        choices.seed,
    )
    n = chosen("n", f"{sampled}.n", 8 if choices.probe else 1)
    if n > 1 and sampling.temperature == 0:
        logger.warning("At temperature 0 the %d answers to a problem are all the same.", n)
    room = chosen("max_prompt_tokens", "data.max_prompt_length", 1024 if slow else 8192)
    if source.kind != "endpoint":
        thinking = template_kwargs(run, choices.thinking).get("enable_thinking")
        choices = replace(choices, thinking=None if thinking is None else bool(thinking))
    plan = GroupPlan(_method(overrides.method, choices), n, sampling, room)
    tasks = overrides.task_set(load_model)
    if choices.refine and (tasks.has_environments or "math" in _tasks_in(datasets, tasks)):
        # Training's critique states the right answer, and copying it is no accuracy.
        overrides = overrides.over(Overrides(tasks={"math": {"critique": "simple"}}))
        tasks = overrides.task_set(load_model)
    return Job(source, replace(choices, overrides=overrides), plan, tasks)


def without_idle_judge(job: Job, datasets: Sequence[Dataset], load_model: Callable[[str], ScoringSampler]) -> Job:
    """Where tasks.judge is only for judged benchmarks, it must not tie the other answers to itself."""
    overrides = job.choices.overrides
    if job.tasks.has_environments or overrides.task_settings().judge.add_critique:
        return job
    if "chat" in _tasks_in(datasets, job.tasks):
        return job
    overrides = replace(overrides, tasks={name: values for name, values in overrides.tasks.items() if name != "judge"})
    return replace(job, choices=replace(job.choices, overrides=overrides), tasks=overrides.task_set(load_model))


def _tasks_in(datasets: Sequence[Dataset], tasks: TaskSet) -> set[str]:
    return {tasks.problem(row).task for dataset in datasets for row in dataset.rows}


def _inherited(graders: Source, prompts: Source, choices: Choices, own_data: bool) -> Overrides:
    """A benchmark is graded in the standard way, whatever the run was rewarded for."""
    tasks = {name: dict(section) for name, section in graders.setting("tasks", {}).items()} if own_data else {}
    tasks.get("code", {}).pop("sandbox", None)  # only the command line may weaken the sandbox
    math = tasks.setdefault("math", {})
    if (instruction := prompts.setting("tasks.math.instruction")) is not None:
        math["instruction"] = instruction
    if not choices.probe:
        math.pop("critique", None)
        if not choices.refine:
            tasks.get("judge", {}).pop("add_critique", None)
    elif critique := prompts.setting("tasks.math.critique"):
        math["critique"] = critique
    task = graders.setting("task") if own_data else None
    if choices.overrides.task or choices.overrides.names_environments:  # the user's grader replaces the run's
        task = None
        for name in ("custom", "env"):
            tasks.pop(name, None)
    return Overrides(task, tasks, prompts.setting("method") or _usual_method(choices.overrides.task))


def _usual_method(task: str | None) -> dict[str, Any]:
    """What training would use: BLEU, for one, has no pass mark and injects by margin."""
    presets = {file.stem: file for file in Path(golf.config.__file__).with_name("task").glob("*.yaml")}
    return yaml.safe_load(presets[task].read_text(encoding="utf-8")).get("method", {}) if task in presets else {}


def _method(values: Mapping[str, Any], choices: Choices) -> Method:
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    if unknown := set(values) - {setting.name for setting in fields(Method)}:
        raise UserError(f"There is no setting method.{min(unknown)}.")
    if not (choices.refine or choices.probe):
        return Method(refine=False)
    try:
        method: Any = OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(Method), dict(values)))
    except OmegaConfBaseException as error:
        raise UserError(f"method.{error.full_key}: {str(error).splitlines()[0]}") from None
    # Both commands measure a whole second round, whatever a run saved on it or took in its place.
    whole = {"refine": True, "refine_when": "any_failed", "wave": None, "max_refinements": None, "targets": None}
    injection = "always" if method.reserved_slots else method.injection
    return replace(
        method, **whole, injection=injection, selection="random", scaffolds_per_group=max(method.scaffolds_per_group, 1)
    )
