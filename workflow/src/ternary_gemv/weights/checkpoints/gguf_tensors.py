"""GGUF models, single or split: TQ1_0, TQ2_0, bitnet.cpp's I2_S, and floats."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from gguf.constants import GGMLQuantizationType as Type
from gguf.constants import Keys

from ternary_gemv.base.errors import UserError
from ternary_gemv.base.shapes import I2SBlock, Shape, checked_shape
from ternary_gemv.weights.checkpoints import codes
from ternary_gemv.weights.checkpoints.checkpoint import Contents, Source, Tensor, about
from ternary_gemv.weights.checkpoints.floats import (
    Floats,
    already_ternary,
    from_floats,
    register_bfloat16,
)
from ternary_gemv.weights.checkpoints.gguf_header import Entry, Header, read_header
from ternary_gemv.weights.checkpoints.gguf_types import (
    FLOATS,
    I2_S,
    READABLE,
    TERNARY,
    stored_bytes,
)
from ternary_gemv.weights.checkpoints.locate import shards
from ternary_gemv.weights.checkpoints.names import check_name, part_of, skip_reason
from ternary_gemv.weights.layouts.base import Bytes

I2S_NOTES = {
    128: "I2_S is read in blocks of 128, the order of Microsoft's own files. A file quantised by "
    "an ARM build of bitnet.cpp may need blocks of 64 (--i2s-block 64), and does not say so.",
    64: "I2_S is read in blocks of 64, the order of ARM builds of bitnet.cpp. "
    "Microsoft's own files need blocks of 128.",
}
PERMUTED_NOTE = (
    "Rows are in the file's order. For llama models, GGUF converters reorder those of q and k."
)


@dataclass(frozen=True)
class Stored:
    entry: Entry
    size: int

    def read(self) -> Bytes:
        data = np.fromfile(self.entry.file, np.uint8, self.size, offset=self.entry.offset)
        if data.size != self.size:
            raise UserError(f"{self.entry.file} has shrunk since it was opened")
        return data

    def read_floats(self) -> Floats:
        if self.entry.type_id == Type.BF16:
            register_bfloat16()
        return self.read().view(FLOATS[self.entry.type_id])


def read_gguf(main: Path, i2s_block: I2SBlock) -> Contents:
    headers = [read_header(file) for file in shards(main)]
    _check_split(headers)
    tensors = _stored_tensors(headers, i2s_block)
    contents = Contents([header.file for header in headers])
    if headers[0].value(Keys.General.ARCHITECTURE) == "llama":
        contents.note(PERMUTED_NOTE)
    quantised = any(stored.entry.type_id in TERNARY for stored in tensors.values())
    scale_names = set()
    for name, stored in tensors.items():
        entry = stored.entry
        with about(f"{entry.file}, tensor {name}"):
            if reason := skip_reason(name, entry.dims) or _type_reason(entry, quantised):
                contents.skipped[name] = reason
                continue
            shape = checked_shape(*entry.dims)
            scale = _separate_scale(name, tensors)
            exact = quantised or scale is not None
            read = partial(_read, stored, shape, i2s_block, exact)
            if scale:
                read = partial(_read_scaled, read, scale)
                scale_names.add(scale.entry.name)
            contents.sources[name] = Source(shape, read)
        if entry.type_id == I2_S:
            contents.note(I2S_NOTES[i2s_block])
    for name in scale_names:
        contents.skipped.pop(name, None)
    return contents


def _check_split(headers: list[Header]) -> None:
    for number, header in enumerate(headers):
        count = header.value(Keys.Split.LLM_KV_SPLIT_COUNT) or 1
        if (header.value(Keys.Split.LLM_KV_SPLIT_NO) or 0, count) != (number, len(headers)):
            raise UserError(
                f"{header.file} is not part {number + 1} of {len(headers)}, as its name says. "
                f"Its model has {count!r} parts, which must keep the names NAME-00001-of-0000N.gguf"
            )
    stated = headers[0].value(Keys.Split.LLM_KV_SPLIT_TENSORS_COUNT)
    found = sum(len(header.entries) for header in headers)
    if stated not in (None, found):
        raise UserError(
            f"{headers[0].file} promises {stated!r} tensors, and its parts hold {found}"
        )


def _stored_tensors(headers: list[Header], i2s_block: I2SBlock) -> dict[str, Stored]:
    """Every tensor, once it is known to lie inside its file and clear of the others."""
    tensors: dict[str, Stored] = {}
    for header in headers:
        end = 0
        for entry in sorted(header.entries, key=lambda entry: entry.offset):
            with about(header.file):
                check_name(entry.name, tensors)
            with about(f"{header.file}, tensor {entry.name}"):
                tensors[entry.name] = Stored(entry, stored_bytes(entry, i2s_block))
                if entry.offset < end:
                    raise UserError("the header is damaged: it overlaps the tensor before it")
                end = entry.offset + tensors[entry.name].size
                if end > header.data.size:
                    raise UserError(
                        f"it ends at byte {end:,} of {header.data.size:,}, so the file is "
                        "truncated or damaged. Download it again"
                    )
    return tensors


def _type_reason(entry: Entry, quantised: bool) -> str | None:
    """Converters fall back to floats for projections whose rows do not fill ternary blocks."""
    if entry.type_id in TERNARY:
        return None
    if entry.type_id in FLOATS and (part_of(entry.name) or not quantised):
        return None
    reason = f"{Type(entry.type_id).name}, not a ternary type"
    if part_of(entry.name):
        raise UserError(f"it is {reason}. {READABLE}")
    return reason


def _separate_scale(name: str, tensors: dict[str, Stored]) -> Stored | None:
    """Older BitNet files keep X.scale beside X.weight, and llama.cpp multiplies by it."""
    if f"{name}_scale" in tensors:
        raise UserError(f"nothing says whether {name}_scale multiplies or divides")
    scale = tensors.get(name.removesuffix(".weight") + ".scale")
    if scale and scale.entry.type_id not in FLOATS:
        raise UserError(f"{scale.entry.name} is not a float")
    return scale


def _read(stored: Stored, shape: Shape, i2s_block: I2SBlock, exact: bool) -> Tensor:
    kind = stored.entry.type_id
    if kind in FLOATS:
        matrix = stored.read_floats().reshape(shape)
        return already_ternary(matrix) if exact else from_floats(matrix)
    data = stored.read()
    if kind == I2_S:
        return Tensor(*codes.unpack_i2s(data, shape, i2s_block), f"I2_S in blocks of {i2s_block}")
    unpack = codes.unpack_tq1 if kind == Type.TQ1_0 else codes.unpack_tq2
    return Tensor(*unpack(data, shape), TERNARY[kind])


def _read_scaled(read: partial[Tensor], scale: Stored) -> Tensor:
    tensor = read()
    factor = codes.single_scale(scale.read_floats())
    return replace(tensor, scale=tensor.scale * factor, origin=f"{tensor.origin}, scale multiplies")
