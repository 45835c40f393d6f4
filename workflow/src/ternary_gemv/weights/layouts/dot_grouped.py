"""Four rows a byte and an FP16 scale for each row and group, in tiles of 64 rows."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from ternary_gemv.base.errors import UserError
from ternary_gemv.base.shapes import Shape
from ternary_gemv.weights.layouts.base import Bytes, Layout, Trits, pad_to
from ternary_gemv.weights.layouts.dot_2bit import FOUR_ROWS
from ternary_gemv.weights.layouts.dot_tiles import without_padding

TILE_ROWS, SLOTS, RUN = 64, 16, 4
STORED_ONE = 2.0**15


def _runs(groups: int, group_cols: int) -> list[tuple[slice, int, slice]]:
    """The whole runs, and a shorter last one: their groups, the groups in one, and their bytes."""
    whole, size = groups - groups % RUN, SLOTS * group_cols + 2 * TILE_ROWS
    spans = ((0, whole, RUN), (whole, groups, groups % RUN))
    return [(slice(a, b), run, slice(a * size, b * size)) for a, b, run in spans if a < b]


def _pack(group_cols: int, trits: Trits, scales: NDArray[np.float32] | None = None) -> Bytes:
    values = FOUR_ROWS.combine(pad_to(pad_to(trits, 1, TILE_ROWS), 2, group_cols))
    values += FOUR_ROWS.bias
    tiles, groups = len(trits), values.shape[2] // group_cols
    words = values.view(np.uint32).reshape(tiles, SLOTS, groups, -1)
    halves = np.zeros((tiles, groups, TILE_ROWS), "<f2")
    halves[:, :, : trits.shape[1]] = (
        STORED_ONE if scales is None else _halves(scales).swapaxes(1, 2)
    )
    parts = []
    for own, run, _ in _runs(groups, group_cols):
        steps = words[:, :, own].reshape(tiles, SLOTS, -1, run, group_cols // 4)
        steps = np.ascontiguousarray(steps.transpose(0, 2, 4, 3, 1))
        both = (
            each.reshape(tiles, steps.shape[1], -1).view(np.uint8)
            for each in (steps, halves[:, own])
        )
        parts.append(np.concatenate(list(both), axis=2).reshape(tiles, -1))
    return np.hstack(parts)


def _halves(scales: NDArray[np.float32]) -> NDArray[np.float16]:
    with np.errstate(over="ignore"):
        halves = (scales * STORED_ONE).astype(np.float16)
    is_subnormal = (halves != 0) & (np.abs(halves) < np.finfo(np.float16).tiny)
    if (lost := (halves != scales * STORED_ONE) | is_subnormal).any():
        raise UserError(
            f"a group's scale, {scales[lost][0]:.9g} of the tensor's, would have to be rounded: "
            "the layout holds 11 bits of each, from 2^-29 to 1"
        )
    return halves


def _unpack(group_cols: int, tiles: Bytes, shape: Shape) -> Trits:
    parts = []
    for own, run, span in _runs(-(-shape.cols // group_cols), group_cols):
        runs = tiles[:, span].reshape(len(tiles), (own.stop - own.start) // run, -1)
        words = runs[:, :, : run * SLOTS * group_cols].copy().view(np.uint32)
        steps = words.reshape(*runs.shape[:2], -1, run, SLOTS).transpose(0, 4, 1, 3, 2)
        parts.append(np.ascontiguousarray(steps).view(np.uint8).reshape(len(tiles), SLOTS, -1))
    return without_padding(FOUR_ROWS.separate(np.concatenate(parts, axis=2)), shape)


GROUPS_OF_128, GROUPS_OF_64 = (
    Layout(name, TILE_ROWS, partial(_pack, cols), partial(_unpack, cols), cols)
    for name, cols in (("dot_grouped", 128), ("dot_grouped_64", 64))
)
