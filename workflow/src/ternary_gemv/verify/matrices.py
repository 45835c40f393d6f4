"""The sweep's matrices on the disk, with their activations and right products."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from ternary_gemv.base.errors import KernelError
from ternary_gemv.base.files import value_digest
from ternary_gemv.base.shapes import Shape
from ternary_gemv.build.catalog import Kernel
from ternary_gemv.build.harness import Request
from ternary_gemv.build.layer import Product, products_of
from ternary_gemv.records.schema import Workload
from ternary_gemv.verify import oracle
from ternary_gemv.verify.cases import Case
from ternary_gemv.verify.chain import chain_start, expect_chain, run_chain
from ternary_gemv.verify.judge import Trial, trial_of
from ternary_gemv.weights.layouts.base import Trits
from ternary_gemv.weights.packed import SUFFIX, read_packed
from ternary_gemv.weights.seeded import SWEEP_SCALE, activations, ternary_matrix

PACKER_PROBLEM = "problem.txt"
"""In a folder of packed files, if their packer failed."""


def packed_file(packed: Path, shape: Shape) -> Path:
    return packed / f"{shape}{SUFFIX}"


@dataclass(frozen=True)
class Matrices:
    folder: Path

    def make(self, shape: Shape, seed: int) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        matrix, x = ternary_matrix(shape, seed), activations(shape.cols, seed)
        np.save(self._file(shape, "npy"), matrix)
        np.save(self._file(shape, "sums.npy"), oracle.row_sums(matrix, x))
        x.tofile(self.x_file(shape))

    def make_chain(self, workload: Workload, seed: int) -> None:
        """After its matrices."""
        products = [
            [(self.matrix(shape), SWEEP_SCALE) for shape in each.matrices]
            for each in products_of(workload)
        ]
        start = chain_start(workload.widths, workload.layers, seed)
        start.tofile(self.x_file(workload))
        np.save(
            self._file(workload, "npy"),
            run_chain(products, start, workload.layers, workload.head_size),
        )

    def _file(self, what: Shape | Workload, suffix: str) -> Path:
        name = what if isinstance(what, Shape) else value_digest(what.model_dump(exclude={"batch"}))
        return self.folder / f"{name}.{suffix}"

    def matrix(self, shape: Shape) -> Trits:
        return np.asarray(np.load(self._file(shape, "npy"), mmap_mode="r"))

    def x_file(self, what: Shape | Workload) -> Path:
        """Shapes with the same columns have the same x."""
        return self._file(what, "x")

    def _sums(self, shape: Shape, block_cols: int) -> oracle.Sums:
        if block_cols:
            return _block_sums(self, shape, block_cols)
        return oracle.Sums(*np.load(self._file(shape, "sums.npy")))

    def expectation(self, kernel: Kernel, what: Product | Workload) -> oracle.Expectation:
        """Of a product by itself, or of the end of a chain."""
        if isinstance(what, Workload):
            return expect_chain(np.load(self._file(what, "npy")), kernel.activations)
        sums = (self._sums(shape, kernel.block_cols) for shape in what.matrices)
        first, *rest = (oracle.expect(kernel, each, SWEEP_SCALE) for each in sums)
        if what.gated:
            return oracle.gate(first, rest[0] if rest else None)
        return oracle.Expectation(*np.concatenate([first, *rest], axis=1))

    def trials(self, kernel: Kernel, packed: Path, shapes: list[Shape]) -> Iterator[Trial]:
        if (packed / PACKER_PROBLEM).exists():
            raise KernelError((packed / PACKER_PROBLEM).read_text(encoding="utf-8"))
        for shape in (shape for shape in shapes if not kernel.refusal(shape.cols)):
            x = np.fromfile(self.x_file(shape), np.float32)
            request = Request(read_packed(packed_file(packed, shape)), x)
            yield Trial(f"sweep {shape}", request, self.expectation(kernel, Product((shape,))))


@cache
def _block_sums(matrices: Matrices, shape: Shape, block_cols: int) -> oracle.Sums:
    x = np.fromfile(matrices.x_file(shape), np.float32)
    return oracle.row_sums(matrices.matrix(shape), x, block_cols)


def checkpoint_trials(kernel: Kernel, folder: Path, seed: int) -> Iterator[Trial]:
    layout = kernel.load_layout()
    for stored in map(np.load, sorted(folder.glob("*.npz"))):
        weights, name, scale = stored["weights"], str(stored["name"]), float(stored["scale"])
        scales, cols = stored["scales"], weights.shape[1]
        # Row scales are the library's work, and a baseline is checked on the trits alone.
        has_groups = scales.shape[1] > 1 and layout.holds(cols // scales.shape[1])
        x = activations(cols, seed)
        case = Case(name, weights, x, scale, scales=scales if has_groups else None)
        if not kernel.refusal(cols):
            yield trial_of(kernel, layout, case, guarded_sides=1)
