"""From the command line's overrides to one checked config."""

import copy
import dataclasses
import importlib.util
import logging
import os
import pickle
import re
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple, cast

from hydra import compose, initialize_config_dir
from omegaconf import DictConfig, OmegaConf

from golf.config import checks, legacy
from golf.config.asynchronous import check_asynchronous, fill_in_asynchronous
from golf.config.feedback import check_feedback, with_method_of_log
from golf.config.hardware import check_parallel_sizes, detect_hardware, has_bfloat16_units, local_gpus
from golf.config.legacy import A, R
from golf.config.methods import build_algorithm, expand_method, method_section, without_foreign_keys
from golf.config.one_card import apply_starter, choose_starter
from golf.config.overrides import apply_override
from golf.config.resuming import earlier_config, keep_earlier_defaults
from golf.config.verl_defaults import take_verl_defaults
from golf.core.errors import UserError
from golf.core.settings import Override, build_settings, check_secrets, config_errors, escaped, parse_overrides
from golf.data.records import column_name
from golf.judging.refiner import RefinerSettings
from golf.method.algorithm import Algorithm
from golf.run.models import model_folder
from golf.tasks.settings import EnvSettings, TaskSettings, environment_setting, task_settings
from golf.tasks.table import BUILT_IN_TASKS, TASKS

logger = logging.getLogger(__name__)
_FOLDER = Path(__file__).parent
_SFT_ROWS_A_GPU = 32  # BLEUBERI's 4 rows x 8 accumulated batches
USUAL_COLUMNS = {"prompt_key": "prompt", "reward_fn_key": "data_source"}
_CHOOSE_FILES = ("task", "method", "hardware", "model_engine", "starter")
_ENVIRONMENTS_FOR_QUESTIONS = {"simple", "math", "doublecheck", "code", "tool"}  # the math starter data suits them
#: What `_fill_in` chooses from other settings, unless the user has set it.
FILLED_IN = (
    *(f"{A}.{name}" for name in ("ppo_max_token_len_per_gpu", "ppo_mini_batch_size", "use_dynamic_bsz")),
    *(f"{R}.{name}" for name in ("max_model_len", "load_format", "tensor_model_parallel_size")),
    *("trainer.total_training_steps", "trainer.experiment_name", "trainer.max_step_kl", "tasks.math.critique"),
    *(f"{R}.checkpoint_engine.{name}" for name in ("backend", "custom_backend_module")),
    *(f"{R}.n_gpus_per_node", "algorithm.rollout_correction.rollout_is"),
    *(f"{A}.fsdp_config.{part}_offload" for part in ("param", "optimizer")),  # by the plan
)


@dataclasses.dataclass(frozen=True)
class RunConfig:
    config: DictConfig  # verl's, with our keys beside its own
    algorithm: Algorithm
    tasks: TaskSettings
    user_keys: frozenset[str]
    new_verl_keys: Sequence[str]  # not in verl's YAML, so only its config classes can check them
    recipe_files: Sequence[Path]  # what `golf data` must have prepared
    refiner: RefinerSettings = dataclasses.field(default_factory=RefinerSettings)

    @cached_property
    def renamed_columns(self) -> dict[str, str]:
        data = self.config.data
        return {key: column_name(str(data[key])) for key, usual in USUAL_COLUMNS.items() if data[key] != usual}

    @property
    def needs_verl_to_check(self) -> bool:
        """False for our own settings on a CPU, which verl is known to take. Importing it costs seconds."""
        theirs = [key for key in self.user_keys if key.startswith(("actor_rollout_ref.", "algorithm.", "critic."))]
        return self.config.hardware == "gpu" or bool(self.new_verl_keys or {*theirs} - {"actor_rollout_ref.model.path"})


class Composed(NamedTuple):
    """A config before its checks."""

    config: DictConfig
    given: dict[str, Any]
    ignored: list[str]
    new_verl_keys: list[str]
    recipe_files: list[Path]


def compose_run(arguments: Sequence[str]) -> RunConfig:
    return compose_overrides(parse_overrides(arguments))


