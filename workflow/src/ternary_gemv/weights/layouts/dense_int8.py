"""A signed byte a weight, in tiles of 64 rows."""

import numpy as np

from ternary_gemv.base.shapes import Shape
from ternary_gemv.weights.layouts.base import Bytes, Layout, Trits, pad_to
from ternary_gemv.weights.layouts.dot_tiles import STEP_COLS, from_steps, to_steps, without_padding

FIELDS = 4


def _pack(trits: Trits) -> Bytes:
    return to_steps(pad_to(pad_to(trits, 1, FIELDS), 2, STEP_COLS))


def _unpack(tiles: Bytes, shape: Shape) -> Trits:
    lines = from_steps(tiles, shape.rows + -shape.rows % FIELDS)
    return without_padding(lines.view(np.int8), shape)


LAYOUT = Layout("dense_int8", 64, _pack, _unpack)
