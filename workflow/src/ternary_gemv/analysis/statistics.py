"""Medians and ratios with intervals that assume no distribution."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from statistics import median

CONFIDENCE = 0.95
LEAST_OBSERVATIONS = 6
"""With fewer, even the whole range covers the median less often than CONFIDENCE."""
NOISY_WIDTH = 0.05
NEAR_TIE = 1.10
"""The model is good to about a tenth, so it settles no smaller lead, of a kernel or a cause."""


@dataclass(frozen=True)
class Estimate:
    """A positive value, with NaN for the ends of an interval that it does not have."""

    value: float
    low: float = math.nan
    high: float = math.nan

    @property
    def has_interval(self) -> bool:
        return not math.isnan(self.low)

    @property
    def is_noisy(self) -> bool:
        return self.high - self.low > NOISY_WIDTH * self.value

    def __truediv__(self, other: "Estimate") -> "Estimate":
        """The interval holds every ratio of the two, so it holds 1 exactly when they overlap."""
        return Estimate(self.value / other.value, self.low / other.high, self.high / other.low)

    def __rtruediv__(self, exact: float) -> "Estimate":
        return Estimate(exact, exact, exact) / self


UNKNOWN = Estimate(math.nan)


def median_estimate(observations: Iterable[float]) -> Estimate:
    """The median of independent observations, with its order-statistic interval."""
    ordered = sorted(observations)
    if len(ordered) < LEAST_OBSERVATIONS:
        return Estimate(median(ordered))
    low, high = _interval_ranks(len(ordered))
    return Estimate(median(ordered), ordered[low], ordered[high])


@cache
def _interval_ranks(count: int) -> tuple[int, int]:
    """Of the sign test: as many are left out at each end as its confidence allows."""
    from scipy.special import bdtr  # Slow to import, and a model needs no intervals.

    low = int((bdtr(range(count), count, 0.5) <= (1 - CONFIDENCE) / 2).sum()) - 1
    return low, count - 1 - low
