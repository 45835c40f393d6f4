"""The bytes of the dot kernels' layouts, against docs/layouts.md."""

import itertools
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ternary_gemv.base.errors import UserError
from ternary_gemv.base.shapes import MAX_DIMENSION, Shape
from ternary_gemv.weights.layouts import built_in_layouts
from ternary_gemv.weights.packed import HEADER, pack, write_packed

LAYOUTS = built_in_layouts()
BASE3 = LAYOUTS["dot_base3"]
# Rows in a tile, then fields, base and bias of a byte.
SHARED_BYTES = {
    "dot_2bit": (64, 4, 4, 21),
    "dot_2bit_narrow": (32, 4, 4, 21),
    "dot_base3": (60, 5, 3, 122),
}
NAMES = [*SHARED_BYTES, "dense_int8"]


def trits(rows, cols, seed=0):
    return np.random.default_rng(seed).integers(-1, 2, (rows, cols), np.int8)


def documented_bytes(name, matrix):
    """The layout written out a byte at a time."""
    tile_rows, fields, base, bias = SHARED_BYTES.get(name, (64, 1, 1, 0))
    out = bytearray()
    for first in range(0, len(matrix), tile_rows):
        tile = matrix[first : first + tile_rows]
        rows, cols = tile.shape
        slots = rows + -rows % 4 if name == "dense_int8" else -(-rows // fields)
        for step, slot, lane in itertools.product(range(0, cols, 16), range(slots), range(16)):
            column = tile[slot::slots, step + lane].tolist() if step + lane < cols else []
            out.append((bias + sum(w * base**field for field, w in enumerate(column))) % 256)
        if name == "dot_base3":
            sums = [sum(row) for row in tile.tolist()] + [0] * (-rows % 16)
            out += struct.pack(f"<{len(sums)}i", *sums)
    return bytes(out)


@pytest.mark.parametrize("name", ["dot_2bit", "dot_2bit_narrow"])
def test_known_two_bit_bytes(name):
    matrix = np.array([[1, -1, 1], [0, -1, 1], [-1, -1, 1], [1, -1, 1]])
    assert LAYOUTS[name].pack(matrix).tolist() == [0b01_00_01_10, 0xC0, 0x6A] + [0x15] * 13


def test_known_base3_bytes_and_row_sums():
    matrix = np.array([[1, -1, 1], [0, -1, 1], [-1, -1, 1], [1, -1, 1], [-1, -1, 1]])
    sums = struct.pack("<5i44x", 1, 0, -1, 1, -1)
    assert BASE3.pack(matrix).tobytes() == bytes([60, 1, 243] + [122] * 13) + sums


def test_known_dense_bytes():
    matrix = np.zeros((2, 17), np.int8)
    matrix[0, 1], matrix[1, 0], matrix[1, 16] = 1, -1, 1
    expected = [0] * 128
    expected[1], expected[16], expected[64 + 16] = 1, 0xFF, 1
    assert LAYOUTS["dense_int8"].pack(matrix).tolist() == expected


def test_rows_fill_the_slots_before_the_next_field():
    matrix = np.zeros((6, 1), np.int8)
    matrix[1], matrix[2], matrix[5] = 1, -1, 1
    assert LAYOUTS["dot_2bit"].pack(matrix)[::16].tolist() == [21 - 4, 21 + 1 + 16]


@pytest.mark.parametrize("name", NAMES)
@given(rows=st.integers(1, 140), cols=st.integers(1, 50), seed=st.integers(0, 99))
def test_bytes_are_as_documented_and_unpack(name, rows, cols, seed):
    matrix = trits(rows, cols, seed)
    payload = LAYOUTS[name].pack(matrix)
    assert payload.tobytes() == documented_bytes(name, matrix)
    assert np.array_equal(LAYOUTS[name].unpack(payload, Shape(rows, cols)), matrix)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("shape", [(1, 32), (120, 32), (67, 300)])
def test_memory_order_of_the_input_does_not_matter(name, shape):
    matrix = trits(*shape)
    expected = LAYOUTS[name].pack(matrix)
    for view in (np.asfortranarray(matrix), matrix.repeat(2, axis=1)[:, ::2]):
        assert np.array_equal(LAYOUTS[name].pack(view), expected)
    assert np.array_equal(matrix, trits(*shape))


def test_every_five_trit_group_in_every_position():
    groups = np.array(list(itertools.product((-1, 0, 1), repeat=5)), np.int8)[:, ::-1]
    # Step s holds group s + position in each of its 12 x 16 positions.
    step, slot, lane = np.ogrid[:243, :12, :16]
    index = (step + 16 * slot + lane) % 243
    matrix = groups[index].transpose(3, 1, 0, 2).reshape(60, -1)
    payload = BASE3.pack(matrix)
    assert np.array_equal(payload[: index.size], index.ravel() + 1)
    assert np.array_equal(BASE3.unpack(payload, Shape(*matrix.shape)), matrix)


@pytest.mark.parametrize("cols", [255, 256, 127 * 256, 128 * 256, 127 * 300, MAX_DIMENSION])
def test_row_sums_do_not_overflow(cols):
    matrix = np.array([[1], [-1]], np.int8).repeat(cols, axis=1)
    assert BASE3.pack(matrix)[-64:].view("<i4")[:2].tolist() == [cols, -cols]


@pytest.mark.parametrize("shape", [(3840, 2560), (2560, 2560), (13824, 2560), (2560, 6912)])
def test_base3_takes_at_most_1_63_bits_a_weight(shape):
    size = HEADER.size + BASE3.payload_bytes(Shape(*shape))
    assert 1.6 < 8 * size / Shape(*shape).weights <= 1.63


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("cols", [1, 17, 5460])
def test_full_tiles_are_whole_512_bit_vectors(name, cols):
    assert LAYOUTS[name].tile_bytes(LAYOUTS[name].tile_rows, cols) % 64 == 0


def test_file_header(tmp_path):
    write_packed(tmp_path / "w.tgv", pack(BASE3, trits(61, 17), 0.5))
    data = (tmp_path / "w.tgv").read_bytes()
    tile, last = 2 * 192 + 256, 2 * 16 + 64
    assert data[:8] == b"TGVPACK\0"
    assert struct.unpack_from("<IIQQQQf", data, 8) == (2, 60, 61, 17, tile, tile + last, 0.5)
    assert data[56:256].rstrip(b"\0") == b"dot_base3"
    assert len(data) == 256 + tile + last


@pytest.mark.parametrize("name", NAMES)
def test_every_unwritten_code_is_refused_with_its_place(name):
    _, fields, base, bias = SHARED_BYTES.get(name, (64, 1, 1, 0))
    groups = itertools.product((-1, 0, 1), repeat=fields)
    written = {(bias + sum(w * base**k for k, w in enumerate(g))) % 256 for g in groups}
    assert len(written) == 3**fields
    payload = LAYOUTS[name].pack(np.zeros((fields, 3), np.int8))
    for code in set(range(256)) - written:
        payload[2] = code
        with pytest.raises(UserError, match=r"row \d, column 2"):
            LAYOUTS[name].unpack(payload, Shape(fields, 3))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("place", [(3, 0), (0, 3)])
def test_a_weight_in_the_padding_is_refused(name, place):
    matrix = np.zeros((4, 4), np.int8)
    matrix[place] = 1
    with pytest.raises(UserError, match="padding"):
        LAYOUTS[name].unpack(LAYOUTS[name].pack(matrix), Shape(3, 3))


def test_a_wrong_row_sum_is_refused():
    payload = BASE3.pack(trits(5, 16))
    payload[16] ^= 1
    with pytest.raises(UserError, match="row sum"):
        BASE3.unpack(payload, Shape(5, 16))
