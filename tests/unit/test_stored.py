"""Files as released versions wrote them. Never regenerate these: add a folder for a new format."""

import csv

import numpy as np
import pytest

from support import ROOT
from ternary_gemv.analysis.study import read_study
from ternary_gemv.analysis.tables import save_tables
from ternary_gemv.records.results import read_results
from ternary_gemv.weights.layouts import built_in_layouts
from ternary_gemv.weights.packed import read_packed

FORMAT_1 = ROOT / "tests/stored/format-1"


@pytest.mark.parametrize("path", sorted(FORMAT_1.glob("packed/*.tgv")), ids=lambda path: path.stem)
def test_packed_files_open_and_layouts_keep_their_bytes(path):
    matrix, layout = np.load(path.with_name("matrix.npy")), built_in_layouts()[path.stem]
    packed = read_packed(path).checked_for(layout)
    assert packed.scale == 0.75
    assert np.array_equal(layout.unpack(packed.payload, packed.shape), matrix)
    assert np.array_equal(layout.pack(matrix), packed.payload)


def test_raw_results_open_whole(tmp_path):
    experiment = read_results(FORMAT_1 / "raw")
    assert len(experiment.processes) == len(list(FORMAT_1.glob("raw/samples/*/*-*.json"))) == 4
    assert len(experiment.probes) == 1
    save_tables(read_study(FORMAT_1 / "raw"), tmp_path)
    with (tmp_path / "summary.csv").open(newline="") as stream:
        rows = {(row["kernel"], row["rows"], row["basis"]) for row in csv.DictReader(stream)}
    assert rows == {("sve_dot_base3", "70", "modelled"), ("sve_dot_base3", "130", "emulated")}
