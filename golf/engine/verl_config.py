"""The part of configuring a run that needs verl or the model's own config."""

import copy
import dataclasses
import logging
from typing import Any

import torch
from hydra.utils import get_class
from omegaconf import DictConfig, OmegaConf
from transformers import AutoConfig
from verl.trainer.ppo.core_algos import ADV_ESTIMATOR_REGISTRY, POLICY_LOSS_REGISTRY
from verl.trainer.ppo.utils import need_critic, need_reference_policy
from verl.utils.config import omega_conf_to_dataclass, validate_config
from verl.utils.import_utils import import_external_libs
from verl.utils.model import get_hf_auto_model_class

from golf.compute import shared_prefix
from golf.config.checks import REFUSED_ESTIMATORS, sequence_parallel_size, uses_own_sampler
from golf.config.compose import RunConfig
from golf.config.overrides import unknown_key
from golf.core.errors import UserError
from golf.core.settings import escaped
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


def finish(plan: Plan) -> None:
    """Turns off the speed-ups that cannot apply, resolves the config and puts it through verl's validation."""
    config = plan.run.config
    model, actor = config.actor_rollout_ref.model, config.actor_rollout_ref.actor
    model_config = AutoConfig.from_pretrained(
        model.hf_config_path or model.path, trust_remote_code=model.trust_remote_code
    )
    model_config.update({key: value for key, value in model.override_config.items() if hasattr(model_config, key)})

    if config.speedups.shared_prefix and (reason := _shared_prefix_obstacle(config, model_config)):
        logger.warning("speedups.shared_prefix is off, because %s. Each answer is a row of its own.", reason)
        config.speedups.shared_prefix = False
    if config.speedups.shared_prefix:
        model.use_fused_kernels = False  # they replace the model's forward, and ours chunks the log-probs itself
    if model.use_fused_kernels and actor.strategy != "megatron" and (reason := _fused_obstacle(model, model_config)):
        logger.warning("fused kernels are off, because %s. The update holds a micro-batch's whole logits.", reason)
        model.use_fused_kernels = False
    has_experts = (shape := model_shape(model_config.to_dict())) and shape.experts_per_token
    if uses_own_sampler(config) and (model.lora_adapter_path or (model.lora_rank and has_experts)):
        model.lora.merge = True  # our sampler knows plain adapters on linear layers, and peft all the rest
    if _has_dropout(model_config) or model.lora.dropout:
        config.speedups.reuse_log_probs = False  # the training pass would not give the old policy's log-probs
    if config.speedups.fused_optimizer and actor.strategy == "fsdp2" and _is_torch_adamw(actor.optim):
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


def _shared_prefix_obstacle(config: DictConfig, model_config: Any) -> str | None:
    strategy = config.actor_rollout_ref.actor.strategy
    if strategy != "fsdp2":
        return f"it needs fsdp2, not {strategy}"
    if sequence_parallel_size(config) > 1:
        return "sequence parallelism cuts packs apart"
    return shared_prefix.obstacle(model_config)


def _fused_obstacle(model: DictConfig, model_config: Any) -> str | None:
    """verl's fused kernels multiply by `lm_head.weight`, and so skip anything else that a model does to its logits."""
    if setting := logit_setting(model_config.get_text_config().to_dict()):
        return f"they would ignore the model's {setting}"
    if model.lora_rank and "lm_head" in str(model.target_modules):
        return "they would ignore LoRA on lm_head"
    with torch.device("meta"):
        network = get_hf_auto_model_class(model_config).from_config(
            copy.deepcopy(model_config), trust_remote_code=model.trust_remote_code, attn_implementation="eager"
        )
    if not (hasattr(network, "model") and hasattr(network, "lm_head")):
        return f"they do not know the layout of {model_config.model_type} models"
    return None if network.lm_head.bias is None else "they would ignore the bias of lm_head"


def _has_dropout(model_config: Any) -> bool:
    return any(value for key, value in model_config.to_dict().items() if key.endswith(("dropout", "pdrop")))


def _is_torch_adamw(optim: DictConfig) -> bool:
    return (optim.optimizer_impl, optim.optimizer) == ("torch.optim", "AdamW")
