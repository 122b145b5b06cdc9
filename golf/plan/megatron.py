"""Refuses a Megatron run that would not start, or that would train another model than the one it samples from.

verl builds Megatron's model through mbridge, which copies a few fields of the model's config and drops the others
without a word. What this file says of it holds for the release that the `megatron` extra pins.
"""

import functools
import math
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from importlib import metadata
from importlib.util import find_spec
from typing import Any

from omegaconf import DictConfig, OmegaConf
from packaging.specifiers import SpecifierSet

from golf.config.checks import uses_critic
from golf.core.errors import UserError
from golf.plan.driver import find_driver

# As in the `megatron` extra. Later releases of megatron-core drop modules that verl imports.
VERSIONS = {"megatron-core": ">=0.16,<0.19", "mbridge": "==0.15.1"}
_MODULES = {"megatron": "megatron-core", "mbridge": "mbridge", "transformer_engine": "transformer-engine"}
_HOW_TO_INSTALL = "Start the run with a launcher in exp_scripts/, or run `python3 scripts/install.py megatron`."

# The architectures whose bridge has been compared with Transformers' model, and those that have only a bridge.
COMPARED = ("llama", "qwen2", "qwen3", "qwen2_moe", "qwen3_moe", "mixtral")
NOT_COMPARED = ("mimo", "glm4_moe", "qwen2_5_vl", "glm4v", "glm4v_moe", "internvl_chat")
BROKEN = ("deepseek_v3", "gemma3")  # their bridges read fields that Transformers 5 has moved
ROUTES_BEFORE_TOP_K = {"qwen2_moe": True, "qwen3_moe": False, "mixtral": True}  # mbridge's moe_router_pre_softmax

_MODEL = "actor_rollout_ref.model"
_ENGINE = "actor_rollout_ref.actor.megatron"
_TENSOR, _PIPELINE, _CONTEXT = "tensor_model_parallel_size", "pipeline_model_parallel_size", "context_parallel_size"
_VIRTUAL, _EXPERT = "virtual_pipeline_model_parallel_size", "expert_model_parallel_size"
_EXPERT_TENSOR = "expert_tensor_parallel_size"
_UNEVEN_STAGES = (
    *("num_layers_in_first_pipeline_stage", "num_layers_in_last_pipeline_stage", "pipeline_model_parallel_layout"),
    *("account_for_embedding_in_pipeline_split", "account_for_loss_in_pipeline_split"),
)
_FSDP_ONLY = {
    "use_liger": False,
    "enable_activation_offload": False,
    "tiled_mlp.enabled": False,
    "enable_gradient_checkpointing": True,
}


def check_megatron(config: DictConfig, model_config: Mapping[str, Any]) -> list[str]:
    """Raises for a Megatron run that would fail or be wrong, and returns notes on what could not be checked.

    `model_config` is the model's config.json, with `override_config` applied, in Transformers 4's or 5's layout.
    """
    if config.actor_rollout_ref.actor.strategy != "megatron":
        return []
    engine = config.actor_rollout_ref.actor.megatron
    notes = []
    _check_lora(config)
    if engine.vanilla_mbridge:
        notes += _check_model(config, model_config)
    else:
        notes.append(f"{_ENGINE}.vanilla_mbridge is off, and what Megatron-Bridge makes of this model is not checked")
    _check_parallel_sizes(config, model_config)
    for key, default in _FSDP_ONLY.items():
        if OmegaConf.select(config, f"{_MODEL}.{key}") != default:
            notes.append(f"{_MODEL}.{key} has no effect under Megatron")

    _check_versions()
    if (missing := _missing_packages()) and not find_driver():
        return [*notes, f"Megatron's engine was not imported, since this machine lacks {missing} and has no GPU"]
    require_megatron()
    if not engine.vanilla_mbridge and (error := _import_error("megatron.bridge")):
        raise UserError(f"{_ENGINE}.vanilla_mbridge=false needs Megatron-Bridge ({error}). Install it, or set true.")
    return notes


def require_megatron() -> None:
    """Raises unless verl's Megatron engine imports. verl itself hides the cause behind "Unknown backend: megatron"."""
    _check_versions()
    if missing := _missing_packages():
        raise UserError(f"Megatron needs {missing}, which this environment lacks. {_HOW_TO_INSTALL}")
    error = _import_error("verl.workers.engine.megatron", "verl.models.mcore.mbridge", "transformer_engine.pytorch")
    if error and ("libcuda.so" not in error or find_driver()):  # a cluster's head may have no driver
        raise UserError(f"verl's Megatron engine does not import: {error}. See docs/installing.md.")


