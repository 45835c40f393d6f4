import math
from statistics import median

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ternary_gemv.analysis.statistics import Estimate, median_estimate

times = st.lists(st.floats(1e-9, 1e3), min_size=6, max_size=40)


@pytest.mark.parametrize(
    ("count", "low", "high"),
    [(6, 1, 6), (8, 1, 8), (9, 2, 8), (12, 3, 10), (20, 6, 15), (100, 40, 61)],
)
def test_intervals_have_the_ranks_of_the_sign_test(count, low, high):
    assert median_estimate(range(count, 0, -1)) == Estimate((count + 1) / 2, low, high)


def test_five_observations_give_no_interval():
    estimate = median_estimate([5, 1, 4, 2, 300])
    assert estimate.value == 4
    assert not estimate.has_interval
    assert not (estimate / Estimate(2, 1, 3)).has_interval


def test_intervals_cover_the_median_of_a_skewed_distribution():
    draws = np.random.default_rng(0).exponential(size=(4000, 6))
    covered = [e.low <= math.log(2) <= e.high for e in map(median_estimate, draws)]
    assert np.mean(covered) == pytest.approx(1 - 2 / 2**6, abs=0.01)


def test_a_ratio_spans_the_ends_of_both_intervals():
    assert Estimate(10, 8, 12) / Estimate(2, 1, 4) == Estimate(5, 2, 12)
    assert 12 / Estimate(3, 2, 4) == Estimate(4, 3, 6)


def test_noisy_means_wider_than_a_twentieth():
    assert not Estimate(100, 98, 102.9).is_noisy
    assert Estimate(100, 98, 103.1).is_noisy


@given(times, times)
def test_a_ratio_holds_one_exactly_when_the_intervals_overlap(first, second):
    a, b = median_estimate(first), median_estimate(second)
    ratio = a / b
    assert a.low <= median(first) <= a.high
    assert ratio.low <= ratio.value <= ratio.high
    assert (ratio.low <= 1 <= ratio.high) == (a.low <= b.high and b.low <= a.high)
