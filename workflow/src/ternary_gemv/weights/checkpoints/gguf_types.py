"""GGUF tensor types: their sizes, and which of them hold ternary weights."""

import math
from collections.abc import Sequence

from gguf.constants import GGML_QUANT_SIZES
from gguf.constants import GGMLQuantizationType as Type

from ternary_gemv.base.errors import UserError
from ternary_gemv.base.shapes import I2SBlock
from ternary_gemv.weights.checkpoints import codes
from ternary_gemv.weights.checkpoints.gguf_header import Entry, Header

I2_S = 36
Q2_0 = 42
# The ids from 142 are those of Prism's fork of llama.cpp.
BLOCK_TYPES = {
    34: codes.TQ1_0,
    35: codes.TQ2_0,
    41: codes.Q1_0,
    142: codes.PQ2_0,
    143: codes.PTQ1_0,
}
FLOATS: dict[int, str] = {
    Type.F16: "float16",
    Type.BF16: "bfloat16",
    Type.F32: "float32",
    Type.F64: "float64",
}

_TILED = "whose order depends on tile sizes that the file does not hold"
# Forks of llama.cpp use these ids, some of them for more than one layout.
UNREADABLE = {
    38: f"bitnet.cpp's TL1, {_TILED}",
    39: f"MXFP4, or bitnet.cpp's TL2, {_TILED}",
    134: "ik_llama.cpp's IQ1_BN",
    135: "ik_llama.cpp's IQ2_BN",
}
READABLE = "Use a file in I2_S, TQ1_0, TQ2_0, Q1_0, Q2_0 or floats"


def block_types(headers: Sequence[Header]) -> dict[int, codes.Blocks]:
    """Type 42 has had blocks of 64 and of 128. Its largest tensor's room tells which."""
    rooms = []
    for header in headers:
        entries = sorted(header.entries, key=lambda entry: entry.offset)
        ends = [*(entry.offset for entry in entries[1:]), header.data.size]
        own = ((e, end) for e, end in zip(entries, ends, strict=False) if e.type_id == Q2_0)
        rooms += [(math.prod(e.dims), end - e.offset, int(header.alignment)) for e, end in own]
    if not rooms:
        return BLOCK_TYPES
    weights, room, alignment = max(rooms)
    older = codes.PQ2_0._replace(name="Q2_0 in blocks of 128")
    fits = [b for b in (codes.Q2_0, older) if 0 <= room - weights // b.cols * b.size < alignment]
    if len(fits) != 1:
        raise UserError(
            f"{headers[0].file}: the sizes of its tensors of type 42 do not tell Q2_0's blocks of "
            f"64 from those of 128. It is truncated, tiny, or bitnet.cpp's TL2, {_TILED}"
        )
    return BLOCK_TYPES | {Q2_0: fits[0]}


def stored_bytes(entry: Entry, blocks: codes.Blocks | None, i2s_block: I2SBlock) -> int:
    weights = math.prod(entry.dims)
    if entry.type_id == I2_S:
        if weights % i2s_block:
            raise UserError(f"its {weights} weights do not fill I2_S blocks of {i2s_block}")
        return weights // 4 + codes.I2S_TAIL_BYTES
    if entry.type_id in UNREADABLE:
        raise UserError(f"its type {entry.type_id} is {UNREADABLE[entry.type_id]}. {READABLE}")
    if blocks:
        name, block, block_bytes = blocks.name, blocks.cols, blocks.size
    elif entry.type_id in GGML_QUANT_SIZES:
        name, (block, block_bytes) = Type(entry.type_id).name, GGML_QUANT_SIZES[Type(entry.type_id)]
    else:
        raise UserError(f"its type {entry.type_id} is unknown. {READABLE}")
    if math.prod(entry.dims[-1:]) % block:
        raise UserError(f"its rows do not fill {name} blocks of {block}")
    return weights // block * block_bytes
