"""`GRPOEnvTrainer`, which turns its arguments into a run of the one trainer and takes the weights back."""

import json
import logging
import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from golf.config.hardware import detect_hardware
from golf.core.errors import UserError
from golf.core.ownership import is_in_the_way, new_folder, set_aside
from golf.core.settings import format_overrides, parse_overrides
from golf.core.types import DataRow
from golf.envs.base import Environment
from golf.envs.data import rows_of
from golf.envs.single_turn import SingleTurnEnv
from golf.envs.task import WeightedEnv
from golf.integrations.api.config import GRPOConfig, lora_settings, trainer_settings
from golf.integrations.api.models import get_tokenizer
from golf.integrations.api.training_process import TrainingProcess, as_arguments, named_environments, run_on_rank_zero
from golf.rubrics.base import weighted
from golf.run.folder import RunFolder
from golf.tasks.rewards import reward_functions

logger = logging.getLogger(__name__)


class GRPOEnvTrainer:
    """Trains a model on one environment, or a list or dict of them. Rewards and data default to their own.

    With no environment it takes `reward_funcs` and `train_dataset`, as TRL's GRPOTrainer does.
    `overrides` takes any setting of `golf train`, as `key=value` texts or as a dict, and wins over `args`.
    """

    def __init__(
        self,
        model: Any,
        env: Environment | Sequence[Environment] | Mapping[str, Environment] | None = None,
        reward_funcs: Any = None,
        args: GRPOConfig | None = None,
        train_dataset: Any = None,
        eval_dataset: Any = None,
        processing_class: Any = None,
        callbacks: Any = None,
        optimizers: tuple[Any, Any] = (None, None),
        peft_config: Any = None,
        method: str = "grpo",
        overrides: Sequence[str] | Mapping[str, Any] = (),
    ) -> None:
        if callbacks:
            raise UserError("callbacks are not supported, as the run is another process. Follow its metrics.jsonl.")
        if any(part is not None for part in optimizers or ()):
            raise UserError("optimizers are not supported. Choose one with actor_rollout_ref.actor.optim.* overrides.")
        if not isinstance(args, GRPOConfig | None):
            raise UserError("args must come from golf.get_default_grpo_config or golf.GRPOConfig.")
        if getattr(model, "peft_config", None):
            raise UserError("The model has an adapter already. Merge it first, and pass peft_config for a new one.")
        if env is None and reward_funcs is None:
            raise UserError("Give env=, or reward_funcs= and train_dataset=.")
        self.model, self.processing_class = model, processing_class
        self.env, self.reward_funcs = SingleTurnEnv() if env is None else env, reward_funcs
        self.train_dataset, self.eval_dataset = train_dataset, eval_dataset
        self.args, self.method = args or GRPOConfig(), method
        self.metrics: list[dict[str, Any]] = []  # after `train`, one for each step
        self._overrides = as_arguments(overrides)
        self._overridden = {override.key: override.value for override in parse_overrides(self._overrides)}
        self._lora = {} if peft_config is None else lora_settings(peft_config)
        named_environments(self.env)  # for its checks

    def train(self, resume_from_checkpoint: bool | str | os.PathLike[str] | None = None) -> None:
        """Runs the training. Afterwards `model` holds the trained weights, with any LoRA adapter merged in."""
        folder = run_on_rank_zero(lambda: self._process(resume_from_checkpoint).run_in_child())
        # Another node may not share the disk.
        if folder is None or not folder.exists() or self._overridden.get("trainer.val_only"):
            return
        lines = folder / "metrics.jsonl"
        self.metrics = [json.loads(line) for line in lines.read_text().splitlines()] if lines.exists() else []
        if steps := RunFolder(folder).saved_steps():
            self._take_weights(RunFolder(folder).checkpoint(steps[-1]) / "actor")
        else:
            logger.warning("The run saved no checkpoint, so `model` is unchanged.")

    def save_model(self, output_dir: str | os.PathLike[str] | None = None) -> None:
        """Writes `model` and its tokenizer, by default into `final` in the run's folder."""
        if _is_path(self.model):
            raise UserError("There is no model to save yet. Call train() first.")
        folder = Path(output_dir or self._folder() / "final")
        self.model.save_pretrained(folder)
        self._tokenizer().save_pretrained(folder)

    def _process(self, resume: bool | str | os.PathLike[str] | None) -> TrainingProcess:
        args, given = self.args, self._overridden
        if resume and args.save_only_model:
            raise UserError("A run with save_only_model cannot resume: its checkpoints lack the optimiser's state.")
        hardware = given.get("hardware") or ("cpu" if args.use_cpu else detect_hardware())
        method = given.get("method", self.method)
        note = ', which reads no critiques. method="golf", the default of `golf train`, does' * (method == "grpo")
        print(f"golf: GRPOEnvTrainer runs method={method}{note}.", file=sys.stderr, flush=True)
        settings = {
            "task": "env",
            "method": self.method,
            **trainer_settings(args, method, hardware == "gpu"),
            **self._lora,
            "trainer.default_local_dir": self._folder(),
            "trainer.resume_mode": "auto" if resume else "disable",
        }
        if _is_path(resume):
            settings |= {"trainer.resume_mode": "resume_path", "trainer.resume_from_path": resume}
        weighted_envs = self._weighted_envs()
        resumes = given.get("trainer.resume_mode", settings["trainer.resume_mode"]) != "disable"
        settings |= self._model_files(keep=resumes)
        strategies = {"save_freq": args.save_strategy, "test_freq": args.eval_strategy}
        each_epoch = [key for key, when in strategies.items() if when == "epoch" and f"trainer.{key}" not in given]
        ours = format_overrides({key: value for key, value in settings.items() if key not in given})
        return TrainingProcess([*ours, *self._overrides], weighted_envs, each_epoch)

    def _weighted_envs(self) -> list[WeightedEnv]:
        environments = named_environments(self.env)
        validates = self.args.eval_strategy != "no" or self.args.eval_on_start
        validates = validates or any(key.startswith(("trainer.test_freq", "trainer.val_")) for key in self._overridden)
        given: dict[str, list[DataRow]] = {} if validates else {"val": []}
        if self.train_dataset is not None:
            given["train"] = rows_of(self.train_dataset, "train", "train_dataset")
        if self.eval_dataset is not None and validates:
            given["val"] = rows_of(self.eval_dataset, "test", "eval_dataset")
        elif self.eval_dataset is not None:
            logger.warning("eval_dataset has no effect until eval_strategy or eval_on_start is set.")
        for row in (row for rows in given.values() for row in rows):
            if row.fields.get("env") and row.fields["env"] not in environments:
                raise UserError(f"{row.origin}: `env` must be one of {', '.join(environments)}.")
        weighted_envs = []
        for name, environment in environments.items():
            functions = reward_functions(environment.get_rubric() if self.reward_funcs is None else self.reward_funcs)
            data = {split: _rows_for(name, rows) for split, rows in given.items()}
            weighted_envs.append(WeightedEnv(name, environment, weighted(functions, self.args.reward_weights), data))
        return weighted_envs

    def _model_files(self, keep: bool) -> dict[str, Any]:
        """Saves the model for the run and returns its settings. It may have been changed since it was loaded."""
        initial = self._folder() / "initial"
        if _is_path(self.model) and self.processing_class is None:
            return {"actor_rollout_ref.model.path": self.model}
        if not (keep and initial.exists()):  # a resumed run keeps its reference policy
            with RunFolder(self._folder()).locked():
                if is_in_the_way(initial, self._folder()):
                    set_aside(initial, "holds files that this GOLF did not write")
                with new_folder(initial, self._folder()) as partial:
                    self._tokenizer().save_pretrained(partial)
                    if not _is_path(self.model):
                        self.model.save_pretrained(partial)
        if _is_path(self.model):
            return {"actor_rollout_ref.model.path": self.model, "actor_rollout_ref.model.tokenizer_path": initial}
        return {"actor_rollout_ref.model.path": initial}

    def _take_weights(self, actor: Path) -> None:
        from transformers import AutoModelForCausalLM

        from golf.run.merging import load_fsdp_checkpoint, write_model

        if (actor / "fsdp_config.json").exists():
            trained = load_fsdp_checkpoint(actor)
        else:
            with tempfile.TemporaryDirectory(dir=actor) as folder:
                write_model(actor, Path(folder, "merged"), "float32")
                trained = AutoModelForCausalLM.from_pretrained(Path(folder, "merged"))
        if _is_path(self.model):
            self.model, self.processing_class = trained, self._tokenizer()
        else:
            self.model.load_state_dict(trained.state_dict())  # in place, for the script's own `model` too

    def _tokenizer(self) -> Any:
        if self.processing_class is not None:
            return self.processing_class
        return get_tokenizer(str(self.model) if _is_path(self.model) else self.model.name_or_path)

    def _folder(self) -> Path:
        return Path(self._overridden.get("trainer.default_local_dir") or self.args.output_dir).expanduser().absolute()


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _rows_for(environment: str, rows: Sequence[DataRow]) -> list[DataRow]:
    return [row for row in rows if row.fields.get("env") in (environment, None, "")]
