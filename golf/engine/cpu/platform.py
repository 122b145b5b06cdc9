"""A CPU platform for verl. Every process of a CPU run imports it through VERL_USE_EXTERNAL_MODULES."""

import resource
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from verl.plugin.platform.platform_base import PlatformBase
from verl.plugin.platform.platform_manager import PlatformRegistry


def _returning(value: Any) -> Any:
    return staticmethod(lambda *args, **kwargs: value)


class _DeviceModule:
    """`torch.cpu`, plus what verl expects of `torch.cuda`."""

    empty_cache = _returning(None)
    get_device_name = _returning("CPU")
    memory_allocated = memory_reserved = max_memory_reserved = _returning(0)
    mem_get_info = _returning((0, 0))
    get_rng_state = staticmethod(torch.get_rng_state)
    set_rng_state = staticmethod(torch.set_rng_state)

    def max_memory_allocated(self) -> int:
        """The whole process's peak."""
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)

    def __getattr__(self, name: str) -> Any:
        return getattr(torch.cpu, name)


@PlatformRegistry.register("cpu")
class CpuPlatform(PlatformBase):
    device_name = vendor_name = "cpu"
    device_module = _DeviceModule()

    is_available = _returning(True)
    is_platform_available = _returning(False)  # so that verl's detection never picks it on a GPU cluster
    current_device = _returning("cpu")  # verl hands it to `Tensor.to`, where a number means an accelerator
    device_count = _returning(1)
    get_device_capability = _returning((None, None))
    communication_backend_name = _returning("gloo")
    visible_devices_envvar = _returning("CUDA_VISIBLE_DEVICES")
    ray_resource_name = _returning("GPU")
    ray_noset_envvars = _returning([])
    is_ipc_supported = _returning(False)
    manual_seed = manual_seed_all = staticmethod(torch.manual_seed)
    set_device = synchronize = set_allocator_settings = empty_cache = _returning(None)
    profiler_start = profiler_stop = cudart = _returning(None)

    def nvtx_range(self, msg: str) -> AbstractContextManager[None]:
        return nullcontext()