def compose_unchecked(overrides: Sequence[Override], resuming: bool = True) -> Composed:
    """With `resuming`, a run that its folder already holds keeps some of its settings."""
    overrides, ignored = legacy.translate([*map(_with_environments, expand_method(with_method_of_log(overrides)))])
    given = {override.key: override.value for override in overrides}
    groups = _choose_groups(given)
    if groups["task"] == "custom" and given.get("task", "custom") != "custom":
        overrides.append(Override("tasks.custom.function", given["task"]))
    overrides = [override for override in overrides if override.key not in _CHOOSE_FILES]

    defaults = _compose_groups(groups, given)
    overrides = without_foreign_keys(overrides, defaults.method)
    recipe_files = _place_recipe_files(defaults, given) if "recipe" in groups else []
    config = copy.deepcopy(defaults)
    new_verl_keys = _apply(config, overrides, given)
    checks.check_card_settings(config)
    if (starter := choose_starter(config, given, earlier_config(config.trainer))) != "none":
        config = defaults
        config.starter = starter
        apply_starter(config, starter, given)
        _apply(config, overrides, given)
        if "starter" not in given:
            logger.info(
                "one card and no model named, so this run uses starter=%s, with %s. starter=none gives the recipe.",
                *(starter, config.actor_rollout_ref.model.path),
            )
    if resuming:
        keep_earlier_defaults(config, given)
    return Composed(config, given, ignored, new_verl_keys, recipe_files)


@config_errors()
def compose_overrides(overrides: Sequence[Override]) -> RunConfig:
    config, given, ignored, new_verl_keys, recipe_files = compose_unchecked(overrides)
    check_secrets(cast(dict[str, Any], OmegaConf.to_container(config, resolve=True)))
    algorithm = build_algorithm(cast(dict[str, Any], OmegaConf.to_container(config.method, resolve=True)))
    tasks = task_settings(cast(dict[str, Any], OmegaConf.to_container(config.tasks, resolve=True)))
    refiner = build_settings(RefinerSettings, cast(dict[str, Any], OmegaConf.to_container(config.refiner)), "refiner")
    checks.check(config, algorithm)
    check_asynchronous(config)
    ignored = [*ignored, *check_feedback(config, algorithm, tasks, given)]
    if algorithm.injects and "bleu_rm" in tasks.reference.rewards:
        raise UserError(
            "bleu_rm is relative to its group, so it cannot compare refinements with attempts. "
            "Use method=grpo, or tasks.reference.rewards=[bleu,rm]."
        )
    check_parallel_sizes(config, given)
    if ignored := [*ignored, *checks.without_effect(config, algorithm, given)]:
        logger.warning("these settings have no effect on this run: %s", ", ".join(dict.fromkeys(ignored)))
    return RunConfig(config, algorithm, tasks, frozenset(given), new_verl_keys, recipe_files, refiner)


def _apply(config: DictConfig, overrides: Sequence[Override], given: dict[str, Any]) -> list[str]:
    """Returns the keys that are new to verl's config classes."""
    new_verl_keys = [override.key for override in overrides if apply_override(config, override)]
    _fill_in(config, given)
    return new_verl_keys


def listed(value: Any) -> list[str]:
    """verl takes one file or a list of them."""
    return [] if value is None else [str(item) for item in (value if OmegaConf.is_list(value) else [value])]


def _with_environments(override: Override) -> Override:
    key, value = environment_setting(override.key, override.value)
    return dataclasses.replace(override, key=key, value=value)


def _choose_groups(given: dict[str, Any]) -> dict[str, str]:
    environments = given.get("tasks.env.use")
    usual = "bleu" if given.get("method") == "sft" else "math"
    task = str(given.get("task", "env" if environments else "custom" if given.get("tasks.custom.function") else usual))
    if usual == "bleu" and task != "bleu":
        raise UserError(
            f"supervised training cannot use task={task}: it takes the data of task=bleu. Leave `task` out."
        )
    if environments and task != "env":
        raise UserError(
            f"task={task} and env= exclude each other. To mix them, set tasks.sources.<data_source>={task}."
        )
    names_a_card = given.get("trainer.gpu_memory_gib") is not None or (given.get("starter") or "none") != "none"
    hardware = str(given.get("hardware") or ("gpu" if names_a_card else detect_hardware()))
    if hardware not in ("cpu", "gpu"):
        raise UserError(f"there is no hardware={hardware}. Choose from cpu, gpu.")
    if (task := "custom" if ".py:" in task else task) not in (*TASKS, "env"):
        raise UserError(
            f"there is no task={task}. Choose from {', '.join(BUILT_IN_TASKS)}, feedback, env, or path.py:name."
        )
    groups = {"task": task, "method": str(given.get("method", "golf")), "hardware": hardware}
    if (_FOLDER / "tuning" / f"{groups['method']}_{hardware}.yaml").exists():
        groups["tuning"] = f"{groups['method']}_{hardware}"

    engine = "megatron" if given.get(f"{A}.strategy") == "megatron" else given.get("model_engine", "dp")
    if engine not in ("dp", "megatron"):
        raise UserError(f"model_engine={engine} is not supported. Use dp (FSDP) or megatron.")
    groups |= {"model_engine": engine, "backend": "megatron" if engine == "megatron" else f"fsdp_{hardware}"}

    own_files = [given[key] for key in ("data.train_files", "data.val_files") if given.get(key)]
    if not (_FOLDER / ("recipe" if hardware == "gpu" else "starter") / f"{task}.yaml").exists():
        if "data.train_files" not in given:
            raise UserError("this task brings no data, so it needs data.train_files=<file>")
    elif hardware == "gpu":
        groups["recipe"] = task
    elif task == "env" and not own_files and _brings_data(environments or (), given):
        pass
    elif all(str(files).startswith("starter:") for files in own_files):
        groups["starter"] = task
    elif "data.train_files" not in given and task != "env":
        raise UserError("data.val_files is set but data.train_files is not. Name the training data too.")
    return groups


