"""Starts or joins Ray, and fits the run to what its nodes offer."""

import logging
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import ray
from omegaconf import DictConfig, OmegaConf
from ray._private.state import available_resources_per_node
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
from verl.trainer.constants_ppo import get_ppo_ray_runtime_env

from golf.config.compose import RunConfig
from golf.config.hardware import (
    CPUS_PER_RANK,
    cluster_address,
    fit_to_gpus,
    largest_gpu,
    local_gpus,
    on_cards,
    sampling_ranks,
    shortage,
)
from golf.core.errors import UserError
from golf.engine.environment import vllm_environment, worker_environment
from golf.engine.local_ray import local_ray
from golf.plan.hardware_plan import check_cluster

logger = logging.getLogger(__name__)
_SECONDS_TO_RELEASE = 5  # Ray takes a moment to free what a job that has just ended held


@contextmanager
def ray_cluster(run: RunConfig) -> Iterator[None]:
    config = run.config
    address = cluster_address(config)
    options = _init_options(config, address)
    with _joined(options) if address else local_ray(options, nominal_gpus=not on_cards(config)):
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        fit_to_gpus(config, run.user_keys, [int(node.get("GPU", 0)) for node in nodes])
        if lack := shortage(config, nodes):
            raise UserError(f"{lack}. verl only reserves these CPUs, so `ray start --num-cpus` may overstate them.")
        if address:
            _check_free(config)
        yield
        if config.ray_kwargs.timeline_json_file:
            ray.timeline(filename=config.ray_kwargs.timeline_json_file)


def check_cluster_memory(run: RunConfig) -> None:
    """Refuses a run that would not fit even on the joined cluster's best nodes."""
    if not on_cards(run.config) or not cluster_address(run.config):
        return
    nodes = [node["NodeID"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("GPU")]
    ask = ray.remote(num_cpus=0)(largest_gpu)
    sizes = ray.get(
        [ask.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node, False)).remote() for node in nodes]
    )
    check_cluster(run, min(sorted(sizes)[-run.config.trainer.nnodes :]) if all(sizes) else None)


@contextmanager
def _joined(options: dict[str, Any]) -> Iterator[None]:
    address = options["address"]
    host, _, port = address.rpartition(":")
    try:
        if port.isdigit() and "//" not in host:  # Ray would try for many minutes
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(**options)
    except OSError as error:
        raise UserError(
            f"no Ray cluster answers at `{address}` ({error}). Start one and name its head in RAY_ADDRESS, "
            "or unset that and trainer.nnodes to run on this machine."
        ) from None
    try:
        yield
    finally:
        ray.shutdown()


def _check_free(config: DictConfig) -> None:
    deadline = time.monotonic() + _SECONDS_TO_RELEASE
    while lack := shortage(config, list(available_resources_per_node().values())):
        if time.monotonic() > deadline:
            raise UserError(
                f"{lack}, because other jobs hold the rest. "
                "Wait for them, or set trainer.nnodes and trainer.n_gpus_per_node to fit."
            )
        time.sleep(0.5)


def _init_options(config: DictConfig, address: str | None) -> dict[str, Any]:
    ours: dict[str, Any] = {"address": address or "local", "runtime_env": get_ppo_ray_runtime_env(config)}
    ours["runtime_env"]["env_vars"] |= worker_environment(config)
    if config.actor_rollout_ref.rollout.name == "vllm":
        ours["runtime_env"]["env_vars"] |= vllm_environment()
    options = cast(dict[str, Any], OmegaConf.to_container(config.ray_kwargs.ray_init, resolve=True))
    cpus = options.pop("num_cpus")
    if address is None:
        ours["runtime_env"]["worker_process_setup_hook"] = "golf.engine.prepare_worker"
        ours["include_dashboard"] = False
        ranks = config.trainer.n_gpus_per_node
        ranks = ranks + sampling_ranks(config) if ranks else local_gpus() or 1
        needed = CPUS_PER_RANK * (ranks + 1)
        if cpus is not None and cpus < needed:
            logger.warning("ray_kwargs.ray_init.num_cpus is raised to %d, or verl would wait for ever", needed)
        if not on_cards(config):
            # verl places its workers by Ray's GPU resource alone, so each rank gets a nominal one.
            ours |= {"num_gpus": ranks, "object_store_memory": 2**29}
        elif cpus is None:
            cpus = os.cpu_count()
        ours["num_cpus"] = max(cpus or 0, needed)
    return cast(dict[str, Any], OmegaConf.to_container(OmegaConf.merge(ours, options)))
