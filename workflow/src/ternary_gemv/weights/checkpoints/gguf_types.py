"""GGUF tensor types: their sizes, and which of them hold ternary weights."""

import math

from gguf.constants import GGML_QUANT_SIZES
from gguf.constants import GGMLQuantizationType as Type

from ternary_gemv.base.errors import UserError
from ternary_gemv.base.shapes import I2SBlock
from ternary_gemv.weights.checkpoints.codes import I2S_TAIL_BYTES
from ternary_gemv.weights.checkpoints.gguf_header import Entry

I2_S = 36
TERNARY: dict[int, str] = {Type.TQ1_0: "TQ1_0", Type.TQ2_0: "TQ2_0", I2_S: "I2_S"}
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
    42: f"Q2_0, which has a scale a block, or bitnet.cpp's TL2, {_TILED}",
    134: "ik_llama.cpp's IQ1_BN",
    135: "ik_llama.cpp's IQ2_BN",
}
READABLE = "Use a file in I2_S, TQ1_0, TQ2_0 or floats"


def stored_bytes(entry: Entry, i2s_block: I2SBlock) -> int:
    weights = math.prod(entry.dims)
    if entry.type_id == I2_S:
        if weights % i2s_block:
            raise UserError(f"its {weights} weights do not fill I2_S blocks of {i2s_block}")
        return weights // 4 + I2S_TAIL_BYTES
    if entry.type_id in UNREADABLE:
        raise UserError(f"its type {entry.type_id} is {UNREADABLE[entry.type_id]}. {READABLE}")
    if entry.type_id not in GGML_QUANT_SIZES:
        raise UserError(f"its type {entry.type_id} is unknown. {READABLE}")
    kind = Type(entry.type_id)
    block, block_bytes = GGML_QUANT_SIZES[kind]
    if math.prod(entry.dims[-1:]) % block:
        raise UserError(f"its rows do not fill {kind.name} blocks of {block}")
    return weights // block * block_bytes
