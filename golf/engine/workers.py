"""verl's model workers, taking mini-batches as the driver assigned them instead of cutting equal slices."""

import gc
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from verl.single_controller.base.decorator import Dispatch, register
from verl.utils import tensordict_utils as tu
from verl.utils.device import get_device_name
from verl.utils.metric import Metric
from verl.workers.engine_workers import ActorRolloutRefWorker, TrainingWorker

import golf.engine.fsdp_engine  # noqa: F401 (registers the engines)
from golf.engine import local_rollout
from golf.engine.entries import Entry, to_tensordict
from golf.engine.loss import mixed_loss
from golf.engine.teacher import Teacher
from golf.engine.weight_copy import WeightCopy


@dataclass(frozen=True)
class RankBatch:
    """One rank's part of a mini-batch."""

    entries: Sequence[Entry]
    settings: dict[str, Any]
    shared_prefix: bool


class ModelWorker(TrainingWorker):
    """An actor, a reference policy or a critic."""

    def __init__(self, config: Any):
        if get_device_name() == "cpu" and not torch.distributed.is_initialized():
            # verl would ask for the backend "cpu:gloo,cpu:gloo", which torch rejects.
            rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
            torch.distributed.init_process_group(
                "gloo", init_method=os.environ.get("DIST_INIT_METHOD"), rank=rank, world_size=ranks
            )
        torch.manual_seed(config.engine_config.seed)  # for LoRA's factors and a critic's head
        super().__init__(config)

    @register(dispatch_mode=Dispatch.ONE_TO_ALL)
    def data_rank(self) -> int:
        return self.engine.get_data_parallel_rank()

    @register(dispatch_mode=Dispatch.ALL_TO_ALL)
    def forward_batch(self, batch: RankBatch) -> list[np.ndarray] | None:
        settings = {**batch.settings, "compute_loss": False}
        output = self.infer_batch(to_tensordict(batch.entries, settings, batch.shared_prefix))
        if output is None:
            return None
        rows = output["values" if "values" in output else "log_probs"].unbind()
        return [
            row[-len(entry.row.tokens) - 1 : -1].float().numpy() for row, entry in zip(rows, batch.entries, strict=True)
        ]

    @register(dispatch_mode=Dispatch.ALL_TO_ALL)
    def train_batches(self, batches: Sequence[RankBatch]) -> dict[str, float] | None:
        metrics = defaultdict(list)
        if batches:
            with self.engine.train_mode():  # brings offloaded weights and optimiser state in once for all
                for batch in batches:
                    settings = {**batch.settings, "disable_auto_offload": True}
                    with _scaled_rate(self.engine.optimizer, settings.get("rate_scale", 1.0)):
                        output = self.train_batch(to_tensordict(batch.entries, settings, batch.shared_prefix))
                    self.profiler.step()
                    for name, value in (tu.get(output, "metrics") if output is not None else {}).items():
                        metrics[name].append(_over_ranks(value))
        metrics["lr"].append(self.engine.lr_scheduler_step())
        if not self.engine.is_mp_src_rank_with_outputs():
            return None
        skipped = int(np.count_nonzero(~np.isfinite(metrics.get("grad_norm", []))))
        return {name: float(np.mean(values)) for name, values in metrics.items()} | {"skipped_updates": skipped}


