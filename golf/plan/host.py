"""Estimates a run's host memory and the disk that its checkpoints take, in bytes."""

import math
import shutil
from dataclasses import dataclass
from pathlib import Path

from golf.config.hardware import on_cards
from golf.config.legacy import A, R
from golf.plan import memory, trainer_memory
from golf.plan.workload import GIB, Workload, bytes_of

_PROCESS = 0.5 * GIB  # one that has imported torch and verl
_PROCESS_WITH_CUDA = 2 * GIB


def rank_memory(work: Workload) -> float:
    """The peak of one rank's process on a CPU."""
    sampling, _, update, _ = memory.estimate(work, 0)
    trainer = sum(update.parts[name] for name in ("weights", "Adam"))
    sampler = (sampling.parts["weights"] + sampling.parts["cache"]) / work.cards_per_node
    stepping = update.parts["gradients"] + _before_step(work) / work.cards_per_node
    return _PROCESS + trainer * work.has_reference / 3 + max(update.tensors, trainer + max(sampler, stepping))


def _before_step(work: Workload) -> float:
    """The bound on a step keeps the trained weights from before it, once the activations are gone."""
    return work.trained_parameters * bytes_of(work.weight_dtype) * bool(work["trainer.max_step_kl"])


def host_memory(work: Workload) -> float:
    """The peak on the first node."""
    ranks, before_step = work.cards_per_node, _before_step(work)
    processes = _PROCESS * (2 + work[f"{R}.agent.num_workers"])  # with the driver and Ray's own
    if not on_cards(work.config):
        return processes + ranks * rank_memory(work)

    # The first rank reads the whole model. With tied embeddings, every rank does.
    readers = ranks if work.shape.tied and not work.megatron else 1
    loading = readers * work.shape.parameters * bytes_of(work.weight_dtype)
    # A sampler that is sent only adapters parks its weights here while the trainer has the card.
    parked = memory.estimate(work, 0)[0].parts["weights"] * bool(work.lora_rank)
    processes += ranks * _PROCESS_WITH_CUDA * (1 if work.own_sampler else 2)
    return processes + max(loading, ranks * (trainer_memory.of(work).offloaded + parked + before_step / work.cards))


@dataclass(frozen=True)
class Disk:
    checkpoint: float
    kept: int | None  # None where every one is kept and the number of steps is not yet known
    best: float
    peak: float  # while a new checkpoint, or a new best model, stands beside the old


def checkpoint_disk(work: Workload, steps: int | None, validates: bool) -> Disk:
    contents = work[f"{A}.checkpoint.save_contents"]
    stored, parameters = bytes_of(work.weight_dtype), work.shape.parameters
    only_adapter = work.lora_rank and work[f"{A}.checkpoint.save_lora_only"]
    model = stored * (parameters * (not only_adapter) + work.adapter_parameters) * ("model" in contents)
    model += 2 * parameters * ("hf_model" in contents)
    adam_bytes = 12 if work.megatron else 2 * stored  # Megatron's optimiser also holds the float32 weights
    actor = model + adam_bytes * work.trained_parameters * ("optimizer" in contents)
    checkpoint = actor + work.has_critic * (stored + adam_bytes) * parameters

    frequency, limit = work["trainer.save_freq"] or 0, max(0, work["trainer.max_actor_ckpt_to_keep"] or 0)
    saves = 0 if frequency <= 0 else math.ceil(steps / frequency) if steps else math.inf
    kept = min(saves, limit or math.inf)
    count = 1 if kept == math.inf else int(kept)
    validates = validates and (work["trainer.test_freq"] or 0) > 0
    best = (actor if work.megatron else model) * validates  # FSDP's optimiser state is written too, then deleted
    incoming = max(checkpoint * (saves > kept), actor * validates)
    return Disk(checkpoint, None if kept == math.inf else count, best, count * checkpoint + best + incoming)


def room_on_disk(folder: Path) -> float:
    """The free space where `folder` is or will be, with what its checkpoints take already."""
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    saved = [file for pattern in ("global_step_*/**/*", "best/**/*") for file in folder.glob(pattern)]
    return shutil.disk_usage(existing).free + sum(file.stat().st_size for file in saved if file.is_file())
