"""The mixed loss against values worked by hand, called as verl's engines call it."""

import math
from functools import partial

import numpy as np
import pytest
import torch
from verl.trainer.ppo.core_algos import ADV_ESTIMATOR_REGISTRY, POLICY_LOSS_REGISTRY
from verl.workers.config import ActorConfig, PolicyLossConfig

from golf.compute.losses import LOSSES, LossInputs
from golf.config import checks
from golf.config.compose import compose_run
from golf.engine.entries import Entry, to_tensordict
from golf.engine.estimators import estimate_advantages
from golf.engine.loss import mixed_loss
from golf.method.algorithms import Golf
from golf.method.records import Row


def entry(probabilities, advantage, old=None, scaffold=False, base=1.0):
    made = Entry.of(Row([1, 2], [3] * len(probabilities), 0.0, 0.0 if scaffold else advantage), 0)
    made.fill("row_advantages", advantage)
    made.fill("off_policy", scaffold)
    made.fill("weights", 1.0)
    made.fill("loss_index", 0 if scaffold else -1, np.int64)
    made.fill("context/behaviour", math.log(base))
    made.columns["old_log_probs"] = made.columns["rollout_log_probs"] = np.log(old or probabilities, dtype=np.float32)
    return made, probabilities


def loss_of(rows, mode="token-sum", tokens=1, sequences=1, ranks=1, **actor):
    config = ActorConfig(
        strategy="megatron", rollout_n=1, use_dynamic_bsz=True, loss_agg_mode=mode, clip_ratio_c=10, **actor
    )
    settings = {"counted_tokens": tokens, "sampled_tokens": 1, "global_batch_size": sequences}
    settings["loss_names"] = '["saturating"]'
    # The engines add these two, and give a log-prob for every token: the prompt's, and one past the end.
    data = to_tensordict([made for made, _ in rows], settings | {"dp_size": ranks, "batch_num_tokens": 999}, False)
    log_probs = torch.nested.as_nested_tensor(
        [torch.tensor([0.9, *row, 0.9]).log() for _, row in rows], layout=torch.jagged
    )
    function = partial(mixed_loss, config, Golf())
    return function(model_output={"log_probs": log_probs}, data=data, dp_group=None)[0].item()


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (entry([0.55], 1, old=[0.5]), -1.1),
        (entry([0.9], 1, old=[0.5]), -1.2),  # clipped above
        (entry([0.1], -1, old=[0.5]), 0.8),  # clipped below
        (entry([0.6], -1, old=[0.01]), 10),  # the dual clip
        (entry([0.4, 0.1], 0.5, scaffold=True), -0.5 * (0.8 + 0.5)),
        (entry([0.9], 1, old=[0.01], scaffold=True), -0.9),  # never clipped
        (entry([0.2], 1, scaffold=True, base=0.5), -0.8),  # the importance ratio, 0.4
    ],
)
def test_one_row(row, expected):
    assert loss_of([row]) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("shaping", "value", "slope"),
    [
        ("saturating", 0.25 / 0.55, 0.25 * 0.3 / 0.55**2),
        ("none", 0.25, 0.25),
        ("logp", math.log(0.25), 1),
        ("square_root", 0.5, 0.25),
        ("pow", 0.0625, 0.125),
        ("likelihood", math.log(0.25) / 2, 0.5),
    ],
)
def test_shapings(shaping, value, slope):
    log_ratio = torch.tensor(0.25).log().requires_grad_()
    inputs = LossInputs(log_ratio, log_ratio.detach(), torch.tensor(2.0), {})
    loss = LOSSES[shaping](inputs, Golf(shaping_constant=0.3, shaping_exponent=2))
    loss.backward()
    assert (loss.item(), log_ratio.grad.item()) == pytest.approx((-2 * value, -2 * slope))


def test_sampled_rows_and_scaffolds_share_one_constant_normaliser():
    rows = [entry([0.5, 0.5, 0.5], -0.25), entry([0.4], 0.75, scaffold=True)]
    loss = loss_of(rows, "seq-mean-token-sum-norm", sequences=16, loss_scale_factor=10)
    assert loss == pytest.approx((0.75 - 0.75 * 0.8) / 160, abs=1e-7)


def test_token_mean_does_not_depend_on_micro_batches_or_ranks():
    rows = [entry([0.5], -4), entry([0.5] * 3, -1)]
    assert loss_of(rows, "token-mean", tokens=4) == pytest.approx(1.75)
    assert sum(loss_of([row], "token-mean", tokens=4) for row in rows) == pytest.approx(1.75)
    # Both FSDP and Megatron average the ranks' gradients.
    assert sum(loss_of([row], "token-mean", tokens=4, ranks=2) for row in rows) / 2 == pytest.approx(1.75)


def test_we_know_every_estimator_and_policy_loss_that_verl_registers():
    assert set(ADV_ESTIMATOR_REGISTRY) == {*checks.ESTIMATORS, *checks.REFUSED_ESTIMATORS}
    assert set(POLICY_LOSS_REGISTRY) == set(checks.POLICY_LOSSES)


@pytest.mark.parametrize("mode", checks.POLICY_LOSSES)
def test_a_policy_loss_runs_and_only_the_listed_ones_let_rows_be_dropped(mode):
    settings = {"policy_loss": PolicyLossConfig(loss_mode=mode, dro_beta=0.5)}
    assert loss_of([entry([0.55, 0.4], 1, old=[0.5, 0.45]), entry([0.4], 0.5, scaffold=True)], **settings)
    if mode in checks.LOSSES_OF_ADVANTAGES:
        assert loss_of([entry([0.55, 0.4], 0, old=[0.5, 0.45])], **settings) == 0


@pytest.mark.parametrize("estimator", checks.ESTIMATORS)
def test_an_estimator_of_verl_s_prefers_the_higher_score(estimator):
    config = compose_run(["hardware=cpu", "method=grpo", f"algorithm.adv_estimator={estimator}"]).config
    entries = [Entry.of(Row([1], [2] * (2 + index), score), 0) for index, score in enumerate([1.0, 0.0, 0.0])]
    for one in entries:
        one.fill("values", 0.0)
    estimate_advantages(entries, config, None)
    best, *others = (one.columns["advantages"][0] for one in entries)
    assert best > max(others)


@pytest.mark.parametrize("mode", ["sapo", "geo_mean"])
def test_a_loss_by_sequence_weighs_scaffolds_by_sequence_however_the_rows_are_split(mode):
    settings = {"mode": "seq-mean-token-sum-norm", "sequences": 4, "loss_scale_factor": 100}
    settings["policy_loss"] = PolicyLossConfig(loss_mode=mode)
    rows = [entry([0.5, 0.5], 1), entry([0.5], -3), entry([0.4, 0.4], 0.5, scaffold=True)]
    assert loss_of(rows[2:], **settings) == pytest.approx(-0.5 * 0.8 / 4)
    assert sum(loss_of([row], **settings) for row in rows) == pytest.approx(loss_of(rows, **settings))


def test_bypass_mode_takes_a_rank_with_filler_rows_alone():
    made, probabilities = entry([0.5], 0)
    made.fill("response_mask", 0, np.int64)
    assert loss_of([(made, probabilities)], policy_loss=PolicyLossConfig(loss_mode="bypass_mode")) == 0
