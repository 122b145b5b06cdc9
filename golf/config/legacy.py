"""The keys of the paper's code, a fork of verl 0.5, and those of verl's SFT trainer, in our terms."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from fnmatch import fnmatch
from typing import Any

from golf.core.errors import UserError
from golf.core.settings import Override
from golf.run.upgrades import SFT_ONLY, own_name

A, R = "actor_rollout_ref.actor", "actor_rollout_ref.rollout"

_RENAMED = {
    "data.num_off_policy_targets": "method.scaffolds_per_group",
    f"{R}.n_prefix": "method.scaffolds_per_group",
    f"{R}.train_refiner_mode": "method.train_refinements",
    f"{R}.injection_strategy": "method.injection",
    f"{R}.success_threshold": "method.success_threshold",
    f"{R}.prefix_reward_weight_alpha": "method.scaffold_weight",
    f"{R}.prefix_reward_weight_beta": "method.sample_weight",
    f"{A}.grad_clip": f"{A}.optim.clip_grad",  # still in verl's config, but its engines read the other
    "critic.grad_clip": "critic.optim.clip_grad",
    "reward_model.enable": "reward.reward_model.enable",
    "ray_init.num_cpus": "ray_kwargs.ray_init.num_cpus",
    "trainer.profile_steps": "global_profiler.steps",
}

_WITHOUT_EFFECT = [
    *(f"data.{name}" for name in ("max_available_targets", "reward_impl_version", "val_reward_impl_version")),
    *(f"{A}.{name}" for name in ("off_policy_normalize", "off_policy_loss_impl", "*.grad_offload")),
    *(f"{R}.{name}" for name in ("max_prefix_len", "prefix_share_across_samples", "prefix_strategy", "mode")),
    *(f"{R}.{name}" for name in ("min_prefix_ratio", "max_prefix_ratio", "num_targets_from_critique")),
    *(f"{R}.critique_refiner.{name}" for name in ("critique_key", "refine_temperature", "refine_top_p")),
    *(f"reward_model.{name}" for name in ("reward_kwargs*", "off_policy_reward_manager", "val_reward_manager")),
    *(f"reward_model.{name}" for name in ("compute_score_name", "reward_manager_shaping_function_name")),
    *(f"reward_model.{name}" for name in ("repetition_penalty", "format_mode", "format_coefficient")),
    "reward_model.launch_reward_fn_async",
    "actor_rollout_ref.ref.use_ref",
    "trainer.use_legacy_worker_impl",
    *SFT_ONLY,
]

Settings = dict[str, Any]


def _one_of(**choices: Settings | None) -> Callable[[Any], Settings | None]:
    return lambda value: choices[str(value)]


def _shaping(value: Any) -> Settings:
    if saturating := re.fullmatch(r"p_div_p_(\d*\.?\d+)", str(value)):
        return {"method.shaping": "saturating", "method.shaping_constant": float(saturating[1])}
    names = {"no_reshape": "none", "None": "none"} | {name: name for name in ("none", "logp", "square_root", "pow")}
    return {"method.shaping": names[str(value)]}


_NO_CLIP = {f"{A}.clip_ratio_{side}": 1e9 for side in ("low", "high", "c")}
_MANAGERS = _one_of(naive=None, prime=None, batch=None, dapo=None)

# Each gives settings, or None if the value has no effect. A KeyError refuses the value. Later entries win.
_TRANSLATED: dict[str, Callable[[Any], Settings | None]] = {
    f"{R}.use_critique_refiner": lambda value: {} if value else {"method": "grpo"},
    f"{R}.critique_refiner.critique_type": lambda value: (
        {"tasks.math.critique": value} if value in ("simple", "answer", "hint") else None
    ),
    f"{R}.critique_refiner.aggregate_only_wrong": lambda value: {"method.show_passed_attempts": not value},
    f"{R}.critique_refiner.refine_type": _one_of(aggregated={}),
    f"{R}.target_selection_strategy": _one_of(
        best_k={"method.selection": "best"}, random={"method.selection": "random"}
    ),
    f"{A}.off_policy_reshape": _shaping,
    f"{A}.use_off_policy_loss": lambda value: {} if value else {"method.shaping": "ppo"},
    f"{A}.use_sft_multitask_loss": lambda value: {"method.shaping": "likelihood"} if value else {},
    f"{A}.loss_remove_clip": lambda value: _NO_CLIP if value else {},
    f"{A}.loss_remove_token_mean": lambda value: {
        f"{A}.loss_agg_mode": "seq-mean-token-sum-norm" if value else "token-mean"
    },
    "reward_model.reward_manager": _MANAGERS,
    "reward.reward_manager.name": _MANAGERS,
    "trainer.remove_previous_ckpt_in_save": lambda value: {"trainer.max_actor_ckpt_to_keep": 1} if value else {},
}


def translate(overrides: Sequence[Override]) -> tuple[list[Override], list[str]]:
    """Returns the overrides to apply, and the keys that have no effect."""
    kept, ignored, given = [], [], {}
    reward_function = {}
    for override in overrides:
        key = override.key
        if found := re.fullmatch(r"(?:reward\.)?custom_reward_function\.(path|name|reward_kwargs)(\..+)?", key):
            if found[1] == "reward_kwargs":
                kept.append(replace(override, key=f"tasks.custom.kwargs{found[2] or ''}"))
            else:
                reward_function[found[1]] = override.value
        elif key in _TRANSLATED:
            given[key] = override.value
        elif any(fnmatch(key, pattern) for pattern in _WITHOUT_EFFECT):
            ignored.append(key)
        else:
            kept.append(replace(override, key=_RENAMED.get(key) or own_name(key)))

    for key in filter(given.__contains__, _TRANSLATED):
        try:
            settings = _TRANSLATED[key](given[key])
        except KeyError:
            raise UserError(f"{key}={given[key]} is not supported. docs/configuration.md lists the values.") from None
        ignored += [key] if settings is None else []
        kept += [Override(*setting) for setting in (settings or {}).items()]
    if reward_function.get("path"):
        function = f"{reward_function['path']}:{reward_function.get('name') or 'compute_score'}"
        kept.append(Override("tasks.custom.function", function))
    return kept, ignored