def _check_versions() -> None:
    for package, wanted in VERSIONS.items():
        try:
            found = metadata.version(package)
        except metadata.PackageNotFoundError:
            continue
        if not SpecifierSet(wanted).contains(found, prereleases=True):
            raise UserError(
                f"this environment has {package} {found}, and GOLF's Megatron runs need {wanted}. "
                f"Run `pip install '{package}{wanted}'`."
            )


def _missing_packages() -> str:
    return ", ".join(package for module, package in _MODULES.items() if not find_spec(module))


@functools.cache
def _import_error(*modules: str) -> str | None:
    """Imports in a process of its own, since a dry run keeps torch out of this one."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-W", "ignore", "-c", f"import {', '.join(modules)}"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        return None
    # What follows the last traceback's indented frames is the error, which may have several lines.
    lines = result.stderr.rpartition("Traceback (most recent call last):")[2].splitlines()
    return " ".join(line for line in lines if line[:1].strip()) or f"Python exited with status {result.returncode}"


def _check_lora(config: DictConfig) -> None:
    model = config.actor_rollout_ref.model
    for key in ("lora_rank", "lora_adapter_path"):
        if model[key]:
            raise UserError(
                f"Megatron ignores {_MODEL}.{key}: it would train every weight, while the sampler and the reference "
                "policy expect an adapter. Use model_engine=dp (FSDP) for LoRA."
            )
    if model.lora.rank and config.actor_rollout_ref.actor.megatron.vanilla_mbridge:
        raise UserError(
            f"{_MODEL}.lora.rank needs Megatron-Bridge, and GOLF installs mbridge, which has no LoRA. "
            f"Use model_engine=dp (FSDP) with {_MODEL}.lora_rank."
        )


def _check_model(config: DictConfig, model: Mapping[str, Any]) -> list[str]:
    architecture = model.get("model_type")
    if architecture not in (*COMPARED, *NOT_COMPARED):
        reason = "fails under Transformers 5" if architecture in BROKEN else "does not exist"
        raise UserError(
            f"Megatron cannot train model_type={architecture}: mbridge's converter for it {reason}. "
            f"Use model_engine=dp (FSDP), or one of {', '.join(COMPARED)}."
        )
    if dropped := list(_dropped_features(config, model.get("text_config") or model)):
        raise UserError(
            f"Megatron would not train the model that is sampled from, because mbridge drops its "
            f"{' and '.join(dropped)}. Use model_engine=dp (FSDP)."
        )
    if architecture in ROUTES_BEFORE_TOP_K:
        _check_experts(config, model)
    engine = config.actor_rollout_ref.actor.megatron
    if model.get("tie_word_embeddings") and engine[_PIPELINE] > 1 and architecture not in ("qwen2", "qwen3", "mimo"):
        raise UserError(
            f"mbridge cannot load {architecture}'s tied embeddings into a pipeline. Set {_ENGINE}.{_PIPELINE}=1."
        )
    if architecture in NOT_COMPARED:
        return [f"mbridge's {architecture} has not been compared with Transformers' model"]
    return []


def _dropped_features(config: DictConfig, model: Mapping[str, Any]) -> Iterator[str]:
    """Names what the model's config asks for and mbridge does not build."""
    # mbridge looks for `rope_scaling` among the config's fields, where Transformers 5 no longer keeps it.
    ropes = [model.get(key) or {} for key in ("rope_scaling", "rope_parameters")]
    kinds = {rope.get("rope_type") or rope.get("type") or "default" for rope in ropes} - {"default", "mrope"}
    yield from (f"RoPE scaling ({kind})" for kind in sorted(kinds))
    if model.get("quantization_config"):
        yield "quantization_config"
    if model.get("model_type") not in COMPARED:
        return
    window = model.get("sliding_window")
    longest = config.data.max_prompt_length + config.data.max_response_length
    if window and window < longest and model.get("use_sliding_window", model["model_type"] == "mixtral"):
        yield f"sliding window of {window} tokens"
    if model.get("hidden_act", "silu") not in ("silu", "swish"):
        yield f"hidden_act={model['hidden_act']}"
    for key in ("attention_bias", "mlp_bias"):
        if model.get(key) and not model["model_type"].startswith("qwen2"):  # Qwen2's biases are fixed
            yield key
    if model.get("mlp_only_layers") or model.get("decoder_sparse_step", 1) != 1:
        yield "dense layers between the expert layers"


