"""Packing a matrix for a kernel, and multiplying it through the library."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ternary_gemv.api.context import Context
from ternary_gemv.base.errors import UserError, in_words
from ternary_gemv.base.validation import choose
from ternary_gemv.build.catalog import Kernel
from ternary_gemv.build.harness import MAX_THREADS, Floats
from ternary_gemv.config.schema import COMPILERS
from ternary_gemv.records.schema import A64FX_BITS, VECTOR_BITS
from ternary_gemv.weights import packed
from ternary_gemv.weights.checkpoints import Tensor
from ternary_gemv.weights.packed import Packed, checked_scale

Weights = ArrayLike | Tensor | Packed


def _array(what: str, given: ArrayLike) -> NDArray[Any]:
    try:
        return np.asarray(given)
    except ValueError as error:
        raise UserError(f"{what} must be an array of numbers: {error}") from error


def _packed(weights: Weights, kernel: Kernel, scale: float | None) -> Packed:
    layout = kernel.load_layout()
    if isinstance(weights, Packed):
        found = weights.checked_for(layout)
    elif isinstance(weights, Tensor):
        found = packed.pack(layout, weights.weights, weights.scale)
    else:
        found = packed.pack(layout, _array("weights", weights))
    kernel.require(found.shape.cols)
    return found if scale is None else replace(found, scale=checked_scale(scale))


def _activations(x: ArrayLike, cols: int) -> Floats:
    given = _array("x", x)
    if given.dtype.kind not in "biuf" or given.size != cols or np.squeeze(given).ndim > 1:
        raise UserError(
            f"x must be a vector of {cols} real numbers, one for each column, "
            f"not {given.dtype} of shape {given.shape}"
        )
    with np.errstate(over="ignore"):
        vector = given.reshape(cols).astype(np.float32)
    if not np.isfinite(vector).all():
        place = int(np.isfinite(vector).argmin())
        raise UserError(f"x is refused: x[{place}] is {vector[place]} in float32")
    return vector


@in_words()
def pack(
    weights: Weights,
    kernel: str,
    *,
    scale: float | None = None,
    configfile: Path | str | None = None,
) -> Packed:
    """A matrix of -1, 0 and +1, or a checkpoint's tensor, in the layout that `kernel` reads."""
    return _packed(weights, Context(configfile).kernel(kernel), scale)


@in_words()
def apply(
    weights: Weights,
    x: ArrayLike,
    kernel: str,
    *,
    scale: float | None = None,
    threads: int = 1,
    vector_bits: int = A64FX_BITS,
    compiler: str = "gcc",
    configfile: Path | str | None = None,
) -> Floats:
    """y = scale * W x, from the real kernel and the library under QEMU."""
    if not 1 <= threads <= MAX_THREADS:
        raise UserError(f"threads must be from 1 to {MAX_THREADS}, not {threads}")
    if vector_bits not in VECTOR_BITS:
        raise UserError(f"vector bits must be a multiple of 128 up to 2048, not {vector_bits}")
    context = Context(configfile)
    entry = context.kernel(kernel)
    matrix = _packed(weights, entry, scale)
    entry.require(vector_bits=vector_bits)
    vector = _activations(x, matrix.shape.cols)
    with context.built(entry, choose("compiler", compiler, COMPILERS)) as harness:
        return harness.at(vector_bits).multiply([[matrix]], vector, threads)
