"""Settings that cannot work together, and settings that would silently do nothing."""

from collections.abc import Collection
from fnmatch import fnmatch

from omegaconf import DictConfig, OmegaConf

from golf.config.hardware import on_cards
from golf.config.legacy import A, R
from golf.config.methods import unused_keys
from golf.core.errors import UserError
from golf.method.algorithm import Algorithm

# What verl registers. Any other name may come from a plugin, so only verl can check it.
ESTIMATORS = (
    *("grpo", "grpo_vectorized", "grpo_passk", "rloo", "rloo_vectorized", "opo", "gpg", "gae"),
    *("reinforce_plus_plus", "reinforce_plus_plus_baseline"),
)
REFUSED_ESTIMATORS = {
    "remax": "its baseline is a greedy answer, which is not sampled",
    "gdpo": "it needs each part of a reward as a column of verl's reward manager",
    **dict.fromkeys(["optimal_token_baseline", "tir_optimal_token_baseline"], "it needs sum_pi_squared of every row"),
}
#: With these, a row without advantage adds nothing to the gradient.
LOSSES_OF_ADVANTAGES = ("vanilla", "dppo_tv", "dppo_kl", "gspo", "sapo", "gpg", "geo_mean", "cispo", "bypass_mode")
POLICY_LOSSES = (*LOSSES_OF_ADVANTAGES, "clip_cov", "kl_cov", "dro")
_AGGREGATIONS = ("token-mean", "token-sum", "seq-mean-token-sum", "seq-mean-token-mean", "seq-mean-token-sum-norm")
_LOGGERS = ("console", "wandb", "tensorboard", "mlflow", "swanlab", "vemlp_wandb", "clearml", "trackio", "file")

_CHOICES = {
    f"{A}.loss_agg_mode": _AGGREGATIONS,
    "precision": ("float32", "mixed"),
    "data.truncation": ("error", "left", "right", "middle"),
    "trainer.resume_mode": ("auto", "disable", "resume_path"),
    "trainer.use_v1": (True,),
    "actor_rollout_ref.hybrid_engine": (True,),
}

_COUNTS = (
    *(f"data.{name}" for name in ("train_batch_size", "max_prompt_length", "max_response_length")),
    *(f"{A}.{name}" for name in ("ppo_mini_batch_size", "ppo_epochs", "ppo_max_token_len_per_gpu")),
    *(f"{R}.{name}" for name in ("n", "val_kwargs.n", "max_num_seqs")),
    "trainer.total_epochs",
)
_OPTIONAL_COUNTS = ("trainer.total_training_steps", "trainer.max_rollouts")

_REFUSED_WHEN_SET = {
    "algorithm.filter_groups.enable": "it would throw away the all-fail groups that GOLF rescues; "
    "groups without signal are already left out of the update",
    "algorithm.use_pf_ppo": "it resamples the rows of a batch",
    "reward.reward_model.enable": "verl's reward model grades too late to refine; use task=path.py:function",
    "distillation.enabled": "the trainer starts no teacher",
    "data.custom_cls.path": "GOLF reads the data itself; see docs/tasks.md",
    f"{R}.full_determinism": "it makes a group's samples identical; trainer.seed_requests=true seeds each request",
    f"{R}.multi_turn.enable": "tasks play their own turns",
    f"{R}.agent.agent_loop_config_path": "tasks play their own turns",
    f"{R}.enable_rollout_routing_replay": "routed experts are not carried from the sampler to the trainer",
    f"{A}.checkpoint.async_save": "a checkpoint is marked as whole as soon as the save returns",
}

_NEVER_READ = (
    *(f"data.{name}" for name in ("gen_batch_size", "val_batch_size", "dataloader_num_workers", "return_*")),
    *(f"data.{name}" for name in ("filter_overlong_prompts_workers", "validation_shuffle", "tokenizer", "use_shm")),
    *(f"data.{name}" for name in ("image_*", "video_key", "audio_key", "mm_processor_kwargs*", "*tool*_path")),
    *(f"{R}.{name}" for name in ("do_sample", "calculate_log_probs", "over_sample_rate", "multi_turn.*", "trace.*")),
    *(f"{A}.{name}" for name in ("use_prefix_grouper", "calculate_sum_pi_squared", "*.ppo_micro_batch_size")),
    *(f"trainer.{name}" for name in ("balance_batch", "esi_redundant_time", "v1.*", "max_critic_ckpt_to_keep")),
    *("algorithm.filter_groups.*", "transfer_queue.*", "skip.*", "reward.*", "reward_model.*", "sandbox_fusion.*"),
)
_VLLM_ONLY = tuple(
    f"{R}.{name}"
    for name in (
        *("gpu_memory_utilization", "enforce_eager", "free_cache_engine", "max_model_len", "ignore_eos"),
        *("max_num_batched_tokens", "enable_chunked_prefill", "engine_kwargs.*"),
    )
)


