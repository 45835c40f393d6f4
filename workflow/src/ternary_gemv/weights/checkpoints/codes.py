"""The bit layouts of ternary checkpoints. Each stores a weight t as the code t + 1."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ternary_gemv.base.errors import UserError
from ternary_gemv.base.shapes import I2SBlock, Shape
from ternary_gemv.weights.checkpoints.scales import with_scales
from ternary_gemv.weights.layouts.base import Bytes, Trits
from ternary_gemv.weights.tensor import Tensor

LOW_BITS_FIRST = (0, 2, 4, 6)
SCALE_BYTES = 2
I2S_TAIL_BYTES = 32
CHUNK_WEIGHTS = 1 << 20
# The four weights in each value of a byte, lowest bits first, as one word.
IN_ORDER = ((np.arange(256)[:, None] >> LOW_BITS_FIRST & 3) - 1).astype(np.int8).view(np.uint32)


def unpack_huggingface(packed: Bytes) -> Trits:
    """Byte row r of R holds the rows r, r + R, r + 2R and r + 3R, padding rows included."""
    rows, cols = packed.shape
    return _two_bit_trits(packed.reshape(1, -1), LOW_BITS_FIRST, Shape(4 * rows, cols))


def unpack_i2s(data: Bytes, shape: Shape, block: I2SBlock) -> tuple[Trits, float]:
    """Blocks run over the flattened tensor, highest bits first; one float32 follows them all."""
    codes, tail = data[:-I2S_TAIL_BYTES], data[-I2S_TAIL_BYTES:]
    trits = _two_bit_trits(codes.reshape(-1, block // 4), LOW_BITS_FIRST[::-1], shape)
    return trits, float(tail.view("<f4")[0])


def unpack_in_order(codes: Bytes, shape: Shape) -> Trits:
    """Each byte holds four neighbours, lowest bits first."""
    flat, words = codes.reshape(-1), np.empty(codes.size, np.uint32)
    for first in range(0, flat.size, CHUNK_WEIGHTS):  # NumPy widens the indices to 8 bytes.
        own = slice(first, first + CHUNK_WEIGHTS)
        IN_ORDER.take(flat[own], out=words[own], mode="wrap")
    return _without_code_3(words.view(np.int8).reshape(shape))


def _unpack_runs_of_32(codes: Bytes, shape: Shape) -> Trits:
    return _two_bit_trits(codes.reshape(-1, 32), LOW_BITS_FIRST, shape)


def _unpack_signs(codes: Bytes, shape: Shape) -> Trits:
    bits = np.unpackbits(codes, axis=1, bitorder="little").view(np.int8)
    return (bits + bits - np.int8(1)).reshape(shape)


def _unpack_fractions(runs: tuple[tuple[int, int], ...], codes: Bytes, shape: Shape) -> Trits:
    """A byte is a base-3 fraction of 256: times 3, its next digit moves to the front.

    `runs` are a block's runs of bytes: their length, and the digits in each byte.
    """
    trits = np.empty((len(codes), shape.weights // len(codes)), np.int8)
    byte = weight = 0
    for length, digits in runs:
        fractions = codes[:, byte : byte + length].copy()
        for _ in range(digits):
            top_third, bottom_third = fractions > 170, fractions < 86
            digit = top_third.view(np.int8) - bottom_third.view(np.int8)
            # As one item each, which NumPy copies far faster than short rows of bytes.
            trits[:, weight : weight + length].view(f"V{length}")[:] = digit.view(f"V{length}")
            fractions *= 3
            weight += length
        byte += length
    return trits.reshape(shape)


class Blocks(NamedTuple):
    """A GGUF type whose blocks are codes and one float16."""

    name: str
    cols: int
    size: int
    scale_first: bool
    unpack: Callable[[Bytes, Shape], Trits]

    def read(self, data: Bytes, shape: Shape) -> Tensor:
        blocks = data.reshape(shape.rows, -1, self.size)
        parts = np.split(blocks, [SCALE_BYTES if self.scale_first else -SCALE_BYTES], axis=2)
        scales, codes = parts if self.scale_first else parts[::-1]
        trits, step = np.empty(shape, np.int8), max(1, CHUNK_WEIGHTS // shape.cols)
        for row in range(0, shape.rows, step):
            own, into = codes[row : row + step], trits[row : row + step]
            try:
                into[:] = self.unpack(own.reshape(-1, own.shape[2]), Shape(*into.shape))
            except UserError as error:
                raise UserError(f"counting from row {row}, {error}") from error
        return with_scales(trits, scales.view("<f2")[:, :, 0], self.name)


TQ1_0 = Blocks("TQ1_0", 256, 54, False, partial(_unpack_fractions, ((32, 5), (16, 5), (4, 4))))
PTQ1_0 = Blocks("PTQ1_0", 128, 28, False, partial(_unpack_fractions, ((16, 5), (8, 5), (2, 4))))
TQ2_0 = Blocks("TQ2_0", 256, 66, False, _unpack_runs_of_32)
Q1_0 = Blocks("Q1_0", 128, 18, True, _unpack_signs)
Q2_0 = Blocks("Q2_0", 64, 18, True, unpack_in_order)
PQ2_0 = Blocks("PQ2_0", 128, 34, True, unpack_in_order)


def _two_bit_trits(runs: Bytes, shifts: tuple[int, ...], shape: Shape) -> Trits:
    """Each run of n bytes gives its n codes at the first shift, then the n at the next."""
    codes = np.empty((len(runs), len(shifts), runs.shape[1]), np.uint8)
    plane = np.empty(runs.shape, np.uint8)
    for place, shift in enumerate(shifts):
        np.right_shift(runs, shift, out=plane)
        plane &= 3
        codes[:, place] = plane
    trits = codes.reshape(shape).view(np.int8)
    trits -= 1
    return _without_code_3(trits)


def _without_code_3(trits: Trits) -> Trits:
    if trits.max() > 1:
        row, col = divmod(int(trits.argmax()), trits.shape[1])
        raise UserError(f"row {row}, column {col} has the code 3, which is not a ternary weight")
    return trits
