"""verl's FSDP engines, which here share prefixes, count padding and run on a CPU. Importing registers them."""

from collections.abc import Callable
from typing import Any
from unittest.mock import patch

import torch
from tensordict import TensorDict
from torch.distributed.fsdp import fully_shard
from transformers import AutoModelForTokenClassification
from verl.models.transformers import monkey_patch
from verl.utils import fsdp_utils
from verl.utils import tensordict_utils as tu
from verl.utils.device import get_device_id, get_device_name
from verl.workers.engine import EngineRegistry
from verl.workers.engine.fsdp import transformer_impl
from verl.workers.engine.fsdp.transformer_impl import FSDPEngineWithLMHead, FSDPEngineWithValueHead
from verl.workers.engine.utils import detach_tree

from golf.compute import shared_prefix
from golf.compute.pack import Pack
from golf.compute.packing import padded_batches


class _Engine(FSDPEngineWithLMHead):
    """What the policy and the critic share. A CPU and a GPU run the same classes, so a rehearsal covers both."""

    def _build_module(self) -> Any:
        # If TRL is installed, verl imports a class from it that TRL 1 no longer has, and that we do not use.
        with patch.object(monkey_patch, "is_trl_available", return_value=False):
            return super()._build_module()

    def initialize(self) -> None:
        super().initialize()
        if (self.engine_config.mixed_precision or {}).get("autocast"):
            # Products in bfloat16 on float32 weights. FSDP's own mixed precision would copy and narrow everything.
            self._autocast_dtype = torch.bfloat16

    def forward_backward_batch(self, data: TensorDict, *args: Any, **kwargs: Any) -> Any:
        if self.use_remove_padding or not tu.get(data, "use_dynamic_bsz", True):
            return super().forward_backward_batch(data, *args, **kwargs)
        with patch.object(transformer_impl, "prepare_micro_batches", _padded_micro_batches):
            return super().forward_backward_batch(data, *args, **kwargs)


def _padded_micro_batches(data: TensorDict, dp_group: Any, **_: Any) -> tuple[list[TensorDict], list[list[int]]]:
    """verl's own budget counts real tokens alone, so that its padded micro-batches can be several times as large."""
    lengths, budget = data["input_ids"].offsets().diff().tolist(), data["max_token_len_per_gpu"]
    count = torch.tensor(len(padded_batches(lengths, budget)), device=get_device_id())
    torch.distributed.all_reduce(count, torch.distributed.ReduceOp.MAX, dp_group)  # ranks take every pass together
    batches = padded_batches(lengths, budget, at_least=int(count))
    return [tu.index_select_tensor_dict(data, rows) for rows in batches], batches


# An entry for a vendor goes ahead of verl's own entry for the device.
@EngineRegistry.register("language_model", ["fsdp", "fsdp2"], device="cuda", vendor="nvidia")
@EngineRegistry.register("language_model", "fsdp2", device="cpu")
class PolicyEngine(_Engine):
    def _build_module(self) -> Any:
        replace_forward = monkey_patch.patch_forward_with_backends

        # verl's fused kernels replace the forward of the model's class, which our sampler in this process shares.
        def on_a_class_of_its_own(model: Any, use_fused_kernels: bool = False, **options: Any) -> None:
            if use_fused_kernels:
                shared = type(model)
                model.__class__ = type(shared.__name__, (shared,), {"__module__": shared.__module__})
            replace_forward(model, use_fused_kernels, **options)

        with patch.object(monkey_patch, "patch_forward_with_backends", on_a_class_of_its_own):
            return super()._build_module()

    def _build_fsdp_module(self, module: Any) -> Any:
        on_cpu, precision = get_device_name() == "cpu", self.engine_config.mixed_precision or {}
        if on_cpu and torch.distributed.get_world_size() == 1 and precision.get("param_dtype") == "fp32":
            # A lone rank has nothing to shard, yet FSDP would copy every weight and gradient for each micro-batch.
            self._autocast_dtype = torch.float32
            return fully_shard(module, mesh=self.device_mesh, ignored_params=set(module.parameters()))
        select_units = fsdp_utils._select_fsdp2_wrap_targets

        # Fused kernels read the head's weight without calling the head, so as a unit of its own it would stay sharded.
        def without_head(model: Any, layer_classes: Any) -> list[Any]:
            return [unit for unit in select_units(model, layer_classes) if unit is not model.get_output_embeddings()]

        with (
            patch.object(fsdp_utils, "_select_fsdp2_wrap_targets", without_head),
            # verl gives a forward-only model pinned memory, which needs an accelerator.
            patch.dict(vars(self.engine_config), {"forward_only": False} if on_cpu else {}),
        ):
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
        # verl's loader insists on flash-attention, whatever the model's config says.
        def load(local_path: str, torch_dtype: torch.dtype, model_config: Any, trust_remote_code: bool) -> Any:
            return AutoModelForTokenClassification.from_pretrained(
                local_path, dtype=torch_dtype, config=model_config, trust_remote_code=trust_remote_code
            )

        with patch("verl.utils.model.load_valuehead_model", load):
            return super()._build_module()