def check(config: DictConfig, algorithm: Algorithm) -> None:
    if (mode := config.trainer.v1.trainer_mode) != "sync":
        raise UserError(f"trainer.v1.trainer_mode={mode} is not supported. Use sync, with trainer.max_staleness=1.")
    for key, choices in _CHOICES.items():
        if (value := OmegaConf.select(config, key)) not in choices:
            raise UserError(f"{key}={value} is not supported. Use {' or '.join(map(str, choices))}.")
    check_counts(config, _COUNTS, _OPTIONAL_COUNTS)
    if type(workers := config.actor_rollout_ref.rollout.agent.num_workers) is not int or workers < 0:
        raise UserError(f"{R}.agent.num_workers={workers} must be a whole number, or 0 to grade in the driver")
    for key, reason in _REFUSED_WHEN_SET.items():
        if OmegaConf.select(config, key):
            raise UserError(f"{key} is not supported: {reason}.")
    check_loggers(config)
    if config.trainer.resume_mode == "resume_path" and "global_step_" not in str(config.trainer.resume_from_path):
        raise UserError("trainer.resume_mode=resume_path needs trainer.resume_from_path=<run>/global_step_N")
    _check_batches(config)
    _check_step_bound(config)
    _check_verl_algorithms(config)
    _check_scaffolds(config, algorithm)
    _check_hardware(config)


def check_card_settings(config: DictConfig) -> None:
    """Checks what the choice of a starter reads."""
    check_counts(config, (), ("trainer.n_gpus_per_node", "trainer.nnodes"))
    if (gib := config.trainer.gpu_memory_gib) is not None and not (type(gib) in (int, float) and 0 < gib < 1024):
        raise UserError(f"trainer.gpu_memory_gib={gib} must be one card's memory in GiB, such as 24 or 80")


def check_counts(config: DictConfig, required: Collection[str], optional: Collection[str]) -> None:
    for key in (*required, *optional):
        value = OmegaConf.select(config, key)
        if not (type(value) is int and value > 0) and not (value is None and key in optional):
            raise UserError(f"{key}={value} must be a whole number above 0")


def check_loggers(config: DictConfig) -> None:
    if unknown := set(config.trainer.logger) - set(_LOGGERS):
        raise UserError(f"trainer.logger has no backend {unknown.pop()}. Choose from {', '.join(_LOGGERS)}.")


def without_effect(config: DictConfig, algorithm: Algorithm, keys: Collection[str]) -> list[str]:
    """Picks the keys that this run will not read."""
    patterns = list(_NEVER_READ)
    if uses_own_sampler(config):
        patterns += [*_VLLM_ONLY, "trainer.seed_requests", *[f"{R}.dtype"] * (config.hardware == "cpu")]
        patterns += [f"{R}.enable_prefix_caching"] * on_cards(config)
    if not config.trainer.max_staleness:
        patterns += [f"{R}.nnodes", f"{R}.checkpoint_engine.backend"]
    if config.hardware != "cpu":
        patterns.append("precision")
    if not on_cards(config):
        patterns += ["trainer.gpu_memory_gib", "trainer.check_memory"]
    if uses_verl_advantages(config):
        patterns.append("method.scaffolds_in_baseline")
    if config.actor_rollout_ref.actor.use_dynamic_bsz:
        patterns.append("*micro_batch_size*")
    if config.actor_rollout_ref.actor.strategy != "megatron":
        patterns.append("actor_rollout_ref.model.lora.dropout")  # verl's FSDP engine builds adapters without it
    if config.method.algorithm == "sft":
        patterns += [
            f"{R}.*",
            "tasks.judge.*",
            *(f"tasks.reference.{name}*" for name in ("bleu", "bert", "rm", "pass")),
        ]
    if not uses_critic(config):
        patterns.append("critic.*")
    patterns += unused_keys(algorithm, list(keys))
    return [key for key in keys if any(fnmatch(key, pattern) for pattern in patterns)]


def uses_own_sampler(config: DictConfig) -> bool:
    return config.actor_rollout_ref.rollout.name == "golf"


def longest_row(config: DictConfig) -> int:
    """The most tokens that a prompt and its answer have together."""
    both = config.data.max_prompt_length + config.data.max_response_length
    return min(both, config.method.max_length) if config.method.algorithm == "sft" else both


def uses_critic(config: DictConfig) -> bool:
    return config.algorithm.adv_estimator == "gae" if config.critic.enable is None else config.critic.enable


def uses_verl_advantages(config: DictConfig) -> bool:
    """Then the advantages that come with a group's rows are computed again, over all of them."""
    return bool(config.algorithm.adv_estimator != "grpo" or config.algorithm.use_kl_in_reward)


