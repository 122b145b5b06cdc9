"""The environment variables of a run's processes."""

import os
import sys
from pathlib import Path
from uuid import uuid4

from omegaconf import DictConfig

from golf.config.hardware import cluster_address, on_cards, sampling_ranks

# glibc returns each large tensor to the kernel, and faulting those pages in again can cost as much as the products.
# Tensors above 32 MiB still go back: kept in the heap, logits fragment it without end.
REUSE_MEMORY = ":".join(
    f"glibc.malloc.{setting}"
    for setting in ("hugetlb=1", "arena_max=1", f"mmap_threshold={2**25}", f"trim_threshold={2**32}")
)


def worker_environment(config: DictConfig) -> dict[str, str]:
    if on_cards(config):
        return {}
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # Ray would give each worker one thread. Sampling and training can both have every core if they take turns.
    threads = cores // (config.trainer.n_gpus_per_node + sampling_ranks(config))
    return {
        "VERL_PLATFORM": "cpu",
        "VERL_USE_EXTERNAL_MODULES": _with_verl_plugin("golf.engine.cpu.platform"),
        "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS") or str(max(1, threads)),
        "GLIBC_TUNABLES": os.environ.get("GLIBC_TUNABLES", REUSE_MEMORY),
    }


def vllm_environment() -> dict[str, str]:
    """For the workers of a run that samples with vLLM. Each call names a new run."""
    return {
        # FlashInfer's sampler compiles on first use, with nvcc and ninja.
        "VLLM_USE_FLASHINFER_SAMPLER": os.environ.get("VLLM_USE_FLASHINFER_SAMPLER", "0"),
        "VERL_USE_EXTERNAL_MODULES": _with_verl_plugin("golf.engine.unique_job_id"),
        "GOLF_RUN_ID": uuid4().hex[:12],
    }


def _with_verl_plugin(module: str) -> str:
    modules = [module, *os.environ.get("VERL_USE_EXTERNAL_MODULES", "").split(",")]
    return ",".join(filter(None, dict.fromkeys(modules)))


def loopback_environment() -> dict[str, str]:
    """Left to themselves, these libraries listen on the address that the machine's name or default route has."""
    interface = "lo0" if sys.platform == "darwin" else "lo"
    return {"GLOO_SOCKET_IFNAME": interface, "NCCL_SOCKET_IFNAME": interface, "VLLM_HOST_IP": "127.0.0.1"}


def process_environment(config: DictConfig) -> dict[str, str]:
    defaults = {
        "RAY_USAGE_STATS_ENABLED": "0",
        "TENSORBOARD_DIR": str(Path(config.trainer.default_local_dir) / "tensorboard"),
    }
    if cluster_address(config) is None:
        defaults |= loopback_environment() | {
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, this makes the node's address 127.0.0.1
            # Workers started ahead lack our runtime environment, so they would never be used.
            "RAY_enable_worker_prestart": "0",
            "RAY_prestart_worker_first_driver": "0",
        }
    return {name: os.environ.get(name, value) for name, value in defaults.items()} | worker_environment(config)
