"""Four rows a byte, in tiles of 64 rows."""

from ternary_gemv.weights.layouts.base import Layout
from ternary_gemv.weights.layouts.dot_tiles import RowsInByte

# The three low fields hold weight + 1. The top one is signed, as an arithmetic shift reads it.
FOUR_ROWS = RowsInByte(fields=4, base=4, bias=21)

LAYOUT = Layout("dot_2bit", 64, FOUR_ROWS.pack, FOUR_ROWS.unpack)
