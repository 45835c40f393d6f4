"""What every layout has in common: rows in self-contained tiles, stored one after another."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ternary_gemv.base.errors import UserError
from ternary_gemv.base.shapes import Shape, checked_shape

Trits = NDArray[np.int8]
Bytes = NDArray[np.uint8]
Item = TypeVar("Item", bound=np.generic)

# Tiles are packed in batches of about this many weights, so that temporaries stay in cache.
BATCH_WEIGHTS = 1 << 19


def matrix_shape(matrix: NDArray[np.generic]) -> Shape:
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise UserError(
            f"weights must be a matrix of real numbers, not {matrix.dtype} of shape {matrix.shape}"
        )
    return checked_shape(*matrix.shape)


def as_ternary(matrix: NDArray[np.generic]) -> Trits:
    """`matrix` as int8, or an error that names the first entry other than -1, 0 and +1."""
    matrix_shape(matrix)
    if matrix.dtype == np.int8 and int(matrix.min()) >= -1 and int(matrix.max()) <= 1:
        return matrix.view(np.int8)
    trits = np.empty(matrix.shape, np.int8)
    step = max(1, BATCH_WEIGHTS // 4 // matrix.shape[1])
    for first in range(0, len(matrix), step):
        block = matrix[first : first + step]
        plus, minus = block == 1, block == -1
        ternary = plus | minus | (block == 0)
        if not ternary.all():
            row, col = divmod(int(ternary.argmin()), matrix.shape[1])
            raise UserError(
                f"the weight at row {first + row}, column {col} is {block[row, col]}, "
                "not -1, 0 or +1"
            )
        np.subtract(plus.view(np.int8), minus.view(np.int8), out=trits[first : first + step])
    return trits


@dataclass(frozen=True)
class Layout:
    """A byte order for ternary matrices. The bytes that a released name stands for never change."""

    name: str
    tile_rows: int
    pack_tiles: Callable[..., Bytes]
    """(tiles, rows, cols) to (tiles, bytes). `rows` is `tile_rows`, or fewer for a last tile."""
    unpack_tiles: Callable[[Bytes, Shape], Trits] | None = None
    """The inverse, given one tile's shape. An unwritten code comes back outside -1 to +1."""
    group_cols: int = 0
    """If it holds a scale for each row and so many columns. `pack_tiles` then takes those too."""

    _sizes: dict[Shape, int] = field(default_factory=dict, init=False, repr=False, compare=False)

    def holds(self, group_cols: int) -> bool:
        """Whether it can hold scales for groups of so many columns; 0 stands for none."""
        return not group_cols or (self.group_cols > 0 and group_cols % self.group_cols == 0)

    def tile_bytes(self, rows: int, cols: int) -> int:
        """Found by packing a tile, so that no layout states its size a second time."""
        tile = Shape(rows, cols)
        if tile not in self._sizes:
            self._sizes[tile] = self.pack_tiles(np.zeros((1, *tile), np.int8)).size
        return self._sizes[tile]

    def payload_bytes(self, shape: Shape) -> int:
        tiles, tail = divmod(shape.rows, self.tile_rows)
        parts = ((tiles, self.tile_rows), (1, tail))
        return sum(n * self.tile_bytes(rows, shape.cols) for n, rows in parts if n and rows)

    def pack(self, matrix: NDArray[np.generic], scales: NDArray[np.float32] | None = None) -> Bytes:
        trits = as_ternary(matrix)
        shape = Shape(*trits.shape)
        payload = np.empty(self.payload_bytes(shape), np.uint8)
        for rows, span, tile in self._batches(shape):
            given = (each[rows] for each in (trits, scales) if each is not None)
            tiles = (each.reshape(-1, tile.rows, each.shape[1]) for each in given)
            payload[span] = self.pack_tiles(*tiles).reshape(-1)
        return payload

    def unpack(self, payload: Bytes, shape: Shape) -> Trits:
        if self.unpack_tiles is None:
            raise UserError(f"the layout {self.name} has no unpack function")
        trits = np.empty(shape, np.int8)
        for rows, span, tile in self._batches(shape):
            tiles = payload[span].reshape((rows.stop - rows.start) // tile.rows, -1)
            trits[rows] = self.unpack_tiles(tiles, tile).reshape(-1, shape.cols)
        return as_ternary(trits)

    def _batches(self, shape: Shape) -> Iterator[tuple[slice, slice, Shape]]:
        """Runs of equal tiles: their rows, their bytes and the shape of one."""
        row = offset = 0
        tiles, tail = divmod(shape.rows, self.tile_rows)
        for count, tile in (
            (tiles, Shape(self.tile_rows, shape.cols)),
            (1, Shape(tail, shape.cols)),
        ):
            if not (count and tile.rows):
                continue
            size, step = self.tile_bytes(*tile), max(1, BATCH_WEIGHTS // tile.weights)
            for first in range(0, count, step):
                taken = min(step, count - first)
                rows, span = (
                    slice(row, row + taken * tile.rows),
                    slice(offset, offset + taken * size),
                )
                yield rows, span, tile
                row, offset = rows.stop, span.stop


def pad_to(array: NDArray[Item], axis: int, multiple: int) -> NDArray[Item]:
    """`array` with zeros after its end along `axis`, up to a multiple; no copy if none is due."""
    missing = list(array.shape)
    missing[axis] = -array.shape[axis] % multiple
    return np.concatenate([array, np.zeros(missing, array.dtype)], axis) if missing[axis] else array
