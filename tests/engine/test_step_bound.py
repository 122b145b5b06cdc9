"""The bound on a step, on a policy of one token whose logit the step moves."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from golf.config.compose import compose_run
from golf.core.errors import UserError
from golf.engine.entries import Entry
from golf.engine.step_bound import StepBound, divergence
from golf.method.records import Row

ROWS = [Entry.of(Row([1], [2]), 0)]


def step(bound, size):
    """Returns the metrics, and how far the logit has moved."""
    moved = [size * bound.rate_share]

    def log_probs(_):
        return [-np.logaddexp(0, np.array([moved[0]]))]

    def shrink(share):
        moved[0] = moved[0] * share if share else 0.0

    return bound.enforce(ROWS, [np.log([0.5])], log_probs, shrink), moved[0]


@given(st.floats(1e-3, 1e4))
def test_no_step_ends_beyond_the_bound_and_none_is_shrunk_needlessly(size):
    metrics, moved = step(StepBound(0.5), size)
    assert metrics["actor/step_kl"] <= 0.5 and moved == pytest.approx(size * metrics["actor/rate_share"])
    assert moved == size if size < 2 else moved > 0.5


@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_step_that_leaves_no_numbers_is_undone():
    assert step(StepBound(0.5), np.nan) == ({"actor/step_kl": 0, "actor/rate_share": 0}, 0)


def test_the_rate_stays_low_while_steps_are_large_and_grows_back_once_they_are_small():
    bound = StepBound(0.5)
    shares = [step(bound, size)[0]["actor/rate_share"] for size in (20, 20, *[0.1] * 6)]
    assert shares[0] == shares[1] < 0.2 and shares[-1] == 1


@given(st.integers(0, 99))
def test_the_measure_is_a_lower_bound_on_the_whole_divergence(seed):
    old, new = torch.randn(2, 9, generator=torch.Generator().manual_seed(seed)).mul(3).log_softmax(-1)
    assert 0 <= divergence(ROWS, [old[:1].numpy()], [new[:1].numpy()]) <= (old.exp() * (old - new)).sum() + 1e-5


def test_it_is_on_wherever_weights_can_be_taken_back():
    assert compose_run(["hardware=gpu"]).config.trainer.max_step_kl == 0.5
    assert compose_run(["hardware=gpu", "model_engine=megatron"]).config.trainer.max_step_kl is None
    for overrides in (["trainer.max_step_kl=0"], ["model_engine=megatron", "trainer.max_step_kl=1"]):
        with pytest.raises(UserError, match="max_step_kl"):
            compose_run(["hardware=gpu", *overrides])
