"""Turns the settings of passing kernels into timed cells: their keys, inputs and likely cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import NamedTuple

from ternary_gemv.base.files import file_digest, value_digest
from ternary_gemv.build.catalog import Kernel
from ternary_gemv.experiment.workloads import stored_products
from ternary_gemv.machines import host
from ternary_gemv.machines.capacity import Capacity, capacity_of
from ternary_gemv.records.schema import (
    Basis,
    Cell,
    KernelRecord,
    Machine,
    Setting,
    Skipped,
    TimedCell,
)
from ternary_gemv.verify.matrices import packed_file
from ternary_gemv.weights.layouts.base import Layout

# A cache that does not evict the oldest line can keep 1/8 of such a ring at the most.
RING_IN_CACHES = 8
EMULATED_COPIES = 3
LINE_BYTES = 256

SAMPLE_MICROSECONDS = 4000
EMULATED_SAMPLE_MICROSECONDS = 200

# Guesses for a compute node, on the slow side. They size time limits and are no results.
PROCESS_SECONDS = 0.25
FILE_BYTES_PER_S = 4e8
FILL_BYTES_PER_S_THREAD = 1e9
FILLING_THREADS = 12
UNMODELLED_WEIGHTS_PER_S = 1e8
PASSES_OF_A_SLOW_CELL = 2


@dataclass(frozen=True)
class Entrant:
    """A build, with the files that timing it takes."""

    kernel: Kernel
    record: KernelRecord
    binary: Path
    packed: Path

    @cached_property
    def layout(self) -> Layout:
        return self.kernel.load_layout()


class Task(NamedTuple):
    entrant: Entrant
    setting: Setting
    timed: TimedCell
    expected_seconds: float
    """For one process."""


def sample_microseconds(basis: Basis) -> int:
    return EMULATED_SAMPLE_MICROSECONDS if basis == "emulated" else SAMPLE_MICROSECONDS


def copies_for(cell: Cell, pass_bytes: int, capacity: Capacity) -> int:
    """A token pass has every layer at its own address, and like a real model no spare copy."""
    if cell.cache == "hot" or cell.workload.kind == "token_pass":
        return 1
    ring_bytes = RING_IN_CACHES * capacity.cache_bytes(cell.threads)
    return -(-ring_bytes // max(pass_bytes, LINE_BYTES))


@cache
def _digest(path: Path) -> str:
    return file_digest(path)


def _task(entrant: Entrant, setting: Setting, machine: Machine | None, seed: int) -> Task | str:
    """The task, or the reason why there can be none."""
    kernel, record, layout = entrant.kernel, entrant.record, entrant.layout
    cell, (basis, work, threads, _) = setting.cell(record.kernel, record.compiler), setting
    capacity = capacity_of(machine, threads) if machine else host.capacity()
    stored = stored_products(work)
    if any(stack > 1 and shape.rows % layout.tile_rows for shape, stack in stored):
        return f"the ladder's large matrices need tiles that divide {stored[0][0].rows} rows"
    file_bytes = sum(layout.payload_bytes(shape) for shape, _ in stored)
    pass_bytes = work.layers * sum(map(layout.payload_bytes, work.products))
    copies = copies_for(cell, pass_bytes, capacity)
    copies = min(copies, EMULATED_COPIES) if basis == "emulated" else copies
    if copies * pass_bytes + file_bytes > capacity.memory_bytes:
        return f"its {copies * pass_bytes / 2**30:.1f} GiB do not fit in its threads' memory"

    key = value_digest(
        record.build.binary_digest,
        cell.model_dump(mode="json"),
        [_digest(packed_file(entrant.packed, shape)) for shape, _ in stored],
        [copies, seed, sample_microseconds(basis), basis],
        [kernel.activations, kernel.error_bound.model_dump()],
        None if machine else host.identity(),
    )
    modelled = (entry.seconds for entry in record.modelled.cells if entry.cell == cell)
    pass_seconds = next(modelled, work.weights / UNMODELLED_WEIGHTS_PER_S)
    expected = (
        PROCESS_SECONDS
        + file_bytes / FILE_BYTES_PER_S
        + copies * pass_bytes / (FILL_BYTES_PER_S_THREAD * min(cell.threads, FILLING_THREADS))
        + (copies + PASSES_OF_A_SLOW_CELL) * pass_seconds
    )
    timed = TimedCell(key=key, cell=cell, copies=copies, build=record.build, basis=basis)
    return Task(entrant, setting, timed, expected)


def tasks_of(
    entrants: Sequence[Entrant], settings: Sequence[Setting], machine: Machine | None, seed: int
) -> tuple[list[Task], list[Skipped]]:
    """Setting by setting, so that the kernels to be compared stand together."""
    tasks, skipped = [], []
    for setting, entrant in product(settings, (e for e in entrants if not e.record.problem)):
        outcome = _task(entrant, setting, machine, seed)
        if isinstance(outcome, Task):
            tasks.append(outcome)
        else:
            what = f"{entrant.kernel.name} on {setting.workload.name}, {setting.cache}"
            skipped.append(Skipped(what=what, reason=outcome))
    return tasks, list(dict.fromkeys(skipped))
