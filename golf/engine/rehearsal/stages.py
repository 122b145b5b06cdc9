"""Takes a shrunken model through training, saving, resuming and merging, and checks what each stage left."""

import json
import logging
import math
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from omegaconf import DictConfig, OmegaConf
from transformers.utils.logging import disable_progress_bar

from golf.config.checks import uses_own_sampler
from golf.config.compose import RunConfig
from golf.config.legacy import A
from golf.core.chat_format import ChatFormat
from golf.core.errors import RunFailed, UserError
from golf.engine import launch
from golf.engine.rehearsal.settings import (
    ANSWER_TOKENS,
    MODEL,
    PROMPT_TOKENS,
    PROMPTS,
    STEPS,
    has_gpu,
    rehearsal_config,
)
from golf.engine.shrunken_model import write_shrunken_model
from golf.plan.hardware_plan import HardwarePlan
from golf.plan.plan import Plan, make_plan
from golf.plan.scripted import ScriptedTasks
from golf.run.folder import RunFolder
from golf.run.merging import write_model

logger = logging.getLogger(__name__)
_MOST_DRIFT = 0.05  # nats a token between sampler and trainer. Rounding to bfloat16 gives a tenth of it
_KERNEL_SETTINGS = (
    *(f"{MODEL}.{key}" for key in ("use_liger", "enable_activation_offload", "fused_kernel_options.impl_backend")),
    *(f"{MODEL}.lora_adapter_path", f"{MODEL}.override_config.attn_implementation", f"{A}.fsdp_config.offload_policy"),
)


def rehearse(run: RunConfig) -> str:
    """Returns what was proved and what was not. It writes to a temporary folder, which stays only after a failure."""
    disable_progress_bar()
    # Ray remembers the token of its first start, whose file is gone by the second.
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    folder = Path(tempfile.mkdtemp(prefix="golf-rehearsal-"))
    try:
        verdict = _rehearse_in(folder, run)
    except RunFailed as error:
        cause = str(error).partition("\nSee ")[0]  # how to resume does not apply
        raise RunFailed(f"the rehearsal failed: {cause}\nSee {RunFolder(folder / 'run').log}.") from None
    except (UserError, KeyboardInterrupt, SystemExit):
        shutil.rmtree(folder)
        raise
    shutil.rmtree(folder)
    return verdict


def _rehearse_in(folder: Path, run: RunConfig) -> str:
    on_gpu = has_gpu(run.config)
    small = rehearsal_config(run, folder, on_gpu)
    network = _write_model(run.config, small.config, folder / "model")
    rows = [{"prompt": "Say something." + " Go on." * 3 * count} for count in range(PROMPTS)]
    targets = {column: "Done"} if (column := run.config.method.get("targets")) else {}
    (folder / "prompts.jsonl").write_text("".join(json.dumps(row | targets) + "\n" for row in rows))
    plan, runs = make_plan(small, ScriptedTasks(), HardwarePlan(small.config)), RunFolder(folder / "run")

    logger.info("rehearsal: %d steps of a shrunken %s", STEPS, network.config.model_type)
    launch.train(plan)
    steps = runs.read_metrics()
    _check_steps(steps, run.algorithm.injects)
    unbroken = _merged(runs, folder / "unbroken", network)

    resumed = _resume(plan, runs, unbroken, network, exact=not on_gpu)
    if run.config.trainer.max_staleness:
        steps = _sample_last_step_afresh(plan, runs)

    proved = {
        "model": f"{type(network).__name__} with {network.config.get_text_config().num_hidden_layers} layers, "
        f"{'tied' if network.config.tie_word_embeddings else 'untied'} embeddings and random weights",
        "engine": _engine(small.config, on_gpu),
        "method": f"{run.algorithm.name} took {STEPS} steps"
        + (", with injected scaffolds and the mixed loss" if run.algorithm.injects else ""),
        "weight sync": f"sampler and trainer agree within {_drift(steps):.1g} nats a token, also after an update",
        "resume": resumed,
        "merge": "Transformers loads the merged checkpoint, and it holds the trained weights",
    }
    lines = [f"  {name:13}{text}" for name, text in proved.items()]
    lines += ["not proved", *(f"  {name:13}{text}" for name, text in _not_proved(run.config, small.config, on_gpu))]
    return "\n".join(["proved", *lines, "rehearsal passed"])


def _write_model(config: DictConfig, small: DictConfig, folder: Path) -> Any:
    model = config.actor_rollout_ref.model
    trusted = model.trust_remote_code or config.data.trust_remote_code
    chat = ChatFormat.load(model.tokenizer_path or model.path, {}, model.custom_chat_template, trusted)
    heads = math.lcm(2, small.trainer.n_gpus_per_node)  # so that any parallel size divides them
    network = write_shrunken_model(model, chat.tokenizer, folder, heads, PROMPT_TOKENS + ANSWER_TOKENS)
    overridden = small.actor_rollout_ref.model.override_config
    for key in [key for key in overridden if hasattr(network.config, key)]:  # the copy has them, shrunken
        del overridden[key]
    return network


