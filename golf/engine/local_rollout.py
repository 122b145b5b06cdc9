"""Plugs our own server into verl.

It lives in a replica's first rank, where the actor's weights already are, or for asynchronous rollouts in a worker of
its own.
"""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import ray
import torch
from verl.checkpoint_engine.base import CheckpointEngineWorker
from verl.single_controller.ray import RayClassWithInitArgs
from verl.utils.config import omega_conf_to_dataclass
from verl.workers.rollout.base import _ROLLOUT_REGISTRY, BaseRollout
from verl.workers.rollout.replica import RolloutReplica, RolloutReplicaRegistry

from golf.engine import patches
from golf.engine.local_server import LocalServer

NAME = "golf"  # for `rollout.name`


class LocalReplica(RolloutReplica):
    async def launch_servers(self) -> None:
        self._server_address = f"{self.config.name}_{self.replica_rank}"
        self._server_handle = self.workers[0]
        self.servers = [self._server_handle]

    def get_ray_class_with_init_args(self) -> RayClassWithInitArgs:
        return RayClassWithInitArgs(ray.remote(StandaloneWorker), self.config, self.model_config)

    async def _nothing(self, **_: Any) -> None:
        """Requests only pause for new weights, and keep their cache."""

    abort_all_requests = resume_generation = release_kv_cache = resume_kv_cache = _nothing


class StandaloneWorker(CheckpointEngineWorker):
    def __init__(self, rollout: Any, model: Any):
        with patches.without_process_group():
            super().__init__(rollout, model, LocalServer(omega_conf_to_dataclass(model), rollout))

    async def generate(self, **request: Any) -> Any:
        return await self.server_adapter.generate(**request)


class LocalAdapter(BaseRollout):
    @cached_property
    def server(self) -> LocalServer | None:
        """It starts with the first weights that it gets, so a run that samples nothing loads no second model."""
        _replica, *place = self.device_mesh.get_coordinate()
        colocated = self.config.checkpoint_engine.backend == "naive"
        return None if any(place) or not colocated else LocalServer(self.model_config, self.config)

    async def resume(self, tags: list[str]) -> None:
        pass

    async def release(self) -> None:
        """Frees the sampler's weights for the update. Under LoRA they are kept, since only adapters come again."""
        if "server" in vars(self) and self.server:
            if not (self.model_config.lora_rank or self.model_config.lora_adapter_path):
                self.server.decoder.drop_weights()
            self.server.decoder.offload()

    async def update_weights(
        self,
        weights: Iterable[tuple[str, torch.Tensor]],
        peft_config: dict[str, Any] | None = None,
        base_sync_done: bool = True,
        **_: Any,
    ) -> None:
        if not self.server:
            for _gathered in weights:  # each item is an all-gather, which every rank must join
                pass
        elif peft_config and base_sync_done:
            for layer, (down, up) in _adapters(dict(weights), peft_config).items():
                self.server.decoder.set_adapter(layer, down, up)
        else:
            self.server.decoder.load_weights((name.replace(".base_layer", ""), weight) for name, weight in weights)


class LoneServerClient:
    """Stands in for verl's client where there is nothing to balance."""

    def __init__(self, server: Any):
        self._server = server

    async def generate(self, request_id: str, **request: Any) -> Any:
        return await self._server.generate.remote(**request)


def _adapters(weights: dict[str, Any], peft_config: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    rank = peft_config["r"]
    scale = peft_config["lora_alpha"] / (math.sqrt(rank) if peft_config.get("use_rslora") else rank)
    return {
        name.removeprefix("base_model.model.").partition(".lora_A")[0]: (
            down,
            weights[name.replace("lora_A", "lora_B")] * scale,
        )
        for name, down in weights.items()
        if "lora_A" in name
    }


def register() -> None:
    RolloutReplicaRegistry.register(NAME, lambda: LocalReplica)
    _ROLLOUT_REGISTRY[NAME, "async"] = f"{__name__}.LocalAdapter"  # verl has no function for this one
