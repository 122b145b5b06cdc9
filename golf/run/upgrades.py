"""Restates the config that an earlier release stored in today's keys."""

from typing import Any

from golf.core.settings import leaves, select

_ACTOR = "actor_rollout_ref.actor"
#: The names that verl's SFT trainer gives to settings, which `golf sft` takes. One that ends in a dot is a group.
SFT_KEYS = {
    "model.": "actor_rollout_ref.model.",
    "optim.": f"{_ACTOR}.optim.",
    "engine.strategy": f"{_ACTOR}.strategy",
    "engine.": f"{_ACTOR}.fsdp_config.",
    "checkpoint.": f"{_ACTOR}.checkpoint.",
    "data.max_length": "method.max_length",
    "data.max_token_len_per_gpu": f"{_ACTOR}.ppo_max_token_len_per_gpu",
    "data.micro_batch_size_per_gpu": f"{_ACTOR}.ppo_micro_batch_size_per_gpu",
    "data.use_dynamic_bsz": f"{_ACTOR}.use_dynamic_bsz",
    "trainer.max_ckpt_to_keep": "trainer.max_actor_ckpt_to_keep",
}
#: Those that have no counterpart, since GOLF reads the data itself.
SFT_ONLY = (
    *(f"data.{name}" for name in ("messages_key", "tools_key", "enable_thinking_*", "ignore_input_ids_mismatch")),
    *(f"data.{name}" for name in ("num_workers", "balance_dp_token", "pad_mode")),
    *("trainer.seed", "trainer.profile_interval", "profiler.*"),
)
_LEAN = ("refine_below", "first_attempts", "wave")


def own_name(key: str) -> str:
    found = (theirs for theirs in SFT_KEYS if key == theirs or (theirs.endswith(".") and key.startswith(theirs)))
    return next((SFT_KEYS[theirs] + key.removeprefix(theirs) for theirs in found), key)


def upgraded(config: dict[str, Any]) -> dict[str, Any]:
    if select(config, "engine._target_"):
        return _of_sft(config)
    if select(config, "actor_rollout_ref.rollout.name") == "golf_cpu":
        config["actor_rollout_ref"]["rollout"]["name"] = "golf"
    if not select(config, f"{_ACTOR}._target_"):  # a few settings of the user's, and no whole config
        return config
    if config.get("task") == "math" and isinstance(math := select(config, "tasks.math"), dict):
        math.setdefault("last_number", not math.get("require_box"))  # its grader also took unmarked answers
    if isinstance(judge := select(config, "tasks.judge"), dict) and "patience" not in judge:
        judge["max_tokens"] = None if judge.get("max_tokens") == 2048 else judge.get("max_tokens")  # the default then
    select(config, "tasks.feedback", {}).pop("choices", None)
    if isinstance(method := config.get("method"), dict) and "refine" in method:
        method["algorithm"] = _algorithm(method)
        del method["refine"]
    return config


def _of_sft(config: dict[str, Any]) -> dict[str, Any]:
    """`golf sft` had a trainer of its own."""
    new: dict[str, Any] = {"task": "bleu", "method": {"name": "sft", "algorithm": "sft"}}
    for key, value in [*leaves(config), (f"{_ACTOR}._target_", "verl.workers.config.FSDPActorConfig")]:
        *groups, name = own_name(key).split(".")
        if value is not None and not any(key.startswith(pattern.rstrip("*")) for pattern in SFT_ONLY):
            place = new
            for group in groups:
                place = place.setdefault(group, {})
            place[name] = value
    return new


def _algorithm(method: dict[str, Any]) -> str:
    """Six algorithms shared their keys, and those chose the one that ran."""
    if ".py" in (named := str(method.get("algorithm", method.get("name")))):
        return named
    if method.get("targets"):
        return "luffy" if method.get("injection") == "reserved" else "ampo"
    if not method["refine"]:
        return "grpo"
    if named == "golf_lean" or any(method.get(key) is not None for key in _LEAN):
        return "golf_lean"
    return "critique_grpo" if named == "critique_grpo" and not method.get("train_refinements") else "golf"