def _check_batches(config: DictConfig) -> None:
    actor, rollout = config.actor_rollout_ref.actor, config.actor_rollout_ref.rollout
    if config.data.train_batch_size % actor.ppo_mini_batch_size:
        raise UserError(
            f"data.train_batch_size={config.data.train_batch_size} must be a multiple of "
            f"{A}.ppo_mini_batch_size={actor.ppo_mini_batch_size}. Both count prompts."
        )
    if not actor.use_dynamic_bsz and not actor.ppo_micro_batch_size_per_gpu:
        raise UserError(f"{A}.use_dynamic_bsz=false needs {A}.ppo_micro_batch_size_per_gpu")
    if not rollout.temperature > 0:
        raise UserError(f"{R}.temperature must be above 0, or a group's samples are all the same")
    if rollout.n == 1 and config.algorithm.adv_estimator not in ("gae", "reinforce_plus_plus"):
        raise UserError(f"{R}.n=1 leaves no group to compare an answer with. Use 2 or more.")
    needed = longest_row(config)
    if config.method.algorithm == "sft" and actor.use_dynamic_bsz:
        if actor.ppo_max_token_len_per_gpu * sequence_parallel_size(config) < needed:
            raise UserError(f"data.max_token_len_per_gpu must be at least data.max_length={needed}")
    elif config.hardware == "gpu" and rollout.max_model_len < needed:
        raise UserError(f"{R}.max_model_len={rollout.max_model_len} is less than prompt plus response, {needed}")


def _check_step_bound(config: DictConfig) -> None:
    if (bound := config.trainer.max_step_kl) is None:
        return
    if not (type(bound) in (int, float) and bound > 0):
        raise UserError(f"trainer.max_step_kl={bound} must be above 0, or null for no bound")
    if config.actor_rollout_ref.actor.strategy != "fsdp2":
        raise UserError(f"trainer.max_step_kl takes weights back, which needs {A}.strategy=fsdp2. Set it to null.")


def _check_verl_algorithms(config: DictConfig) -> None:
    estimator, loss = config.algorithm.adv_estimator, config.actor_rollout_ref.actor.policy_loss
    if reason := REFUSED_ESTIMATORS.get(estimator):
        raise UserError(f"algorithm.adv_estimator={estimator} is not supported: {reason}.")
    if loss.loss_mode == "dro" and not (loss.get("dro_beta") or 0) > 0:
        raise UserError(f"{A}.policy_loss.loss_mode=dro needs a positive {A}.policy_loss.dro_beta")


def _check_scaffolds(config: DictConfig, algorithm: Algorithm) -> None:
    if not isinstance(algorithm.most_samples(config.actor_rollout_ref.rollout.n), tuple):
        raise UserError(f"most_samples of {algorithm.name} must return a pair: attempts, and further answers.")
    if algorithm.teacher_decay is not None and config.actor_rollout_ref.actor.strategy != "fsdp2":
        raise UserError(f"{algorithm.name} keeps a teacher's weights, which needs {A}.strategy=fsdp2.")
    if not algorithm.injects:
        return
    if config.task == "env" and (config.method.get("targets") or config.method.get("selection") == "likeliest"):
        raise UserError("method.targets and method.selection=likeliest work on single answers, not on episodes.")
    if uses_critic(config):
        raise UserError(
            "GAE and a critic cannot be combined with scaffolds: the critic's values hold for the policy's own "
            "answers, and a scaffold is not one. Use method=grpo, or algorithm.adv_estimator=grpo."
        )
    if config.algorithm.rollout_correction.bypass_mode:
        raise UserError(
            "algorithm.rollout_correction.bypass_mode cannot be combined with scaffolds: it takes the sampler's "
            "log-probs as the old policy's, and a scaffold was sampled under another prompt. Use method=grpo."
        )


def _check_hardware(config: DictConfig) -> None:
    actor, model = config.actor_rollout_ref.actor, config.actor_rollout_ref.model
    if config.hardware == "cpu" and actor.strategy != "fsdp2":
        raise UserError(f"{actor.strategy} does not run on a CPU. Use {A}.strategy=fsdp2, or hardware=gpu.")
    share = config.actor_rollout_ref.rollout.gpu_memory_utilization
    if on_cards(config) and not uses_own_sampler(config) and not (type(share) in (int, float) and 0 < share <= 1):
        raise UserError(f"{R}.gpu_memory_utilization={share} must be a share of the card, above 0 and at most 1")
    if sequence_parallel_size(config) > 1 and "flash" not in model.override_config.get("attn_implementation", "flash"):
        raise UserError(
            "Ulysses sequence parallelism gives wrong results without flash-attention. "
            "Install flash-attn, or leave ulysses_sequence_parallel_size at 1."
        )


def sequence_parallel_size(config: DictConfig) -> int:
    keys = (f"{A}.ulysses_sequence_parallel_size", f"{A}.fsdp_config.ulysses_sequence_parallel_size")
    return max(OmegaConf.select(config, key, default=1) for key in keys)
