"""Sixteen bits a weight: little-endian IEEE half precision, so 0 is 0x0000, +1 0x3C00, -1 0xBC00.

A tile is 4 rows, padded with zero weights to 4 rows and to a multiple of 64 columns. It is a run of
512-byte blocks, one for each 64 columns. Row r of the tile and column c of the block are the two
bytes at 128 * r + 2 * c of the block.
"""

import numpy as np

from ternary_gemv.base.shapes import Shape
from ternary_gemv.weights.layouts.base import Bytes, Layout, Trits, pad_to

TILE_ROWS = 4
BLOCK_COLS = 64
PLUS_ONE, MINUS_ONE = 0x3C00, 0xBC00


def pack_tiles(tiles: Trits) -> Bytes:
    padded = pad_to(pad_to(tiles, 1, TILE_ROWS), 2, BLOCK_COLS).view(np.uint8)
    # Only the high byte of a half is ever set. As a byte -1 is 0xFF, and so is +1 negated.
    high = (padded & (MINUS_ONE >> 8)) | (-padded & (PLUS_ONE >> 8))
    blocks = high.reshape(len(tiles), TILE_ROWS, -1, BLOCK_COLS).swapaxes(1, 2)
    halves = blocks.astype("<u2", order="C")
    halves <<= 8
    return halves.view(np.uint8).reshape(len(tiles), -1)


def unpack_tiles(packed: Bytes, tile: Shape) -> Trits:
    halves = packed.view("<u2").reshape(len(packed), -1, TILE_ROWS, BLOCK_COLS).swapaxes(1, 2)
    weights = (halves == PLUS_ONE).view(np.int8) - (halves == MINUS_ONE).view(np.int8)
    weights[(weights == 0) & (halves != 0)] = -2
    rows: Trits = weights.reshape(len(packed), TILE_ROWS, -1)
    return rows[:, : tile.rows, : tile.cols]


LAYOUT = Layout("dense_fp16", TILE_ROWS, pack_tiles, unpack_tiles)
