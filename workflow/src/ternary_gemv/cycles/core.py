"""One core's cycles for any shape, extended linearly from a few traced tiles."""

from collections.abc import Iterable

from ternary_gemv.base.shapes import Shape
from ternary_gemv.build.catalog import Kernel
from ternary_gemv.build.harness import Harness
from ternary_gemv.build.toolchain import Toolchain
from ternary_gemv.cycles import mca
from ternary_gemv.cycles.mix import instruction_mix
from ternary_gemv.cycles.trace import trace
from ternary_gemv.records.machine import Machine
from ternary_gemv.records.schema import InstructionClass
from ternary_gemv.verify.judge import require_right

TRACED_TILES = 3

# Wider matrices are extended from two narrower ones with the same tail of columns.
MOST_TRACED_COLS = 16384
COLUMN_STEP = 4096

MIX_COLS = 2560


class CoreModel:
    """The costs of `shapes` for a whole batch, with operands taken to be in L1."""

    def __init__(
        self,
        kernel: Kernel,
        harness: Harness,
        tools: Toolchain,
        machine: Machine,
        shapes: Iterable[Shape],
        batch: int = 1,
    ) -> None:
        self.kernel, self.layout = kernel, kernel.load_layout()
        self.mca = mca.mca_for(tools, machine)
        self._mix_cols = kernel.nearest_cols(MIX_COLS)
        for_mix = (Shape(n * self.layout.tile_rows, self._mix_cols) for n in (1, TRACED_TILES))
        traced = sorted(
            {
                Shape(rows, cols)
                for shape in (*shapes, *for_mix)
                for rows in self._row_blend(shape.rows)
                for cols in self._column_blend(shape.cols)
            }
        )
        trials = require_right(kernel, harness, traced, batch)
        streams = trace(harness, tools["llvm-objdump"].path, [trial.request for trial in trials])
        self._prepare = {
            shape.cols: tuple(s) for shape, s in zip(traced, streams[::2], strict=True)
        }
        self._run = dict(zip(traced, map(tuple, streams[1::2]), strict=True))
        kept = [*self._prepare.values(), *self._run.values()]
        self._cycles = dict(zip(kept, mca.cycles(self.mca, kept), strict=True))

    def _column_blend(self, cols: int) -> dict[int, int]:
        """Traced column counts, with the factors by which their costs add up to that of `cols`."""
        if cols <= MOST_TRACED_COLS:
            return {cols: 1}
        step = self.kernel.nearest_cols(COLUMN_STEP)
        steps, rest = divmod(cols, step)
        return {step + rest: 2 - steps, 2 * step + rest: steps - 1}

    def _row_blend(self, rows: int) -> dict[int, float]:
        """As `_column_blend`. A narrower last tile is costed as a call of its own."""
        tile = self.layout.tile_rows
        tiles, tail = divmod(rows, tile)
        further = (tiles - 1) / (TRACED_TILES - 1)
        blend = {tile: 1 - further, TRACED_TILES * tile: further} if tiles else {}
        blend |= {tail: 1.0} if tail else {}
        return {rows: factor for rows, factor in blend.items() if factor}

    def stream(self, shape: Shape) -> tuple[str, ...]:
        """What `run` executed for the traced piece that counts most towards `shape`."""
        rows = max(self._row_blend(shape.rows))
        return self._run[Shape(rows, max(self._column_blend(shape.cols)))]

    def prepare_cycles(self, cols: int) -> float:
        return sum(n * self._cycles[self._prepare[c]] for c, n in self._column_blend(cols).items())

    def run_cycles(self, shape: Shape) -> float:
        return sum(
            row_factor * col_factor * self._cycles[self._run[Shape(rows, cols)]]
            for rows, row_factor in self._row_blend(shape.rows).items()
            for cols, col_factor in self._column_blend(shape.cols).items()
        )

    def instructions_per_weight(self) -> dict[InstructionClass, float]:
        """Of further tiles, so without preparation and the cost of the call."""
        tile = Shape(self.layout.tile_rows, self._mix_cols)
        mix = instruction_mix(
            self._run[Shape(TRACED_TILES * tile.rows, tile.cols)], self.mca.fuses_movprfx
        )
        mix.subtract(instruction_mix(self._run[tile], self.mca.fuses_movprfx))
        return {name: n / ((TRACED_TILES - 1) * tile.weights) for name, n in sorted(mix.items())}
