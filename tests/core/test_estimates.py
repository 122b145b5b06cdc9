import random
from itertools import combinations
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from golf.core.estimates import difference_interval, pass_at_each_k, share_interval


@given(st.lists(st.booleans(), min_size=1, max_size=9))
def test_pass_at_k_is_the_share_of_subsets_with_a_pass(passes):
    counted = [fmean(map(any, combinations(passes, k))) for k in range(1, len(passes) + 1)]
    assert pass_at_each_k(len(passes), sum(passes)) == pytest.approx(counted)


@pytest.mark.parametrize(("passed", "total", "bounds"), [(81, 263, [0.2553, 0.3662]), (0, 20, [0, 0.1611])])
def test_the_interval_agrees_with_newcombes_1998_examples(passed, total, bounds):
    assert share_interval([1] * passed + [0] * (total - passed)) == pytest.approx(bounds, abs=1e-4)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=50))
def test_an_interval_holds_its_mean_and_never_claims_certainty(shares):
    low, high = share_interval(shares)
    assert 0 <= low <= fmean(shares) <= high <= 1
    assert high - low > 0.01


def test_intervals_cover_the_truth_on_thirty_problems():
    rng = random.Random(0)
    means = differences = 0
    for _ in range(500):
        chances = [rng.betavariate(0.3, 0.9) for _ in range(30)]  # their mean is 0.25
        before, after = ([fmean(rng.random() < p * scale for _ in range(4)) for p in chances] for scale in (0.6, 1))
        low, high = share_interval(after)
        means += low <= 0.25 <= high
        low, high = difference_interval([b - a for a, b in zip(before, after, strict=True)])
        differences += low <= 0.1 <= high
    assert min(means, differences) >= 0.95 * 500
