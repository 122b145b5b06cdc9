"""Whole runs in which a server of its own samples during the update."""

import pytest

from tests.engine.faults import Fault, train_with
from tests.engine.test_training import train
from tests.support.runs import assert_same_run, groups, read_lines
from tests.support.secret import for_golf_plus

STEPS = 24


@pytest.fixture(scope="module")
def one_step_ahead(secret_task):
    return [*secret_task, "trainer.max_staleness=1", "trainer.save_freq=3", "trainer.test_freq=12"]


@pytest.fixture(scope="module")
def unbroken(one_step_ahead, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    return folder, train(folder, *one_step_ahead)[1]


def test_golf_learns_from_batches_that_are_one_step_old(unbroken):
    _, steps = unbroken
    assert [step["golf/staleness"] for step in steps] == [0] + [1] * (STEPS - 1)
    assert steps[0]["golf/attempt_reward"] == 0
    assert steps[-1]["golf/val_reward"] > 0.7


def test_the_correction_sees_the_log_probs_of_the_weights_that_sampled(unbroken):
    _, (first, second, *_) = unbroken
    assert first["rollout_corr/rollout_is_min"] == pytest.approx(1, abs=1e-3)
    assert second["rollout_corr/rollout_is_min"] < 0.99


def test_the_batch_in_flight_survives_a_kill(unbroken, one_step_ahead, tmp_path):
    folder = tmp_path / "run"
    train_with(Fault("kill group", "updating", after_steps=4), folder, *one_step_ahead)
    (saved,) = read_lines(folder / "global_step_3" / "in_flight.jsonl")
    assert (saved["step"], saved["version"]) == (4, 2)
    assert [record["attempts"] for record in saved["records"]] == [one["attempts"] for one in groups(unbroken[0], 4)]

    _, steps = train(folder, *one_step_ahead)
    assert steps[3]["golf/staleness"] == 1
    assert_same_run(folder, unbroken[0], STEPS)


def test_several_batches_are_in_flight_on_two_ranks_with_lora(secret_task, tmp_path):
    _, steps = train(
        *(tmp_path, *for_golf_plus(secret_task), "trainer.max_staleness=3", "trainer.total_training_steps=5"),
        *("trainer.n_gpus_per_node=2", "actor_rollout_ref.model.lora_rank=4", "trainer.save_freq=-1"),
        "precision=float32",
    )
    assert [step["golf/staleness"] for step in steps] == [0, 1, 2, 3, 3]
    assert all(step["actor/grad_norm"] > 0 for step in steps[:2])
