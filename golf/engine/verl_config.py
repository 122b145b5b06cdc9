"""The part of configuring a run that needs verl or the model's own config."""

import copy
import dataclasses
import logging
import math
from typing import Any

import ray
import torch
from hydra.utils import get_class
from omegaconf import DictConfig, OmegaConf
from transformers import AutoConfig
from verl.trainer.ppo.core_algos import ADV_ESTIMATOR_REGISTRY, POLICY_LOSS_REGISTRY
from verl.trainer.ppo.utils import need_critic, need_reference_policy
from verl.utils.config import omega_conf_to_dataclass, validate_config
from verl.utils.import_utils import import_external_libs
from verl.utils.model import get_hf_auto_model_class

from golf.compute import architecture, shared_prefix
from golf.config.checks import REFUSED_ESTIMATORS, longest_row, sequence_parallel_size, uses_own_sampler
from golf.config.compose import RunConfig
from golf.config.hardware import on_cards
from golf.config.overrides import unknown_key
from golf.core.errors import UserError
from golf.core.settings import escaped
from golf.engine import fast_paths
from golf.plan.model_config import logit_setting
from golf.plan.model_shape import model_shape
from golf.plan.plan import Plan

logger = logging.getLogger(__name__)
_REGISTRIES = {
    "algorithm.adv_estimator": ADV_ESTIMATOR_REGISTRY,
    "actor_rollout_ref.actor.policy_loss.loss_mode": POLICY_LOSS_REGISTRY,
}


def check_new_keys(run: RunConfig) -> None:
    """Checks the keys and names that only verl's own classes and registries know."""
    import_external_libs(run.config.actor_rollout_ref.model.external_lib)
    for key, registry in _REGISTRIES.items():
        if (choice := OmegaConf.select(run.config, key)) not in registry:
            known = ", ".join(name for name in registry if name not in REFUSED_ESTIMATORS)
            raise UserError(
                f"{key}={choice} is not supported. Use one of {known}, "
                "or name the module that registers yours in VERL_USE_EXTERNAL_MODULES."
            )
    for key in run.new_verl_keys:
        parent, _, name = key.rpartition(".")
        fields = dataclasses.fields(get_class(OmegaConf.select(run.config, parent)["_target_"]))
        if name not in {field.name for field in fields}:
            raise unknown_key(key, run.config)


def finish(plan: Plan, has_cluster: bool = True) -> None:
    """Turns off the speed-ups that cannot apply or fail a trial, resolves the config and has verl validate it."""
    config = plan.run.config
    model, actor = config.actor_rollout_ref.model, config.actor_rollout_ref.actor
    model_config = AutoConfig.from_pretrained(
        model.hf_config_path or model.path, trust_remote_code=model.trust_remote_code
    )
    model_config.update({key: value for key, value in model.override_config.items() if hasattr(model_config, key)})
    with torch.device("meta"):
        network = get_hf_auto_model_class(model_config).from_config(
            copy.deepcopy(model_config), trust_remote_code=model.trust_remote_code, attn_implementation="eager"
        )

    config.speedups.fused_optimizer &= actor.strategy == "fsdp2" and _is_torch_adamw(actor.optim)
    if config.speedups.shared_prefix and (reason := _shared_prefix_obstacle(config, network)):
        _turn_off(config, "shared_prefix", reason)
    for name, reason in _try_fast_paths(config, model_config).items() if has_cluster else ():
        _turn_off(config, name, reason)
    if config.speedups.shared_prefix:
        model.use_fused_kernels = False  # they replace the model's forward, and ours chunks the log-probs itself
    if actor.strategy != "megatron":
        _keep_rows_apart(config, network)
        if model.use_fused_kernels and (reason := _fused_obstacle(model, network)):
            logger.warning("fused kernels are off, because %s. The update holds a micro-batch's whole logits.", reason)
            model.use_fused_kernels = False
    has_experts = (shape := model_shape(model_config.to_dict())) and shape.experts_per_token
    if uses_own_sampler(config) and (model.lora_adapter_path or (model.lora_rank and has_experts)):
        model.lora.merge = True  # our sampler knows plain adapters on linear layers, and peft all the rest
    if _has_dropout(model_config) or model.lora.dropout:
        config.speedups.reuse_log_probs = False  # the training pass would not give the old policy's log-probs
    if config.speedups.fused_optimizer:
        actor.optim.override_optimizer_config = {"fused": True, **(actor.optim.override_optimizer_config or {})}
    if config.hardware == "cpu" and uses_own_sampler(config):
        config.actor_rollout_ref.rollout.dtype = "bfloat16" if config.precision == "mixed" else "float32"
    if config.hardware == "cpu" and config.precision == "mixed":
        for engine in (actor.fsdp_config, config.actor_rollout_ref.ref.fsdp_config, config.critic.fsdp):
            engine.mixed_precision.autocast = True  # read by our engines
    for role in (actor, config.critic):
        role.optim.total_training_steps = plan.total_steps
    config.merge_with(escaped(OmegaConf.to_container(config, resolve=True)))  # `resolve` would drop the escapes
    validate(config)


