import json

import numpy as np
import pytest

from support.checkpoint_writers import NAME, WRITERS, random_trits, write_safetensors
from ternary_gemv.base.errors import UserError
from ternary_gemv.cli.inspect import inspect
from ternary_gemv.cli.pack import pack
from ternary_gemv.weights.layouts import built_in_layouts
from ternary_gemv.weights.packed import read_packed

TRITS = random_trits(8, 256)


def packed_by_name(folder):
    index = json.loads((folder / "index.json").read_text())
    return {name: read_packed(folder / entry["file"]) for name, entry in index["tensors"].items()}


def test_inspect_lists_shapes_then_scales_and_zeros(tmp_path, capsys):
    inspect(WRITERS["i2_s"](tmp_path, {NAME: np.tile(np.int8([0, 1, 1, -1]), (2, 64))}, 0.5))
    rows = [line.split()[1:3] for line in capsys.readouterr().out.splitlines() if NAME in line]
    assert rows == [["2x256"], ["0.5", "25.0%"]]


def test_pack_keeps_any_tensor_name_inside_the_folder(tmp_path):
    names = [NAME, "../up.weight", "up.weight", "UP.weight", "-rf $(x)"]
    model = WRITERS["float16"](tmp_path / "in", dict.fromkeys(names, TRITS), 0.5)
    pack(model, kernel="sve_dot_2bit", output=tmp_path / "out")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out"]
    assert len({path.name.lower() for path in tmp_path.glob("out/*.tgv")}) == len(names)
    for name in names:
        packed = packed_by_name(tmp_path / "out")[name]
        trits = built_in_layouts()[packed.layout].unpack(packed.payload, packed.shape)
        np.testing.assert_array_equal(packed.scale * trits, 0.5 * TRITS)


def test_pack_repeats_itself_but_never_replaces_another_output(tmp_path):
    model, output = WRITERS["tq2_0"](tmp_path, {NAME: TRITS}, 1), tmp_path / "out"
    output.mkdir()
    pack(model, kernel="scalar", output=output)
    before = {path: path.read_bytes() for path in output.iterdir()}
    pack(model, kernel="scalar", output=output)
    for other in ({NAME: -TRITS}, {"b.weight": TRITS}):
        with pytest.raises(UserError, match="already holds"):
            pack(WRITERS["tq2_0"](tmp_path, other, 1), kernel="scalar", output=output)
    assert {path: path.read_bytes() for path in output.iterdir()} == before


def test_a_failed_pack_leaves_nothing(tmp_path):
    model = write_safetensors(tmp_path / "in", {"a": np.ones((1, 1)), "b": np.float32([[np.inf]])})
    with pytest.raises(UserError, match="is inf"):
        pack(model, kernel="scalar", output=tmp_path / "new/out")
    assert list(tmp_path.iterdir()) == [model]
