"""From the scales that a file stores to the fewest that say the same."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ternary_gemv.base.errors import UserError
from ternary_gemv.weights.layouts.base import Trits
from ternary_gemv.weights.tensor import Tensor

SMALLEST_GROUP = 64
SAMPLE_ROWS = 16


def with_scales(trits: Trits, stored: NDArray[Any], origin: str) -> Tensor:
    """`stored` is rows by groups of columns, or one for all. `trits` may be changed.

    A group of zeros may have any scale, and a group whose scale is 0 is a group of zeros.
    """
    scales = stored.astype(np.float64 if stored.itemsize > 4 else np.float32)
    if not scales.size or not np.isfinite(scales).all():
        raise UserError("its scale is not a finite number")
    if scales.min() == scales.max() and (scales.size == 1 or scales.flat[0]):
        return Tensor(trits, float(scales.flat[0]), origin)
    rows, cols = trits.shape
    if scales.ndim != 2 or len(scales) != rows or cols % scales.shape[1]:
        raise UserError(f"its {stored.shape} scales do not fit its rows and columns")
    groups = trits.reshape(*scales.shape, -1)
    groups[scales == 0] = 0
    scales[~groups.any(axis=2)] = np.nan
    if (one := _merged(scales.reshape(1, -1), scales.size)) is not None:
        return Tensor(trits, float(one[0, 0]), origin)
    counts = (n for n in range(scales.shape[1], 0, -1) if scales.shape[1] % n == 0)
    likely = (n for n in counts if _merged(scales[:SAMPLE_ROWS], n) is not None)
    fewest = next(found for n in likely if (found := _merged(scales, n)) is not None)
    if fewest.shape[1] > 1 and (group_cols := cols // fewest.shape[1]) % SMALLEST_GROUP:
        raise UserError(f"it has a scale for every {group_cols} columns, not 64 or a multiple")
    # A power of two changes no scale's bits.
    common = math.ldexp(1, math.frexp(np.abs(fewest).max())[1])
    return Tensor(trits, common, origin, (fewest / common).astype(np.float32))


def _merged(scales: NDArray[Any], count: int) -> NDArray[Any] | None:
    """One scale for each `count` neighbours, if those agree. NaN agrees with all."""
    runs = scales.reshape(len(scales), -1, count)
    most, least = np.fmax.reduce(runs, axis=2), np.fmin.reduce(runs, axis=2)
    return None if (most > least).any() else np.nan_to_num(most)


def for_rows(stored: NDArray[Any]) -> NDArray[Any]:
    return stored.reshape(-1, 1)