def validate(config: DictConfig) -> None:
    try:
        validate_config(config, use_reference_policy=need_reference_policy(config), use_critic=need_critic(config))
        omega_conf_to_dataclass(config.actor_rollout_ref.rollout)
    except Exception as error:  # verl asserts, and Hydra wraps what the config classes raise
        raise UserError(f"verl refuses this config: {error.__cause__ or error}") from None


def _turn_off(config: DictConfig, speedup: str, reason: str) -> None:
    logger.warning("speedups.%s is off, because %s. The run takes the plain path.", speedup, reason)
    config.speedups[speedup] = False


def _try_fast_paths(config: DictConfig, model_config: Any) -> dict[str, str]:
    names = [name for name in ("shared_prefix", "fused_optimizer") if config.speedups[name]]
    trusted = config.actor_rollout_ref.model.trust_remote_code
    if not (names and on_cards(config)):
        return fast_paths.failures(model_config, names, "cpu", trusted)
    # In a process of its own, which gives the card back whole.
    trial = ray.remote(num_gpus=1, max_calls=1, max_retries=0)(fast_paths.failures)
    try:
        return ray.get(trial.remote(model_config, names, "cuda", trusted))
    except ray.exceptions.RayError as error:
        return dict.fromkeys(names, f"the process that tried it ended with {type(error).__name__}")


def _shared_prefix_obstacle(config: DictConfig, network: Any) -> str | None:
    strategy = config.actor_rollout_ref.actor.strategy
    if strategy != "fsdp2":
        return f"it needs fsdp2, not {strategy}"
    if sequence_parallel_size(config) > 1:
        return "sequence parallelism cuts packs apart"
    return shared_prefix.obstacle(network)


def _keep_rows_apart(config: DictConfig, network: Any) -> None:
    """Takes the attention that the model needs, and batches in which no row can change another."""
    roles, attention = config.actor_rollout_ref, config.actor_rollout_ref.model.override_config
    usual = attention.get("attn_implementation", "flash_attention_2") in ("sdpa", "flash_attention_2")
    if is_eager := usual and (architecture.needs_eager_attention(network) or not network._supports_sdpa):
        attention.attn_implementation = "eager"
    rope_changes = longest_row(config) > (architecture.rope_changes_at(network) or math.inf)
    if roles.model.use_remove_padding and (is_eager or rope_changes or architecture.has_other_layers(network)):
        logger.warning("use_remove_padding is off, because this model's layers cannot tell packed rows apart.")
        roles.model.use_remove_padding = config.critic.model.use_remove_padding = False
    if rope_changes:
        logger.warning("each micro-batch is one row, because a long row changes this model's rotary frequencies.")
        roles.actor.use_dynamic_bsz, roles.actor.ppo_micro_batch_size_per_gpu = False, 1
        roles.rollout.log_prob_micro_batch_size_per_gpu = roles.ref.log_prob_micro_batch_size_per_gpu = 1
        config.critic.ppo_micro_batch_size_per_gpu = 1


def _fused_obstacle(model: DictConfig, network: Any) -> str | None:
    """verl's fused kernels multiply by `lm_head.weight`, and so skip anything else that a model does to its logits."""
    if setting := logit_setting(network.config.get_text_config().to_dict()):
        return f"they would ignore the model's {setting}"
    if model.lora_rank and "lm_head" in str(model.target_modules):
        return "they would ignore LoRA on lm_head"
    if not (hasattr(network, "model") and hasattr(network, "lm_head")):
        return f"they do not know the layout of {network.config.model_type} models"
    return None if network.lm_head.bias is None else "they would ignore the bias of lm_head"


def _has_dropout(model_config: Any) -> bool:
    return any(value for key, value in model_config.to_dict().items() if key.endswith(("dropout", "pdrop")))


def _is_torch_adamw(optim: DictConfig) -> bool:
    return (optim.optimizer_impl, optim.optimizer) == ("torch.optim", "AdamW")
