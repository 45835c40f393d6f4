"""A user's own layout, given as a Python function that packs one tile."""

import runpy
import traceback
from pathlib import Path

import numpy as np

from ternary_gemv.base.errors import KernelError
from ternary_gemv.weights.layouts.base import Bytes, Layout, Trits


def _described(error: Exception, file: Path) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [f" on line {frame.lineno}" for frame in frames if frame.filename == str(file)]
    return f"{type(error).__name__}{''.join(lines[-1:])}: {error}"


def load_custom_layout(name: str, file: Path, function: str, tile_rows: int) -> Layout:
    where = f"{function}() in {file.name}"
    try:
        pack_tile = runpy.run_path(str(file)).get(function)
    except Exception as error:
        raise KernelError(f"cannot load {where}: {_described(error, file)}") from error
    if not callable(pack_tile):
        raise KernelError(f"there is no {where}")
    sizes: dict[tuple[int, ...], int] = {}

    def tile_bytes(tile: Trits) -> Bytes:
        try:
            # A copy, so that a packer that writes to its input cannot change what the oracle sees.
            result = pack_tile(tile.copy())
        except Exception as error:
            problem = _described(error, file)
            raise KernelError(f"{where} failed on a {tile.shape} tile: {problem}") from error
        if not isinstance(result, bytes | bytearray | np.ndarray):
            raise KernelError(f"{where} must return bytes or an array, not {type(result).__name__}")
        content = result.tobytes() if isinstance(result, np.ndarray) else result
        packed = np.frombuffer(content, np.uint8)
        if not packed.size or sizes.setdefault(tile.shape, packed.size) != packed.size:
            raise KernelError(f"{where} must give tiles of one shape one size, above 0 bytes")
        return packed

    return Layout(name, tile_rows, lambda tiles: np.stack([tile_bytes(tile) for tile in tiles]))
