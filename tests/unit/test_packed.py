import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ternary_gemv.base.errors import UserError
from ternary_gemv.base.shapes import Shape
from ternary_gemv.weights.layouts import built_in_layouts
from ternary_gemv.weights.packed import HEADER, pack, read_packed, write_packed
from ternary_gemv.weights.seeded import ZERO_SHARE, activations, ternary_matrix

LAYOUTS = built_in_layouts()
every_layout = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
shapes = st.builds(Shape, st.integers(1, 200), st.integers(1, 300))


@every_layout
@settings(max_examples=30)
@given(shape=shapes, seed=st.integers(0, 99))
def test_a_file_gives_back_its_matrix(tmp_path, layout, shape, seed):
    matrix = ternary_matrix(shape, seed)
    write_packed(tmp_path / "w.tgv", pack(layout, matrix, 0.3))
    packed = read_packed(tmp_path / "w.tgv").checked_for(layout)
    assert packed.scale == np.float32(0.3)
    assert np.array_equal(layout.unpack(packed.payload, packed.shape), matrix)


@every_layout
@settings(max_examples=20)
@given(shape=shapes)
def test_tiles_are_self_contained(layout, shape):
    matrix = ternary_matrix(shape, 0)
    edges, rows = pack(layout, matrix).edge_tiles()
    assert rows[0] == 0
    assert rows[-1] == shape.rows - 1
    assert np.array_equal(edges.payload, layout.pack(matrix[rows]))


@every_layout
def test_memory_order_and_type_do_not_matter(layout):
    matrix = ternary_matrix(Shape(130, 70), 0)
    for variant in (np.asfortranarray(matrix), matrix.astype(">f4"), matrix.astype(np.int64)):
        assert np.array_equal(layout.pack(variant), layout.pack(matrix))


@pytest.mark.parametrize("value", [np.int8(2), np.int8(-128), np.uint8(255), 257, 0.5, np.nan])
def test_a_weight_that_is_not_ternary_is_refused_by_place(value):
    matrix = np.zeros((3, 4), np.asarray(value).dtype)
    matrix[2, 1] = value
    with pytest.raises(UserError, match=f"row 2, column 1 is {value}"):
        LAYOUTS["dot_base3"].pack(matrix)


@given(data=st.data())
def test_a_damaged_file_is_refused_or_keeps_its_weights(tmp_path, data):
    layout, path = LAYOUTS["dot_2bit"], tmp_path / "w.tgv"
    original = pack(layout, ternary_matrix(Shape(70, 32), 0))
    write_packed(path, original)
    content = bytearray(path.read_bytes())
    place = data.draw(st.integers(0, 70) | st.integers(0, len(content) - 1))
    content[place] ^= data.draw(st.integers(1, 255))
    path.write_bytes(content[: data.draw(st.none() | st.integers(0, len(content) - 1))])
    try:
        packed = read_packed(path).checked_for(layout)
    except UserError:
        return
    assert place < HEADER.size
    assert np.array_equal(packed.payload, original.payload)


def test_a_later_format_version_is_named(tmp_path):
    write_packed(tmp_path / "w.tgv", pack(LAYOUTS["dot_2bit"], np.ones((1, 1))))
    content = bytearray((tmp_path / "w.tgv").read_bytes())
    content[8] = 2
    (tmp_path / "w.tgv").write_bytes(content)
    with pytest.raises(UserError, match="format version 2"):
        read_packed(tmp_path / "w.tgv")


def test_seeded_inputs_resemble_the_model():
    matrix = ternary_matrix(Shape(1000, 1100), 0)
    assert np.mean(matrix == 0) == pytest.approx(ZERO_SHARE, abs=0.002)
    assert matrix.mean() == pytest.approx(0, abs=0.003)
    assert not np.array_equal(matrix, ternary_matrix(Shape(1000, 1100), 1))
    assert np.sum(np.abs(activations(2560, 0)) >= 20) == 10
    assert np.abs(activations(2560, 0, outliers=False)).max() < 6
