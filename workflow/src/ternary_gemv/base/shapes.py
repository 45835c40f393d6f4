"""Matrix shapes, and the shapes that make up a decoder layer."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ternary_gemv.base.errors import UserError

MAX_DIMENSION = 1 << 20
SHAPE_RULE = f"ROWSxCOLS, each from 1 to {MAX_DIMENSION}, such as 2560x6912"
# Fifteen times the largest matrix in config/models.tsv; each is made whole in memory.
MOST_VERIFIED_WEIGHTS = 1 << 31

I2SBlock = Literal[128, 64]
"""The weights in a block of an I2_S checkpoint."""


class Shape(NamedTuple):
    rows: int
    cols: int

    def __str__(self) -> str:
        return f"{self.rows}x{self.cols}"

    @property
    def weights(self) -> int:
        return self.rows * self.cols


def checked_shape(rows: int, cols: int) -> Shape:
    if not (1 <= rows <= MAX_DIMENSION and 1 <= cols <= MAX_DIMENSION):
        raise UserError(f"the shape {rows}x{cols} is not allowed: use {SHAPE_RULE}")
    return Shape(rows, cols)


def verifiable(shape: Shape) -> Shape:
    if shape.weights > MOST_VERIFIED_WEIGHTS:
        raise UserError(
            f"a shape that gets a figure is verified whole, so it may have at most "
            f"{MOST_VERIFIED_WEIGHTS} "
            f"weights, which {shape} exceeds"
        )
    return shape


def parse_shape(text: str) -> Shape:
    match = re.fullmatch(r"\s*([0-9]{1,18})\s*[xX\u00d7]\s*([0-9]{1,18})\s*", text)
    if not match:
        raise UserError(f"{text!r} is not a shape: use {SHAPE_RULE}")
    return checked_shape(int(match[1]), int(match[2]))


@dataclass(frozen=True)
class Decoder:
    """A model as the sweep sees it: `layers` times the same dependent products, in order."""

    name: str
    layers: int
    products: dict[str, Shape]
    head_size: int | None = None
    vocabulary: int | None = None
    group_cols: int = 0
    """The columns that share a scale, if that differs along a row."""
