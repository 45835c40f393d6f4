"""Float matrices: ternary already, or made so by BitNet's absmean rule.

A float's bits without the sign sort as its magnitude does. So the passes here compare integers,
which NumPy does many times faster than float16 or bfloat16.
"""

import bisect
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ternary_gemv.base.errors import UserError
from ternary_gemv.weights.checkpoints.checkpoint import Tensor
from ternary_gemv.weights.checkpoints.codes import SCALES_DIFFER
from ternary_gemv.weights.layouts.base import Trits

Floats = NDArray[Any]

ABSMEAN_FLOOR = 1e-5
CHUNK = 1 << 17

# Trained weights repeat their neighbour's magnitude less than once in a hundred times;
# ternary weights with a scale for each row, column or group nearly always do.
GROUPED_REPEATS = 0.75
SAMPLE_ROWS = 64
SAMPLE_MINIMUM = 16


def register_bfloat16() -> None:
    """Teach NumPy the type's name. The import takes most of a second, so headers go without."""
    import ml_dtypes  # noqa: F401


def from_floats(matrix: Floats) -> Tensor:
    """As stored if the matrix is ternary, since absmean would shrink its scale; else by absmean."""
    return _if_ternary(matrix) or by_absmean(matrix)


def already_ternary(matrix: Floats) -> Tensor:
    tensor = _if_ternary(matrix)
    if tensor is None:
        raise UserError("its values are not ternary, although the rest of the file says they are")
    return tensor


def by_absmean(matrix: Floats) -> Tensor:
    """round(w / mean|w|), ties to even and clamped, in float32 but for the float64 mean."""
    with np.errstate(invalid="ignore", over="ignore"):
        total = math.fsum(
            chunk.view(matrix.dtype).astype(np.float32).sum(dtype=np.float64)
            for chunk in _magnitude_chunks(matrix)
        )
    if not math.isfinite(total):
        raise _not_finite(matrix)
    scale = max(total / matrix.size, ABSMEAN_FLOOR)
    inverse = np.float32(1) / np.float32(scale)
    infinity = int(_bits(np.array(np.inf, matrix.dtype)))
    with np.errstate(over="ignore"):
        least = bisect.bisect(
            range(infinity), 0.5, key=lambda bits: float(np.float32(_value(bits, matrix)) * inverse)
        )
    return Tensor(
        _signs(matrix, least),
        scale,
        "ternarised by absmean, which alters a model not trained for it",
    )


def _if_ternary(matrix: Floats) -> Tensor | None:
    level = 0
    for chunk in _magnitude_chunks(matrix):
        level = level or int(chunk.max())
        if level and np.count_nonzero(chunk) != np.count_nonzero(chunk == level):
            if _has_grouped_scales(matrix):
                raise UserError(SCALES_DIFFER.format("by row, column or group of weights"))
            if _has_a_scale_for_each_sign(matrix):
                raise UserError(SCALES_DIFFER.format("between positive and negative weights"))
            return None
    scale = _value(level, matrix)
    if not math.isfinite(scale):
        raise _not_finite(matrix)
    return Tensor(_signs(matrix, 1), scale, "ternary already")


def _sample(matrix: Floats) -> Floats:
    return matrix[:: max(1, len(matrix) // SAMPLE_ROWS)]


def _has_a_scale_for_each_sign(matrix: Floats) -> bool:
    sample = _sample(matrix)
    found, negative = _magnitudes(sample), _bits(sample) >= _sign_bit(sample)
    sides = [found[(found != 0) & side] for side in (negative, ~negative)]
    if not all(side.size >= SAMPLE_MINIMUM and side.min() == side.max() for side in sides):
        return False
    return bool(sides[0][0] != sides[1][0])


def _has_grouped_scales(matrix: Floats) -> bool:
    sample = _magnitudes(_sample(matrix))
    for lines in (sample, sample.T):
        found = lines[lines != 0]
        if found.size >= SAMPLE_MINIMUM and np.mean(found[1:] == found[:-1]) >= GROUPED_REPEATS:
            if not np.isfinite(matrix).all():
                raise _not_finite(matrix)
            return True
    return False


def _signs(matrix: Floats, least: int) -> Trits:
    """The sign of each weight whose magnitude's bits are at least `least`, and 0 elsewhere."""
    bits = _bits(matrix)
    trits = (bits.view(f"i{matrix.itemsize}") >= least).view(np.int8)
    trits -= (bits >= _sign_bit(matrix) + least).view(np.int8)
    return trits


def _not_finite(matrix: Floats) -> UserError:
    with np.errstate(invalid="ignore", over="ignore"):
        values = matrix.astype(np.float32)
    row, col = divmod(int(np.isfinite(values).argmin()), matrix.shape[1])
    return UserError(f"the weight at row {row}, column {col} is {values[row, col]}")


def _magnitude_chunks(matrix: Floats) -> Iterator[NDArray[np.integer]]:
    flat = matrix.reshape(-1)
    return (_magnitudes(flat[start : start + CHUNK]) for start in range(0, flat.size, CHUNK))


def _magnitudes(floats: Floats) -> NDArray[np.integer]:
    return _bits(floats) & (_sign_bit(floats) - 1)


def _bits(floats: Floats) -> NDArray[np.integer]:
    return floats.view(f"u{floats.itemsize}")


def _sign_bit(floats: Floats) -> int:
    return 1 << (8 * floats.itemsize - 1)


def _value(bits: int, like: Floats) -> float:
    return float(np.array(bits, f"u{like.itemsize}").view(like.dtype))
