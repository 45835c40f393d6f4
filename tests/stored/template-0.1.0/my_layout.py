"""The layout that my_kernel.c reads."""

import numpy as np
from numpy.typing import NDArray


def pack(tile: NDArray[np.int8]) -> bytes:
    """One signed byte a weight, row by row. `tile` is rows by columns, of -1, 0 and +1."""
    return tile.tobytes()
