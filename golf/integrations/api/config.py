"""Training settings under the names of TRL's GRPOConfig, and what each is in the trainer's own config."""

import difflib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from golf.config.hardware import local_gpus
from golf.config.legacy import A, R
from golf.core.errors import UserError
from golf.integrations.api.trl_settings import NEAREST, OTHER_VALUES, WITHOUT_EFFECT, is_off, look_up
from golf.run.wandb_run import wandb_is_asked_for

logger = logging.getLogger(__name__)

_MODEL = "actor_rollout_ref.model"
_NEVER = 10**9  # as a frequency, it leaves only the last step

_KEYS = {
    "run_name": "trainer.experiment_name",
    "seed": "seed",
    "learning_rate": f"{A}.optim.lr",
    "weight_decay": f"{A}.optim.weight_decay",
    "max_grad_norm": f"{A}.optim.clip_grad",
    "num_iterations": f"{A}.ppo_epochs",
    "beta": f"{A}.kl_loss_coef",
    "epsilon": f"{A}.clip_ratio",
    "num_generations": f"{R}.n",
    "temperature": f"{R}.temperature",
    "max_prompt_length": "data.max_prompt_length",
    "max_completion_length": "data.max_response_length",
    "gradient_checkpointing": f"{_MODEL}.enable_gradient_checkpointing",
    "num_train_epochs": "trainer.total_epochs",
    "save_total_limit": "trainer.max_actor_ckpt_to_keep",
    "eval_on_start": "trainer.val_before_train",
}
_OPTIONAL_KEYS = {
    "epsilon_high": f"{A}.clip_ratio_high",
    "delta": f"{A}.clip_ratio_c",
    "entropy_coef": f"{A}.entropy_coeff",
    "sapo_temperature_pos": f"{A}.tau_pos",
    "sapo_temperature_neg": f"{A}.tau_neg",
    "num_generations_eval": f"{R}.val_kwargs.n",
    "top_p": f"{R}.top_p",
    "top_k": f"{R}.top_k",
    "chat_template_kwargs": "data.apply_chat_template_kwargs",
    "shuffle_dataset": "data.shuffle",
    "data_seed": "data.seed",
    "adam_epsilon": f"{A}.optim.override_optimizer_config.eps",
    "project": "trainer.project_name",
    "trust_remote_code": f"{_MODEL}.trust_remote_code",
    "use_liger_kernel": f"{_MODEL}.use_liger",
    "vllm_gpu_memory_utilization": f"{R}.gpu_memory_utilization",
    "vllm_tensor_parallel_size": f"{R}.tensor_model_parallel_size",
    "vllm_max_model_length": f"{R}.max_model_len",
    "vllm_enable_sleep_mode": f"{R}.free_cache_engine",
}
_AGGREGATIONS = {  # by TRL's loss_type
    **dict.fromkeys(("grpo", "sapo"), "seq-mean-token-mean"),
    **dict.fromkeys(("dapo", "bnpo", "cispo"), "token-mean"),
    "dr_grpo": "seq-mean-token-sum-norm",
}
_CHOICES: dict[str, tuple[Any, ...]] = {
    "loss_type": (None, *_AGGREGATIONS),
    "importance_sampling_level": ("token", "sequence"),
    "scale_rewards": (None, True, False, "group", "none"),
    "optim": ("adamw_torch", "adamw_torch_fused"),
    "lr_scheduler_type": ("constant", "constant_with_warmup", "cosine"),
    "save_strategy": ("steps", "epoch", "no"),
    "eval_strategy": ("steps", "epoch", "no"),
}
_COUNTS = (
    *("num_gpus", "num_generations", "per_device_train_batch_size", "gradient_accumulation_steps"),
    *("save_steps", "eval_steps"),
)
_OPTIONAL_COUNTS = ("generation_batch_size", "steps_per_generation")
_LORA_KEYS = {"r": "lora_rank"} | {name: name for name in ("lora_alpha", "target_modules", "exclude_modules")}
_LORA_LABELS = ("task_type", "peft_type", "peft_version", "base_model_name_or_path", "revision", "auto_mapping")


