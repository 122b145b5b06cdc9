"""When `method.refine_below` pauses the second round, and `method.first_attempts` shrinks the first."""

import random

import pytest

from golf.method.group import GroupPlan
from golf.method.records import Round
from golf.method.scarcity import Scarcity
from golf.method.settings import Method
from golf.types import NoVerdict, Sampling, Verdict


def attempts(passed, graded, ungraded=0):
    grades = [Verdict(float(index < passed), index < passed, "") for index in range(graded)]
    return Round([], [], [], grades + [NoVerdict("down")] * ungraded)


def scarcity_of(**settings):
    return Scarcity(GroupPlan(Method(**settings), 12, Sampling(16), 200))


def rare_after_each(below, steps):
    scarcity, found = scarcity_of(refine_below=below), []
    for number, step in enumerate(steps, 1):
        scarcity.add_step(step)
        found.append(scarcity.plan_of(number + 1).may_refine)
    return found


def test_a_run_begins_by_refining_few_attempts_and_takes_whole_groups_once_one_passes():
    scarcity = scarcity_of(refine_below=1 / 32, first_attempts=2)
    assert scarcity.plan_of(1).may_refine
    assert [scarcity.plan_of(step).attempts for step in (1, 2, 3, 4, 10**9)] == [2, 4, 8, 12, 12]
    scarcity.add_step([attempts(1, 2)])
    assert scarcity.plan_of(2).attempts is None


def test_without_refinement_groups_are_whole_from_the_start():
    assert scarcity_of(refine=False, first_attempts=2).plan_of(1).attempts is None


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
