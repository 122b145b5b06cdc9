"""Fills in what the user left open, from the run that trained the model or else with our defaults."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import golf.config
from golf.core.errors import UserError
from golf.core.settings import merge, read_yaml, select
from golf.core.types import DataRow, Sampling
from golf.data.records import column_name
from golf.evaluation.benchmarks import Dataset, load_dataset
from golf.evaluation.groups import SHARED_DEFAULTS, GroupRunner, probed_method, refinement_method
from golf.evaluation.job import EvalJob, EvalOptions
from golf.evaluation.overrides import Overrides
from golf.evaluation.sources import ModelSource
from golf.method.algorithms import GolfPlus
from golf.method.repair import Repairing
from golf.run.trust import require_chosen
from golf.tasks.custom.settings import CustomSettings
from golf.tasks.task_set import TaskSet

logger = logging.getLogger(__name__)

_ROLLOUT = "actor_rollout_ref.rollout"


def load_datasets(data: Sequence[str], run: ModelSource, options: EvalOptions) -> list[Dataset]:
    """Loads `data`. The default is the run's or environment's validation set, or for a probe its training set."""
    split = "train" if options.probe else "val"
    files = data or run.setting(f"data.{split}_files") or []
    files, prompt_column = [files] if isinstance(files, str) else files, str(run.setting("data.prompt_key", "prompt"))
    template = select(merge(run.setting("tasks", {}), options.overrides.tasks), "custom.prompt_template")
    prompt_column = CustomSettings(prompt_template=template).prompt_column(prompt_column)
    datasets = [_with_columns_of(run, load_dataset(file, prompt_column)) for file in files]
    inherited = _inherited(run, run, options, own_data=not any(dataset.is_benchmark for dataset in datasets))
    if (overrides := options.overrides.over(inherited)).names_environments:
        tasks = overrides.task_set()
        datasets = [replace(dataset, rows=tasks.environment_rows(split, dataset.rows)) for dataset in datasets]
        if not datasets and (rows := tasks.environment_rows(split)):
            datasets = [Dataset("-".join(overrides.task_settings().env.names), rows)]
    if not datasets:
        raise UserError("There is no data. Name a benchmark, a file or a hub id with --data, after the models.")
    return datasets


def _with_columns_of(run: ModelSource, dataset: Dataset) -> Dataset:
    """Finds the prompts and data sources in the columns that the run named for them."""
    columns = {"prompt": run.setting("data.prompt_key"), "data_source": run.setting("data.reward_fn_key")}
    renamed = {usual: column_name(str(own)) for usual, own in columns.items() if own and own != usual}

    def with_columns(row: DataRow) -> DataRow:
        found = {usual: row.fields[own] for usual, own in renamed.items() if own in row.fields}
        return replace(row, fields={**row.fields, **found})

    return replace(dataset, rows=list(map(with_columns, dataset.rows))) if not dataset.is_benchmark else dataset


def make_job(
    source: ModelSource, options: EvalOptions, datasets: Sequence[Dataset], reference: ModelSource | None = None
) -> EvalJob:
    """Fills in the defaults for one model.

    `reference` is the first run of a comparison. All models use its graders, and those without a run its settings.
    """
    reference = reference or source
    run = source if source.run else reference
    on_cpu, chosen = source.kind != "endpoint" and not options.uses_gpus, partial(_chosen, run, options)
    own_data = bool(datasets) and not any(dataset.is_benchmark for dataset in datasets)
    overrides = options.overrides.over(_inherited(reference, run, options, own_data))
    sampling = sampling_of(source, run, options)
    n = chosen("n", f"{_ROLLOUT}{'' if options.probe else '.val_kwargs'}.n", 8 if options.probe else 1)
    if n > 1 and sampling.temperature == 0:
        logger.warning("At temperature 0 the %d answers to a problem are all the same.", n)
    max_prompt_tokens = chosen("max_prompt_tokens", "data.max_prompt_length", 1024 if on_cpu else 8192)
    if source.kind != "endpoint":
        thinking = run.template_kwargs(options.thinking).get("enable_thinking")
        options = replace(options, thinking=None if thinking is None else bool(thinking))
    if "algorithm" in overrides.method and not options.probe:
        raise UserError("method= is for golf probe. --refine gives any model GOLF's second round.")
    method = probed_method(overrides.method) if options.probe else refinement_method(overrides.method, options.refine)
    if source.kind == "endpoint" and isinstance(method, Repairing) and method.max_repairs:
        raise UserError("a repair goes on from an answer's tokens, which an endpoint hides. Name the model's files.")
    if type(method) is GolfPlus and "critique" not in overrides.tasks.get("math", {}):
        overrides = overrides.over(Overrides(tasks={"math": {"critique": "simple"}}))  # as in training
    groups = GroupRunner(n, sampling, max_prompt_tokens, method, second_try=options.probe)
    tasks = overrides.task_set()
    if options.refine and (tasks.has_environments or "math" in _tasks_in(datasets, tasks)):
        # Training's critique states the right answer, and copying it is no accuracy.
        overrides = overrides.over(Overrides(tasks={"math": {"critique": "simple"}}))
        tasks = overrides.task_set()
    return EvalJob(source, replace(options, overrides=overrides), groups, tasks)


def sampling_of(source: ModelSource, run: ModelSource, options: EvalOptions) -> Sampling:
    """By default as the run validated, or for a probe as it trained."""
    on_cpu, chosen = source.kind != "endpoint" and not options.uses_gpus, partial(_chosen, run, options)
    sampled = _ROLLOUT if options.probe else f"{_ROLLOUT}.val_kwargs"
    return Sampling(
        chosen("max_tokens", "data.max_response_length", 512 if on_cpu else 4096),
        chosen("temperature", f"{sampled}.temperature", 1.0 if options.probe else 0.6),
        chosen("top_p", f"{sampled}.top_p", 1.0),
        chosen("top_k", f"{sampled}.top_k", -1),
        options.seed,
    )


def _chosen(run: ModelSource, options: EvalOptions, name: str, key: str, default: Any) -> Any:
    given = getattr(options, name)
    return run.setting(key, default) if given is None else given


def without_unused_judge(job: EvalJob, datasets: Sequence[Dataset]) -> EvalJob:
    """Drops tasks.judge if only judged benchmarks use it, so that a new judge reuses the other saved answers."""
    overrides = job.options.overrides
    if job.tasks.has_environments or overrides.task_settings().judge.add_critique:
        return job
    if "chat" in _tasks_in(datasets, job.tasks):
        return job
    overrides = replace(overrides, tasks={name: values for name, values in overrides.tasks.items() if name != "judge"})
    return replace(job, options=replace(job.options, overrides=overrides), tasks=overrides.task_set())


def _tasks_in(datasets: Sequence[Dataset], tasks: TaskSet) -> set[str]:
    return {tasks.problem(row).task for dataset in datasets for row in dataset.rows}


def _inherited(graders: ModelSource, prompts: ModelSource, options: EvalOptions, own_data: bool) -> Overrides:
    """Returns the settings taken over from runs. A benchmark is graded in the standard way, whatever a run rewarded."""
    tasks = {name: dict(section) for name, section in graders.setting("tasks", {}).items()} if own_data else {}
    tasks.get("code", {}).pop("sandbox", None)  # only the command line may weaken the sandbox
    math = tasks.setdefault("math", {})
    if (instruction := prompts.setting("tasks.math.instruction")) is not None:
        math["instruction"] = instruction
    if not options.probe:
        math.pop("critique", None)
        if not options.refine:
            tasks.get("judge", {}).pop("add_critique", None)
    elif critique := prompts.setting("tasks.math.critique"):
        math["critique"] = critique
    task = graders.setting("task") if own_data else None
    if options.overrides.task or options.overrides.names_environments:  # the user's grader replaces the run's
        task = None
        tasks.pop("env", None)
        own = tasks.pop("custom", {})
        if options.overrides.task == "custom":  # but the model is asked as it was in training
            tasks["custom"] = {name: own[name] for name in ("prompt_template", "system_prompt") if own.get(name)}
    if not options.trust_code:
        chosen = select(options.overrides.tasks, "custom.function")
        require_chosen(merge(tasks, {"custom": {"function": None}} if chosen else {}), graders.name)
    for calls in (tasks.get("judge", {}), select(tasks, "reference.collect", {})):
        for own_choice in ("cache_dir", "reuse"):
            calls.pop(own_choice, None)
    method = prompts.setting("method") or _usual_method(options.overrides.task)
    # A run that used no feedback is probed for what GOLF would add.
    if options.probe and method.get("algorithm", "golf") not in ("golf", "grpo", "sft", "hindsight"):
        if ".py" in method["algorithm"] and not (options.trust_code or "algorithm" in options.overrides.method):
            raise UserError(f"{prompts.name} names the code {method['algorithm']}. Pass --trust-code to run it.")
        return Overrides(task, tasks, method)
    return Overrides(task, tasks, {key: value for key, value in method.items() if key in SHARED_DEFAULTS})


def _usual_method(task: str | None) -> dict[str, Any]:
    """Returns the method settings that training would use: BLEU, for one, has no pass mark and injects by margin."""
    presets = {file.stem: file for file in Path(golf.config.__file__).with_name("task").glob("*.yaml")}
    return read_yaml(presets[task]).get("method", {}) if task in presets else {}