@dataclass(init=False)
class GRPOConfig:
    """Training settings, named as in TRL. One that has no counterpart raises UserError, which names the nearest."""

    output_dir: str = "outputs/run"
    run_name: str | None = None
    seed: int = 0
    report_to: str | Sequence[str] | None = None
    reward_weights: Sequence[float] | None = None

    # Prompts a step = per_device_train_batch_size x gradient_accumulation_steps x (num_gpus - 1) / num_generations.
    num_gpus: int = 1
    num_generations: int = 2
    per_device_train_batch_size: int = 2
    gradient_accumulation_steps: int = 16
    num_iterations: int = 1
    num_train_epochs: int = 1
    max_steps: int = -1  # above 0, it takes the place of num_train_epochs
    max_prompt_length: int = 1024
    max_completion_length: int = 1024  # for a whole episode
    temperature: float = 1.0

    learning_rate: float = 1e-6
    lr_scheduler_type: str = "constant_with_warmup"
    warmup_steps: float = 10  # below 1, a share of all steps
    adam_beta1: float = 0.9
    adam_beta2: float = 0.99
    weight_decay: float = 0.0
    max_grad_norm: float = 0.01
    beta: float = 0.04
    epsilon: float = 0.2
    scale_rewards: bool | str | None = None  # divide advantages by their deviation; None does for GRPO, not for GOLF

    bf16: bool | None = None  # None is bfloat16 on GPUs and float32 on CPUs
    gradient_checkpointing: bool = True
    vllm_gpu_memory_utilization: float | None = None

    save_strategy: str = "steps"  # the last step is always saved
    save_steps: int = 100
    save_total_limit: int | None = None
    save_only_model: bool = False
    eval_strategy: str = "no"
    eval_steps: int = 100
    eval_on_start: bool = False

    per_device_eval_batch_size: int = 8
    eval_accumulation_steps: int | None = None
    logging_steps: int = 1
    use_vllm: bool = True
    log_completions: bool = True

    # None leaves each of these to the run.
    loss_type: str | None = None
    importance_sampling_level: str = "token"
    epsilon_high: float | None = None
    delta: float | None = None
    entropy_coef: float | None = None
    sapo_temperature_pos: float | None = None
    sapo_temperature_neg: float | None = None
    generation_batch_size: int | None = None
    steps_per_generation: int | None = None
    num_generations_eval: int | None = None
    top_p: float | None = None
    top_k: int | None = None
    chat_template_kwargs: Mapping[str, Any] | None = None
    shuffle_dataset: bool | None = None
    data_seed: int | None = None
    optim: str = "adamw_torch"
    adam_epsilon: float | None = None
    warmup_ratio: float | None = None
    project: str | None = None
    trust_remote_code: bool | None = None
    use_cpu: bool | None = None
    use_liger_kernel: bool | None = None
    vllm_tensor_parallel_size: int | None = None
    vllm_max_model_length: int | None = None
    vllm_enable_sleep_mode: bool | None = None

    def __init__(self, output_dir: Any = output_dir, **values: Any) -> None:
        for name, value in {"output_dir": output_dir, **values}.items():
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        known = [setting.name for setting in fields(self)]
        if reason := look_up(WITHOUT_EFFECT, name):
            if name not in known or value != getattr(GRPOConfig, name):
                logger.warning("%s has no effect: %s.", name, reason)
        elif name not in known and not ((nearest := look_up(NEAREST, name)) and is_off(name, value)):
            hint = "".join(f"Did you mean {close}? " for close in difflib.get_close_matches(name, known, 1, 0.8))
            hint = f"The nearest is {nearest}. " if nearest else hint
            raise UserError(f"The config has no {name}. {hint}Give other settings as GRPOEnvTrainer(overrides=[...]).")
        if name in _CHOICES and value not in _CHOICES[name]:
            choices = ", ".join(one for one in _CHOICES[name] if isinstance(one, str))
            raise UserError(f"{name}={value!r} is not supported. Use one of: {choices}. {OTHER_VALUES.get(name, '')}")
        if name == "num_train_epochs" and isinstance(value, float) and value.is_integer():
            value = int(value)
        if (name in _COUNTS or (name in _OPTIONAL_COUNTS and value is not None)) and not (
            type(value) is int and value > 0
        ):
            raise UserError(f"{name}={value!r} must be a whole number above 0.")
        super().__setattr__(name, value)


