"""Finds out what a run will be on, without importing torch, and fits the parallel sizes to it."""

import math
import os
import re
import subprocess
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from omegaconf import DictConfig, OmegaConf

from golf.config.legacy import A, R
from golf.core.errors import UserError

CPUS_PER_RANK = 3  # what verl reserves from Ray; with fewer it waits for ever
STARTER_CARDS = {"24gb": 22.5, "80gb": 79.0}  # GiB that the smallest cards sold under these names report
_RECIPE_CARDS = 8
_SECONDS_TO_ANSWER = 60  # nvidia-smi hangs when a card has fallen off the bus


@dataclass(frozen=True)
class Cards:
    nodes: int
    per_node: int
    gib: float  # of the smallest
    source: Literal["found", "cluster", "stated", "assumed"]

    @property
    def count(self) -> int:
        return self.nodes * self.per_node

    def describe(self) -> str:
        origin = {
            "found": "as nvidia-smi reports",
            "cluster": "as the cluster reports",
            "stated": "planned for, and not checked against this machine",
            "assumed": "assumed; to plan for yours, set trainer.gpu_memory_gib and trainer.n_gpus_per_node",
        }
        return f"{self.count} x {self.gib:.3g} GiB, {origin[self.source]}"


def has_bfloat16_units() -> bool:
    """Whether this CPU multiplies bfloat16 in hardware. Emulated, it is slower than float32."""
    info = Path("/proc/cpuinfo")
    return info.exists() and bool(re.search(r"\b(avx512_bf16|amx_bf16)\b", info.read_text()))


def local_gpus() -> int:
    return len(_visible_gpus())


def local_gpu_memory() -> list[float | None]:
    """The GiB of each visible GPU. None where nvidia-smi does not say, as for a MIG slice or unified memory."""
    sizes = _gpu_sizes()
    return [sizes.get(place) for place in _visible_gpus()]


def largest_gpu() -> float | None:
    """The GiB of this machine's largest GPU, visible or not: Ray may hide them from a task that reserves none."""
    return max(_gpu_sizes().values(), default=None)


def _gpu_sizes() -> dict[int | None, float]:
    answer = _nvidia_smi("--query-gpu=memory.total", "--format=csv,noheader,nounits")
    sizes = re.findall(r"^\s*(?:(\d+(?:\.\d+)?)(?: MiB)?|\[.*\]|N/A)\s*$", answer, re.MULTILINE)
    return {place: float(size) / 1024 for place, size in enumerate(sizes) if size}