class PolicyWorker(ActorRolloutRefWorker):
    actor_worker_cls = ref_worker_cls = ModelWorker

    def __init__(self, *args: Any, **kwargs: Any):
        super().__init__(*args, **kwargs)
        local_rollout.register()
        self._teacher: Teacher | None = None
        self._before_step: WeightCopy | None = None

    @register(dispatch_mode=Dispatch.ONE_TO_ALL)
    def keep_teacher(self, decay: float) -> None:
        self._teacher = Teacher(self.actor.engine.module, decay)

    @register(dispatch_mode=Dispatch.ONE_TO_ALL)
    def save_teacher(self, checkpoint: Path) -> None:
        if self._teacher:
            self._teacher.save(checkpoint / f"teacher_rank_{self.rank}.pt")

    @register(dispatch_mode=Dispatch.ONE_TO_ALL)
    def save_adapter_config(self, actor: Path) -> None:
        """verl notes only the rank and alpha, which do not tell how to merge rsLoRA, DoRA or experts' adapters."""
        if not self.rank and (adapters := getattr(self.actor.engine.module, "peft_config", None)):
            adapters["default"].save_pretrained(str(actor))

    @register(dispatch_mode=Dispatch.ONE_TO_ALL)
    def load_teacher(self, checkpoint: Path) -> None:
        if self._teacher:
            self._teacher.load(checkpoint / f"teacher_rank_{self.rank}.pt")

    @register(dispatch_mode=Dispatch.ONE_TO_ALL)
    def remember_weights_before_steps(self) -> None:
        """From now on a step can be shrunk. The copy is made as the optimiser steps, when the activations are gone."""

        def copy(*_: Any) -> None:
            self._before_step = self._before_step or WeightCopy(self.actor.engine.module)

        self.actor.engine.optimizer.register_step_pre_hook(copy)

    @register(dispatch_mode=Dispatch.ONE_TO_ALL)
    def shrink_step(self, share: float) -> None:
        if self._before_step:  # verl skips a step whose gradient is not finite
            self._before_step.pull_back(share)

    @register(dispatch_mode=Dispatch.ONE_TO_ALL)
    def use_mixed_loss(self, settings: object) -> None:
        """`settings` is the algorithm. Unpickling a user's runs its file, which registers its losses here."""
        self.set_loss_fn(partial(_loss_that_skips, self.loss_fn.keywords["config"], settings))
        gc.freeze()  # Ray asks for full collections, which would otherwise walk every module of torch each time

    @register(dispatch_mode=Dispatch.ONE_TO_ALL)
    def sees(self, path: str) -> bool:
        return Path(path).exists()

    @register(dispatch_mode=Dispatch.ONE_TO_ALL)
    def data_rank(self) -> int:
        return self.actor.data_rank()

    @register(dispatch_mode=Dispatch.ALL_TO_ALL)
    def forward_batch(self, batch: RankBatch) -> list[np.ndarray] | None:
        if self._teacher and batch.settings.get("teacher"):
            with self._teacher.in_place_of_policy():
                return self.actor.forward_batch(batch)
        if not batch.settings.get("reference"):
            return self.actor.forward_batch(batch)
        if self.ref is not None:
            return self.ref.forward_batch(batch)
        # With LoRA, the reference policy is the actor without its adapter.
        return self.actor.forward_batch(
            RankBatch(batch.entries, {**batch.settings, "no_lora_adapter": True}, batch.shared_prefix)
        )

    @register(dispatch_mode=Dispatch.ALL_TO_ALL)
    def train_batches(self, batches: Sequence[RankBatch]) -> dict[str, float] | None:
        return self.actor.train_batches(batches)

    @register(dispatch_mode=Dispatch.ONE_TO_ALL)
    def end_step(self) -> None:
        """Call it once the step's weights are final."""
        self._before_step = None
        if self._teacher:
            self._teacher.follow_policy()

    # Our own server's calls. vLLM's go to an actor of its own.

    @register(dispatch_mode=Dispatch.DIRECT_ROLLOUT_METHOD)
    async def generate(self, **request: Any) -> Any:
        return await self.rollout.server.generate(**request)

    @register(dispatch_mode=Dispatch.DIRECT_ROLLOUT_METHOD)
    async def sleep(self) -> None:
        await self.rollout.release()


@contextmanager
def _scaled_rate(optimizer: Any, scale: float) -> Iterator[None]:
    with ExitStack() as restoring:
        for group in optimizer.param_groups:
            restoring.callback(group.update, lr=group["lr"])
            group["lr"] *= scale
        yield


def _loss_that_skips(*args: Any, **kwargs: Any) -> tuple[torch.Tensor, dict[str, Any]]:
    """verl skips an update by its gradient alone, which can be finite when the loss is not."""
    loss, metrics = mixed_loss(*args, **kwargs)
    return loss * torch.where(loss.isfinite(), 1.0, torch.nan), metrics


def _over_ranks(value: Any) -> float:
    if isinstance(value, list) and isinstance(value[0], Metric):
        return Metric.aggregate_dp(value)
    return float(np.mean(value))
