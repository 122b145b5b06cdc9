"""Checks the run's lengths against the model's context, as verl and vLLM will once they have started."""

import logging
import os
from collections.abc import Mapping

from omegaconf import DictConfig

from golf.config.checks import longest_row
from golf.config.hardware import on_cards
from golf.config.legacy import R
from golf.core.errors import UserError
from golf.plan.model_config import ModelConfig, plain, read_model_config, text_config, with_overrides

logger = logging.getLogger(__name__)
_LENGTH_KEYS = (
    *("max_position_embeddings", "n_positions", "max_seq_len", "seq_length"),
    *("max_target_positions", "max_sequence_length", "max_seq_length", "seq_len"),
)
_ALREADY_SCALED = ("su", "longrope", "llama3")  # kinds of RoPE whose configs state the extended length


def context_length(config: ModelConfig) -> int | None:
    """The longest sequence that vLLM accepts for this config, RoPE scaling included. None if it states no limit."""
    text = text_config(config)
    stated = [text[key] for key in _LENGTH_KEYS if type(text.get(key)) is int and text[key] > 0]
    if not (length := text.get("model_max_length") or min(stated, default=None)):
        return None
    rope = text.get("rope_parameters") or {}
    by_layer_type = [each for each in rope.values() if isinstance(each, Mapping)]
    factor = 1.0
    for each in () if "gemma3" in config.get("model_type", "") else by_layer_type or [rope]:
        if (kind := each.get("type") or each.get("rope_type")) not in _ALREADY_SCALED:
            factor = each.get("factor") or factor
        if kind == "yarn":
            length = each.get("original_max_position_embeddings", length)
    return int(length * factor)


def check_context(config: DictConfig, model_config: ModelConfig) -> int | None:
    """Returns the limit that holds for this run. `model_config` is the trainer's, with its overrides."""
    data, rollout, model = config.data, config.actor_rollout_ref.rollout, config.actor_rollout_ref.model
    limits = _vllm_limits(config, model_config) if rollout.name == "vllm" else [(context_length(model_config), "")]
    limit, way_to_raise = min(((size, way) for size, way in limits if size), default=(0, ""))
    longest, served = longest_row(config), rollout.max_model_len or 0
    if not limit or max(longest, served) <= limit:
        return limit or None

    if longest > limit:
        response = min(data.max_response_length, limit // 2)
        asked = f"data.max_prompt_length + data.max_response_length is {longest}"
        fix = f"data.max_prompt_length={min(data.max_prompt_length, limit - response)} "
        fix += f"data.max_response_length={response}" + f" {R}.max_model_len={limit}" * (served > longest)
    else:
        asked, fix = f"{R}.max_model_len is {served}", f"{R}.max_model_len={limit}"
    message = f"{model.path} has a context of {limit} tokens, and {asked}. Set {fix}{way_to_raise}"
    if on_cards(config) or (rollout.name == "vllm" and served > limit):
        raise UserError(message)
    logger.warning(message)  # on a CPU nothing fails, and short rows never reach the limit
    return limit


def _vllm_limits(config: DictConfig, trainer_config: ModelConfig) -> list[tuple[int | None, str]]:
    """verl checks the trainer's config, and vLLM then reads the model's own, with overrides of its own."""
    model, rollout = config.actor_rollout_ref.model, config.actor_rollout_ref.rollout
    own = read_model_config(model.path, model.trust_remote_code) or trainer_config
    by_vllm = context_length(with_overrides(own, plain(rollout.engine_kwargs.vllm.get("hf_overrides"))))
    by_verl = trainer_config.get("max_position_embeddings") or text_config(trainer_config).get(
        "max_position_embeddings"
    )
    if os.environ.get("VLLM_ALLOW_LONG_MAX_MODEL_LEN", "").strip().lower() in ("1", "true"):
        by_vllm = None
    if not (by_vllm and by_verl) or by_vllm == by_verl:
        return [(by_vllm or by_verl, "")]
    return [
        (
            by_vllm,
            f"\nvLLM does not see override_config or hf_config_path. It takes +{R}.engine_kwargs.vllm.hf_overrides",
        ),
        (
            by_verl,
            "\nverl leaves RoPE scaling out of this limit. To use the scaled one, set "
            f"+actor_rollout_ref.model.override_config.max_position_embeddings={by_vllm}",
        ),
    ]
