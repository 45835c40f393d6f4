"""The float kernels' layouts, against bytes worked out from their docstrings."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ternary_gemv.base.errors import UserError
from ternary_gemv.base.shapes import Shape
from ternary_gemv.weights.layouts import bit_planes, dense_fp16, row_major_2bit

ROW_MAJOR, PLANES, FP16 = row_major_2bit.LAYOUT, bit_planes.LAYOUT, dense_fp16.LAYOUT
every_layout = pytest.mark.parametrize("layout", [ROW_MAJOR, PLANES, FP16], ids=lambda x: x.name)


@st.composite
def matrices(draw):
    shape = draw(st.integers(1, 20)), draw(st.integers(1, 200))
    return np.random.default_rng(draw(st.integers(0, 2**32))).integers(-1, 2, shape, np.int8)


def sparse(shape, weights):
    matrix = np.zeros(shape, np.int8)
    for place, weight in weights.items():
        matrix[place] = weight
    return matrix


def set_bytes(payload):
    return {int(offset): int(payload[offset]) for offset in np.flatnonzero(payload)}


def test_row_major_starts_in_the_low_bits_and_each_row_on_a_byte():
    matrix = np.array([[1, 0, -1, 1, -1], [-1, -1, 0, 0, 1]], np.int8)
    assert ROW_MAJOR.pack(matrix).tolist() == [0b01_11_00_01, 0b11, 0b00_00_11_11, 0b01]


def test_bit_planes_known_bytes():
    weights = {(0, 0): 1, (3, 1): 1, (1, 2): -1, (4, 63): 1, (6, 0): -1, (2, 64): -1, (8, 65): 1}
    payload = PLANES.pack(sparse((9, 66), weights))
    assert payload.size == 2 * 2 * 128
    assert set_bytes(payload) == {0: 0x81, 33: 0x02, 95: 0x10, 96: 0x04, 160: 0x04, 384: 0x10}


def test_dense_fp16_known_bytes():
    weights = {(0, 0): 1, (0, 1): -1, (3, 63): 1, (1, 64): -1, (4, 2): 1}
    payload = FP16.pack(sparse((5, 65), weights))
    assert payload.size == 2 * 2 * 512
    assert set_bytes(payload) == {1: 0x3C, 3: 0xBC, 511: 0x3C, 641: 0xBC, 1029: 0x3C}


def test_dense_fp16_holds_ieee_halves():
    assert FP16.pack(np.array([[1, 0, -1]], np.int8)).view("<f2")[:3].tolist() == [1, 0, -1]


@pytest.mark.parametrize(
    ("layout", "damage"),
    [
        pytest.param(ROW_MAJOR, {9 * 18 + 16: 0b10_00_00}, id="code 10"),
        pytest.param(PLANES, {385: 0x02, 417: 0x02}, id="both planes"),
        pytest.param(FP16, {2693: 0x38}, id="one half"),
        pytest.param(FP16, {2692: 0x01, 2693: 0x3C}, id="just above one"),
    ],
)
def test_an_unwritten_code_is_refused_with_its_place(layout, damage):
    shape = Shape(10, 70)
    payload = layout.pack(np.zeros(shape, np.int8))
    payload[list(damage)] = list(damage.values())
    with pytest.raises(UserError, match="row 9, column 66"):
        layout.unpack(payload, shape)


@every_layout
@settings(max_examples=40)
@given(matrices())
def test_unpacking_returns_the_matrix(layout, matrix):
    assert np.array_equal(layout.unpack(layout.pack(matrix), Shape(*matrix.shape)), matrix)


@every_layout
@settings(max_examples=20)
@given(matrices())
def test_each_tile_packs_as_it_would_alone(layout, matrix):
    tiles = np.split(matrix, range(layout.tile_rows, len(matrix), layout.tile_rows))
    assert np.array_equal(layout.pack(matrix), np.concatenate([layout.pack(t) for t in tiles]))


@every_layout
@pytest.mark.parametrize("shape", [(16, 128), (9, 70)])
def test_the_order_in_memory_does_not_matter(layout, shape):
    matrix = np.random.default_rng(0).integers(-1, 2, shape, np.int8)
    for same in (np.asfortranarray(matrix), np.repeat(matrix, 2, axis=1)[:, ::2]):
        assert np.array_equal(layout.pack(same), layout.pack(matrix))
