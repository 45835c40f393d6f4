"""Two bits a weight, row after row. A tile is one row, of ceil(cols / 4) bytes.

Column c is bits 2 * (c % 4) and 2 * (c % 4) + 1 of the row's byte c // 4, so the first weight is in
the lowest bits. Written high bit first, `00` is 0, `01` is +1 and `11` is -1: the low bit says
non-zero and the high bit negative. `10` is never written. Spare bits of a row's last byte are zero.
"""

import numpy as np

from ternary_gemv.base.shapes import Shape
from ternary_gemv.weights.layouts.base import Bytes, Layout, Trits, pad_to

# Moves the low two bits of each byte of a word, in order, into the word's top byte.
GATHER_CODES = np.uint32(1 << 24 | 1 << 18 | 1 << 12 | 1 << 6)


def pack_tiles(tiles: Trits) -> Bytes:
    words = np.ascontiguousarray(pad_to(tiles, 2, 4)).view("<u4") & np.uint32(0x03030303)
    words *= GATHER_CODES
    words >>= 24
    codes: Bytes = words.astype(np.uint8)
    return codes.reshape(len(tiles), -1)


def unpack_tiles(packed: Bytes, tile: Shape) -> Trits:
    # A code is its weight in two's complement, so `10` comes back as -2.
    weights = np.stack([(packed << shift).view(np.int8) >> 6 for shift in (6, 4, 2, 0)], axis=-1)
    return weights.reshape(len(packed), tile.rows, -1)[:, :, : tile.cols]


LAYOUT = Layout("row_major_2bit", 1, pack_tiles, unpack_tiles)
