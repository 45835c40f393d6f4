"""Two bits a weight, as a plane of the +1s and a plane of the -1s, ready to load as predicates.

A tile is 8 rows, padded with zero weights to 8 rows and to a multiple of 64 columns. It is a run of
128-byte blocks, one for each 64 columns. A block is four planes of 32 bytes:

    bytes  0 to  31   +1 in rows 0 to 3        bytes 64 to  95   +1 in rows 4 to 7
    bytes 32 to  63   -1 in rows 0 to 3        bytes 96 to 127   -1 in rows 4 to 7

A plane has four bits for each column, as a predicate has for each 32-bit lane. Row r of the tile
and column c of the block are bit 4 * (c % 2) + r % 4 of the plane's byte c // 2, where bit 0 is the
lowest. A zero weight sets neither plane's bit. Both bits set is never written.
"""

import numpy as np

from ternary_gemv.base.shapes import Shape
from ternary_gemv.weights.layouts.base import Bytes, Layout, Trits, pad_to

TILE_ROWS = 8
PLANE_ROWS = 4
BLOCK_COLS = 64
GROUPS = TILE_ROWS // PLANE_ROWS
PLANE_BYTES = BLOCK_COLS // 2


def _plane(bits: Bytes) -> Bytes:
    """(tiles, groups, rows, cols) of 0 and 1 to (tiles, groups, blocks, bytes)."""
    nibbles = bits[:, :, 0] + 2 * bits[:, :, 1] + 4 * bits[:, :, 2] + 8 * bits[:, :, 3]
    pairs = np.ascontiguousarray(nibbles).view("<u2")
    plane: Bytes = (pairs | pairs >> 4).astype(np.uint8)
    return plane.reshape(len(bits), GROUPS, -1, PLANE_BYTES)


def pack_tiles(tiles: Trits) -> Bytes:
    padded = pad_to(pad_to(tiles, 1, TILE_ROWS), 2, BLOCK_COLS)
    groups = padded.reshape(len(tiles), GROUPS, PLANE_ROWS, -1)
    planes = np.stack([_plane((groups == sign).view(np.uint8)) for sign in (1, -1)], axis=3)
    return planes.swapaxes(1, 2).reshape(len(tiles), -1)


def unpack_tiles(packed: Bytes, tile: Shape) -> Trits:
    bits = np.unpackbits(packed, axis=1, bitorder="little").view(np.int8)
    planes = bits.reshape(len(packed), -1, GROUPS, 2, BLOCK_COLS, PLANE_ROWS)
    plus, minus = planes[:, :, :, 0], planes[:, :, :, 1]
    weights: Trits = (plus - minus - 2 * (plus & minus)).transpose(0, 2, 4, 1, 3)
    return weights.reshape(len(packed), TILE_ROWS, -1)[:, : tile.rows, : tile.cols]


LAYOUT = Layout("bit_planes", TILE_ROWS, pack_tiles, unpack_tiles)
