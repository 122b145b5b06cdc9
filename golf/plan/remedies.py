"""Finds the smallest overrides that make a run fit its cards."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

from golf.config.legacy import A, R
from golf.plan.memory import fits
from golf.plan.workload import M, Workload

Overrides = dict[str, Any]

_LORA_RANK = 32
_LORA_RATE_FACTOR = 10  # adapters learn at about ten times the rate that suits full training
_SHORTEST_RESPONSE = 512
_CARDS_IN_A_NODE = 8
_MOST_CARDS = 256
_BUDGET = f"{A}.ppo_max_token_len_per_gpu"


@dataclass(frozen=True)
class Remedy:
    summary: str
    overrides: Overrides

    @property
    def arguments(self) -> list[str]:
        return [f"{key}={str(value).lower()}" for key, value in self.overrides.items()]


def remedies(work: Workload, card: float) -> list[Remedy]:
    """One that leaves the training as it is, if there is any. Otherwise the least of each kind that fits."""
    if (overrides := tuned(work, {}, card)) is not None:
        return [Remedy("the same training, laid out differently", overrides)]
    lora, shorter, more = list(_lora(work)), list(_shorter(work)), list(_more_cards(work))
    halved = (
        list(_half_precision(work)) if work.lora_rank else [_both(*two) for two in product(lora, _half_precision(work))]
    )

    def least(*kinds: list[Remedy]) -> list[Remedy]:
        for steps in product(*kinds):
            remedy = _both(*steps)
            if (overrides := tuned(work, remedy.overrides, card)) is not None:
                return [Remedy(remedy.summary, overrides)]
        return []

    on_these_cards = least(lora) + least(shorter) or least(lora, shorter) or least(halved) or least(halved, shorter)
    on_more_cards = least(more) + ([] if on_these_cards else least(lora, more)) or least(shorter[-1:], more)
    return on_these_cards + on_more_cards


def _both(*steps: Remedy) -> Remedy:
    overrides = {key: value for step in steps for key, value in step.overrides.items()}
    return Remedy(" and ".join(step.summary for step in steps), overrides)


def tuned(work: Workload, overrides: Overrides, card: float) -> Overrides | None:
    """Adds as few of the settings that cost only speed as the run needs. None if all of them are not enough."""
    work = work.changed(overrides)
    savings = {key: value for key, value in _savings(work).items() if work[key] != value}
    shares = [{}] if work.own_sampler else [{}, *({f"{R}.gpu_memory_utilization": share} for share in (0.85, 0.6, 0.3))]
    needed = next((savings | share for share in shares if fits(work.changed(savings | share), card)), None)
    if needed is None:
        return None
    for key in list(needed):
        if fits(work.changed(without := {other: needed[other] for other in needed if other != key}), card):
            needed = without
    return overrides | needed


def _savings(work: Workload) -> Overrides:
    """Those that we would rather do without come first."""
    engine = f"{A}.{'megatron' if work.megatron else 'fsdp_config'}"
    savings: Overrides = {f"{engine}.param_offload": True, f"{engine}.optimizer_offload": True}
    if work.has_critic:
        critic = f"critic.{'megatron' if work.megatron else 'fsdp'}"
        savings |= {f"{critic}.param_offload": True, f"{critic}.optimizer_offload": True}
    if work[f"{A}.strategy"] == "fsdp2":
        savings = {"speedups.fused_optimizer": True} | savings
    if not work.megatron:
        savings |= {f"{M}.enable_gradient_checkpointing": True, f"{M}.use_fused_kernels": True}
    if work.own_sampler:
        savings[f"{R}.max_num_seqs"] = min(work[f"{R}.max_num_seqs"], work[f"{R}.n"])
    else:
        splits = [size for size in (1, 2, 4, 8) if not (work.cards_per_node % size or work.shape.heads % size)]
        savings = {f"{R}.tensor_model_parallel_size": splits[-1]} | savings
        savings |= {f"{R}.free_cache_engine": True, f"{R}.max_model_len": work.longest_row}
    dynamic = work[f"{A}.use_dynamic_bsz"]
    unit, least = ("max_token_len_per_gpu", work.longest_row) if dynamic else ("micro_batch_size_per_gpu", 1)
    for role in (f"{A}.ppo", f"{R}.log_prob", "actor_rollout_ref.ref.log_prob", *["critic.ppo"] * work.has_critic):
        savings[f"{role}_{unit}"] = min(least, work[f"{role}_{unit}"] or least)
    return savings


def _lora(work: Workload) -> Iterator[Remedy]:
    if not (work.lora_rank or work.megatron):  # Megatron's LoRA needs a package that cannot be installed beside verl
        overrides: Overrides = {f"{M}.lora_rank": _LORA_RANK, f"{M}.lora_alpha": _LORA_RANK}
        if f"{A}.optim.lr" not in work.user_keys:
            overrides[f"{A}.optim.lr"] = float(f"{_LORA_RATE_FACTOR * work[f'{A}.optim.lr']:.3g}")
        yield Remedy("LoRA", overrides)


def _half_precision(work: Workload) -> Iterator[Remedy]:
    """Only beside LoRA: full training's updates would be lost in the rounding."""
    if not work.megatron and work.weight_dtype != "bf16":
        yield Remedy("16-bit weights", {f"{A}.fsdp_config.model_dtype": "bf16"})


def _shorter(work: Workload) -> Iterator[Remedy]:
    """Prompts shrink in step with replies, because most of a refinement's prompt is earlier replies."""
    prompt, response = work["data.max_prompt_length"], work["data.max_response_length"]
    while response // 2 >= _SHORTEST_RESPONSE:
        prompt, response = max(min(prompt, 2 * _SHORTEST_RESPONSE), prompt // 2), response // 2
        overrides = {"data.max_response_length": response, "data.max_prompt_length": prompt}
        # These follow the lengths by themselves, but stating them keeps the estimate and the command in step.
        overrides[_BUDGET] = min(work[_BUDGET], 2 * (prompt + response))
        yield Remedy(f"replies of {response} tokens", overrides)


def _more_cards(work: Workload) -> Iterator[Remedy]:
    cards = 1 << work.cards.bit_length()  # the next power of two
    while cards <= _MOST_CARDS:
        per_node = min(cards, _CARDS_IN_A_NODE)
        overrides: Overrides = {"trainer.n_gpus_per_node": per_node}
        if cards > per_node or work.cards > work.cards_per_node:
            overrides["trainer.nnodes"] = cards // per_node
        if work["starter"] != "none":  # it would no longer be chosen by itself
            overrides["starter"] = work["starter"]
        sizes = [work[key] for key in work.user_keys if key.endswith("_parallel_size") and "virtual" not in key]
        if not any(cards % (size or 1) for size in sizes):
            yield Remedy(f"{cards} such cards", overrides)
        cards *= 2