def _visible_gpus() -> list[int | None]:
    """Their places in nvidia-smi's list, or None for one that CUDA_VISIBLE_DEVICES names in some other way."""
    listed = [line for line in _nvidia_smi("-L").splitlines() if line.startswith("GPU ")]
    if (names := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return list(range(len(listed)))
    places: list[int | None] = []
    for name in map(str.strip, names.split(",")):
        if not name.isdigit() and not name.startswith(("GPU-", "MIG-")):
            break  # as CUDA does
        named = (at for at, line in enumerate(listed) if line.startswith(f"GPU {name}:") or f"UUID: {name}" in line)
        places.append(next(named, None))
    return places[: len(listed)]


def _nvidia_smi(*arguments: str) -> str:
    command = ["nvidia-smi", *arguments]
    try:
        return subprocess.run(command, capture_output=True, errors="replace", timeout=_SECONDS_TO_ANSWER).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""


def on_cards(config: DictConfig) -> bool:
    """False also for `hardware=gpu trainer.device=cpu`, by which a rehearsal runs the GPU's settings on a CPU."""
    return config.hardware == "gpu" and config.trainer.device != "cpu"


def cluster_address(config: DictConfig) -> str | None:
    """Returns None if the run starts a Ray of its own."""
    address = config.ray_kwargs.ray_init.get("address") or os.environ.get("RAY_ADDRESS")
    return None if address == "local" else address or ("auto" if (config.trainer.nnodes or 1) > 1 else None)


def find_cards(config: DictConfig) -> Cards | None:
    """The cards to plan for: those that the user states, else this machine's, else what the recipe is sized for."""
    if not on_cards(config):
        return None
    trainer, cluster = config.trainer, cluster_address(config)
    nodes, per_node, stated = trainer.nnodes or 1, trainer.n_gpus_per_node, trainer.gpu_memory_gib
    local = [] if cluster else local_gpu_memory()
    local = local[: per_node or _trainer_share(config, len(local))]
    if stated and cluster and not (per_node and trainer.nnodes):  # its size is known only once it is joined
        return Cards(nodes, per_node or _trainer_share(config, _RECIPE_CARDS), stated, "assumed")
    if stated:
        return Cards(nodes, per_node or len(local) or 1, stated, "stated")
    if local and all(local):
        present = len(local) == (per_node or len(local))
        return Cards(nodes, per_node or len(local), min(filter(None, local)), "found" if present else "stated")
    usual = 1 if config.starter in STARTER_CARDS else _trainer_share(config, _RECIPE_CARDS)
    gib = STARTER_CARDS.get(config.starter, STARTER_CARDS["80gb"])
    return Cards(nodes, per_node or len(local) or usual, gib, "assumed")


def sampling_ranks(config: DictConfig) -> int:
    """The cards that only sample. Unless the user says, they are as many as the trainer's."""
    if not config.trainer.max_staleness:
        return 0
    rollout = config.actor_rollout_ref.rollout
    return (rollout.nnodes or config.trainer.nnodes or 1) * (rollout.n_gpus_per_node or 1)


def _trainer_share(config: DictConfig, cards: int) -> int:
    """Of a node's cards, where the user names no number."""
    return cards // 2 if config.trainer.max_staleness and cards > 1 else cards


def detect_hardware() -> str:
    # A cluster's head often has no GPU of its own.
    return "gpu" if local_gpus() or os.environ.get("RAY_ADDRESS") else "cpu"


def fit_to_gpus(config: DictConfig, user_keys: Collection[str], gpus_by_node: Sequence[int]) -> None:
    """Takes every GPU unless the user named a number, and refuses a cluster that verl would wait on for ever."""
    trainer = config.trainer
    per_node = trainer.n_gpus_per_node or _trainer_share(config, min(filter(None, gpus_by_node), default=1))
    fitting = sum(gpus // per_node for gpus in gpus_by_node)
    nodes = trainer.nnodes or max(1, sum(gpus >= per_node for gpus in gpus_by_node))
    if fitting < nodes:
        otherwise = "give `ray start` a nominal GPU for each rank" if config.hardware == "cpu" else "use hardware=cpu"
        raise UserError(
            f"the run needs {nodes} x {per_node} GPUs, and Ray's nodes have {list(gpus_by_node)}. "
            f"Set trainer.nnodes and trainer.n_gpus_per_node to fit, or {otherwise}."
        )
    trainer.nnodes, trainer.n_gpus_per_node = nodes, per_node
    sampling = _fit_samplers(config, sum(gpus_by_node) - nodes * per_node) if trainer.max_staleness else per_node
    for role, cards in {R: sampling, f"{A}.megatron": per_node}.items():
        if (key := f"{role}.tensor_model_parallel_size") not in user_keys and (size := OmegaConf.select(config, key)):
            OmegaConf.update(config, key, math.gcd(size, cards))
    check_parallel_sizes(config, user_keys)


def _fit_samplers(config: DictConfig, spare_gpus: int) -> int:
    """Returns their cards on a node."""
    rollout = config.actor_rollout_ref.rollout
    rollout.nnodes = rollout.nnodes or config.trainer.nnodes
    if spare_gpus < sampling_ranks(config):
        raise UserError(
            f"with trainer.max_staleness, {rollout.nnodes} x {rollout.n_gpus_per_node} GPUs only sample, and the "
            f"trainer leaves {spare_gpus}. Lower trainer.n_gpus_per_node, or set {R}.nnodes and {R}.n_gpus_per_node."
        )
    return rollout.n_gpus_per_node


def shortage(config: DictConfig, resources_by_node: Sequence[Mapping[str, float]]) -> str | None:
    """Says why the run's ranks cannot be placed on nodes with these of Ray's resources."""
    nodes, gpus = config.trainer.nnodes, config.trainer.n_gpus_per_node
    cpus = CPUS_PER_RANK * gpus
    have = [(node.get("GPU", 0), node.get("CPU", 0)) for node in resources_by_node]
    fitting = sum(min(its_gpus // gpus, its_cpus // cpus) for its_gpus, its_cpus in have)
    # Ray places verl's router and rollout servers only where a CPU is left over.
    spare = 1 + CPUS_PER_RANK * sampling_ranks(config)
    if fitting >= nodes and sum(its_cpus for _, its_cpus in have) >= nodes * cpus + spare:
        return None
    listed = ", ".join(f"({its_gpus:g} GPUs, {its_cpus:g} CPUs)" for its_gpus, its_cpus in have)
    more = "one more CPU" if spare == 1 else f"{spare} more CPUs"
    return f"the run needs {nodes} x ({gpus} GPUs, {cpus} CPUs) and {more}, and Ray's nodes offer {listed}"


def check_parallel_sizes(config: DictConfig, user_keys: Collection[str]) -> None:
    """Does nothing while the number of ranks is still open."""
    if not (config.trainer.nnodes and config.trainer.n_gpus_per_node):
        return
    for key in user_keys:
        ranks = (key.startswith(R) and sampling_ranks(config)) or config.trainer.nnodes * config.trainer.n_gpus_per_node
        size = OmegaConf.select(config, key) if key.endswith("_parallel_size") else None
        if size is not None and "virtual" not in key and (size < 1 or ranks % size):
            raise UserError(f"{key}={size} does not divide the run's {ranks} ranks")
