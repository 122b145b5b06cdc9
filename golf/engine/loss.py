"""The mixed loss, in the form that verl's FSDP and Megatron engines call."""

import json
from typing import Any

import torch
from tensordict import TensorDict
from verl.trainer.ppo.core_algos import agg_loss
from verl.utils import tensordict_utils as tu
from verl.utils.metric import AggregationType, Metric
from verl.workers.utils.losses import ppo_loss
from verl.workers.utils.padding import no_padding_2_padding, response_from_nested

from golf.compute.losses import LOSSES, LossInputs
from golf.core.errors import UserError


def mixed_loss(
    config: Any, settings: object, model_output: dict[str, torch.Tensor], data: TensorDict, dp_group: Any = None
) -> tuple[torch.Tensor, dict[str, Any]]:
    """Returns verl's policy loss, with its KL and entropy terms on all rows, plus the losses that other rows name.

    The denominators come from the driver, which counted before it dropped any row. So neither dropping nor the way
    in which rows are assigned to ranks and micro-batches changes the gradient.
    """
    data = data.copy()
    tu.assign_non_tensor(data, batch_num_tokens=data["counted_tokens"])
    if "old_log_probs" not in data:  # no update has happened since sampling
        data["old_log_probs"] = response_from_nested(model_output["log_probs"], data["response_mask"]).detach()
    loss, metrics = _policy_loss(config, model_output, data.copy(), dp_group)
    by_sequence = config.policy_loss.loss_mode in ("sapo", "geo_mean")  # these two ignore loss_agg_mode
    aggregation = "seq-mean-token-mean" if by_sequence else config.loss_agg_mode

    def padded(name: str) -> torch.Tensor:
        return data[name].to_padded_tensor(0)

    def total(per_token: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return agg_loss(per_token, mask, aggregation, **config.global_batch_info)

    log_probs = no_padding_2_padding(model_output["log_probs"], data)
    mask, old, off_policy = padded("response_mask"), padded("old_log_probs"), padded("off_policy")
    contexts = {name.removeprefix("context/"): padded(name) for name in data.sorted_keys if name.startswith("context/")}
    inputs = LossInputs(log_probs, old, padded("row_advantages"), contexts, mask)
    weights = padded("weights") * (padded("rollout_is_weights") if "rollout_is_weights" in data else 1)
    per_token, sums = torch.zeros_like(log_probs), {}
    for index, name in enumerate(json.loads(data["loss_names"])):
        if (values := LOSSES[name](inputs, settings)).shape != log_probs.shape:
            raise UserError(f"the loss `{name}` must return a value for each token, and gave shape {values.shape}.")
        values = (values * weights).where((padded("loss_index") == index) & mask.bool(), 0)
        per_token, sums[f"actor/loss/{name}"] = per_token + values, total(values.detach(), mask)

    drift = (padded("rollout_log_probs") - old) * mask * (1 - off_policy)
    sums["rollout_corr/kl"] = drift.sum() * data["dp_size"] / data["sampled_tokens"]
    sums["actor/scaffold_loss"] = total(per_token.detach(), mask * off_policy)
    return loss + total(per_token, mask), metrics | Metric.from_dict(sums, AggregationType.SUM)


def _policy_loss(
    config: Any, model_output: dict[str, torch.Tensor], data: TensorDict, dp_group: Any
) -> tuple[torch.Tensor, dict[str, Any]]:
    if config.policy_loss.loss_mode == "geo_mean":  # it averages over whatever rows the micro-batch has
        data["advantages"] = data["advantages"] * (len(data) * data["dp_size"] / data["global_batch_size"])
    if config.policy_loss.loss_mode != "bypass_mode" or data["response_mask"].values().any():
        return ppo_loss(config, model_output, data, dp_group)
    # It refuses a micro-batch of filler rows alone, yet every rank must report the same metrics.
    data["response_mask"] = data["response_mask"] + 1
    data["old_log_probs"] = response_from_nested(model_output["log_probs"], data["response_mask"]).detach()
    loss, metrics = ppo_loss(config, model_output, data, dp_group)
    return 0 * loss, metrics