def _check_experts(config: DictConfig, model: Mapping[str, Any]) -> None:
    """Compares how Megatron and Transformers would weigh the experts. A setting mends each difference."""
    architecture = model["model_type"]
    renormalises = model.get("norm_topk_prob", architecture == "mixtral")
    needed = {"moe_router_pre_softmax": not renormalises, "moe_shared_expert_gate": architecture == "qwen2_moe"}
    built = {"moe_router_pre_softmax": ROUTES_BEFORE_TOP_K[architecture], "moe_shared_expert_gate": False}
    overrides = config.actor_rollout_ref.actor.megatron.override_transformer_config
    fixes = [
        f"+{_ENGINE}.override_transformer_config.{key}={str(value).lower()}"
        for key, value in needed.items()
        if overrides.get(key, built[key]) != value
    ]
    if fixes:
        raise UserError(
            f"Megatron would weigh this {architecture} model's experts otherwise than the sampler does. "
            f"Add {' '.join(fixes)}, or use model_engine=dp (FSDP)."
        )


def _check_parallel_sizes(config: DictConfig, model: Mapping[str, Any]) -> None:
    model = model.get("text_config") or model
    engine = config.actor_rollout_ref.actor.megatron
    sizes = {name: engine[name] or 1 for name in (_TENSOR, _PIPELINE, _VIRTUAL, _CONTEXT, _EXPERT)}
    sizes[_EXPERT_TENSOR] = engine[_EXPERT_TENSOR] or sizes[_TENSOR]

    def must_divide(names: list[str], counts: Mapping[str, int | None]) -> None:
        known = {what: count for what, count in counts.items() if count}
        for what, count in known.items():
            if count % math.prod(sizes[name] for name in names):
                given = " x ".join(f"{name}={sizes[name]}" for name in names if sizes[name] > 1)
                largest = math.gcd(*known.values(), math.prod(sizes[name] for name in names))
                raise UserError(f"{_ENGINE}.{given} does not divide {what}, {count}. Lower it to {largest}.")

    def fields(*keys: str) -> dict[str, int | None]:
        return {f"the model's {key}": model.get(key) for key in keys}

    must_divide([_TENSOR], fields("num_attention_heads", "num_key_value_heads", "intermediate_size", "vocab_size"))
    if not any(engine.override_transformer_config.get(key) for key in _UNEVEN_STAGES):
        must_divide([_PIPELINE, _VIRTUAL], fields("num_hidden_layers"))
    if sizes[_VIRTUAL] > 1 and sizes[_PIPELINE] == 1:
        raise UserError(f"{_ENGINE}.{_VIRTUAL} needs {_PIPELINE} above 1. Raise that, or leave this unset.")
    ranks = {"the number of GPUs": (config.trainer.nnodes or 1) * (config.trainer.n_gpus_per_node or 0)}
    if not config.trainer.nnodes and os.environ.get("RAY_ADDRESS"):
        ranks = {}  # the cluster has yet to say how many nodes it has
    must_divide([_TENSOR, _PIPELINE, _CONTEXT], ranks)

    experts = fields("num_experts", "num_local_experts", "n_routed_experts")
    if any(experts.values()):
        must_divide([_EXPERT], experts)
        must_divide([_EXPERT_TENSOR], fields("moe_intermediate_size"))
        must_divide([_EXPERT_TENSOR, _EXPERT, _PIPELINE], ranks)
    elif sizes[_EXPERT] > 1:
        raise UserError(f"{_ENGINE}.{_EXPERT}={sizes[_EXPERT]} needs a mixture of experts. Set it to 1.")

    # The roles share their processes, and the first to start lays out the ranks for all.
    for role in ("actor_rollout_ref.ref", *(["critic"] if uses_critic(config) else [])):
        for name in sizes:
            if (size := OmegaConf.select(config, f"{role}.megatron.{name}")) != engine[name]:
                raise UserError(
                    f"{role}.megatron.{name}={size} differs from the actor's {engine[name]}, and Megatron has one "
                    "layout for all the models in a process. Set only the actor's."
                )
