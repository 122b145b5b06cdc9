"""From a step's rows to optimiser steps, with only the model passes that the gradient needs."""

import json
import random
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np
from omegaconf import DictConfig

from golf.compute.losses import LOSSES, POLICY
from golf.config.checks import LOSSES_OF_ADVANTAGES, uses_verl_advantages
from golf.core.seeds import derive_seed
from golf.engine import estimators
from golf.engine.entries import Entry
from golf.engine.ranks import MicroBatchLimit, Ranks
from golf.engine.step_bound import StepBound

Stage = Callable[[str], AbstractContextManager[None]]


class Updater:
    def __init__(
        self,
        config: DictConfig,
        rounds: int,
        policy: Ranks,
        critic: Ranks | None,
        kl_controller: Any,
        stage: Stage,
        bound: StepBound | None = None,
    ):
        """The loss's constant denominator counts `rounds` times n rows for each prompt."""
        self._config, self._rounds, self._stage = config, rounds, stage
        self._policy, self._critic, self._kl_controller = policy, critic, kl_controller
        self._actor, self._rollout = config.actor_rollout_ref.actor, config.actor_rollout_ref.rollout
        self._correction = config.algorithm.rollout_correction
        self._corrects = (
            bool(self._correction.rollout_is or self._correction.rollout_rs) and not self._correction.bypass_mode
        )
        self._verl_advantages = uses_verl_advantages(config)
        self._bound = bound

    def update(self, entries: Sequence[Entry], step: int, learning_rate_scale: float = 1.0) -> dict[str, float]:
        metrics: dict[str, float] = {}
        for entry in entries:
            entry.fill("off_policy", entry.row.off_policy)
            entry.fill("rollout_log_probs", 0.0)
            entry.columns["rollout_log_probs"][: len(entry.row.log_probs)] = entry.row.log_probs

        # verl's driver-side algorithms look at every row, so their passes come before anything is dropped.
        if self._config.algorithm.use_kl_in_reward:
            self._old_log_probs(entries)
            self._reference_log_probs(entries)
        elif self._corrects:
            self._old_log_probs(estimators.corrected(entries))
        if self._critic:
            with self._stage("values"):
                self._column("values", entries, self._critic, self._critic_limit())
        with self._stage("adv"):
            if self._corrects:
                metrics |= estimators.correct_for_the_sampler(entries, self._correction)
            if self._verl_advantages and (counted := [entry for entry in entries if entry.row.loss]):
                metrics |= estimators.estimate_advantages(counted, self._config, self._kl_controller)

        if self._critic:
            with self._stage("update_critic"):
                mini_batches = self._mini_batches(entries, self._config.critic, step)
                metrics |= _named("critic", self._critic.train(mini_batches, self._critic_limit()))
        warm = step >= self._config.trainer.critic_warmup
        mini_batches = self._mini_batches(entries, self._actor, step) if warm else []
        return metrics | self._update_actor(mini_batches, learning_rate_scale, step)

    def _update_actor(
        self, whole: Sequence[tuple[list[Entry], dict[str, Any]]], rate_scale: float, step: int
    ) -> dict[str, float]:
        drop = self._config.speedups.drop_zero_advantage
        # Without signal, only weight decay and momentum move the model. One row is enough for that.
        skips = self._config.trainer.skip_updates_without_signal
        mini_batches = [
            ((list(filter(self._has_signal, entries)) or entries[:1]) if drop else entries, settings)
            for entries, settings in whole
            if not skips or any(map(self._has_signal, entries))
        ]
        trained = list(dict.fromkeys(entry for entries, _ in mini_batches for entry in entries))
        # The first update's own forward pass gives the old policy's log-probs.
        later = mini_batches[1:] if self._config.speedups.reuse_log_probs else mini_batches
        needed = trained if self._correction.bypass_mode else [entry for entries, _ in later for entry in entries]
        self._old_log_probs(list(dict.fromkeys(needed)))
        self._context_log_probs(trained)
        if self._actor.use_kl_loss:
            self._reference_log_probs(trained)

        with self._stage("update_actor"):
            losses = sorted({entry.row.loss for entry in trained if entry.row.loss in LOSSES})
            bound = self._bound if mini_batches else None
            rate_scale *= bound.rate_share if bound else 1.0
            for_loss = [
                self._for_loss(entries, settings | {"rate_scale": rate_scale}, losses)
                for entries, settings in mini_batches
            ]
            limit = self._limit(self._actor.ppo_max_token_len_per_gpu, self._actor.ppo_micro_batch_size_per_gpu)
            if bound:
                witnesses = bound.witnesses([entry for entries, _ in whole for entry in entries], step)
                before = self._before_the_step(witnesses)
            metrics = _named("actor", self._policy.train(for_loss, limit))
            if bound:
                metrics |= bound.enforce(witnesses, before, self._log_probs_now, self._policy.shrink_step)
            if mini_batches:
                self._policy.end_step()
        return {
            "actor/grad_norm": 0.0,
            **metrics,
            "golf/optimizer_steps": len(mini_batches),
            "golf/trained_rows": len(trained),
            "golf/context_tokens": sum(len(entry.row.tokens) * len(entry.row.contexts) for entry in trained),
        }

    def mean_surprise(self, entries: Sequence[Entry]) -> float:
        """Returns the negative log-prob of a trained token, on average."""
        pairs = zip(self._log_probs_now(entries), entries, strict=True)
        return -sum(float(log_probs @ entry.columns["response_mask"]) for log_probs, entry in pairs) / _tokens(entries)

    def _before_the_step(self, entries: Sequence[Entry]) -> Sequence[np.ndarray]:
        """The sampler's log-probs spare a pass, where they are the whole distribution's under the present weights."""
        rollout = self._rollout
        exact = rollout.top_p == 1 and rollout.top_k <= 0 and not self._config.trainer.max_staleness
        if exact and not any(entry.row.off_policy for entry in entries):
            return [entry.columns["rollout_log_probs"] for entry in entries]
        return self._log_probs_now(entries)

    def _log_probs_now(self, entries: Sequence[Entry]) -> list[np.ndarray]:
        bare = [Entry.of(entry.row, entry.group) for entry in entries]
        return self._policy.forward(bare, self._log_prob_limit(self._rollout), temperature=self._rollout.temperature)

    def _mini_batches(
        self, entries: Sequence[Entry], role: DictConfig, step: int
    ) -> list[tuple[list[Entry], dict[str, Any]]]:
        """A mini-batch is `ppo_mini_batch_size` prompts with all their rows, and with the loss's denominators."""
        by_prompt: list[list[Entry]] = [[] for _ in range(self._config.data.train_batch_size)]
        for entry in entries:
            by_prompt[entry.group].append(entry)
        mini_batches = []
        for epoch in range(role.ppo_epochs):
            if role.shuffle:
                random.Random(derive_seed(role.data_loader_seed, step, epoch)).shuffle(by_prompt)
            for start in range(0, len(by_prompt), role.ppo_mini_batch_size):
                chosen = [entry for rows in by_prompt[start : start + role.ppo_mini_batch_size] for entry in rows]
                settings = {
                    "temperature": self._rollout.temperature,
                    "global_batch_size": role.ppo_mini_batch_size * self._rollout.n * self._rounds,
                    "counted_tokens": _tokens(chosen),
                }
                mini_batches += [(chosen, settings)] if chosen else []
        return mini_batches

    def _has_signal(self, entry: Entry) -> bool:
        """Whether the row can add to the gradient."""
        if (loss := entry.row.loss) is None:
            return False
        if self._actor.use_kl_loss or self._actor.entropy_coeff or self._critic:
            return True
        needs_advantage = self._actor.policy_loss.loss_mode in LOSSES_OF_ADVANTAGES
        if loss != POLICY:
            needs_advantage &= LOSSES[loss].needs_advantage
        return not needs_advantage or bool(entry.columns["advantages"].any())

    def _for_loss(
        self, entries: Sequence[Entry], settings: dict[str, Any], losses: Sequence[str]
    ) -> tuple[list[Entry], dict[str, Any]]:
        """Gives all rows the same columns. verl's policy loss sees the advantages of its own rows alone."""
        shared = set.intersection(*(set(entry.columns) for entry in entries))
        contexts = {f"context/{name}" for entry in entries for name in entry.row.contexts}
        prepared = []
        for entry in entries:
            row, advantages = entry.row, entry.columns["advantages"]
            prepared.append(copy := Entry(row, entry.group))
            for name in contexts:
                copy.fill(name, 0.0)
            copy.fill("weights", row.weight)
            copy.fill("loss_index", losses.index(row.loss) if row.loss in losses else -1, np.int64)
            columns = copy.columns | {name: entry.columns[name] for name in entry.columns.keys() & (shared | contexts)}
            columns["row_advantages"] = advantages
            columns["advantages"] = advantages * np.float32(row.weight) * (row.loss == POLICY)
            copy.columns = dict(sorted(columns.items()))
        return prepared, {
            **settings,
            "loss_names": json.dumps(losses),  # as one value: verl would take a list for one item a row
            "sampled_tokens": _tokens([entry for entry in entries if not entry.row.off_policy]),
            "calculate_entropy": bool(self._actor.calculate_entropy or self._actor.entropy_coeff),
        }

    def _old_log_probs(self, entries: Sequence[Entry]) -> None:
        if self._correction.bypass_mode:
            for entry in entries:
                entry.columns["old_log_probs"] = entry.columns["rollout_log_probs"]
        with self._stage("old_log_prob"):
            self._column("old_log_probs", entries, self._policy, self._log_prob_limit(self._rollout))

    def _reference_log_probs(self, entries: Sequence[Entry]) -> None:
        with self._stage("ref"):
            limit = self._log_prob_limit(self._config.actor_rollout_ref.ref)
            self._column("ref_log_prob", entries, self._policy, limit, reference=True)

    def _context_log_probs(self, entries: Sequence[Entry]) -> None:
        """Scores each row's tokens under its other prompts."""
        wanted = [(entry, name, prompt) for entry in entries for name, prompt in entry.row.contexts.items()]
        moved = [Entry(replace(entry.row, prompt=prompt), entry.group) for entry, _, prompt in wanted]
        with self._stage("old_log_prob"):
            self._column("log_probs", moved, self._policy, self._log_prob_limit(self._rollout), teacher=True)
        for (entry, name, _), scored in zip(wanted, moved, strict=True):
            entry.columns[f"context/{name}"] = scored.columns["log_probs"]

    def _column(
        self, name: str, entries: Sequence[Entry], model: Ranks, limit: MicroBatchLimit, **settings: Any
    ) -> None:
        if missing := [entry for entry in entries if name not in entry.columns]:
            bare = [Entry.of(entry.row, entry.group) for entry in missing]
            columns = model.forward(bare, limit, temperature=self._rollout.temperature, **settings)
            for entry, column in zip(missing, columns, strict=True):
                entry.columns[name] = column

    def _limit(self, tokens: int, rows: int | None) -> MicroBatchLimit:
        return MicroBatchLimit(tokens, None) if self._actor.use_dynamic_bsz else MicroBatchLimit(None, rows)

    def _log_prob_limit(self, role: DictConfig) -> MicroBatchLimit:
        return self._limit(role.log_prob_max_token_len_per_gpu, role.log_prob_micro_batch_size_per_gpu)

    def _critic_limit(self) -> MicroBatchLimit:
        return self._limit(
            self._config.critic.ppo_max_token_len_per_gpu, self._config.critic.ppo_micro_batch_size_per_gpu
        )


def _tokens(entries: Sequence[Entry]) -> int:
    return max(1, sum(int(entry.columns["response_mask"].sum()) for entry in entries))


def _named(role: str, metrics: dict[str, float]) -> dict[str, float]:
    """Gives the engine's metrics the names that they have in verl's trainer."""
    names = {"mfu": f"perf/mfu/{role}"}
    return {names.get(name) or (name if "/" in name else f"{role}/{name}"): value for name, value in metrics.items()}
