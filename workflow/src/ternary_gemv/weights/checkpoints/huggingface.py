"""Hugging Face models: packed BitNet weights, float master weights, and scaled ternary floats."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from ternary_gemv.base.errors import UserError
from ternary_gemv.base.shapes import checked_shape
from ternary_gemv.weights.checkpoints.checkpoint import Contents, Source, Tensor, about
from ternary_gemv.weights.checkpoints.codes import single_scale, unpack_huggingface
from ternary_gemv.weights.checkpoints.floats import already_ternary, by_absmean, from_floats
from ternary_gemv.weights.checkpoints.huggingface_config import (
    ModelConfig,
    read_config,
    scale_divides,
)
from ternary_gemv.weights.checkpoints.locate import CONFIG
from ternary_gemv.weights.checkpoints.names import part_of, skip_reason
from ternary_gemv.weights.checkpoints.safetensors_files import Stored, open_safetensors
from ternary_gemv.weights.layouts.base import Trits, as_ternary

FLOATS = ("F16", "BF16", "F32", "F64")
PACKED = "U8"
UNPACKED = "I8"
UNKNOWN_TYPE = "its type is {}, neither float nor packed BitNet"
SCALE_SUFFIX = "_scale"
UNKNOWN_SCALE = re.compile(r"(weight_)?scales?(_inv)?")
ROWS_PER_BYTE = 4
# A trained row this long is never -1 throughout.
TELLING_COLUMNS = 32


def read_huggingface(main: Path) -> Contents:
    files, tensors = open_safetensors(main)
    contents, config = Contents(files), ModelConfig()
    config_file = main.with_name(CONFIG)
    if config_file.exists():
        config = read_config(config_file)
        contents.files.append(config_file)
    if config.rms_norm:
        contents.note("The model applies an RMSNorm before each product, which no kernel does.")
    scales = {
        name: tensors[name + SCALE_SUFFIX] for name in tensors if name + SCALE_SUFFIX in tensors
    }
    scale_names = {scale.name for scale in scales.values()}
    for name, stored in tensors.items():
        if name in scale_names:
            continue
        with about(f"{stored.file}, tensor {name}"):
            if reason := skip_reason(name, stored.dims):
                contents.skipped[name] = reason
            elif name in scales or stored.dtype == PACKED:
                contents.sources[name] = _quantised(stored, scales.get(name), config)
            elif stored.dtype in FLOATS and scales:
                contents.skipped[name] = "left in floats by a quantised model"
            elif stored.dtype in FLOATS:
                contents.sources[name] = _floats(stored, config)
            elif name.endswith("weight"):
                raise UserError(UNKNOWN_TYPE.format(stored.dtype))
            else:
                contents.skipped[name] = f"{stored.dtype} values, not weights"
    for name in tensors.keys() - scale_names:
        module, _, last = name.rpartition(".")
        if UNKNOWN_SCALE.fullmatch(last) and f"{module}.weight" in contents.sources:
            raise UserError(f"{main}: {name} scales a weight in a way that is not BitNet's")
    return contents


def _floats(stored: Stored, config: ModelConfig) -> Source:
    ternarise = by_absmean if config.online else from_floats
    if config.transposed and ".c_" in stored.name:
        return Source(checked_shape(*stored.dims[::-1]), lambda: ternarise(stored.read().T.copy()))
    return Source(checked_shape(*stored.dims), lambda: ternarise(stored.read()))


def _quantised(stored: Stored, scale: Stored | None, config: ModelConfig) -> Source:
    if stored.dtype not in (PACKED, UNPACKED, *FLOATS):
        raise UserError(UNKNOWN_TYPE.format(stored.dtype))
    divides = scale_divides(config)
    if scale is None or scale.dtype not in FLOATS:
        raise UserError(f"it needs a float tensor {stored.name}{SCALE_SUFFIX}")
    rows, cols = stored.dims
    stated = None
    if stored.dtype == PACKED:
        part = part_of(stored.name)
        rows *= ROWS_PER_BYTE
        if part and rows - ROWS_PER_BYTE < config.rows[part] <= rows:
            rows = stated = config.rows[part]
    return Source(checked_shape(rows, cols), partial(_read_scaled, stored, scale, divides, stated))


def _read_scaled(stored: Stored, scale: Stored, divides: bool, rows: int | None) -> Tensor:
    factor = single_scale(scale.read())
    if divides and not factor:
        raise UserError("its scale is 0, and bitlinear divides by it")
    factor, rule = (1 / factor, "scale divides") if divides else (factor, "scale multiplies")
    if stored.dtype == PACKED:
        trits = _without_padding(unpack_huggingface(stored.read()), rows)
        return Tensor(trits, factor, f"packed, {rule}")
    if stored.dtype == UNPACKED:
        return Tensor(as_ternary(stored.read()), factor, f"unpacked, {rule}")
    tensor = already_ternary(stored.read())
    return Tensor(tensor.weights, tensor.scale * factor, f"unpacked, {rule}")


def _without_padding(trits: Trits, rows: int | None) -> Trits:
    """The packer fills up to a multiple of four rows with the code of -1."""
    if rows is not None:
        if np.any(trits[rows:] != -1):
            raise UserError(f"{CONFIG} gives it {rows} rows, but it holds weights beyond them")
        return trits[:rows]
    if trits.shape[1] >= TELLING_COLUMNS and trits[-1].max() == -1 and trits.max() > -1:
        raise UserError(f"its last row looks like padding, and {CONFIG} does not give its size")
    return trits
