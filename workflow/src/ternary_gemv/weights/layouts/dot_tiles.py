"""The tile order that the dot kernels share (docs/layouts.md).

A tile is a run of 16-column steps, and row `field * slots + slot` lies in one field of its slot.
"""

from dataclasses import dataclass

import numpy as np

from ternary_gemv.base.errors import UserError
from ternary_gemv.base.shapes import Shape
from ternary_gemv.weights.layouts.base import Bytes, Trits, pad_to

STEP_COLS = 16
# NumPy transposes 16-byte items far faster than runs of 16 bytes.
_GROUP = np.dtype((np.void, STEP_COLS))


def to_steps(lines: Trits) -> Bytes:
    """(tiles, lines, whole steps of columns) to (tiles, bytes), one step after another."""
    groups = np.ascontiguousarray(lines).view(_GROUP).swapaxes(1, 2)
    return np.ascontiguousarray(groups).view(np.uint8).reshape(len(lines), -1)


def from_steps(tiles: Bytes, lines: int) -> Bytes:
    """The inverse of `to_steps`."""
    groups = np.ascontiguousarray(tiles).view(_GROUP).reshape(len(tiles), -1, lines)
    return np.ascontiguousarray(groups.swapaxes(1, 2)).view(np.uint8)


def without_padding(padded: Trits, shape: Shape) -> Trits:
    if padded[:, shape.rows :].any() or padded[:, :, shape.cols :].any():
        raise UserError("the packed weights are damaged: their padding is not zero")
    return padded[:, : shape.rows, : shape.cols]


@dataclass(frozen=True)
class RowsInByte:
    """Bytes that hold `bias + sum(base**field * weight)` modulo 256, for rows of one column."""

    fields: int
    base: int
    bias: int

    def slots(self, rows: int) -> int:
        return -(-rows // self.fields)

    def combine(self, trits: Trits) -> Trits:
        """(tiles, rows, cols) to (tiles, slots, cols), without the bias."""
        tiles, rows, _ = trits.shape
        fields = pad_to(trits, 1, self.fields).reshape(tiles, self.fields, self.slots(rows), -1)
        values = fields[:, -1].copy()
        for field in reversed(range(self.fields - 1)):
            values *= self.base
            values += fields[:, field]
        return values

    def pack(self, trits: Trits) -> Bytes:
        packed = to_steps(pad_to(self.combine(trits), 2, STEP_COLS))
        packed += self.bias
        return packed

    def unpack(self, tiles: Bytes, shape: Shape) -> Trits:
        return without_padding(self.separate(from_steps(tiles, self.slots(shape.rows))), shape)

    def separate(self, values: Bytes) -> Trits:
        """The inverse of `combine`, from bytes with their bias."""
        # With 1 added to every weight, the fields are the digits of an unsigned number.
        ones = sum(self.base**field for field in range(self.fields))
        rest = values + np.uint8((ones - self.bias) % 256)
        codes = np.empty((len(values), self.fields, *rest.shape[1:]), np.uint8)
        for field in range(self.fields - 1):
            quotient = rest // self.base
            codes[:, field] = rest - quotient * self.base
            rest = quotient
        codes[:, -1] = rest
        codes -= 1
        return codes.view(np.int8).reshape(len(values), -1, rest.shape[2])
