"""The `prism.hadamard.*` keys, which say that ordinary-looking weights are stored rotated."""

from itertools import accumulate

import numpy as np

from ternary_gemv.base.errors import UserError
from ternary_gemv.weights.checkpoints.gguf_header import Header
from ternary_gemv.weights.tensor import Rotation

KEY = "prism.hadamard."


class Rotations:
    def __init__(self, header: Header) -> None:
        self.names = set(header.array(KEY + "weight_names"))
        self._inverse_names = set(header.array(KEY + "inverse_weight_names"))
        self._reorders = bool(header.value(KEY + "gdn_v_grouped"))
        self._block = header.value(KEY + "block_size")
        self._has_signs = header.value(KEY + "sign_mode") != "identity"
        if not any(key.startswith(KEY) for key in header.fields):
            return
        if (version := header.value(KEY + "version")) != 1 or not (
            self.names or self._inverse_names
        ):
            raise UserError(f"its weights are rotated in an unknown way ({KEY}version {version!r})")
        widths, values = header.array(KEY + "sign_widths"), header.array(KEY + "sign_values")
        if not all(isinstance(n, int) for n in widths) or sum(widths) != len(values):
            raise UserError(f"{KEY}sign_widths do not add up to its sign_values")
        signs = np.array([int(v) if v in (-1, 1) else 0 for v in values], np.int8)
        self._signs = dict(zip(widths, np.split(signs, [*accumulate(widths)]), strict=False))

    def of(self, name: str, cols: int) -> Rotation | None:
        if name not in self.names:
            return None
        signs = self._signs.get(cols) if self._has_signs else np.ones(cols, np.int8)
        if signs is None or not isinstance(self._block, int):
            raise UserError(f"it is rotated, but {KEY}* lacks a block size or {cols} signs")
        return Rotation(self._block, signs)

    def remarks(self, name: str) -> list[str]:
        if name in self._inverse_names:
            return ["its rows are stored rotated, and its layer rotates each back"]
        reordered = self._reorders and name in self.names and ".ssm_out." in name
        return ["its layer reorders x before the rotation"] * reordered
