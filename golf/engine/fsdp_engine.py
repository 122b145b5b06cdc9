"""verl's FSDP engines, which here share prefixes, count padding and run on a CPU. Importing registers them."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from tensordict import TensorDict
from torch.distributed.fsdp import fully_shard
from verl.utils import tensordict_utils as tu
from verl.utils.device import get_device_id, get_device_name
from verl.workers.engine import EngineRegistry
from verl.workers.engine.fsdp.transformer_impl import FSDPEngineWithLMHead, FSDPEngineWithValueHead
from verl.workers.engine.utils import detach_tree

from golf.compute import shared_prefix
from golf.compute.pack import Pack
from golf.engine import patches


class _Engine(FSDPEngineWithLMHead):
    """What the policy and the critic share. A CPU and a GPU run the same classes, so a rehearsal covers both."""

    def _build_module(self) -> Any:
        with patches.hiding_trl():
            return super()._build_module()

    def initialize(self) -> None:
        super().initialize()
        if (self.engine_config.mixed_precision or {}).get("autocast"):
            # Products in bfloat16 on float32 weights. FSDP's own mixed precision would copy and narrow everything.
            self._autocast_dtype = torch.bfloat16

    def forward_backward_batch(self, data: TensorDict, *args: Any, **kwargs: Any) -> Any:
        if self.use_remove_padding or not tu.get(data, "use_dynamic_bsz", True):
            return super().forward_backward_batch(data, *args, **kwargs)
        with patches.counting_padding():
            return super().forward_backward_batch(data, *args, **kwargs)


# An entry for a vendor goes ahead of verl's own entry for the device.
@EngineRegistry.register("language_model", ["fsdp", "fsdp2"], device="cuda", vendor="nvidia")
@EngineRegistry.register("language_model", "fsdp2", device="cpu")
class PolicyEngine(_Engine):
    def _build_module(self) -> Any:
        with patches.fusing_one_model_only():
            return super()._build_module()

    def _build_fsdp_module(self, module: Any) -> Any:
        on_cpu, precision = get_device_name() == "cpu", self.engine_config.mixed_precision or {}
        if on_cpu and torch.distributed.get_world_size() == 1 and precision.get("param_dtype") == "fp32":
            # A lone rank has nothing to shard, yet FSDP would copy every weight and gradient for each micro-batch.
            self._autocast_dtype = torch.float32
            return fully_shard(module, mesh=self.device_mesh, ignored_params=set(module.parameters()))
        unpinned = patches.without_pinned_memory(self.engine_config) if on_cpu else nullcontext()
        with patches.sharding_head_with_root(), unpinned:
            return super()._build_fsdp_module(module)

    def forward_step(
        self, micro_batch: TensorDict, loss_function: Callable[..., Any] | None, forward_only: bool
    ) -> tuple[torch.Tensor, dict[str, Any]]:
        if not tu.get(micro_batch, "shared_prefix", False):
            return super().forward_step(micro_batch, loss_function, forward_only)
        micro_batch = micro_batch.to(get_device_id())
        dtype = self._autocast_dtype
        with torch.autocast(get_device_name(), dtype, enabled=dtype != torch.float32):
            output = self._packed_forward(micro_batch)
            loss, metrics = torch.zeros(()), {}
            if loss_function:
                loss, metrics = loss_function(
                    model_output=output, data=micro_batch, dp_group=self.get_data_parallel_group()
                )
        return loss, {"model_output": detach_tree(output), "loss": loss.item(), "metrics": metrics}

    def _packed_forward(self, micro_batch: TensorDict) -> dict[str, torch.Tensor]:
        prompts, answers = micro_batch["prompts"].unbind(), micro_batch["responses"].unbind()
        pack = Pack.of([*zip(prompts, answers, strict=True)])
        shared_prefix.enable(self.module)
        entropy = tu.get(micro_batch, "calculate_entropy", False)
        values = shared_prefix.answer_log_probs(self.module, pack, micro_batch["temperature"], entropy)

        # verl expects a value for every token of every row, each about the token that follows it.
        offsets = micro_batch["input_ids"].offsets()
        ends = offsets[1:].tolist()
        places = torch.cat(
            [torch.arange(end - len(answer), end) - 1 for end, answer in zip(ends, answers, strict=True)]
        )
        spread = values.new_zeros(len(values), ends[-1]).index_copy(1, places.to(values.device), values)
        return {
            name: torch.nested.nested_tensor_from_jagged(row, offsets)
            for name, row in zip(("log_probs", "entropy"), spread, strict=False)
        }


@EngineRegistry.register("value_model", ["fsdp", "fsdp2"], device="cuda", vendor="nvidia")
@EngineRegistry.register("value_model", "fsdp2", device="cpu")
class ValueEngine(_Engine, FSDPEngineWithValueHead):
    def _build_module(self) -> Any:
        with patches.critic_with_its_own_attention():
            return super()._build_module()
