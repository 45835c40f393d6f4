"""The header of a GGUF file, through the gguf package's reader."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from gguf.constants import GGUFValueType
from gguf.gguf_reader import GGUFReader, ReaderField
from numpy.typing import DTypeLike, NDArray

from ternary_gemv.base.errors import UserError
from ternary_gemv.weights.checkpoints.checkpoint import about
from ternary_gemv.weights.checkpoints.locate import GGUF_MAGIC, first_bytes

MAX_HEADER_BYTES = 100_000_000
MAX_ENTRIES = 100_000
MAX_DIMENSIONS = 4
ARRAY_START = struct.Struct("<IQ")
STRING_LENGTH = struct.Struct("<Q")


@dataclass(frozen=True)
class Entry:
    name: str
    type_id: int
    dims: tuple[int, ...]
    """Slowest first, as NumPy lists them."""
    file: Path
    offset: int
    """From the start of the file."""


class Header(GGUFReader):
    """Checks sizes against the file, steps over arrays, and leaves tensor types to the caller.

    The package's reader takes many seconds over a vocabulary, and knows no I2_S.
    """

    def __init__(self, file: Path) -> None:
        self.file = file
        self.entries: list[Entry] = []
        super().__init__(file)

    def value(self, key: str) -> object:
        field = self.get_field(key)
        if field is None or field.types == [GGUFValueType.ARRAY]:
            return None
        if field.types == [GGUFValueType.STRING]:
            return field.parts[-1].tobytes().decode(errors="replace")
        return field.contents()

    def array(self, key: str) -> list[Any]:
        """Strings or numbers; none if the key is absent."""
        field = self.get_field(key)
        if field is None or field.types != [GGUFValueType.ARRAY]:
            return []
        start = field.offset + sum(part.nbytes for part in field.parts)
        _, parts, items, types = super()._get_field_parts(start, GGUFValueType.ARRAY)
        if GGUFValueType.STRING in types:
            return [parts[item].tobytes().decode(errors="replace") for item in items]
        return [parts[item].item() for item in items]

    def _check_end(self, end: int) -> None:
        if end > self.data.size:
            raise UserError(
                f"truncated or damaged: its header needs {end:,} bytes of {self.data.size:,}"
            )
        if end > MAX_HEADER_BYTES:
            raise UserError(f"damaged, or its header is over {MAX_HEADER_BYTES:,} bytes")

    def _get(
        self,
        offset: int,
        dtype: DTypeLike,
        count: int = 1,
        override_order: Literal["I", "S", "<"] | None = None,
    ) -> NDArray[Any]:
        if self.byte_order == "S":
            raise UserError("it is big-endian, and only little-endian GGUF is read")
        self._check_end(offset + int(count) * np.dtype(dtype).itemsize)
        return np.frombuffer(self.data, dtype, int(count), offset)

    def _get_field_parts(
        self, orig_offs: int, raw_type: int
    ) -> tuple[int, list[NDArray[Any]], list[int], list[GGUFValueType]]:
        if raw_type != GGUFValueType.ARRAY:
            return super()._get_field_parts(orig_offs, raw_type)
        return self._array_end(orig_offs) - orig_offs, [], [], [GGUFValueType.ARRAY]

    def _array_end(self, start: int) -> int:
        raw_type, count = ARRAY_START.unpack(self._get(start, np.uint8, ARRAY_START.size).data)
        kind, end = GGUFValueType(raw_type), start + ARRAY_START.size
        if kind in self.gguf_scalar_to_np:
            end += count * np.dtype(self.gguf_scalar_to_np[kind]).itemsize
        else:
            self._check_end(end + count * STRING_LENGTH.size)
            data = self.data.data
            last = min(len(data), MAX_HEADER_BYTES) - STRING_LENGTH.size
            for _ in range(count):
                if end > last:
                    self._check_end(end + STRING_LENGTH.size)
                if kind == GGUFValueType.STRING:
                    end += STRING_LENGTH.size + STRING_LENGTH.unpack_from(data, end)[0]
                else:
                    end = self._array_end(end)
        self._check_end(end)
        return int(end)

    def _build_fields(self, offs: int, count: int) -> int:
        return super()._build_fields(offs, _bounded(count, "metadata keys"))

    def _build_tensor_info(self, offs: int, count: int) -> tuple[int, list[ReaderField]]:
        return super()._build_tensor_info(offs, _bounded(count, "tensors"))

    def _build_tensors(self, start_offs: int, fields: list[ReaderField]) -> None:
        for field in fields:
            *_, dims, type_id, offset = field.parts
            if len(dims) > MAX_DIMENSIONS or offset[0] % self.alignment:
                raise UserError(f"damaged: the entry of tensor {field.name[:80]!r} is impossible")
            start = int(start_offs) + int(offset[0])
            shape = tuple(dims[::-1].tolist())
            self.entries.append(Entry(field.name, int(type_id[0]), shape, self.file, start))


def _bounded(count: int, what: str) -> int:
    if count > MAX_ENTRIES:
        raise UserError(f"its header claims {count:,} {what}, and the limit is {MAX_ENTRIES:,}")
    return int(count)


def read_header(file: Path) -> Header:
    if not first_bytes(file).startswith(GGUF_MAGIC):
        raise UserError(f"{file} is not a GGUF file, or its start is damaged")
    with about(file):
        try:
            return Header(file)
        except (ValueError, KeyError, RecursionError) as error:
            cause = ascii(str(error)[:200])
            raise UserError(f"its header is damaged or of an unknown version: {cause}") from error