def _brings_data(environments: Sequence[str], given: dict[str, Any]) -> bool:
    built_in = bool(environments) and set(environments) <= _ENVIRONMENTS_FOR_QUESTIONS
    return not built_in or any(key.startswith("tasks.env.kwargs.") and key.endswith("dataset") for key in given)


@cache  # reading a config file composes several times, and Hydra is slow
def _pickled_composition(groups: tuple[tuple[str, str], ...]) -> bytes:
    verl = importlib.util.find_spec("verl")  # found, not imported, which would take seconds
    assert verl and verl.origin
    search_path = f"hydra.searchpath=['file://{Path(verl.origin).parent}/trainer/config']"
    with initialize_config_dir(str(_FOLDER), version_base=None):
        config = compose("train", [search_path, *(f"{group}={choice}" for group, choice in groups)])
    OmegaConf.set_struct(config, False)
    return pickle.dumps(config)


def _compose_groups(groups: dict[str, str], given: dict[str, Any]) -> DictConfig:
    config = pickle.loads(_pickled_composition(tuple(groups.items())))
    config.task = groups["task"]
    config.starter = "none"  # the one for a card; Hydra's group of that name suits the CPU's starter data
    config.method = method_section(given, config.method)
    config.tasks = OmegaConf.merge(dataclasses.asdict(TaskSettings()), config.get("tasks", {}))
    config.refiner = dataclasses.asdict(RefinerSettings())
    if groups["method"] == "verl_grpo":
        take_verl_defaults(config, given)
    optimiser = config.actor_rollout_ref.actor.optim
    if groups["backend"] == "megatron" and "lr_scheduler_type" in optimiser:
        optimiser.lr_decay_style = optimiser.pop("lr_scheduler_type")
    if groups["backend"] == "fsdp_gpu" and not importlib.util.find_spec("flash_attn"):
        # Without flash-attention, packed rows would need one dense mask over the whole micro-batch.
        config.actor_rollout_ref.model.override_config.attn_implementation = "sdpa"
        config.actor_rollout_ref.model.use_remove_padding = False
    return config


def project_root() -> Path:
    return Path(os.environ.get("PROJECT_ROOT") or ".").expanduser().absolute()


def _place_recipe_files(config: DictConfig, given: dict[str, Any]) -> list[Path]:
    needed = []
    for key in ("train_files", "val_files"):
        files = [project_root() / name for name in config.data[key]]
        if "data.train_files" in given:  # the recipe's test set belongs to the recipe's training set
            files = []
        config.data[key] = [escaped(str(file)) for file in files] or None
        needed += [] if f"data.{key}" in given else files
    return needed


