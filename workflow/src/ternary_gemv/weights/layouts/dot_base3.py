"""Five rows a byte, in tiles of 60 rows that end with the sum of each row."""

import numpy as np
from numpy.typing import NDArray

from ternary_gemv.base.errors import UserError
from ternary_gemv.base.shapes import Shape
from ternary_gemv.weights.layouts.base import Bytes, Layout, Trits, pad_to
from ternary_gemv.weights.layouts.dot_tiles import RowsInByte

# Every field holds weight + 1, and the byte 1 more, which makes UMULH by 85 an exact division.
FIVE_ROWS = RowsInByte(fields=5, base=3, bias=122)
ROW_SUM = np.dtype("<i4")
SUMS_IN_64_BYTES = 16


def _row_sums(trits: Trits) -> NDArray[np.int32]:
    # Widening is the slow part, so blocks of columns are first added as int8, which holds 127.
    tiles, rows, cols = trits.shape
    width = max(256, cols // 127 + 1)
    whole = cols - cols % width
    blocks = trits[:, :, :whole].reshape(tiles, rows, whole // width, width)
    sums: NDArray[np.int32] = blocks.sum(axis=2, dtype=np.int8).sum(axis=2, dtype=np.int32)
    sums += trits[:, :, whole:].sum(axis=2, dtype=np.int32)
    return sums


def _pack(trits: Trits) -> Bytes:
    sums = pad_to(_row_sums(trits), 1, SUMS_IN_64_BYTES).astype(ROW_SUM, order="C")
    return np.concatenate([FIVE_ROWS.pack(trits), sums.view(np.uint8)], axis=1)


def _unpack(tiles: Bytes, shape: Shape) -> Trits:
    sums_bytes = (shape.rows + -shape.rows % SUMS_IN_64_BYTES) * ROW_SUM.itemsize
    trits = FIVE_ROWS.unpack(tiles[:, :-sums_bytes], shape)
    sums = np.ascontiguousarray(tiles[:, -sums_bytes:]).view(ROW_SUM)[:, : shape.rows]
    # An unwritten code spoils its row's sum too, but the caller can name its place.
    if trits.max() <= 1 and not np.array_equal(sums, _row_sums(trits)):
        raise UserError("the packed weights are damaged: a stored row sum does not match its row")
    return trits


LAYOUT = Layout("dot_base3", 60, _pack, _unpack)
