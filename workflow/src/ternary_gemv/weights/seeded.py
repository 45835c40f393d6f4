"""Seeded matrices and activations that resemble a real model's."""

import numpy as np
from numpy.typing import NDArray

from ternary_gemv.base.shapes import Shape
from ternary_gemv.weights.layouts.base import Trits

# Of BitNet-b1.58-2B-4T's weights, as counted by github.com/brittLiban/FlexTern.
ZERO_SHARE = 0.422

# A few channels of a transformer's activations are tens of times larger than the rest.
OUTLIER_SHARE = 0.004
OUTLIER_SIZES = (20, 60)

# Not a power of two, so that the final multiplication rounds.
SWEEP_SCALE = 0.8125

DRAWS = 1000
BLOCK_WEIGHTS = 1 << 20


def ternary_matrix(shape: Shape, seed: int) -> Trits:
    generator = np.random.default_rng([seed, *shape])
    each_sign = round(DRAWS * (1 - ZERO_SHARE) / 2)
    weights = np.empty(shape.weights, np.int8)
    for first in range(0, shape.weights, BLOCK_WEIGHTS):
        block = weights[first : first + BLOCK_WEIGHTS]
        draws = generator.integers(DRAWS, size=block.size, dtype=np.uint16)
        block[:] = (draws < each_sign).view(np.int8) - (draws >= DRAWS - each_sign).view(np.int8)
    return weights.reshape(shape)


def group_scales(rows: int, groups: int, seed: int) -> NDArray[np.float32]:
    """FP16 values of either sign, up to 1."""
    generator = np.random.default_rng([seed, rows, groups])
    sizes = generator.uniform(0.1, 1, (rows, groups)).astype(np.float16).astype(np.float32)
    sizes[generator.random(sizes.shape) < 0.5] *= -1
    return sizes


def activations(cols: int, seed: int, outliers: bool = True) -> NDArray[np.float32]:
    generator = np.random.default_rng([seed, cols])
    x = generator.standard_normal(cols, np.float32)
    if outliers:
        channels = generator.choice(cols, max(1, round(cols * OUTLIER_SHARE)), replace=False)
        x[channels] = np.sign(x[channels]) * generator.uniform(*OUTLIER_SIZES, len(channels))
    return x
