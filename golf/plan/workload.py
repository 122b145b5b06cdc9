"""The settings that decide a run's memory, gathered from its config into plain values."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from omegaconf import DictConfig, OmegaConf

from golf.config.checks import sequence_parallel_size, uses_critic, uses_own_sampler
from golf.config.legacy import A, R
from golf.plan.model_shape import ModelShape

M = "actor_rollout_ref.model"
GIB = 2**30
_TENSOR_PARALLEL = (f"{R}.tensor_model_parallel_size", f"{A}.megatron.tensor_model_parallel_size")
_PARALLEL_KINDS = ("tensor_model", "pipeline_model", "context", "expert_model", "expert_tensor")


@dataclass(frozen=True)
class Workload:
    """A view of a config, with `changes` laid over it. Trying a change costs no new config."""

    config: DictConfig
    user_keys: Collection[str]
    shape: ModelShape
    changes: Mapping[str, Any]

    def changed(self, changes: Mapping[str, Any]) -> "Workload":
        """The workload of the same command with these overrides added."""
        return Workload(self.config, {*self.user_keys, *changes}, self.shape, {**self.changes, **changes})

    def __getitem__(self, key: str) -> Any:
        return self.changes[key] if key in self.changes else OmegaConf.select(self.config, key)

    @property
    def cards_per_node(self) -> int:
        return self["trainer.n_gpus_per_node"]

    @property
    def cards(self) -> int:
        return self.cards_per_node * (self["trainer.nnodes"] or 1)

    @property
    def longest_row(self) -> int:
        both = self["data.max_prompt_length"] + self["data.max_response_length"]
        return min(both, self["method.max_length"]) if self["method.algorithm"] == "sft" else both

    @property
    def megatron(self) -> bool:
        return self[f"{A}.strategy"] == "megatron"

    @property
    def own_sampler(self) -> bool:
        return uses_own_sampler(self.config)

    @property
    def has_critic(self) -> bool:
        return uses_critic(self.config)

    @property
    def has_reference(self) -> bool:
        """Under LoRA the reference policy is the actor without its adapter, and costs nothing."""
        return bool(self[f"{A}.use_kl_loss"] or self["algorithm.use_kl_in_reward"]) and not self.lora_rank

    @property
    def lora_rank(self) -> int:
        return self[f"{M}.lora.rank" if self.megatron else f"{M}.lora_rank"] or 0

    @property
    def adapter_parameters(self) -> int:
        return self.shape.lora_parameters(self.lora_rank, self[f"{M}.target_modules"])

    @property
    def trained_parameters(self) -> int:
        return self.adapter_parameters or self.shape.parameters

    @property
    def fused_kernels(self) -> bool:
        """False also where the trainer will turn them off."""
        adapted_head = self.lora_rank and "lm_head" in str(self[f"{M}.target_modules"])
        return self[f"{M}.use_fused_kernels"] and not (self.shape.changes_logits or adapted_head)

    @property
    def shares_prefixes(self) -> bool:
        return self["speedups.shared_prefix"] and self[f"{A}.strategy"] == "fsdp2" and self.sequence_parallel == 1

    def engine(self, name: str) -> Any:
        """One of the actor's FSDP or Megatron settings."""
        return self[f"{A}.{'megatron' if self.megatron else 'fsdp_config'}.{name}"]

    @property
    def weight_dtype(self) -> str:
        return self.engine("dtype") if self.megatron else self.engine("model_dtype") or "fp32"

    @property
    def compute_dtype(self) -> str:
        return self.engine("dtype") if self.megatron else self.engine("mixed_precision.param_dtype") or "bf16"

    @property
    def sampler_dtype(self) -> str:
        return "fp32" if self.own_sampler and self["hardware"] == "cpu" else self[f"{R}.dtype"]

    def parallel_size(self, key: str) -> int:
        """As `fit_to_gpus` will leave it."""
        size = self[key] or 1
        return math.gcd(size, self.cards_per_node) if key in _TENSOR_PARALLEL and key not in self.user_keys else size

    @property
    def megatron_sizes(self) -> dict[str, int]:
        return {kind: self.parallel_size(f"{A}.megatron.{kind}_parallel_size") for kind in _PARALLEL_KINDS}

    @property
    def sequence_parallel(self) -> int:
        return self.megatron_sizes["context"] if self.megatron else sequence_parallel_size(self.config)

    @property
    def update_tokens(self) -> int:
        """The most tokens that one card computes at once in the update."""
        return self._tokens(f"{A}.ppo")

    @property
    def log_prob_tokens(self) -> int:
        return max(
            self._tokens(role) for role in [f"{R}.log_prob", *["actor_rollout_ref.ref.log_prob"] * self.has_reference]
        )

    def _tokens(self, role: str) -> int:
        row = self.longest_row // self.sequence_parallel
        if not self[f"{A}.use_dynamic_bsz"]:
            return row * self[f"{role}_micro_batch_size_per_gpu"]
        key = f"{role}_max_token_len_per_gpu"
        return max(row, self[key if key in self.user_keys else f"{A}.ppo_max_token_len_per_gpu"])


def bytes_of(dtype: str) -> int:
    """Of one number. verl and vLLM have several names for each type, and `auto` is a model's own 16 bits."""
    return 4 if str(dtype) in ("fp32", "float32", "float", "32") else 2
