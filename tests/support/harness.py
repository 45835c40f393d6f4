"""Building the harness into test programs, and running its `time` command."""

import shutil
import subprocess

import numpy as np

from support import ROOT, require
from ternary_gemv.base.shapes import Shape
from ternary_gemv.build.catalog import read_catalog
from ternary_gemv.records.raw import read_record
from ternary_gemv.records.schema import Sample
from ternary_gemv.verify import oracle
from ternary_gemv.weights.packed import pack, write_packed
from ternary_gemv.weights.seeded import activations, ternary_matrix

SCALAR = read_catalog(ROOT)["scalar"]
HARNESS = ROOT / "kernels/harness"


def host_program(folder, text, *sources, flags=(), compiler="cc"):
    require(shutil.which(compiler), "needs a host compiler")
    (folder / "main.c").write_text(text)
    includes = [f"-I{HARNESS}", f"-I{ROOT / 'kernels/include'}", "-D_GNU_SOURCE"]
    command = [compiler, "-O1", "-pthread", *flags, *includes, "main.c", *sources, "-o", "main"]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "main"


def time_arguments(folder, threads=2, copies=5, stack=1, spoiled_row=None, shape=(30, 50)):
    shape = Shape(*shape)
    matrix, x = ternary_matrix(shape, 0), activations(shape.cols, 0)
    write_packed(folder / "w", pack(SCALAR.load_layout(), matrix))
    x.tofile(folder / "x")
    expected = np.column_stack(oracle.expect(SCALAR, oracle.row_sums(matrix, x), 1))
    if spoiled_row is not None:
        expected[spoiled_row, 0] += 1
    expected.tofile(folder / "e")
    return list(map(str, ["time", "out", 100, 100, threads, 2, copies, "w", "x", "e", stack]))


def sample_of(harness, folder, env=None, **options):
    command = [*harness.launcher, harness.binary, *time_arguments(folder, **options)]
    subprocess.run(command, cwd=folder, env=env, check=True)
    return read_record(folder / "out", Sample)
