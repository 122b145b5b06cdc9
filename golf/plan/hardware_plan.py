"""Whether a run will start and fit on its hardware. It needs the config and the model's config.json, and no data."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import psutil
from omegaconf import DictConfig, OmegaConf

from golf.config.compose import RunConfig
from golf.config.hardware import Cards, cluster_address, find_cards, on_cards
from golf.config.legacy import A, R
from golf.core.errors import UserError
from golf.plan import host, memory
from golf.plan.context import check_context
from golf.plan.driver import check_driver
from golf.plan.megatron import check_megatron
from golf.plan.model_config import read_model_config, trainer_overrides, with_overrides
from golf.plan.model_shape import model_shape
from golf.plan.remedies import remedies
from golf.plan.workload import GIB, M, Workload, bytes_of

logger = logging.getLogger(__name__)
_ROUGH = 1.5  # where parameters are counted roughly, a run is refused only if it cannot fit a card this much larger
_RESIDENT_SHARE = 0.95  # of the card, which no phase may pass if the trainer is to stay on it
_MOST_SAMPLES = 256  # that our sampler decodes at once, as in verl's default for vLLM
_SAMPLER_SHARE = 0.8  # of the card. Caches that grow by copying fragment the rest


@dataclass(frozen=True)
class HardwarePlan:
    config: DictConfig
    cards: Cards | None = None  # None on a CPU
    work: Workload | None = None  # None for a model whose size cannot be told from its config
    context: int | None = None
    driver: str | None = None
    notes: Sequence[str] = ()
    steps: int | None = None  # None while only the data can tell
    validates: bool = True

    @property
    def phases(self) -> list[memory.Phase]:
        return memory.estimate(self.work, self.cards.gib * GIB) if self.work and self.cards else []

    @property
    def rank_peak(self) -> float:
        """The bytes that a rank should reach: its tensors on a card, or its whole process on a CPU. 0 if unknown."""
        if self.work and not self.cards:
            return host.rank_memory(self.work)
        return max((phase.tensors for phase in self.phases if phase.name in ("log-probs", "update")), default=0)

    @property
    def disk(self) -> host.Disk | None:
        return host.checkpoint_disk(self.work, self.steps, self.validates) if self.work else None

    def with_data(self, steps: int, validates: bool) -> "HardwarePlan":
        """Counts the checkpoints again once the data is known, and warns if this disk would fill."""
        plan = replace(self, steps=steps, validates=validates)
        folder = Path(self.config.trainer.default_local_dir)
        writes_here = not (self.config.trainer.val_only or (self.cards and self.cards.source != "found"))
        if writes_here and plan.disk and plan.disk.peak > (room := host.room_on_disk(folder)):
            logger.warning(
                "checkpoints will take up to %s, and %s has room for %s. "
                "Lower trainer.max_actor_ckpt_to_keep, or set trainer.default_local_dir.",
                *(_gib(plan.disk.peak), folder, _gib(room)),
            )
        return plan

    def describe(self) -> str:
        return as_lines(self.lines())

    def lines(self) -> dict[str, str]:
        starter = self.config.starter
        lines = {} if starter == "none" else {"starter": f"{starter}, for one card; starter=none gives the recipe"}
        lines["model"] = self._model()
        if self.cards:
            lines["cards"] = self.cards.describe()
        if self.driver:
            lines["CUDA"] = self.driver
        if self.work:
            lines["training"] = _training(self.work)
            lines |= {phase.name: _phase(phase, self.work) for phase in self.phases}
            lines["host memory"] = _gib(host.host_memory(self.work)) + " a node" * bool(self.cards)
        if self.disk:
            lines["checkpoint disk"] = _disk(self.disk)
        return lines | ({"notes": "\n".join(self.notes)} if self.notes else {})

    def _model(self) -> str:
        context = f"; a context of {self.context} tokens" if self.context else ""
        if not self.work:
            return f"its size cannot be read from its config, so there is no estimate of memory or disk{context}"
        shape = self.work.shape
        size = f"{shape.parameters / 1e9:.2f}B" if shape.parameters >= 1e9 else f"{shape.parameters / 1e6:.3g}M"
        if shape.exact:
            return f"{size} parameters{context}"
        return f"about {size} parameters{context}; the estimates are rough for this architecture"


def check_hardware(run: RunConfig) -> HardwarePlan:
    """Refuses a run that cannot start or fit. By default, it also chooses offloading and our sampler's limit."""
    config = run.config
    driver = check_driver() if on_cards(config) else None
    plan = replace(_plan(run, find_cards(config)), driver=driver)
    _warn_of_host_memory(plan)
    return plan


def check_cluster(run: RunConfig, card_gib: float | None) -> HardwarePlan:
    """Checks again once `fit_to_gpus` has sized the run to a cluster, whose cards have `card_gib` if they tell."""
    cards = find_cards(run.config)
    if cards and card_gib and not run.config.trainer.gpu_memory_gib:
        cards = replace(cards, gib=card_gib, source="cluster")
    return _plan(run, cards)


def as_lines(lines: Mapping[str, str]) -> str:
    return "\n".join(f"{name:20}" + text.replace("\n", "\n" + " " * 20) for name, text in lines.items())


