"""The token pass in NumPy: a text's first token through BitNet's layers, all with one's weights."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ternary_gemv.verify.oracle import Doubles, Expectation, quantise

Matrix = tuple[NDArray[np.int8], float]
"""Weights and their scale."""

EPSILON = 1e-5
BLOCK_WEIGHTS = 1 << 17

# One rounding that falls the other way changes every later one, so two right int8 chains differ as
# much as either does from the float chain. The bound is this many times the worst such difference.
SPREADS = 5
LEAST_RELATIVE_BOUND = 1e-3


def chain_start(widths: Sequence[int], layers: int, seed: int) -> NDArray[np.float32]:
    """The hidden state, then the gains of the norm before each product of these widths.

    The state is about as large as all that the layers add to it, which keeps the chain stable.
    """
    generator = np.random.default_rng([seed, *widths])
    hidden = generator.standard_normal(widths[0]) * layers * np.sqrt(max(widths))
    gains = [generator.uniform(0.5, 1.5, width) for width in widths]
    gains[2] *= 2 / np.sqrt(widths[2])  # The gate cubes its input, which an FP16 scale must hold.
    return np.concatenate([hidden, *gains]).astype(np.float32)


def _product(matrices: Sequence[Matrix], x: Doubles, gains: Doubles) -> Doubles:
    """Row 0 of `x` stays in floats, and row 1 is quantised as BitLinear does."""
    normalised = (x / np.sqrt(np.mean(x**2, axis=1, keepdims=True) + EPSILON) * gains).astype(
        np.float32
    )
    normalised[1], unit = quantise(normalised[1])
    step, blocks = max(1, BLOCK_WEIGHTS // x.shape[1]), []
    for weights, scale in matrices:
        for row in range(0, len(weights), step):
            block = weights[row : row + step].astype(np.float32)
            sums = np.einsum("rc,vc->rv", block, normalised)  # BLAS would take every core.
            blocks.append(sums * [scale, scale / float(unit)])
    return np.concatenate(blocks).T


def run_chain(
    products: Sequence[Sequence[Matrix]], start: NDArray[np.float32], layers: int, head_size: int
) -> Doubles:
    """The last hidden state: with float activations, and with int8 ones."""
    qkv, o, gate_up, down = products
    widths = [matrices[0][0].shape[1] for matrices in products]
    hidden, *gains = np.split(start.astype(np.float64), np.cumsum([widths[0], *widths[:-1]]))
    hidden = np.stack([hidden, hidden])
    for _ in range(layers):
        values = _product(qkv[-1:], hidden, gains[0]).reshape(2, -1, head_size)
        attended = np.repeat(values, widths[1] // values[0].size, axis=1).reshape(2, -1)
        hidden = hidden + _product(o, attended, gains[1])
        gate, *up = np.split(_product(gate_up, hidden, gains[2]), len(gate_up), axis=1)
        hidden = hidden + _product(down, np.maximum(gate, 0) ** 2 * np.prod(up, axis=0), gains[3])
    return hidden


def expect_chain(ends: Doubles, activations: str) -> Expectation:
    floats, rounded = ends
    least = LEAST_RELATIVE_BOUND * np.sqrt(np.mean(floats**2))
    bound = np.full_like(floats, SPREADS * np.abs(rounded - floats).max() + least)
    return Expectation(rounded if activations == "int8" else floats, bound)
