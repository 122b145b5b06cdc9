"""Finds out what a run will be on, without importing torch, and fits the parallel sizes to it."""

import math
import os
import shutil
import subprocess
from collections.abc import Collection, Mapping, Sequence

from omegaconf import DictConfig, OmegaConf

from golf.config.legacy import A, R
from golf.errors import UserError

CPUS_PER_RANK = 3  # what verl reserves from Ray; with fewer it waits for ever


def local_gpus() -> int:
    if not shutil.which("nvidia-smi"):
        return 0
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False).stdout
    found = sum(line.startswith("GPU ") for line in listing.splitlines())
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return found if visible is None else min(found, sum(name not in ("", "-1") for name in visible.split(",")))


def detect_hardware() -> str:
    # A cluster's head often has no GPU of its own.
    return "gpu" if local_gpus() or os.environ.get("RAY_ADDRESS") else "cpu"


def fit_to_gpus(config: DictConfig, user_keys: Collection[str], gpus_by_node: Sequence[int]) -> None:
    """Takes every GPU unless the user named a number, and refuses a cluster that verl would wait on for ever."""
    trainer = config.trainer
    per_node = trainer.n_gpus_per_node or min(filter(None, gpus_by_node), default=1)
    fitting = sum(gpus // per_node for gpus in gpus_by_node)
    nodes = trainer.nnodes or max(1, sum(gpus >= per_node for gpus in gpus_by_node))
    if fitting < nodes:
        otherwise = "give `ray start` a nominal GPU for each rank" if config.hardware == "cpu" else "use hardware=cpu"
        raise UserError(
            f"the run needs {nodes} x {per_node} GPUs, and Ray's nodes have {list(gpus_by_node)}. "
            f"Set trainer.nnodes and trainer.n_gpus_per_node to fit, or {otherwise}."
        )
    trainer.nnodes, trainer.n_gpus_per_node = nodes, per_node
    for key in (f"{R}.tensor_model_parallel_size", f"{A}.megatron.tensor_model_parallel_size"):
        if key not in user_keys and (size := OmegaConf.select(config, key)):
            OmegaConf.update(config, key, math.gcd(size, per_node))
    check_parallel_sizes(config, user_keys)


def shortage(config: DictConfig, resources_by_node: Sequence[Mapping[str, float]]) -> str | None:
    """Says why the run's ranks cannot be placed on nodes with these of Ray's resources."""
    nodes, gpus = config.trainer.nnodes, config.trainer.n_gpus_per_node
    cpus = CPUS_PER_RANK * gpus
    have = [(node.get("GPU", 0), node.get("CPU", 0)) for node in resources_by_node]
    fitting = sum(min(its_gpus // gpus, its_cpus // cpus) for its_gpus, its_cpus in have)
    # Ray places verl's router and rollout servers only where a CPU is left over.
    if fitting >= nodes and sum(its_cpus for _, its_cpus in have) >= nodes * cpus + 1:
        return None
    listed = ", ".join(f"({its_gpus:g} GPUs, {its_cpus:g} CPUs)" for its_gpus, its_cpus in have)
    return f"the run needs {nodes} x ({gpus} GPUs, {cpus} CPUs) and one more CPU, and Ray's nodes offer {listed}"


def check_parallel_sizes(config: DictConfig, user_keys: Collection[str]) -> None:
    """Does nothing while the number of ranks is still open."""
    if not (config.trainer.nnodes and config.trainer.n_gpus_per_node):
        return
    ranks = config.trainer.nnodes * config.trainer.n_gpus_per_node
    for key in user_keys:
        size = OmegaConf.select(config, key) if key.endswith("_parallel_size") else None
        if size is not None and "virtual" not in key and (size < 1 or ranks % size):
            raise UserError(f"{key}={size} does not divide the run's {ranks} ranks")
