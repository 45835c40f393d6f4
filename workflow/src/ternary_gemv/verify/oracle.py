"""The right answer, from the plain ternary matrix. It shares no code with layouts or kernels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ternary_gemv.build.catalog import Kernel

Doubles = NDArray[np.float64]

ULPS = 4
BLOCK_WEIGHTS = 1 << 17


class Sums(NamedTuple):
    """All that any kernel's expectation needs of one matrix and vector, for each row."""

    exact: Doubles
    quantised: Doubles
    """The integer sum, divided by BitLinear's scale."""
    magnitude: Doubles
    terms: Doubles
    largest: Doubles
    """max|x|, repeated."""


class Expectation(NamedTuple):
    wanted: Doubles
    bound: Doubles


def quantise(x: NDArray[np.float32]) -> tuple[NDArray[np.float32], np.float32]:
    """BitLinear's int8 activations and their scale, in float32 throughout."""
    scale = np.float32(127) / max(np.abs(x).max(), np.float32(1e-5))
    return np.clip(np.rint(x * scale), -128, 127), scale


def row_sums(weights: NDArray[np.int8], x: NDArray[np.float32]) -> Sums:
    levels, scale = quantise(x)
    signed = np.array([x, levels], np.float64)
    unsigned = np.array([np.abs(x), np.ones_like(x)], np.float64)
    rows, cols = weights.shape
    sums = np.empty((4, rows))
    step = max(1, BLOCK_WEIGHTS // cols)
    for first in range(0, rows, step):
        block = weights[first : first + step].astype(np.float64)
        # einsum rather than BLAS, whose order of summation depends on the host and its threads.
        sums[:2, first : first + step] = np.einsum("rc,vc->vr", block, signed)
        sums[2:, first : first + step] = np.einsum("rc,vc->vr", np.abs(block), unsigned)
    return Sums(sums[0], sums[1] / float(scale), sums[2], sums[3], np.full(rows, unsigned[0].max()))


def gate(first: Expectation, second: Expectation | None) -> Expectation:
    """max(first, 0)^2 * second, with the bounds carried through."""
    level = np.maximum(first.wanted, 0)
    up, slack = second or (np.ones_like(level), np.zeros_like(level))
    most = (level + first.bound) ** 2 * (np.abs(up) + slack) * (1 + ULPS * 2.0**-23)
    return Expectation(level**2 * up, most - level**2 * np.abs(up))


def expect(kernel: Kernel, sums: Sums, scale: float, exact: bool = False) -> Expectation:
    """`exact` marks small integer activations, on which f32 kernels may not round at all."""
    wanted = scale * (sums.quantised if kernel.activations == "int8" else sums.exact)
    ulps = ULPS * np.spacing(np.abs(wanted).astype(np.float32)).astype(np.float64)
    if kernel.activations == "int8":
        return Expectation(wanted, ulps)
    if exact:
        return Expectation(wanted, np.zeros_like(wanted))
    stated = kernel.error_bound
    each = stated.of_sum * sums.magnitude + stated.of_max * sums.largest
    return Expectation(wanted, ulps + abs(scale) * sums.terms * each)