def _plan(run: RunConfig, cards: Cards | None) -> HardwarePlan:
    config, model = run.config, run.config.actor_rollout_ref.model
    plan = HardwarePlan(config, cards, steps=config.trainer.total_training_steps, validates=bool(config.data.val_files))
    if not (model_config := read_model_config(model.hf_config_path or model.path, model.trust_remote_code)):
        return plan
    model_config = with_overrides(model_config, trainer_overrides(model))
    plan = replace(plan, context=check_context(config, model_config), notes=check_megatron(config, model_config))
    if not (shape := model_shape(model_config)):
        return plan
    layout = {"trainer.n_gpus_per_node": cards.per_node if cards else config.trainer.n_gpus_per_node or 1}
    work = Workload(config, run.user_keys, shape, layout | {"trainer.nnodes": cards.nodes if cards else 1})
    if cards and work.own_sampler and f"{R}.max_num_seqs" not in run.user_keys:
        config.actor_rollout_ref.rollout.max_num_seqs = _samples_that_fit(work, cards.gib * GIB)
    if cards and not work.megatron:
        for key, value in _offloading(work, cards).items():
            OmegaConf.update(config, key, value)
    plan = replace(plan, work=work)
    _check_fit(plan)
    return plan


def _samples_that_fit(work: Workload, card: float) -> int:
    group = work[f"{R}.n"]
    counts = range(max(1, _MOST_SAMPLES // group) * group, 0, -group)
    sampling = {count: work.changed({f"{R}.max_num_seqs": count}) for count in counts}
    return next((n for n in counts if memory.estimate(sampling[n], card)[0].total <= _SAMPLER_SHARE * card), group)


def _offloading(work: Workload, cards: Cards) -> dict[str, bool]:
    """Keeps on the card what surely fits there. Adam goes first, since it is larger and used less often."""
    keys = [f"{A}.fsdp_config.{part}_offload" for part in ("param", "optimizer")]
    is_sure, card = work.shape.exact and cards.source != "assumed", cards.gib * GIB
    for values in [(False, False), (False, True), (True, True)]:
        chosen = {key: value for key, value in zip(keys, values, strict=True) if key not in work.user_keys}
        if is_sure and all(one.total <= _RESIDENT_SHARE * card for one in memory.estimate(work.changed(chosen), card)):
            break
    return chosen


def _check_fit(plan: HardwarePlan) -> None:
    work, cards = plan.work, plan.cards
    if not (work and cards) or not (lacking := memory.shortfalls(work, card := cards.gib * GIB)):
        return
    size = f"{cards.count} x {cards.gib:.3g} GiB: {', '.join(lacking)}."
    if cards.source == "assumed":
        return logger.warning("by the estimate, this run may not fit %s", size)
    found = [f"  {remedy.summary}:\n    {' '.join(remedy.arguments)}" for remedy in remedies(work, card)]
    advice = ["The smallest changes that fit:", *found] if found else ["Choose a smaller model, or larger cards."]
    if not (plan.config.trainer.check_memory and memory.cannot_fit(work, card * (1 if work.shape.exact else _ROUGH))):
        return logger.warning(
            "by the estimate, for rows of full length, this run may not fit %s", "\n".join([size, *advice])
        )
    override = "Its weights and their state alone are too large. trainer.check_memory=false starts the run anyway."
    raise UserError("\n".join([f"this run does not fit {size}", plan.describe(), *advice, override]))


def _warn_of_host_memory(plan: HardwarePlan) -> None:
    runs_here = (
        plan.cards.source == "found" if on_cards(plan.config) and plan.cards else not cluster_address(plan.config)
    )
    if runs_here and plan.work and (needed := host.host_memory(plan.work)) > (have := psutil.virtual_memory().total):
        logger.warning("this run needs about %s of host memory, and this machine has %s", _gib(needed), _gib(have))


def _training(work: Workload) -> str:
    def name(dtype: str) -> str:
        return "float32" if bytes_of(dtype) == 4 else "float16" if dtype in ("fp16", "float16", "half") else "bfloat16"

    lora = f"LoRA of rank {work.lora_rank}" if work.lora_rank else "all weights, no LoRA"
    lora = f"LoRA from {adapter}" if (adapter := work[f"{M}.lora_adapter_path"]) else lora
    mixed = work["hardware"] == "cpu" and work["precision"] == "mixed"
    dtypes = f"dtype {name('bf16' if mixed else work.compute_dtype)}, weights kept in {name(work.weight_dtype)}"
    return f"{lora}; learning rate {work[f'{A}.optim.lr']:g}; {dtypes}" + _offloaded(work)


def _offloaded(work: Workload) -> str:
    parts = [name for part, name in [("param", "weights"), ("optimizer", "Adam")] if work.engine(f"{part}_offload")]
    return f"; offloads {' and '.join(parts) or 'nothing'}" * on_cards(work.config)


def _phase(phase: memory.Phase, work: Workload) -> str:
    parts = {name: size for name, size in phase.parts.items() if size} | {"overhead": phase.overhead}
    text = f"{_gib(phase.total)} a card: " + ", ".join(f"{name} {size / GIB:.1f}" for name, size in parts.items())
    if "cache" in parts:
        text += f"; the cache holds {parts['cache'] / memory.cache_per_token(work):,.0f} tokens"
    return text + f", for {work[f'{R}.max_num_seqs']} samples at once" * ("cache" in parts and work.own_sampler)


def _disk(disk: host.Disk) -> str:
    best = f", {_gib(disk.best)} in best/" if disk.best else ""
    if disk.kept is None:
        return f"{_gib(disk.checkpoint)} a checkpoint, and every one is kept{best}"
    return f"{_gib(disk.peak)} at most, while saving: {disk.kept} kept of {_gib(disk.checkpoint)} each{best}"


def _gib(size: float) -> str:
    return f"{size / GIB:.1f} GiB"
