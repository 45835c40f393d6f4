"""Extends one core's cycles to a node, with the harness's own partition of the rows."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Literal, NamedTuple

from ternary_gemv.base.errors import UserError
from ternary_gemv.base.shapes import Shape
from ternary_gemv.build.catalog import Kernel
from ternary_gemv.build.harness import Harness
from ternary_gemv.build.toolchain import Toolchain
from ternary_gemv.cycles.core import CoreModel
from ternary_gemv.records.schema import Cell, Machine, Modelled, ModelledCell
from ternary_gemv.weights.layouts.base import Layout


class Level(NamedTuple):
    name: Literal["L1", "L2", "memory"]
    core_bytes_per_s: float
    group_bytes_per_s: float


class Share(NamedTuple):
    """One thread's part of one product."""

    group: int
    bytes: int
    cycles: float


def _fullest_group(shares: Sequence[Share]) -> int:
    totals: Counter[int] = Counter()
    for share in shares:
        totals[share.group] += share.bytes
    return max(totals.values())


def _level(machine: Machine, cell: Cell, products: Sequence[Sequence[Share]]) -> Level:
    """Where the weights come from. A token pass has no spare copies, so a small one stays in L2."""
    if cell.cache == "hot" or cell.workload.kind == "token_pass":
        layers, clock = cell.workload.layers, machine.clock_hz
        by_thread = (sum(share.bytes for share in own) for own in zip(*products, strict=True))
        if layers * max(by_thread) <= machine.l1_bytes:
            core = machine.l1_bytes_per_cycle_core * clock
            return Level("L1", core, core * machine.cores_per_group)
        everything = [share for shares in products for share in shares]
        if layers * _fullest_group(everything) <= machine.l2_bytes_per_group:
            core, group = machine.l2_bytes_per_cycle_core, machine.l2_bytes_per_cycle_group
            return Level("L2", core * clock, group * clock)
    return Level("memory", machine.memory_bytes_per_s_core, machine.memory_bytes_per_s_group)


def model_cell(
    machine: Machine, cell: Cell, core: CoreModel, products: Sequence[Sequence[Share]]
) -> ModelledCell:
    """Each product takes preparation + max(core time, load time) + a barrier, with no overlap."""
    level, work = _level(machine, cell, products), cell.workload
    core_seconds = [max(share.cycles for share in shares) / machine.clock_hz for shares in products]
    load_seconds = [
        max(
            _fullest_group(shares) / level.group_bytes_per_s,
            max(share.bytes for share in shares) / level.core_bytes_per_s,
        )
        for shares in products
    ]
    prepare_cycles = work.layers * sum(core.prepare_cycles(shape.cols) for shape in work.products)
    run_cycles = work.layers * sum(map(core.run_cycles, work.products))
    prepare = prepare_cycles / machine.clock_hz
    stream = work.layers * sum(map(max, core_seconds, load_seconds))
    barriers = work.layers * len(products) * machine.barrier_seconds * (cell.threads > 1)
    members = Counter(share.group for share in products[0]).values()
    return ModelledCell(
        cell=cell,
        bytes=work.layers * sum(share.bytes for shares in products for share in shares),
        weights_per_cycle=work.weights / (prepare_cycles + run_cycles),
        seconds=prepare + stream + barriers,
        prepare_seconds=prepare,
        stream_seconds=stream,
        barrier_seconds=barriers,
        core_seconds=work.layers * sum(core_seconds),
        load_seconds=work.layers * sum(load_seconds),
        limit_bytes_per_s=sum(
            min(n * level.core_bytes_per_s, level.group_bytes_per_s) for n in members
        ),
        level=level.name,
    )


def _partition(
    machine: Machine, harness: Harness, layout: Layout, threads: int, shapes: Sequence[Shape]
) -> dict[Shape, list[tuple[int, Shape]]]:
    """For each shape, each thread's group and its part of the matrix."""
    size, cores = machine.cores_per_group, machine.cores
    if not 1 <= threads <= cores:
        raise UserError(f"the {machine.name} runs 1 to {cores} threads, not {threads}")
    nodes = {n: f"{n * size}-{(n + 1) * size - 1}" for n in range(machine.groups)}
    counts = [-(-shape.rows // layout.tile_rows) for shape in shapes]
    placed = harness.place(nodes, f"0-{cores - 1}", threads, counts)
    parts = {}
    for shape, tiles in zip(shapes, placed.tiles, strict=True):
        edges = pairwise(min(tile * layout.tile_rows, shape.rows) for tile in tiles)
        own = (Shape(end - first, shape.cols) for first, end in edges)
        parts[shape] = list(zip(placed.groups, own, strict=True))
    return parts


def model_cells(
    machine: Machine, kernel: Kernel, harness: Harness, tools: Toolchain, cells: Sequence[Cell]
) -> Modelled:
    layout = kernel.load_layout()
    shapes = sorted({shape for cell in cells for shape in cell.workload.products})
    parts = {
        threads: _partition(machine, harness, layout, threads, shapes)
        for threads in {cell.threads for cell in cells}
    }
    own = {part for each in parts.values() for shares in each.values() for _, part in shares}
    core = CoreModel(kernel, harness, tools, {*shapes, *own})
    cost = cache(lambda part: (layout.payload_bytes(part), core.run_cycles(part)))
    modelled = []
    for cell in cells:
        products = [
            [Share(group, *cost(part)) for group, part in parts[cell.threads][shape]]
            for shape in cell.workload.products
        ]
        modelled.append(model_cell(machine, cell, core, products))
    return Modelled(cells=modelled, instructions_per_weight=core.instructions_per_weight())
