"""verl's own defaults: what `method=verl_grpo` takes from them, and where any run departs from them."""

import importlib.util
import json
from collections.abc import Mapping
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml
from omegaconf import DictConfig, OmegaConf

from golf.config.legacy import A, R
from golf.core.settings import leaves
from golf.method.algorithms import Grpo

if TYPE_CHECKING:
    from golf.config.compose import RunConfig

_SIZES = (
    *(f"data.{name}" for name in ("train_batch_size", "max_prompt_length", "max_response_length")),
    *(f"{A}.ppo_mini_batch_size", "data.filter_overlong_prompts"),
    *("trainer.total_epochs", "trainer.total_training_steps"),
)
#: The settings that change what is learnt or measured, and not only how fast.
_SHAPES_THE_RESULT = (
    *(*_SIZES, "data.shuffle", "data.truncation", "data.*_max_samples", "data.apply_chat_template_kwargs"),
    *("algorithm.*", f"{A}.policy_loss.*", f"{A}.clip_ratio*", f"{A}.tau_*", f"{A}.*kl_loss*"),
    *(f"{A}.{name}" for name in ("loss_agg_mode", "entropy_coeff", "ppo_epochs", "shuffle")),
    *(f"{A}.optim.{name}" for name in ("optimizer", "lr*", "weight_decay", "betas", "clip_grad", "min_lr_ratio")),
    *(f"{R}.{name}" for name in ("n", "temperature", "top_p", "top_k", "val_kwargs.*")),
    *(f"actor_rollout_ref.model.{name}" for name in ("lora_rank", "lora_alpha", "target_modules")),
)


@cache
def verl_defaults() -> dict[str, Any]:
    """Returns them by dotted key, with `${...}` left as it is written."""
    verl = importlib.util.find_spec("verl")
    assert verl and verl.origin
    file = Path(verl.origin).parent / "trainer" / "config" / "_generated_ppo_trainer.yaml"
    return dict(leaves(yaml.load(file.read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))))


def shapes_the_result(key: str) -> bool:
    return not key.endswith("_target_") and any(fnmatch(key, pattern) for pattern in _SHAPES_THE_RESULT)


def take_verl_defaults(config: DictConfig, given: Mapping[str, Any]) -> None:
    """Sets what the preset's YAML cannot. Only the user's own data on GPUs is taken to suit verl's sizes."""
    config.data.apply_chat_template_kwargs = {}
    if "lr_scheduler_type" in (optim := config.actor_rollout_ref.actor.optim):  # Megatron's has another name
        optim.lr_scheduler_type = "constant"
    for key in _SIZES if config.hardware == "gpu" and "data.train_files" in given else ():
        OmegaConf.update(config, key, verl_defaults()[key])


def departures(run: "RunConfig") -> str:
    """Lists, a line each, where the run differs from verl's GRPO although the user did not ask for it."""
    config, lines, chosen = run.config, [], []
    if type(run.algorithm) is not Grpo:
        lines.append(f"method={config.method.name}, where verl has GRPO alone")
    if config.task not in ("custom", "env"):
        lines.append("GOLF's graders, in place of verl's default_compute_score")
    if config.trainer.skip_updates_without_signal:
        lines.append("trainer.skip_updates_without_signal=true (verl: false)")
    if config.trainer.max_step_kl:
        lines.append(f"trainer.max_step_kl={config.trainer.max_step_kl} (verl: no bound)")
    for key, theirs in (verl_defaults() | {"algorithm.adv_estimator": "grpo"}).items():
        ours = OmegaConf.select(config, key, default=theirs) if shapes_the_result(key) else theirs
        if (ours := OmegaConf.to_container(ours, resolve=True) if OmegaConf.is_config(ours) else ours) == theirs:
            continue
        if any(f"{key}.".startswith(f"{own}.") or own.startswith(f"{key}.") for own in run.user_keys):
            chosen.append(f"{key.rpartition('.')[2]}={_shown(ours)}")
        else:
            lines.append(f"{key}={_shown(ours)} (verl: {_shown(theirs)})")
    lines += [f"as you set them: {', '.join(chosen)}"] if chosen else []
    lines += [] if config.method.name == "verl_grpo" else ["method=verl_grpo trains as verl does"]
    return "\n".join(lines) or "in nothing"


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), default=str).replace('"', "")
