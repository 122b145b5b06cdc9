"""verl's driver-side algorithms, applied to our entries: other advantage estimators, KL in the reward, corrections."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from omegaconf import DictConfig
from verl import DataProto
from verl.trainer.ppo.ray_trainer import apply_kl_penalty, compute_advantage
from verl.trainer.ppo.rollout_corr_helper import compute_rollout_correction_and_add_to_batch

from golf.engine.entries import Entry, padded


def as_data_proto(entries: Sequence[Entry]) -> DataProto:
    """Returns the columns that all entries have, padded, with each score on its answer's last token."""
    names = set.intersection(*(set(entry.columns) for entry in entries))
    tensors = {name: padded([entry.columns[name] for entry in entries]) for name in names}
    lengths = torch.tensor([len(entry.row.tokens) for entry in entries])
    scores = torch.zeros(tensors["response_mask"].shape)
    scores[torch.arange(len(entries)), lengths - 1] = torch.tensor([float(entry.row.score) for entry in entries])
    tensors |= {
        "token_level_scores": scores,
        "response_length": lengths.float(),
        "prompt_length": torch.tensor([float(len(entry.row.prompt)) for entry in entries]),
    }
    tensors.setdefault("token_level_rewards", scores)
    tensors.setdefault("returns", tensors["advantages"])
    rounds = np.array([f"{entry.group}/{entry.row.round}" for entry in entries], dtype=object)
    return DataProto.from_dict(tensors, {"uid": rounds})


def estimate_advantages(entries: Sequence[Entry], config: DictConfig, kl_controller: Any) -> dict[str, float]:
    algorithm = config.algorithm
    batch, metrics = as_data_proto(entries), {}
    if algorithm.use_kl_in_reward:
        batch, metrics = apply_kl_penalty(batch, kl_controller, algorithm.kl_penalty)
    batch = compute_advantage(
        batch,
        algorithm.adv_estimator,
        algorithm.gamma,
        algorithm.lam,
        config.actor_rollout_ref.rollout.n,
        algorithm.norm_adv_by_std_in_grpo,
        algorithm,
    )
    _write_back(entries, batch, ("advantages", "returns", "token_level_rewards"))
    return metrics


def corrected(entries: Sequence[Entry]) -> list[Entry]:
    """Off-policy rows are left alone: their loss is their correction."""
    return [entry for entry in entries if entry.row.loss and not entry.row.off_policy]


def correct_for_the_sampler(entries: Sequence[Entry], correction: DictConfig) -> dict[str, float]:
    """Applies verl's rollout correction."""
    for entry in entries:
        entry.fill("rollout_is_weights", 1.0)
    if not (sampled := corrected(entries)):
        return {}
    batch = as_data_proto(sampled)
    del batch.batch["rollout_is_weights"]
    batch, metrics = compute_rollout_correction_and_add_to_batch(batch, correction)
    _write_back(sampled, batch, [name for name in ("response_mask", "rollout_is_weights") if name in batch.batch])
    return metrics


def _write_back(entries: Sequence[Entry], batch: DataProto, names: Sequence[str]) -> None:
    for name in names:
        dtype = np.int64 if name == "response_mask" else np.float32
        for entry, row in zip(entries, batch.batch[name].numpy(), strict=True):
            entry.columns[name] = row[: len(entry.row.tokens)].astype(dtype)
