"""The bit layouts of ternary checkpoints. Each stores a weight t as the code t + 1."""

import numpy as np
from numpy.typing import NDArray

from ternary_gemv.base.errors import UserError
from ternary_gemv.base.shapes import I2SBlock, Shape
from ternary_gemv.weights.layouts.base import Bytes, Trits

LOW_BITS_FIRST = (0, 2, 4, 6)
TQ_BLOCK = 256
TQ_SCALE_BYTES = 2
# The runs of bytes in a TQ1_0 block: their length, and the base-3 digits in each byte.
TQ1_RUNS = ((32, 5), (16, 5), (4, 4))
I2S_TAIL_BYTES = 32
SCALES_DIFFER = "its scales differ within the tensor ({}), and a kernel takes one scale a tensor"


def unpack_huggingface(packed: Bytes) -> Trits:
    """Byte row r of R holds the rows r, r + R, r + 2R and r + 3R, padding rows included."""
    rows, cols = packed.shape
    return _two_bit_trits(packed.reshape(1, -1), LOW_BITS_FIRST, Shape(4 * rows, cols))


def unpack_i2s(data: Bytes, shape: Shape, block: I2SBlock) -> tuple[Trits, float]:
    """Blocks run over the flattened tensor, highest bits first; one float32 follows them all."""
    codes, tail = data[:-I2S_TAIL_BYTES], data[-I2S_TAIL_BYTES:]
    trits = _two_bit_trits(codes.reshape(-1, block // 4), LOW_BITS_FIRST[::-1], shape)
    return trits, float(tail.view("<f4")[0])


def unpack_tq2(data: Bytes, shape: Shape) -> tuple[Trits, float]:
    """A block is two runs of 32 bytes, lowest bits first, and a float16."""
    blocks = data.reshape(shape.weights // TQ_BLOCK, -1)
    runs = blocks[:, :-TQ_SCALE_BYTES].reshape(-1, 32)
    return _with_block_scale(_two_bit_trits(runs, LOW_BITS_FIRST, shape), blocks)


def unpack_tq1(data: Bytes, shape: Shape) -> tuple[Trits, float]:
    """A byte is a base-3 fraction of 256: times 3, its next digit moves to the front."""
    blocks = data.reshape(shape.weights // TQ_BLOCK, -1)
    trits = np.empty((len(blocks), TQ_BLOCK), np.int8)
    byte = weight = 0
    for length, digits in TQ1_RUNS:
        fractions = blocks[:, byte : byte + length].copy()
        for _ in range(digits):
            top_third, bottom_third = fractions > 170, fractions < 86
            digit = top_third.view(np.int8) - bottom_third.view(np.int8)
            _as_runs(trits[:, weight : weight + length])[:] = _as_runs(digit)
            fractions *= 3
            weight += length
        byte += length
    return _with_block_scale(trits.reshape(shape), blocks)


def single_scale(scales: NDArray[np.generic]) -> float:
    """The value that all of `scales` share."""
    values = np.unique(scales.astype(np.float64))
    if not values.size or not np.isfinite(values).all():
        raise UserError("its scale is not a finite number")
    if values.size > 1:
        raise UserError(SCALES_DIFFER.format(f"from {values[0]:.6g} to {values[-1]:.6g}"))
    return float(values[0])


def _two_bit_trits(runs: Bytes, shifts: tuple[int, ...], shape: Shape) -> Trits:
    """Each run of n bytes gives its n codes at the first shift, then the n at the next."""
    codes = np.empty((len(runs), len(shifts), runs.shape[1]), np.uint8)
    plane = np.empty(runs.shape, np.uint8)
    for place, shift in enumerate(shifts):
        np.right_shift(runs, shift, out=plane)
        plane &= 3
        codes[:, place] = plane
    trits = codes.reshape(shape).view(np.int8)
    if trits.max() == 3:
        row, col = divmod(int(trits.argmax()), shape.cols)
        raise UserError(f"row {row}, column {col} has the code 3, which is not a ternary weight")
    trits -= 1
    return trits


def _as_runs(rows: NDArray[np.int8] | Bytes) -> NDArray[np.void]:
    """Each short row as one item, which NumPy copies far faster than a row of bytes."""
    return rows.view(f"V{rows.shape[1]}")


def _with_block_scale(trits: Trits, blocks: Bytes) -> tuple[Trits, float]:
    """A block of zeros may have any scale, and a block whose scale is 0 is a block of zeros."""
    scales = blocks[:, -TQ_SCALE_BYTES:].view("<f2")[:, 0]
    bits = scales.view(np.uint16)
    if scales[0] != 0 and (bits == bits[0]).all():
        return trits, single_scale(scales[:1])
    grouped = trits.reshape(-1, TQ_BLOCK)
    grouped[scales == 0] = 0
    telling = scales[grouped.any(axis=1) | ~np.isfinite(scales)]
    return trits, single_scale(telling) if telling.size else 0.0
