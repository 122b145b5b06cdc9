"""Estimates and their 95% intervals. The problem is the unit: answers to one problem are not independent."""

import math
import statistics
from collections.abc import Iterable, Sequence
from statistics import NormalDist, fmean, pstdev

_Z = NormalDist().inv_cdf(0.975)


def mean(values: Iterable[float | None]) -> float | None:
    """Returns the mean of the values that are known, or None if none is."""
    known = [value for value in values if value is not None]
    try:
        return fmean(known) if known else None
    except OverflowError:  # the sum of two huge rewards, which exact fractions can hold
        return statistics.mean(known)


def pass_at_each_k(answers: int, passed: int) -> list[float]:
    """Returns pass@k for each k up to `answers`: 1 - C(n-c, k) / C(n, k), from Chen et al. 2021 (arXiv 2107.03374)."""
    estimates, all_fail = [], 1.0
    for drawn in range(answers):
        all_fail *= max(answers - passed - drawn, 0) / (answers - drawn)
        estimates.append(1 - all_fail)
    return estimates


def share_interval(shares: Sequence[float]) -> list[float]:
    """Returns Wilson's interval for the mean. Shares from 0 to 1 vary less than coin tosses, so it errs wide.

    A bootstrap would claim certainty where every problem fails, which is common on a set of 30.
    """
    share, weight = fmean(shares), _Z**2 / len(shares)
    half = math.sqrt(weight * share * (1 - share) + weight**2 / 4)
    low, high = ((share + weight / 2 + side * half) / (1 + weight) for side in (-1, 1))
    return [max(0.0, min(low, share)), min(1.0, max(high, share))]


def difference_interval(differences: Sequence[float]) -> list[float]:
    """Returns the interval of a mean paired difference, with Bonett and Price's extra win and loss for small counts."""
    padded = [*differences, 1.0, -1.0]
    centre, half = fmean(padded), _Z * pstdev(padded) / math.sqrt(len(padded))
    return [max(-1.0, centre - half), min(1.0, centre + half)]


def change_interval(changes: Sequence[float]) -> list[float]:
    """As `difference_interval`, for scores of any size."""
    unit = max([1.0, *map(abs, changes)])
    return [unit * end for end in difference_interval([change / unit for change in changes])]
