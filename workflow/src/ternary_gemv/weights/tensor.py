"""A ternary matrix with all that belongs to its product."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ternary_gemv.base.errors import UserError
from ternary_gemv.weights.layouts.base import Trits

Scales = NDArray[np.float32]


@dataclass(frozen=True)
class Rotation:
    """y = W H (signs * x), with H orthonormal and made of Sylvester-Hadamard blocks."""

    block: int
    signs: NDArray[np.int8]

    def __post_init__(self) -> None:
        if self.block < 1 or self.block & (self.block - 1) or len(self.signs) % self.block:
            raise UserError(
                f"{len(self.signs)} columns cannot be rotated in blocks of {self.block}"
            )
        if not (np.abs(self.signs) == 1).all():
            raise UserError("the signs of its rotation are not all -1 or +1")


@dataclass(frozen=True)
class Tensor:
    """The real weights are `scale * weights`, times `scales` where it has those."""

    weights: Trits
    scale: float = 1.0
    origin: str = "as given"
    scales: Scales | None = None
    """Rows by equal groups of columns. With one group they are scales for rows."""
    rotation: Rotation | None = None

    @property
    def zeros(self) -> int:
        return self.weights.size - int(np.count_nonzero(self.weights))

    @property
    def group_cols(self) -> int:
        """0 unless its scales differ along a row."""
        groups = 1 if self.scales is None else self.scales.shape[1]
        return self.weights.shape[1] // groups if groups > 1 else 0

    @property
    def scaling(self) -> str:
        if self.group_cols:
            return f"groups of {self.group_cols}"
        return "tensor" if self.scales is None else "rows"

    def scaled_weights(self) -> NDArray[np.float32] | Trits:
        """Without `scale`."""
        if self.scales is None:
            return self.weights
        grouped = self.weights.reshape(*self.scales.shape, -1) * self.scales[:, :, None]
        return grouped.reshape(self.weights.shape)
