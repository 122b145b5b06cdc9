"""The driver: verl's synchronous trainer sets up workers and rollout servers, and this loop runs them."""

import asyncio
import copy
import json
import logging
import math
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil
import ray
from omegaconf import OmegaConf
from verl.trainer.ppo.utils import Role
from verl.trainer.ppo.v1.trainer_sync import PPOTrainerSync
from verl.utils.debug import simple_timer

from golf.config.checks import longest_row, uses_own_sampler
from golf.config.rollouts import training_settings, validation_settings
from golf.core import durable
from golf.core.console import Console
from golf.core.errors import GraderDown, UserError
from golf.core.seeds import derive_seed
from golf.core.types import NotApplicable, NoVerdict, Problem, Progress, Unjudgeable
from golf.engine import local_rollout, patches
from golf.engine.entries import entries_of
from golf.engine.group_workers import GroupWorkers
from golf.engine.ranks import Ranks
from golf.engine.reporting import Reporter, cpu_seconds, loss_metrics, validation_summary, verl_metrics
from golf.engine.rollout_sampler import LocalServerSampler, RolloutSampler, VllmServerSampler
from golf.engine.step_bound import StepBound
from golf.engine.stopping import how_to_resume
from golf.engine.update import Updater
from golf.engine.watchdog import ending_with_any
from golf.engine.workers import ModelWorker, PolicyWorker
from golf.method.algorithm import Algorithm
from golf.method.algorithms import Grpo
from golf.method.batch import Batch
from golf.method.records import Group
from golf.method.rollouts import RolloutSettings
from golf.plan.plan import Plan
from golf.plan.reward_trial import warn_of_missing_critiques
from golf.run.folder import RunFolder

logger = logging.getLogger(__name__)
_KL_STATE, _BOUND_STATE = "kl_controller", "step_bound"
_RESERVED = (_KL_STATE, _BOUND_STATE, Path(durable.CHECKSUMS).stem)
_STAGES = {  # by verl's names for their timers
    "gen": "sampling and grading",
    "old_log_prob": "computing old log-probs",
    "ref": "computing reference log-probs",
    "values": "computing values",
    "adv": "computing advantages",
    "update_critic": "updating the critic",
    "update_actor": "updating",
    "update_weights": "syncing weights",
    "testing": "validating",
    "save_checkpoint": "saving",
}