def get_default_grpo_config(
    run_name: str, num_gpus: int = 1, reward_weights: Sequence[float] | None = None
) -> GRPOConfig:
    args = GRPOConfig(output_dir=f"outputs/{run_name}", run_name=run_name, num_gpus=num_gpus)
    args.reward_weights = reward_weights
    args.num_generations = max(2, 2 * num_gpus - 2)
    args.gradient_accumulation_steps = max(1, 16 // num_gpus)
    args.report_to = "wandb" if wandb_is_asked_for() else None
    return args


def trainer_settings(args: GRPOConfig, method: str, on_gpus: bool) -> dict[str, Any]:
    scales = method in ("grpo", "verl_grpo") if args.scale_rewards is None else args.scale_rewards in (True, "group")
    loggers = [args.report_to] if isinstance(args.report_to, str) else list(args.report_to or ())
    settings = {key: getattr(args, name) for name, key in _KEYS.items()} | {
        **{key: value for name, key in _OPTIONAL_KEYS.items() if (value := getattr(args, name)) is not None},
        **_batch_settings(args),
        **_loss_settings(args),
        f"{A}.use_kl_loss": bool(args.beta),
        f"{A}.optim.betas": [args.adam_beta1, args.adam_beta2],
        f"{A}.optim.lr_warmup_steps": 0 if args.lr_scheduler_type == "constant" else args.warmup_steps,
        "algorithm.norm_adv_by_std_in_grpo": scales,
        "trainer.total_training_steps": args.max_steps if args.max_steps > 0 else None,
        "trainer.save_freq": args.save_steps if args.save_strategy == "steps" else _NEVER,
        "trainer.test_freq": args.eval_steps if args.eval_strategy == "steps" else -1,
        "trainer.logger": list(dict.fromkeys(["console", *(name for name in loggers if name != "none")])),
    }
    if args.lr_scheduler_type == "cosine":
        settings[f"{A}.optim.lr_scheduler_type"] = "cosine"
    if args.save_only_model:
        settings[f"{A}.checkpoint.save_contents"] = ["model"]
    share = args.warmup_steps if 0 < args.warmup_steps < 1 else args.warmup_ratio
    if share is not None and args.lr_scheduler_type != "constant":
        settings |= {f"{A}.optim.lr_warmup_steps": -1, f"{A}.optim.lr_warmup_steps_ratio": share}
    if args.top_k == 0:
        settings[f"{R}.top_k"] = -1
    if args.use_cpu:
        settings["hardware"] = "cpu"
    if on_gpus and (gpus := local_gpus()):
        settings["trainer.n_gpus_per_node"] = min(args.num_gpus, gpus)
    if args.bf16 and not on_gpus:
        logger.warning("bf16 has no effect: a CPU trains in float32.")
    if args.bf16 is False and on_gpus:
        raise UserError("bf16=False is not supported on GPUs, where the run computes in bfloat16.")
    return settings


def lora_settings(peft_config: Any) -> dict[str, Any]:
    from peft import LoraConfig

    if type(peft_config) is not LoraConfig:
        raise UserError(f"peft_config must be a peft.LoraConfig, not a {type(peft_config).__name__}.")
    given, usual = peft_config.to_dict(), LoraConfig().to_dict()
    if dropout := given.pop("lora_dropout"):
        logger.warning(
            "lora_dropout=%s has no effect: verl's FSDP engine builds adapters without dropout, which would also "
            "make the trained policy differ from the one that sampled.",
            dropout,
        )
    for name in sorted(given.keys() - {*_LORA_KEYS, *_LORA_LABELS}):
        if given[name] != usual.get(name):
            raise UserError(f"peft_config.{name}={given[name]!r} is not supported. Set only {', '.join(_LORA_KEYS)}.")
    values = {name: sorted(value) if isinstance(value, set) else value for name, value in given.items()}
    return {f"{_MODEL}.{key}": values[name] for name, key in _LORA_KEYS.items()}


def _loss_settings(args: GRPOConfig) -> dict[str, Any]:
    settings: dict[str, Any] = {f"{A}.loss_agg_mode": _AGGREGATIONS[args.loss_type]} if args.loss_type else {}
    mode = args.loss_type if args.loss_type in ("cispo", "sapo") else None
    if args.importance_sampling_level == "sequence":
        if mode:
            raise UserError(f'loss_type={mode!r} works on tokens here. Set importance_sampling_level="token".')
        mode = "gspo"
    if mode == "cispo":  # TRL caps the ratio at epsilon_high itself, and has no lower bound
        settings |= {f"{A}.clip_ratio_low": 1.0, f"{A}.clip_ratio_high": (args.epsilon_high or 5.0) - 1}
    return settings | ({f"{A}.policy_loss.loss_mode": mode} if mode else {})


def _batch_settings(args: GRPOConfig) -> dict[str, Any]:
    devices = max(1, args.num_gpus - 1)  # In TRL one GPU only samples, and a script must keep its batch size here.
    at_once = args.per_device_train_batch_size * devices
    update = at_once * args.gradient_accumulation_steps
    if args.generation_batch_size and args.steps_per_generation:
        raise UserError("Set generation_batch_size or steps_per_generation, not both.")
    episodes = args.generation_batch_size or at_once * (args.steps_per_generation or args.gradient_accumulation_steps)
    episodes = max(episodes, update)  # several smaller samplings for one update are one of that size
    prompts = max(1, episodes // args.num_generations)
    if episodes % args.num_generations:
        logger.warning(
            "A batch of %d does not hold whole groups of num_generations, so it has %d.",
            episodes,
            prompts * args.num_generations,
        )
    mini_batch = "${data.train_batch_size}" if episodes == update else max(1, update // args.num_generations)
    return {"data.train_batch_size": prompts, f"{A}.ppo_mini_batch_size": mini_batch}
