"""Estimates the memory on the fullest card in each phase of a step. docs/scaling.md has the measured errors.

Sizes are bytes. Every row is taken to be as long as the limits allow.
"""

import math
from dataclasses import dataclass

from golf.config.legacy import R
from golf.plan import trainer_memory
from golf.plan.workload import GIB, M, Workload, bytes_of

Parts = dict[str, float]

_CUDA_CONTEXT = 0.75 * GIB  # of each process that uses the card, with its kernels and cuBLAS's workspace
_NCCL_BUFFERS = 0.75 * GIB
_VLLM_GRAPHS = 0.75 * GIB
_ALLOCATOR_SLACK = 0.04  # torch reserves more than its tensors hold
_PREFILL_TOKENS = 1024  # what our decoder admits at once, before the last prompt


@dataclass(frozen=True)
class Phase:
    name: str
    parts: Parts  # the tensors at the phase's peak
    overhead: float

    @property
    def tensors(self) -> float:
        return sum(self.parts.values())

    @property
    def total(self) -> float:
        return self.tensors + self.overhead


def estimate(work: Workload, card: float) -> list[Phase]:
    """`card` is one card's memory, of which vLLM takes a fixed share."""
    trainer = trainer_memory.of(work)
    sampler = _own_sampler(work) if work.own_sampler else _vllm(work, card)
    contexts = _CUDA_CONTEXT + _NCCL_BUFFERS * (work.cards > 1)
    # A sleeping vLLM keeps its process's context and its CUDA graphs.
    asleep = 0 if work.own_sampler else _CUDA_CONTEXT + _VLLM_GRAPHS
    never_sleeps = not (work.own_sampler or work[f"{R}.free_cache_engine"])
    awake = {"vLLM": sum(sampler.values()) - asleep} if never_sleeps else {}

    def phase(name: str, parts: Parts) -> Phase:
        return Phase(name, parts, contexts + asleep + _ALLOCATOR_SLACK * (sum(parts.values()) - sum(awake.values())))

    sampling = sampler | {"trainer": trainer.idle}
    return [
        phase("sampling", sampling) if work.own_sampler else Phase("sampling", sampling, contexts),
        phase("log-probs", trainer.log_probs | awake),
        phase("update", trainer.update | awake),
        phase("weight sync", (awake or {"sampler": sampler["weights"]}) | trainer.sync),
    ]


def fits(work: Workload, card: float) -> bool:
    return not shortfalls(work, card)


def shortfalls(work: Workload, card: float) -> list[str]:
    """Says what needs more than the card has."""
    found = [f"{each.name} needs {each.total / GIB:.1f} GiB" for each in estimate(work, card) if each.total > card]
    if not work.own_sampler and (least := sum(_least_for_vllm(work).values())) > (share := _share(work, card)):
        found.append(
            f"vLLM needs {least / GIB:.1f} GiB for its weights and one full row, and may take {share / GIB:.1f}"
        )
    return found


def cannot_fit(work: Workload, card: float) -> bool:
    """Counts only tensors whose size is certain, and leaves out activations and every overhead."""
    trainer, sampler = trainer_memory.of(work), (_own_sampler if work.own_sampler else _least_for_vllm)(work)
    if trainer.state > card and not work["trainer.val_only"]:
        return True
    if work.own_sampler:
        return sampler["weights"] + trainer.idle > card
    return not sampler["weights"] + sampler["cache"] <= _share(work, card) <= card - trainer.idle


def cache_per_token(work: Workload) -> float:
    """One token's keys and values on one card."""
    shape = work.shape
    split = 1 if work.own_sampler else work.parallel_size(f"{R}.tensor_model_parallel_size")
    stages = 1 if work.own_sampler else work.parallel_size(f"{R}.pipeline_model_parallel_size")
    size = 1 if "fp8" in str(work[f"{R}.engine_kwargs.vllm.kv_cache_dtype"]) else bytes_of(work.sampler_dtype)
    return 2 * shape.layers / stages * math.ceil(shape.kv_heads / split) * shape.head_size * size


def _share(work: Workload, card: float) -> float:
    return work[f"{R}.gpu_memory_utilization"] * card


def _vllm(work: Workload, card: float) -> Parts:
    """vLLM fills whatever is left of its share with cache."""
    parts = _least_for_vllm(work)
    return parts | {"cache": parts["cache"] + max(0.0, _share(work, card) - sum(parts.values()))}


def _least_for_vllm(work: Workload) -> Parts:
    """It refuses to start unless its cache holds one row of max_model_len."""
    shape, size = work.shape, bytes_of(work.sampler_dtype)
    tensor, stages = (work.parallel_size(f"{R}.{kind}_model_parallel_size") for kind in ("tensor", "pipeline"))
    expert_split = max(tensor, work.parallel_size(f"{R}.expert_parallel_size"))
    held = (shape.parameters - shape.expert_parameters) / tensor + shape.expert_parameters / expert_split
    activations = work[f"{R}.max_num_batched_tokens"] * (4 * shape.hidden + 3 * shape.mlp_width / tensor) * size
    logits = work[f"{R}.max_num_seqs"] * shape.vocabulary * 4 * 6  # sorted and summed, in float32, when it profiles
    return {
        "weights": held / stages * (1 if work[f"{R}.quantization"] else size) + work.adapter_parameters * size,
        "cache": (work[f"{R}.max_model_len"] or work.longest_row) * cache_per_token(work),
        "activations": max(activations, logits) + _CUDA_CONTEXT + _VLLM_GRAPHS,
    }


def _own_sampler(work: Workload) -> Parts:
    shape, size, group = work.shape, bytes_of(work.sampler_dtype), work[f"{R}.n"]
    prompt, response = work["data.max_prompt_length"], work["data.max_response_length"]
    groups = math.ceil(work[f"{R}.max_num_seqs"] / group)  # a group is admitted whole
    prefill = min(groups * prompt, _PREFILL_TOKENS + prompt) * trainer_memory.forward_bytes_per_token(shape, size)
    adapter = 0 if work[f"{M}.lora.merge"] else work.adapter_parameters
    return {
        "weights": (shape.parameters + adapter) * size,
        "cache": groups * (prompt + group * response) * cache_per_token(work),
        "activations": max(prefill, groups * group * shape.vocabulary * size),
    }
