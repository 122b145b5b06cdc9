"""When `method.refine_below` pauses the second round, and `method.first_attempts` shrinks the first."""

import asyncio
import random

import pytest

from golf.core.types import NoVerdict, Sampling, Verdict
from golf.method.algorithm import run_group
from golf.method.algorithms import GolfLean
from golf.method.records import Group, Round
from golf.method.rollouts import Rollouts, RolloutSettings
from tests.method.test_group import CHAT, FirstWord, golf_with
from tests.method.test_presets import Counting, problem


def attempts(passed, graded, ungraded=0):
    grades = [Verdict(float(index < passed), index < passed, "") for index in range(graded)]
    return Group(problem(), Round([], [], [], grades + [NoVerdict("down")] * ungraded))


def failing_group(algorithm, step):
    settings = RolloutSettings(12, Sampling(16), 200, step=step)
    return asyncio.run(run_group(algorithm, Rollouts(problem(), FirstWord(), Counting("b" * 24), CHAT, settings, 0)))


def rare_after_each(below, steps):
    lean, found = GolfLean(refine_below=below), []
    for number, step in enumerate(steps, 1):
        lean.after_step(step)
        found.append(bool(failing_group(lean, number + 1).refinements))
    return found


def test_a_run_begins_by_refining_few_attempts_and_takes_whole_groups_once_one_passes():
    lean = GolfLean()
    assert failing_group(lean, 1).refinements
    assert [len(failing_group(lean, step).attempts.samples) for step in (1, 2, 3, 4, 10**9)] == [2, 4, 8, 12, 12]
    lean.after_step([attempts(1, 2)])
    assert len(failing_group(lean, 2).attempts.samples) == 12


def test_without_refinement_groups_are_whole_from_the_start():
    assert len(failing_group(golf_with(algorithm="grpo", first_attempts=2), 1).attempts.samples) == 12


def test_one_pass_in_small_batches_pauses_refinement_for_32_attempts():
    steps = [[attempts(passed, 8), attempts(0, 8)] for passed in (0, 1, 0, 0, 0)]
    assert rare_after_each(1 / 32, steps) == [True, False, False, True, True]
    assert rare_after_each(None, steps) == [True] * 5


def test_an_ungraded_attempt_is_no_failure():
    assert rare_after_each(0.25, [[attempts(1, 4, ungraded=60)]]) == [False]


@pytest.mark.parametrize("seed", range(5))
def test_a_large_batch_is_judged_by_its_latest_step_alone(seed):
    rng = random.Random(seed)
    passes = [rng.randrange(16) for _ in range(30)]
    assert rare_after_each(1 / 32, [[attempts(passed, 256)] for passed in passes]) == [passed < 8 for passed in passes]
