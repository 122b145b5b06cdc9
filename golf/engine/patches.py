"""Every name of verl's or Ray's that we replace for want of an extension point. Each holds only inside its `with`."""

import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray
import torch
from ray._private import node, services
from tensordict import TensorDict
from transformers import AutoModelForTokenClassification
from verl.models.transformers import monkey_patch
from verl.single_controller.ray.base import RayWorkerGroup
from verl.utils import fsdp_utils
from verl.utils import tensordict_utils as tu
from verl.utils.device import get_device_id
from verl.utils.net_utils import get_free_port
from verl.workers.engine.fsdp import transformer_impl
from verl.workers.rollout import router

from golf.compute.packing import padded_batches

Patch = AbstractContextManager[object]


def hiding_trl() -> Patch:
    """If TRL is installed, verl imports a class from it that TRL 1 no longer has, and that we do not use."""
    return patch.object(monkey_patch, "is_trl_available", return_value=False)


def counting_padding() -> Patch:
    """verl's own budget counts real tokens alone, so that its padded micro-batches can be several times as large."""

    def micro_batches(data: TensorDict, dp_group: Any, **_: Any) -> tuple[list[TensorDict], list[list[int]]]:
        lengths, budget = data["input_ids"].offsets().diff().tolist(), data["max_token_len_per_gpu"]
        count = torch.tensor(len(padded_batches(lengths, budget)), device=get_device_id())
        torch.distributed.all_reduce(count, torch.distributed.ReduceOp.MAX, dp_group)  # ranks take every pass together
        batches = padded_batches(lengths, budget, at_least=int(count))
        return [tu.index_select_tensor_dict(data, rows) for rows in batches], batches

    return patch.object(transformer_impl, "prepare_micro_batches", micro_batches)


def fusing_one_model_only() -> Patch:
    """verl's fused kernels replace the forward of the model's class, which our sampler in this process shares."""
    replace_forward = monkey_patch.patch_forward_with_backends

    def on_a_class_of_its_own(model: Any, use_fused_kernels: bool = False, **options: Any) -> None:
        if use_fused_kernels:
            shared = type(model)
            model.__class__ = type(shared.__name__, (shared,), {"__module__": shared.__module__})
        replace_forward(model, use_fused_kernels, **options)

    return patch.object(monkey_patch, "patch_forward_with_backends", on_a_class_of_its_own)


def sharding_head_with_root() -> Patch:
    """Fused kernels read the head's weight without calling the head, so as a unit of its own it would stay sharded."""
    select_units = fsdp_utils._select_fsdp2_wrap_targets

    def without_head(model: Any, layer_classes: Any) -> list[Any]:
        return [unit for unit in select_units(model, layer_classes) if unit is not model.get_output_embeddings()]

    return patch.object(fsdp_utils, "_select_fsdp2_wrap_targets", without_head)


def without_pinned_memory(engine_config: Any) -> Patch:
    """verl gives a forward-only model pinned memory, which needs an accelerator."""
    return patch.dict(vars(engine_config), forward_only=False)


def critic_with_its_own_attention() -> Patch:
    """verl's loader insists on flash-attention, whatever the model's config says."""

    def load(local_path: str, torch_dtype: torch.dtype, model_config: Any, trust_remote_code: bool) -> Any:
        return AutoModelForTokenClassification.from_pretrained(
            local_path, dtype=torch_dtype, config=model_config, trust_remote_code=trust_remote_code
        )

    return patch("verl.utils.model.load_valuehead_model", load)


def without_process_group() -> Patch:
    """A sampling worker that is alone in its replica needs none."""
    return patch("verl.checkpoint_engine.base.initialize_global_process_group_ray")


def balancing_several_only() -> Patch:
    """Keeps verl from starting a balancer for a lone server. Its process would import torch."""
    start = router.get_router_handle

    def start_if_needed(servers: dict[str, Any], **options: Any) -> Any:
        return start(servers=servers, **options) if len(servers) > 1 else None

    return patch.object(router, "get_router_handle", start_if_needed)


def meeting_on_this_machine() -> Patch:
    """verl would start a worker only to ask it for its address and a free port."""

    def choose_address(group: Any, *_: Any, **__: Any) -> None:
        if group._master_addr is None:
            address = ray.util.get_node_ip_address()
            group._master_addr, group._master_port = address, str(get_free_port(address)[0])

    return patch.object(RayWorkerGroup, "_get_master_addr_port", choose_address)


def without_cluster_services() -> Patch:
    """Spares two of Ray's Python processes: the autoscaler's, and the one that would only gather usage statistics."""

    def no_address(head: Any, **_: Any) -> None:
        head._webui_url = ""

    return patch.multiple(node.Node, start_monitor=lambda _: None, start_api_server=no_address)


def starting_with_home(home: str) -> Patch:
    """Ray looks for its files in the home folder alone. Python must still find the user's packages."""
    user_base = os.environ.get("PYTHONUSERBASE", str(Path.home() / ".local"))
    return patch.dict(os.environ, HOME=home, PYTHONUSERBASE=user_base)


@contextmanager
def starting_in_group(group: int) -> Iterator[None]:
    """In the driver's process group, Ray would die of the very SIGTERM that asks the run to save."""
    start, our_group = services.ConsolePopen, os.getpgrp()

    def start_in_group(*args: Any, preexec_fn: Callable[[], None], **kwargs: Any) -> Any:
        def prepare() -> None:
            os.setpgid(0, group)
            preexec_fn()

        kwargs["stdin"] = kwargs.get("stdin") or subprocess.DEVNULL  # reading a terminal would halt the group
        return start(*args, preexec_fn=prepare, **kwargs)

    with patch.object(services, "ConsolePopen", start_in_group):
        yield
    with suppress(OSError):  # on macOS Ray moves the driver into a new group, which Ctrl-C would not reach
        os.setpgid(0, our_group)
