"""The right answer, from the plain ternary matrix. It shares no code with layouts or kernels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ternary_gemv.build.catalog import Kernel

Doubles = NDArray[np.float64]

ULPS = 4
BLOCK_WEIGHTS = 1 << 17

# A block's scale may be stored as an FP16: these are its errors, when normal and when subnormal.
FP16_RELATIVE, FP16_ABSOLUTE = 2.0**-11, 2.0**-25
LARGEST_IN_BLOCKS = 127 * 65504
# Kernels differ in how they reach a level, so one this near a tie may round either way.
NEAR_TIE = 1e-4


class Sums(NamedTuple):
    """All that any kernel's expectation needs of one matrix and vector, for each row."""

    exact: Doubles
    quantised: Doubles
    """With int8 activations: BitLinear's, or those of a scale a block."""
    slack: Doubles
    """What a block kernel's roundings may add to that."""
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


def _in_blocks(x: NDArray[np.float32], block_cols: int) -> tuple[Doubles, Doubles]:
    """Each activation on its block's grid of max|x| / 127, and how far a kernel's may be off."""
    peaks = np.maximum.reduceat(np.abs(x), np.arange(0, len(x), block_cols)).astype(np.float64)
    unit = np.repeat(peaks / 127, block_cols)[: len(x)]
    exact = x / np.where(unit > 0, unit, 1)
    levels = np.rint(exact)
    either_way = np.abs(exact - levels) > 0.5 - NEAR_TIE
    of_scale = (np.abs(levels) + either_way) * np.maximum(FP16_RELATIVE * unit, FP16_ABSOLUTE)
    # Float32 sums: one rounding for each of a block's columns and for each block, at the most.
    of_sums = (block_cols + len(peaks)) * 2.0**-24 * np.abs(levels) * unit
    return levels * unit, either_way * unit + of_scale + of_sums


def row_sums(
    weights: NDArray[np.int8] | NDArray[np.float32], x: NDArray[np.float32], block_cols: int = 0
) -> Sums:
    levels, scale = quantise(x)
    rounded, slack = _in_blocks(x, block_cols) if block_cols else (levels, np.zeros_like(x))
    signed = np.array([x, rounded], np.float64)
    unsigned = np.array([slack, np.abs(x), np.ones_like(x)], np.float64)
    rows, cols = weights.shape
    sums = np.empty((6, rows))
    step = max(1, BLOCK_WEIGHTS // cols)
    for first in range(0, rows, step):
        block = weights[first : first + step].astype(np.float64)
        # einsum rather than BLAS, whose order of summation depends on the host and its threads.
        sums[:2, first : first + step] = np.einsum("rc,vc->vr", block, signed)
        sums[2:5, first : first + step] = np.einsum("rc,vc->vr", np.abs(block), unsigned)
    sums[1] /= 1 if block_cols else float(scale)
    sums[5] = np.abs(x).max()
    return Sums(*sums)


def gate(first: Expectation, second: Expectation | None) -> Expectation:
    """max(first, 0)^2 * second, with the bounds carried through."""
    level = np.maximum(first.wanted, 0)
    up, slack = second or (np.ones_like(level), np.zeros_like(level))
    most = (level + first.bound) ** 2 * (np.abs(up) + slack) * (1 + ULPS * 2.0**-23)
    return Expectation(level**2 * up, most - level**2 * np.abs(up))


def expect(kernel: Kernel, sums: Sums, scale: float, exact: bool = False) -> Expectation:
    """`exact` marks small integer activations, on which f32 kernels may not round at all."""
    wanted = scale * (sums.exact if kernel.activations == "f32" else sums.quantised)
    ulps = ULPS * np.spacing(np.abs(wanted).astype(np.float32)).astype(np.float64)
    if kernel.activations != "f32":
        return Expectation(wanted, ulps + abs(scale) * sums.slack)
    if exact:
        return Expectation(wanted, np.zeros_like(wanted))
    stated = kernel.error_bound
    each = stated.of_sum * sums.magnitude + stated.of_max * sums.largest
    return Expectation(wanted, ulps + abs(scale) * sums.terms * each)