class GolfTrainer(PPOTrainerSync):
    def __init__(self, plan: Plan, folder: RunFolder, console: Console, checkpoint: Path | None, step: int):
        super().__init__(plan.run.config)
        self.plan, self.folder, self.console = plan, folder, console
        self.global_steps = step
        self.total_training_steps = plan.total_steps
        self.timing_raw: dict[str, float] = {}
        self._checkpoint = checkpoint
        self._rollouts = folder.rollouts_until(step)
        self._asleep = True
        self._saw_failures = False
        self.algorithm = copy.deepcopy(plan.run.algorithm)  # its state belongs to this start of the run
        self.bound = StepBound(most) if (most := self.config.trainer.max_step_kl) else None
        workers = self.config.actor_rollout_ref.rollout.agent.num_workers
        self.group_workers = GroupWorkers(workers, plan.tasks, plan.chat, plan.refiner)
        local_rollout.register()

    def init(self) -> None:
        with patches.balancing_several_only() if uses_own_sampler(self.config) else nullcontext():
            super().init()

    def fit(self, stop_requested: Callable[[], bool] = lambda: False) -> None:
        try:
            with ending_with_any(self._ray_actors()):
                self._run_steps(stop_requested)
                if stop_requested():
                    self._save_progress()
        except GraderDown as error:  # it is raised while sampling, so the weights are those of a whole step
            saved = f"\n{how_to_resume(self.global_steps, self.config.trainer.resume_mode)}"
            raise GraderDown(f"{getattr(error, 'cause', error)}{saved if self._save_progress() else ''}") from None

    @property
    def is_done(self) -> bool:
        return self.plan.is_done(self.global_steps, self._rollouts)

    def _run_steps(self, stop_requested: Callable[[], bool]) -> None:
        trainer = self.config.trainer
        if self.plan.validation.problems and (trainer.val_only or (trainer.val_before_train and not self.global_steps)):
            self.console.note("validating before training")
            self.reporter.metrics(self.global_steps, self.validate())
        with self.console.progress(self.global_steps, self.plan.total_steps):
            while not (self.is_done or trainer.val_only or stop_requested()):
                self._advance()

    def _save_progress(self) -> bool:
        """Returns whether there was any."""
        if not self.global_steps or self.config.trainer.val_only:
            return False
        if self.global_steps not in self.folder.saved_steps():
            self.save()
        return True

    def _advance(self) -> None:
        metrics = self.train_step(self.global_steps + 1)
        try:
            if self.plan.validation.problems and self._due(self.config.trainer.test_freq):
                metrics |= self.validate() | {"timing_s/testing": self.timing_raw["testing"]}
                self._keep_if_best(metrics)
        finally:  # before the checkpoint, so that a saved step always has its line
            self.reporter.metrics(self.global_steps, metrics)
        if self._due(self.config.trainer.save_freq):
            self.save()

    def train_step(self, step: int) -> dict[str, Any]:
        self.timing_raw, cpu_before, all_cpu_before = {}, time.process_time(), cpu_seconds()
        with simple_timer("step", self.timing_raw), self._profiled(step), self._sampled(step) as batch:
            entries = entries_of(batch.rows)
            metrics = batch.metrics | self.updater.update(entries, step, batch.learning_rate_scale)
            self.global_steps, self._rollouts = step, self._rollouts + metrics["golf/rollouts"]
            self.reporter.training_groups(batch)
        if not self.plan.samples_attempts:  # rewards and lengths would describe the data, and not the model
            metrics, entries = loss_metrics(metrics), []
        metrics |= verl_metrics(entries, self.timing_raw, self._get_n_gpus_for_throughput(), self.use_critic)
        return metrics | {
            "perf/planned_memory_gb": self.plan.hardware.rank_peak / 2**30 if self.plan.hardware else 0.0,
            "golf/tokens": metrics["golf/generated_tokens"] + metrics["golf/context_tokens"],
            "golf/staleness": batch.staleness,
            "training/global_step": step,
            "training/epoch": (step - 1) // self.plan.steps_per_epoch,
            "perf/trainer_idle_s": self.timing_raw.get("gen", 0.0),
            "perf/sampler_idle_s": self._sampler_idle_seconds(),
            "perf/cpu_s": cpu_seconds() - all_cpu_before,
            "perf/driver_cpu_s": time.process_time() - cpu_before,
            "perf/driver_memory_gb": psutil.Process().memory_info().rss / 2**30,
        }

    @contextmanager
    def _sampled(self, step: int) -> Iterator[Batch]:
        """Gives a step's batch, for as long as its update takes."""
        with self._stage("gen"):
            groups = self.rollout(self.algorithm, self.plan.batch(step), training_settings(self.config, step))
        yield self._batch_of(groups, step, self.global_steps)
        self._wake()

    def _sampler_idle_seconds(self) -> float:
        return self.timing_raw["step"] - self.timing_raw["gen"]

    def _batch_of(self, groups: Sequence[Group], step: int, version: int) -> Batch:
        if not self._saw_failures:
            grades = [grade for group in groups for grade in group.attempts.grades]
            self._saw_failures = warn_of_missing_critiques(self.algorithm, grades)
        self.algorithm.after_step(groups)
        if bad := [key for key in self.algorithm.state if not str(key).isidentifier() or key in _RESERVED]:
            raise UserError(f"the algorithm's state has the key {bad[0]!r}, which cannot name a file of its own.")
        dumped = bool(self.config.trainer.rollout_data_dir)
        return Batch.of(groups, step, version, self.algorithm.learning_rate_scale, dumped)

    def validate(self) -> dict[str, float]:
        if self.algorithm.validates_by_loss:
            with self._stage("testing"):
                groups = self.rollout(self.algorithm, self.plan.validation.problems, training_settings(self.config, 1))
                return {"val/loss": self.updater.mean_surprise(entries_of([group.rows for group in groups]))}
        with self._stage("testing"):
            groups = self.rollout(Grpo(), self.plan.validation.problems, validation_settings(self.config))
        self.reporter.validation_groups(self.global_steps, groups)
        graded = [
            (group.problem.data_source, str(index), verdict.score)
            for index, group in enumerate(groups)
            for verdict in group.attempts.verdicts.values()
        ]
        sources, problems, scores = map(list, zip(*graded, strict=True))
        by_verl = self._val_metrics_update(sources, problems, {"reward": scores}, [])
        return by_verl | validation_summary(groups) | self._in_driver(self.algorithm.measure)

    def save(self) -> None:
        trainer, step = self.config.trainer, self.global_steps
        path = self.folder.checkpoint(step)
        with self._stage("save_checkpoint"), self.folder.new_checkpoint(step, trainer.max_actor_ckpt_to_keep) as new:
            self._sleep()
            for name, workers in self._saved_models().items():
                remote = trainer.default_hdfs_dir and f"{trainer.default_hdfs_dir}/{path.name}/{name}"
                workers.save_checkpoint(str(new / name), remote, step)
            self._save_state(new)
        self.checkpoint_callback.on_save(trainer=self, global_step=step, checkpoint_dir=str(path))

    def _save_state(self, checkpoint: Path) -> None:
        self.actor_rollout_wg.save_teacher(checkpoint)
        self.actor_rollout_wg.save_adapter_config(checkpoint / "actor")
        states = dict(self.algorithm.state)
        if self.config.algorithm.use_kl_in_reward:  # its coefficient may adapt
            states[_KL_STATE] = {"value": float(self.kl_ctrl_in_reward.value)}
        if self.bound:
            states[_BOUND_STATE] = {"rate_share": self.bound.rate_share}
        for name, state in states.items():
            (checkpoint / f"{name}.json").write_text(json.dumps(state))

    def _keep_if_best(self, metrics: dict[str, Any]) -> None:
        score = -metrics["val/loss"] if self.algorithm.validates_by_loss else metrics["golf/val_reward"]
        if not score > self.folder.best_record()["score"]:
            return
        if metrics.get("golf/val_incomplete"):
            logger.warning("this validation left answers ungraded, so its score cannot choose best/")
            return
        with self._stage("save_checkpoint"), self.folder.new_best(self.global_steps, score) as path:
            self._sleep()
            self.actor_rollout_wg.save_checkpoint(str(path / "actor"), None, self.global_steps)
            self.actor_rollout_wg.save_adapter_config(path / "actor")
            for state in (path / "actor").glob("optim_*.pt"):  # two thirds of the size, and nothing resumes from it
                state.unlink()

    def rollout(self, algorithm: Algorithm, problems: Sequence[Problem], settings: RolloutSettings) -> list[Group]:
        self._wake()
        doing = _STAGES["gen" if settings.step else "testing"]

        def show(done: int) -> None:
            self.console.stage(f"{doing}, {done}/{len(problems)} groups")

        show(0)
        return self._finish(self._start(algorithm, problems, settings, show), training=bool(settings.step))

    def _start(
        self,
        algorithm: Algorithm,
        problems: Sequence[Problem],
        settings: RolloutSettings,
        on_progress: Callable[[int], None] | None = None,
    ) -> asyncio.Future[list[Group]]:
        place = settings.step or "validation"
        seeds = [derive_seed(self.config.seed, place, position) for position in range(len(problems))]
        done = settings.step - 1 if settings.step else self.global_steps
        total, epoch = self.plan.total_steps, self.plan.steps_per_epoch
        progress = Progress(done, total, done / epoch, math.ceil(total / epoch))
        problems = [replace(problem, progress=progress) for problem in problems]
        barrier = not self.config.speedups.overlap_rounds
        return self.group_workers.start(algorithm, problems, seeds, settings, barrier, on_progress)

    def _finish(self, sampling: asyncio.Future[list[Group]], training: bool) -> list[Group]:
        groups = self.group_workers.wait(sampling)
        grades = [grade for group in groups for grade in group.attempts.grades]
        if training:  # rows that no reward applies to can fill a small batch
            grades = [grade for grade in grades if not isinstance(grade, NotApplicable)]
        failures = [grade for grade in grades if isinstance(grade, NoVerdict) and not isinstance(grade, Unjudgeable)]
        if grades and len(failures) == len(grades):
            raise GraderDown(f"no answer in a whole batch could be graded. The first failure: {failures[0].error}")
        self.reporter.grader_failures(groups)
        return groups

    def _sleep(self) -> None:
        """The rollout servers give their memory to the trainer, and lose their weights."""
        if not self._asleep:
            self.checkpoint_manager.sleep_replicas()
        self._asleep = True

    def _wake(self) -> None:
        if self._asleep and not self.algorithm.validates_by_loss:  # such an algorithm samples nothing
            with self._stage("update_weights"):
                self._send_weights()
            self._asleep = False

    def _send_weights(self) -> None:
        self.checkpoint_manager.update_weights(self.global_steps)

    @property
    def _servers(self) -> Any:
        return self.llm_server_manager

    def _due(self, frequency: int | None) -> bool:
        return frequency is not None and frequency > 0 and (self.is_done or self.global_steps % frequency == 0)

    def _saved_models(self) -> dict[str, Any]:
        return {"actor": self.actor_rollout_wg} | ({"critic": self.critic_wg} if self.use_critic else {})

    def _ray_actors(self) -> dict[str, Any]:
        kinds = {
            "rank": self.actor_rollout_wg.workers,
            "rollout server": self._servers.server_handles,
            "group worker": self.group_workers.actors,
        }
        return {f"{kind} {index}": actor for kind, actors in kinds.items() for index, actor in enumerate(actors)}

    @contextmanager
    def _stage(self, name: str) -> Iterator[None]:
        self.console.stage(_STAGES[name])
        with simple_timer(name, self.timing_raw):
            yield

    @contextmanager
    def _profiled(self, step: int) -> Iterator[None]:
        profiled = step in (self.config.global_profiler.steps or ())
        if profiled:
            self.actor_rollout_wg.start_profile(role="train", profile_step=step)
        yield
        if profiled:
            self.actor_rollout_wg.stop_profile()

    # What follows are the hooks of verl's `init`.

    def _init_tokenizer(self) -> None:
        """The plan has its own."""

    def _init_dataloader(self) -> None:
        """The plan makes the batches."""

    def _init_resource_pool_mgr(self) -> None:
        super()._init_resource_pool_mgr()
        self.role_worker_mapping: dict[Role, Any] = {
            role: ray.remote(ModelWorker if role == Role.Critic else PolicyWorker)
            for role in self.mapping
            if role in self.role_worker_mapping
        }

    def _load_checkpoint(self) -> None:
        if (decay := self.algorithm.teacher_decay) is not None:
            self.actor_rollout_wg.keep_teacher(decay)
        if self._checkpoint:
            for name, workers in self._saved_models().items():
                workers.load_checkpoint(
                    str(self._checkpoint / name), None, self.config.trainer.del_local_ckpt_after_load
                )
            self.actor_rollout_wg.load_teacher(self._checkpoint)
            files = [file for file in self._checkpoint.glob("*.json") if file.name != durable.CHECKSUMS]
            self.algorithm.state.update({file.stem: json.loads(file.read_text()) for file in files})
            if (stored := self.algorithm.state.pop(_BOUND_STATE, None)) and self.bound:
                self.bound.rate_share = stored["rate_share"]
            kl, settings = self.algorithm.state.pop(_KL_STATE, None), self.config.algorithm
            if kl and settings.use_kl_in_reward and settings.kl_ctrl.type == "adaptive":
                self.kl_ctrl_in_reward.value = kl["value"]

    def on_init_end(self) -> None:
        config = self.config
        self.actor_rollout_wg.use_mixed_loss(self.algorithm)
        if self.bound:
            self.actor_rollout_wg.remember_weights_before_steps()
        # Megatron's interleaved schedule needs a multiple of this many micro-batches.
        stages = OmegaConf.select(config, "actor_rollout_ref.actor.megatron.pipeline_model_parallel_size", default=1)
        policy = Ranks(self.actor_rollout_wg, config.speedups.shared_prefix, stages, self._sleep)
        critic = Ranks(self.critic_wg, False, stages, self._sleep) if self.use_critic else None
        kl_controller = getattr(self, "kl_ctrl_in_reward", None)
        self.updater = Updater(
            config, self.algorithm.trained_rounds, policy, critic, kl_controller, self._stage, self.bound
        )
        self.reporter = Reporter(config, self.folder, self.console, self.plan.total_steps)
        if not (config.trainer.val_only or all(self.actor_rollout_wg.sees(str(self.folder.config.path.absolute())))):
            raise UserError(
                f"not every node sees {self.folder.path}, so no checkpoint would be whole. "
                "Put trainer.default_local_dir on shared storage."
            )
        self.group_workers.connect(self._sampler())
        self._wake()
        self._in_driver(self.algorithm.before_training)

    def _in_driver(self, hook: Callable[..., Awaitable[Any]]) -> Any:
        return self.group_workers.wait(hook(self._sampler(), self.plan.chat, longest_row(self.config)))

    def _sampler(self) -> RolloutSampler:
        servers, shared_prefill = self._servers, self.config.speedups.shared_prefill
        if not uses_own_sampler(self.config):
            return VllmServerSampler(self.get_llm_client(), self.plan.chat, self.config, len(servers.server_handles))
        if len(servers.server_handles) > 1:
            return LocalServerSampler(servers.get_client(), self.plan.chat, shared_prefill)
        return LocalServerSampler(
            local_rollout.LoneServerClient(*servers.server_handles), self.plan.chat, shared_prefill
        )