def _check_steps(steps: Sequence[Mapping[str, Any]], injects: bool) -> None:
    for step in steps:
        if not step["actor/grad_norm"] or step["actor/skipped_updates"]:
            raise RunFailed(f"step {step['step']} had no finite gradient.")
    if injects and not any(step["golf/injected"] and step["actor/scaffold_loss"] for step in steps):
        raise RunFailed("no scaffold reached the loss, though every attempt failed and half of the candidates passed.")
    if _drift(steps) > _MOST_DRIFT:
        raise RunFailed(
            f"the sampler's log-probs are {_drift(steps):.2g} nats a token from the trainer's. "
            "It does not get the trained weights, or computes another model."
        )


def _drift(steps: Sequence[Mapping[str, Any]]) -> float:
    return max(abs(step["rollout_corr/kl"]) for step in steps if not step["golf/staleness"])


def _sample_last_step_afresh(plan: Plan, runs: RunFolder) -> list[dict[str, Any]]:
    """A stale batch differs from the trainer anyway. Only a fresh one shows that trained weights reach the sampler."""
    trainer = plan.run.config.trainer
    trainer.resume_mode, trainer.resume_from_path = "resume_path", str(runs.checkpoint(STEPS - 1))
    trainer.default_local_dir = str(afresh := runs.path.with_name("afresh"))
    launch.train(plan)
    _check_steps(steps := RunFolder(afresh).read_metrics(), injects=False)
    return steps


def _resume(plan: Plan, runs: RunFolder, unbroken: torch.Tensor, network: Any, exact: bool) -> str:
    """Takes the last step again, in new workers. A GPU's kernels do not repeat bit for bit, so `exact` is a CPU's."""
    saved = plan.run.config.actor_rollout_ref.actor.checkpoint
    if not {"optimizer", "extra"} <= {*saved.save_contents} & {*saved.load_contents}:
        return "nothing: these checkpoints leave out the optimiser's state"
    logger.info("rehearsal: resuming from step %d", STEPS - 1)
    runs.commit_checkpoint(STEPS - 1, keep=None)
    launch.train(plan)
    _check_steps(runs.read_metrics(), plan.run.algorithm.injects)
    if not exact:
        return "new workers loaded a checkpoint and took the next step"
    if not torch.equal(_merged(runs, runs.path.with_name("resumed"), network), unbroken):
        raise RunFailed("a resumed run ended on other weights than the unbroken one.")
    return "new workers loaded a checkpoint, and ended on the unbroken run's weights"


def _merged(runs: RunFolder, target: Path, network: Any) -> torch.Tensor:
    try:
        write_model(runs.checkpoint(STEPS) / "actor", target, "float32")
        merged, found = type(network).from_pretrained(target, output_loading_info=True)
    except Exception as error:
        raise RunFailed(f"merging failed with {type(error).__name__}: {error}") from None
    if strays := [*found["missing_keys"], *found["unexpected_keys"]]:
        raise RunFailed(f"the merged model lacks or misnames {strays[0]}.")
    weights, initial = (torch.cat([weight.flatten() for weight in one.parameters()]) for one in (merged, network))
    if not weights.isfinite().all() or torch.equal(weights, initial.float()):
        raise RunFailed("the merged model does not hold the trained weights.")
    return weights.detach()


def _engine(config: DictConfig, on_gpu: bool) -> str:
    model, actor = config.actor_rollout_ref.model, config.actor_rollout_ref.actor
    precision = OmegaConf.select(actor, "fsdp_config.mixed_precision.param_dtype", default="bf16")
    parts = {
        f"{actor.strategy} on {config.trainer.n_gpus_per_node} x {'GPU' if on_gpu else 'CPU'}": True,
        {"bf16": "bfloat16", "fp16": "float16", "fp32": "float32"}.get(precision, precision): True,
        f"{model.override_config.get('attn_implementation', 'flash')} attention": actor.strategy != "megatron",
        "fused kernels": model.use_fused_kernels,
        "shared prefixes": config.speedups.shared_prefix,
        "gradient checkpointing": model.enable_gradient_checkpointing,
        f"LoRA of rank {model.lora_rank}": model.lora_rank,
        "asynchronous rollouts": config.trainer.max_staleness,
        "a reference policy": actor.use_kl_loss or config.algorithm.use_kl_in_reward,
    }
    return ", ".join(part for part, present in parts.items() if present)


def _not_proved(config: DictConfig, small: DictConfig, on_gpu: bool) -> Iterator[tuple[str, str]]:
    if small.actor_rollout_ref.rollout.name == "golf" and not uses_own_sampler(config):
        yield "vLLM", f"our own sampler stood in for {config.actor_rollout_ref.rollout.name}"
    if config.hardware == "gpu":
        if not on_gpu:
            yield "CUDA", "a CPU's kernels stood in, and offloading moved nothing"
        if not on_gpu or small.trainer.n_gpus_per_node == 1:
            yield "NCCL", "no two GPUs spoke" + ("; trainer.n_gpus_per_node=2 rehearses sharding" * _is_lone(small))
    yield "memory", "the model was tiny, so only the plan's estimate says whether the real one fits"
    yield "data", "prompts and verdicts were scripted; --dry-run checks your rows and graders"
    for key in _KERNEL_SETTINGS:
        if (value := OmegaConf.select(config, key)) != OmegaConf.select(small, key):
            yield "setting", f"{key}={value}"


def _is_lone(small: DictConfig) -> bool:
    return small.trainer.n_gpus_per_node == 1 and small.trainer.device == "cpu"
