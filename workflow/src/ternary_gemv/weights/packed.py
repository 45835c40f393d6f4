"""Packed weight files. `tgv_packed` in kernels/include/ternary_gemv.h is the same header."""

import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ternary_gemv.base.errors import UserError, in_words
from ternary_gemv.base.files import chosen_path
from ternary_gemv.base.shapes import Shape, checked_shape
from ternary_gemv.weights.layouts.base import Bytes, Layout

SUFFIX = ".tgv"
MAGIC = b"TGVPACK\0"
VERSION = 2
HEADER = struct.Struct("<8sIIQQQQfI200s")
CRC = slice(52, 56)


@dataclass(frozen=True)
class Packed:
    layout: str
    shape: Shape
    tile_rows: int
    tile_bytes: int
    scale: float
    payload: Bytes

    def same_as(self, other: "Packed") -> bool:
        return _header(self, 0) == _header(other, 0) and np.array_equal(self.payload, other.payload)

    def checked_for(self, layout: Layout) -> "Packed":
        """Itself, if it is a ternary matrix in `layout`."""
        if self.layout != layout.name:
            raise UserError(f"the file's layout is {self.layout!r}; the kernel reads {layout.name}")
        expected = (layout.tile_rows, layout.payload_bytes(self.shape))
        if (self.tile_rows, self.payload.size) != expected:
            raise UserError(
                f"the file's tiles are not those of a {self.shape} {layout.name} matrix"
            )
        if layout.unpack_tiles:
            layout.unpack(self.payload, self.shape)
        return self


def pack(layout: Layout, matrix: NDArray[np.generic], scale: float = 1.0) -> Packed:
    payload = layout.pack(matrix)
    return _described(layout, Shape(*matrix.shape), scale, payload)


def _described(layout: Layout, shape: Shape, scale: float, payload: Bytes) -> Packed:
    tile_bytes = layout.tile_bytes(min(layout.tile_rows, shape.rows), shape.cols)
    return Packed(layout.name, shape, layout.tile_rows, tile_bytes, checked_scale(scale), payload)


def checked_scale(scale: float) -> float:
    """`scale` rounded to the float32 that a kernel receives."""
    limits = np.finfo(np.float32)
    if scale != 0 and not float(limits.tiny) <= abs(scale) <= float(limits.max):
        raise UserError(f"the scale {scale} is outside the range of float32")
    return float(np.float32(scale))


def _header(packed: Packed, crc: int, payload_bytes: int | None = None) -> bytes:
    sizes = (
        packed.tile_rows,
        *packed.shape,
        packed.tile_bytes,
        payload_bytes or packed.payload.size,
    )
    return HEADER.pack(MAGIC, VERSION, *sizes, packed.scale, crc, packed.layout.encode())


def header_of(layout: Layout, shape: Shape) -> bytes:
    """Of a matrix that need not exist."""
    return _header(
        _described(layout, shape, 1, np.empty(0, np.uint8)), 0, layout.payload_bytes(shape)
    )


@in_words()
def write_packed(path: Path | str, packed: Packed) -> None:
    crc = zlib.crc32(packed.payload.data, zlib.crc32(_header(packed, 0)))
    with chosen_path(Path(path)) as scratch, scratch.open("wb") as stream:
        stream.write(_header(packed, crc))
        stream.write(packed.payload.data)


@in_words()
def read_packed(path: Path | str) -> Packed:
    path = Path(path)
    with path.open("rb") as stream:
        header = stream.read(HEADER.size)
        if len(header) < HEADER.size or not header.startswith(MAGIC):
            raise UserError(f"{path} is not a packed weight file")
        _, version, tile_rows, rows, cols, tile_bytes, size, scale, crc, name = HEADER.unpack(
            header
        )
        if not 1 <= version <= VERSION:
            raise UserError(
                f"{path} has format version {version}; this release reads 1 to {VERSION}"
            )
        stored = path.stat().st_size - HEADER.size
        if stored != size:
            raise UserError(f"{path} holds {stored} bytes of weights, but its header says {size}")
        payload = np.fromfile(stream, np.uint8)
    if not (tile_rows and tile_bytes) or -(-size // tile_bytes) != -(-rows // tile_rows):
        raise UserError(f"{path} is damaged: its tiles do not add up to its rows")
    covered = header[: CRC.start] + bytes(4) + header[CRC.stop :] if version > 1 else b""
    if zlib.crc32(payload.data, zlib.crc32(covered)) != crc:
        raise UserError(f"{path} is damaged: its checksum does not match")
    layout = name.rstrip(b"\0").decode(errors="replace")
    shape = checked_shape(rows, cols)
    return Packed(layout, shape, tile_rows, tile_bytes, checked_scale(scale), payload)
