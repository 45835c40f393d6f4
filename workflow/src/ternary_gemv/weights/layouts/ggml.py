"""llama.cpp's rows of blocks, as ggml-common.h defines them, with every block's scale 1."""

from collections.abc import Callable

import numpy as np

from ternary_gemv.weights.layouts.base import Bytes, Layout, Trits, pad_to

FP16_ONE = np.array([1], "<f2").view(np.uint8)


def _digits(blocks: Trits, count: int, run: int) -> Bytes:
    """Weights plus 1, as (digit, block, byte): `run` bytes side by side take `count` runs."""
    codes = (blocks + np.int8(1)).view(np.uint8).reshape(len(blocks), -1, count, run)
    return np.moveaxis(codes, 2, 0).reshape(count, len(blocks), -1)


def _two_bits(blocks: Trits, run: int) -> Bytes:
    first, second, third, fourth = _digits(blocks, 4, run)
    return np.asarray(first | second << 2 | third << 4 | fourth << 6)


def _fraction(blocks: Trits, count: int, run: int) -> Bytes:
    """A base-3 fraction, first digit highest, rounded up to 256ths."""
    digits = _digits(blocks, count, run)
    value = sum(np.uint16(3 ** (4 - place)) * digit for place, digit in enumerate(digits))
    return np.asarray((value * 256 + 242) // 243, np.uint8)


def _tq1_0(blocks: Trits) -> Bytes:
    first, second, last = np.split(blocks, [160, 240], axis=1)
    return np.hstack([_fraction(first, 5, 32), _fraction(second, 5, 16), _fraction(last, 4, 4)])


def _layout(name: str, cols: int, encode: Callable[[Trits], Bytes], scale_first: bool) -> Layout:
    def pack_tiles(tiles: Trits) -> Bytes:
        codes = encode(pad_to(tiles, 2, cols).reshape(-1, cols))
        scales = np.broadcast_to(FP16_ONE, (len(codes), 2))
        return np.hstack([scales, codes] if scale_first else [codes, scales]).reshape(
            len(tiles), -1
        )

    return Layout(name, 1, pack_tiles)


TQ1_0 = _layout("ggml_tq1_0", 256, _tq1_0, scale_first=False)
TQ2_0 = _layout("ggml_tq2_0", 256, lambda blocks: _two_bits(blocks, 32), scale_first=False)
Q2_0 = _layout("ggml_q2_0", 64, lambda blocks: _two_bits(blocks, 1), scale_first=True)
Q8_0 = _layout("ggml_q8_0", 32, lambda blocks: blocks.view(np.uint8), scale_first=True)
