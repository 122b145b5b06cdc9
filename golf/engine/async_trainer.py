"""Asynchronous rollouts: servers of their own sample later steps' groups while the ranks update.

verl's `separate_async` trainer starts those servers and carries the weights to them.
"""

import asyncio
import copy
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from verl.trainer.ppo.v1.trainer_separate_async import PPOTrainerSeparateAsync

from golf.config.rollouts import training_settings
from golf.core.errors import GraderDown
from golf.engine.trainer import GolfTrainer
from golf.method.batch import Batch, read_batches, write_batches
from golf.method.records import Group
from golf.plan.plan import Plan

IN_FLIGHT = "in_flight.jsonl"
# Its notice that no server shares the trainer's cards passes `flush` to the logger, which raises.
logging.getLogger(PPOTrainerSeparateAsync.__module__).setLevel(logging.WARNING)


class AsyncGolfTrainer(GolfTrainer, PPOTrainerSeparateAsync):
    """With a staleness of 1, weights change only between batches, so a seeded run on a CPU repeats bit for bit."""

    def __init__(self, plan: Plan, *args: Any):
        config = plan.run.config
        updates = config.data.train_batch_size // config.actor_rollout_ref.actor.ppo_mini_batch_size
        config.trainer.v1.separate_async.parameter_sync_step = updates
        super().__init__(plan, *args)
        self._in_flight: dict[int, tuple[int, asyncio.Future[list[Group]]]] = {}  # by step, with the weights' version
        self._collected: dict[int, Batch] = {}
        self._sampled_until = time.perf_counter()
        self._sampler_idle = 0.0

    @contextmanager
    def _sampled(self, step: int) -> Iterator[Batch]:
        self._sampler_idle = 0.0
        if step not in self._collected:
            self._submit(step)
            with self._stage("gen"):
                self._collect(step)
        for later in range(step + 1, min(step + self.config.trainer.max_staleness, self.plan.total_steps) + 1):
            self._submit(later)
        with self.group_workers.running():
            yield self._collected.pop(step)

    def _sampler_idle_seconds(self) -> float:
        return self._sampler_idle

    def _submit(self, step: int) -> None:
        if step in self._in_flight or step in self._collected:
            return
        self._wake()
        if all(groups.done() for _, groups in self._in_flight.values()):
            self._sampler_idle += time.perf_counter() - self._sampled_until
        # A copy, because an earlier batch changes the algorithm's state while this one is in flight.
        groups = self._start(copy.deepcopy(self.algorithm), self.plan.batch(step), training_settings(self.config, step))
        groups.add_done_callback(lambda _: setattr(self, "_sampled_until", time.perf_counter()))
        self._in_flight[step] = self.global_steps, groups

    def _collect(self, step: int) -> None:
        version, sampling = self._in_flight[step]
        groups = self._finish(sampling, training=True)
        self._collected[step] = self._batch_of(groups, step, version)
        del self._in_flight[step]

    def _collect_all(self) -> None:
        """Stops at a batch that could not be graded. Its step raises that again, and a resumed run samples it anew."""
        with suppress(GraderDown):
            for step in sorted(self._in_flight):
                self._collect(step)

    def validate(self) -> dict[str, float]:
        self._collect_all()  # before the servers get the weights to validate
        return super().validate()

    def _save_state(self, checkpoint: Path) -> None:
        self._collect_all()
        write_batches(checkpoint / IN_FLIGHT, self._collected.values())
        super()._save_state(checkpoint)

    def _load_checkpoint(self) -> None:
        super()._load_checkpoint()
        # A checkpoint that was named by its path may be another run's, on other data.
        if self._checkpoint and self.config.trainer.resume_mode == "auto" and (self._checkpoint / IN_FLIGHT).exists():
            self._collected = {batch.step: batch for batch in read_batches(self._checkpoint / IN_FLIGHT)}

    @property
    def _servers(self) -> Any:
        return self.standalone_server_manager

    def _send_weights(self) -> None:
        with self.group_workers.running():
            self.standalone_checkpoint_manager.update_weights(self.global_steps)

    def _init_resource_pool_mgr(self) -> None:
        super()._init_resource_pool_mgr()
        # No servers on the trainer's cards. Said only now, so that the reference policy stays in the actor's worker.
        self._enable_hybrid_replicas = False
