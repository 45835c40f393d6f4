"""Building the runtime and the harness into test programs, and running the `time` command."""

import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from support import ROOT, require
from ternary_gemv.base.shapes import Shape
from ternary_gemv.build.catalog import read_catalog
from ternary_gemv.build.layer import Product, layer_text, named_by, products_of
from ternary_gemv.experiment.workloads import single
from ternary_gemv.records.raw import read_record
from ternary_gemv.records.schema import Sample
from ternary_gemv.verify.matrices import Matrices
from ternary_gemv.weights.packed import pack, write_packed
from ternary_gemv.weights.seeded import SWEEP_SCALE

SCALAR = read_catalog(ROOT)["scalar"]
KERNELS = ROOT / "kernels"
RUNTIME = sorted(KERNELS.glob("runtime/*.c"))
HARNESS = [*RUNTIME, *sorted(KERNELS.glob("harness/*.c"))]
WITH_SCALAR = [KERNELS / "scalar.c", "-Wl,--defsym=tgv_under_test=tgv_scalar"]
OBJECTS = tempfile.TemporaryDirectory()


@cache
def _object(source, *command):
    """Most programs differ from the last in one file."""
    built = Path(tempfile.mkdtemp(dir=OBJECTS.name), "part.o")
    subprocess.run([*command, "-c", source, "-o", built], check=True)
    return built


def c_program(folder, *sources, flags=(), compiler="cc"):
    require(shutil.which(compiler), "needs a host compiler")
    folder.mkdir(exist_ok=True)
    includes = [f"-I{KERNELS / name}" for name in ("runtime", "harness", "include")]
    command = [compiler, "-O1", "-pthread", "-D_GNU_SOURCE", *includes]
    command += [flag for flag in flags if not flag.startswith("-Wl")]
    parts = [_object(each, *command) if each in HARNESS else each for each in sources]
    command += [*(flag for flag in flags if flag.startswith("-Wl")), *parts, "-lm", "-o", "main"]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "main"


def sanitised(binary, *arguments, cwd=None):
    # ThreadSanitizer cannot map its shadow under the widest address randomisation.
    command = ["setarch", "--addr-no-randomize", binary, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd or binary.parent, capture_output=True, text=True, timeout=300
    )


def time_arguments(
    folder, threads=2, copies=5, shape=(30, 50), stack=1, chain=None, spoiled_row=None, patience=100
):
    """Two layers of one product, or the layers of a `chain`."""
    workload, matrices = chain or single(Shape(*shape)), Matrices(folder)
    products = products_of(chain) if chain else [Product((Shape(*shape),) * stack)]
    for each in {each for product in products for each in product.matrices}:
        matrices.make(each, 0)
        write_packed(
            folder / str(each), pack(SCALAR.load_layout(), matrices.matrix(each), SWEEP_SCALE)
        )
    checked = {f"l.{p}": product for p, product in enumerate(products)}
    if chain:
        matrices.make_chain(chain, 0)
        checked["l"] = chain
    for name, what in checked.items():
        shutil.copy(
            matrices.x_file(what if what is chain else what.matrices[0]), folder / f"{name}.x"
        )
        expected = np.column_stack(matrices.expectation(SCALAR, what))
        if spoiled_row is not None:
            expected[spoiled_row, 0] += 1
        expected.tofile(folder / f"{name}.expected")
    (folder / "layer").write_text(
        layer_text("l", products, workload.head_size, named_by(products, str))
    )
    ring = [chain.layers, 1] if chain else [2, copies]
    return list(map(str, ["time", "out", patience, 100, threads, "-", "-", "layer", *ring]))


def sample_of(harness, folder, events=(), **options):
    command = [*harness.launcher, harness.binary, *time_arguments(folder, **options), *events]
    subprocess.run(command, cwd=folder, check=True)
    return read_record(folder / "out", Sample)
