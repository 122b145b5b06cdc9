"""Carries weights to standalone servers through Ray's object store, which needs neither NCCL nor a GPU.

verl's workers import it through `checkpoint_engine.custom_backend_module`.
"""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from typing import Any

import ray
import torch
from verl.checkpoint_engine.base import CheckpointEngine, CheckpointEngineRegistry
from verl.utils.device import get_device_id

from golf.config.asynchronous import WEIGHT_TRANSFER

_BUCKET_BYTES = 2**24  # a message for each tensor would cost as much as the copying


@CheckpointEngineRegistry.register(WEIGHT_TRANSFER)
class ObjectStoreEngine(CheckpointEngine):
    """The first rank sends a few tensors at a time, so neither side holds a second copy of the model."""

    def __init__(self, bucket_size: int, is_master: bool = False):
        self._receivers: Sequence[Any] = ()
        self._arrived: asyncio.Queue[Any] = asyncio.Queue()

    def prepare(self) -> dict[str, Any]:
        return {"actor": ray.get_runtime_context().current_actor}

    @classmethod
    def build_topology(
        cls, actor_wg_world_size: int, rollout_world_size: int, metadata: list[dict[str, Any]]
    ) -> tuple[dict[str, list[Any]], dict[str, list[Any]]]:
        servers = [one["actor"] for one in metadata[actor_wg_world_size:]]
        return {"receivers": [servers, *[()] * (actor_wg_world_size - 1)]}, {"receivers": [()] * rollout_world_size}

    def init_process_group(self, receivers: Sequence[Any]) -> None:
        self._receivers = receivers

    def finalize(self) -> None:
        pass

    async def send_weights(self, weights: Iterable[tuple[str, torch.Tensor]], global_steps: int | None = None) -> None:
        bucket = []
        for name, weight in weights:  # each item is an all-gather, which every rank must join
            if self._receivers:  # as bytes, since NumPy has no bfloat16
                bucket.append((name, weight.dtype, weight.shape, weight.flatten().view(torch.uint8).cpu().numpy()))
            if sum(data.nbytes for *_, data in bucket) >= _BUCKET_BYTES:
                await self._send(bucket)
                bucket = []
        await self._send(bucket)
        await self._send(None)

    async def _send(self, item: Any) -> None:
        stored = ray.put(item)
        await asyncio.gather(*(one.execute_checkpoint_engine.remote("accept", stored) for one in self._receivers))

    def accept(self, item: Any) -> None:
        self._arrived.put_nowait(item)

    async def receive_weights(self, global_steps: int | None = None) -> AsyncIterator[tuple[str, torch.Tensor]]:
        while (bucket := await self._arrived.get()) is not None:
            for name, dtype, shape, data in bucket:
                yield name, torch.tensor(data, device=get_device_id()).view(dtype).view(shape)