def _fill_in(config: DictConfig, given: dict[str, Any]) -> None:
    """Sets what follows from other settings, unless the user has."""
    data, trainer = config.data, config.trainer
    model, actor, rollout = (config.actor_rollout_ref[name] for name in ("model", "actor", "rollout"))

    def default(key: str, value: Any) -> None:
        if given.get(key) is None:
            OmegaConf.update(config, key, value)

    if not data.train_files and config.task != "env":
        raise UserError("data.train_files is empty. Name a file, or leave it unset for the task's own data.")
    if config.precision == "auto":
        config.precision = "mixed" if has_bfloat16_units() else "float32"
    _place_model(model)
    if isinstance(trainer.logger, str) or trainer.logger is None:
        trainer.logger = listed(trainer.logger)
    if "trainer.total_epochs" in given:
        default("trainer.total_training_steps", None)
    if is_supervised := config.method.algorithm == "sft":
        _fill_in_supervised(config, default)
    if all(type(size) is int for size in (data.max_prompt_length, data.max_response_length, data.train_batch_size)):
        if config.hardware == "gpu":
            default(f"{A}.ppo_max_token_len_per_gpu", 2 * checks.longest_row(config))
            default(f"{R}.max_model_len", checks.longest_row(config))
        elif config.task == "env" or is_supervised:  # a row that fills the limits must fit into one micro-batch
            longest = checks.longest_row(config)
            default(f"{A}.ppo_max_token_len_per_gpu", max(actor.ppo_max_token_len_per_gpu or 0, longest))
        default(f"{A}.ppo_mini_batch_size", min(actor.ppo_mini_batch_size or 0, data.train_batch_size))
    if given.get(f"{A}.ppo_micro_batch_size_per_gpu"):
        default(f"{A}.use_dynamic_bsz", False)
    if not actor.use_dynamic_bsz:
        for key in (f"{R}.log_prob", "actor_rollout_ref.ref.log_prob", "critic.ppo"):
            default(f"{key}_micro_batch_size_per_gpu", actor.ppo_micro_batch_size_per_gpu)
    actor.loss_scale_factor = actor.loss_scale_factor or data.max_response_length  # verl would use the padded width
    if config.hardware == "cpu" and rollout.name == "vllm":
        default(f"{R}.load_format", "dummy")
    if (config.task, config.method.algorithm, config.tasks.math.critique) == ("math", "golf_plus", "answer"):
        default("tasks.math.critique", "simple")  # it imitates what passes, so a solution must not be told its result
    if actor.strategy != "fsdp2":
        default("trainer.max_step_kl", None)
    if config.hardware == "gpu" and checks.uses_own_sampler(config):
        # Each card holds a whole copy, read from the files.
        default(f"{R}.tensor_model_parallel_size", 1)
        default(f"{R}.load_format", "auto")
    fill_in_asynchronous(config, default)

    source = (listed(data.train_files) or [Path(str(config.tasks.env.kwargs.get("dataset", "own"))).name])[0]
    task = "-".join([config.task, *EnvSettings(listed(config.tasks.env.use)).names])
    starter = "" if config.starter == "none" else f"_{config.starter}"
    recipe = "sft" if is_supervised else f"{task}_{config.method.name}{starter}"
    default("trainer.experiment_name", _run_name(recipe, source, config.seed))
    _place_run_folder(trainer, model.path)


def _fill_in_supervised(config: DictConfig, default: Callable[[str, Any], None]) -> None:
    data, trainer = config.data, config.trainer
    checks.check_counts(config, ["method.max_length"], ())
    default("data.max_prompt_length", config.method.max_length - 1)
    default("data.max_response_length", config.method.max_length)
    default("data.filter_overlong_prompts", data.truncation != "error")
    if data.train_batch_size is None:
        data.train_batch_size = _SFT_ROWS_A_GPU * (trainer.n_gpus_per_node or local_gpus() or 1) * (trainer.nnodes or 1)
    for key in ("save_freq", "test_freq"):  # the last step always is
        trainer[key] = trainer[key] if (trainer[key] or 0) > 0 else 10**9


def _run_name(recipe: str, source: str, seed: int) -> str:
    data_name = "starter" if source.startswith("starter:") else Path(source).name.partition(".")[0]
    return re.sub(r"[^\w.-]+", "-", f"{recipe}_{data_name}_seed{seed}")


def _place_model(model: DictConfig) -> None:
    """Makes a local model's path absolute, since workers on other nodes start in other folders."""
    path = model_folder(str(model.path))
    if Path(path).expanduser().is_dir():
        path = str(Path(path).expanduser().absolute())
    if "${" in path:  # verl resolves its model config more than once
        raise UserError(f"verl cannot load {path}, since it fills in `${{`. Name a link to it whose path has none.")
    model.path = path


def _place_run_folder(trainer: DictConfig, model_path: str) -> None:
    folder = project_root() / "GOLF" / "checkpoints" / Path(model_path).name / "golf" / str(trainer.experiment_name)
    trainer.default_local_dir = escaped(str(Path(trainer.default_local_dir or folder).expanduser().absolute()))
