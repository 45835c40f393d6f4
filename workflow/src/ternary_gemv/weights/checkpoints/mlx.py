"""MLX's 2-bit words, with a scale and a bias for each group, or with Maple's scale for each row."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from ternary_gemv.base.errors import UserError
from ternary_gemv.base.shapes import Shape, checked_shape
from ternary_gemv.weights.checkpoints.checkpoint import Source
from ternary_gemv.weights.checkpoints.codes import unpack_in_order
from ternary_gemv.weights.checkpoints.safetensors_files import FLOATS, Stored
from ternary_gemv.weights.checkpoints.scales import for_rows, with_scales
from ternary_gemv.weights.tensor import Tensor

WORDS = "U32"
WEIGHTS_A_WORD = 16
COMPANIONS = ("scales", "biases", "row_alpha")


def settings_of(config: Mapping[str, Any], module: str) -> Mapping[str, Any]:
    return own if isinstance(own := config.get(module), dict) else config


def sources(
    words: Stored, beside: Mapping[str, Stored], settings: Mapping[str, Any]
) -> Iterator[tuple[Source, int | None]]:
    """One for each expert, if there is a leading axis."""
    *experts, rows, row_words = words.dims
    shape = checked_shape(rows, row_words * WEIGHTS_A_WORD)
    if beside.keys() == {"row_alpha"}:
        wanted = [*experts, rows]
    elif beside.keys() == {"scales", "biases"} and isinstance(settings.get("group_size"), int):
        wanted = [*experts, rows, shape.cols // max(1, settings["group_size"])]
    else:
        raise UserError(
            "MLX words need row_alpha, or scales, biases and config.json's quantization.group_size"
        )
    for stored in beside.values():
        if stored.dtype not in FLOATS or stored.dims not in (wanted, [*wanted, 1]):
            raise UserError(f"{stored.name} is not {wanted} floats, as 2-bit weights would have")
    for expert in range(experts[0]) if experts else [None]:
        yield Source(shape, partial(_read, words, beside, shape, expert)), expert


def _read(words: Stored, beside: Mapping[str, Stored], shape: Shape, expert: int | None) -> Tensor:
    if "row_alpha" in beside:
        scales = for_rows(beside["row_alpha"].read(expert))
    else:
        scales = beside["scales"].read(expert)
        if np.any(beside["biases"].read(expert) != -scales):
            raise UserError("its biases are not minus its scales, so its levels are not -d, 0, +d")
    trits = unpack_in_order(words.read(expert).view(np.uint8), shape)
    return with_scales(trits, scales, "MLX 2-bit")
