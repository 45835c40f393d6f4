"""The bytes of dot_2bit in tiles of 32 rows, for a kernel with several sums a row."""

from ternary_gemv.weights.layouts.base import Layout
from ternary_gemv.weights.layouts.dot_2bit import FOUR_ROWS

LAYOUT = Layout("dot_2bit_narrow", 32, FOUR_ROWS.pack, FOUR_ROWS.unpack)
