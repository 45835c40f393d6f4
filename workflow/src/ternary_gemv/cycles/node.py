"""Extends one core's cycles to a node, with the library's own shares and its own traced steps."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from ternary_gemv.base.errors import UserError
from ternary_gemv.base.shapes import Shape
from ternary_gemv.build.catalog import Kernel
from ternary_gemv.build.harness import Harness
from ternary_gemv.build.toolchain import Toolchain
from ternary_gemv.cycles import mca
from ternary_gemv.cycles.core import CoreModel
from ternary_gemv.cycles.trace import marked_streams
from ternary_gemv.records.machine import Level, Machine
from ternary_gemv.records.schema import Cell, Modelled, ModelledCell

WEIGHTS_PREFETCH = "prfm pldl2keep"


class Source(NamedTuple):
    name: Level
    core_bytes_per_s: float
    group_bytes_per_s: float


class Share(NamedTuple):
    """One thread's part of one product."""

    group: int
    bytes: float
    cycles: float


class Step(NamedTuple):
    shares: Sequence[Share]
    other_cycles: float
    """Preparation, and all else that the fullest thread runs beside its kernel."""
    requested_bytes: int
    """What a thread with enough weights prefetches before the barrier."""


def _fullest_group(shares: Sequence[Share]) -> float:
    totals = dict.fromkeys((share.group for share in shares), 0.0)
    for share in shares:
        totals[share.group] += share.bytes
    return max(totals.values())


def _source(machine: Machine, cell: Cell, steps: Sequence[Step]) -> Source:
    """Where the weights come from. A token pass has no spare copies, so a small one is cached."""
    if cell.cache == "hot" or cell.workload.kind == "token_pass":
        by_thread = zip(*(step.shares for step in steps), strict=True)
        owned = [cell.workload.layers * sum(share.bytes for share in own) for own in by_thread]
        for name, (size, cores), core, group in machine.caches:
            if max(sum(owned[n : n + cores]) for n in range(0, len(owned), cores)) <= size:
                return Source(name, core * machine.clock_hz, group * machine.clock_hz)
    return Source("memory", machine.memory_bytes_per_s_core, machine.memory_bytes_per_s_group)


def _core_and_load(machine: Machine, level: Source, shares: Sequence[Share]) -> tuple[float, float]:
    by_group = _fullest_group(shares) / level.group_bytes_per_s
    by_thread = max(share.bytes for share in shares) / level.core_bytes_per_s
    return max(share.cycles for share in shares) / machine.clock_hz, max(by_group, by_thread)


def _stream_seconds(machine: Machine, level: Source, step: Step) -> float:
    """Prefetched bytes cost their core time. Nothing else overlaps."""
    if level.name != "memory":
        return max(_core_and_load(machine, level, step.shares))
    members = Counter(share.group for share in step.shares)
    in_a_barrier = level.group_bytes_per_s * machine.barrier_seconds * (len(step.shares) > 1)
    ahead, rest = [0.0], []
    for group, size, cycles in step.shares:
        fetched = min(size, step.requested_bytes, in_a_barrier / members[group])
        ahead.append(cycles * fetched / size if size else 0)
        rest.append(Share(group, size - fetched, cycles - ahead[-1]))
    start = machine.prefetched_start_seconds if any(ahead) else machine.stream_start_seconds
    return start + max(ahead) / machine.clock_hz + max(_core_and_load(machine, level, rest))


def model_cell(
    machine: Machine, cell: Cell, steps: Sequence[Step], core_cycles: float
) -> ModelledCell:
    """docs/model.md has the rule. `core_cycles` are one core's, for one whole layer."""
    level, work = _source(machine, cell, steps), cell.workload
    products = work.layers * len(steps)
    limits = [_core_and_load(machine, level, step.shares) for step in steps]
    prepare = work.layers * sum(step.other_cycles for step in steps) / machine.clock_hz
    stream = work.layers * sum(_stream_seconds(machine, level, step) for step in steps)
    wait = machine.barrier_seconds + machine.exchange_seconds * work.is_chain
    barriers = products * wait * (cell.threads > 1)
    seconds = prepare + stream + barriers
    in_an_engine = work.layers * sum(map(max, limits)) + products * machine.engine_seconds_a_product
    members = Counter(share.group for share in steps[0].shares).values()
    return ModelledCell(
        cell=cell,
        bytes=work.layers * round(sum(share.bytes for step in steps for share in step.shares)),
        weights_per_cycle=work.multiplications / work.layers / core_cycles,
        seconds=seconds,
        prepare_seconds=prepare,
        stream_seconds=stream,
        barrier_seconds=barriers,
        core_seconds=work.layers * sum(core for core, _ in limits),
        load_seconds=work.layers * sum(load for _, load in limits),
        limit_bytes_per_s=sum(
            min(n * level.core_bytes_per_s, level.group_bytes_per_s) for n in members
        ),
        level=level.name,
        slowest_seconds=max(seconds, in_an_engine) if work.is_chain else None,
    )


def model_cells(
    machine: Machine, kernel: Kernel, harness: Harness, tools: Toolchain, cells: Sequence[Cell]
) -> tuple[Modelled, CoreModel]:
    layout, size = kernel.load_layout(), machine.cores_per_group
    asked = sorted(
        dict.fromkeys((cell.threads, cell.workload) for cell in cells), key=lambda a: a[0]
    )
    for threads in (asked[0][0], asked[-1][0]):
        if not 1 <= threads <= machine.cores:
            raise UserError(f"the {machine.name} runs 1 to {machine.cores} threads, not {threads}")
    nodes = {n: f"{n * size}-{(n + 1) * size - 1}" for n in range(machine.groups)}
    placements, streams = marked_streams(
        harness,
        tools["llvm-objdump"].path,
        lambda logging: logging.place(nodes, f"0-{machine.cores - 1}", layout, asked),
    )
    traced = zip(streams, mca.cycles(mca.mca_for(tools, machine), streams), strict=True)
    pieces: dict[int, set[Shape]] = defaultdict(set)
    for (_, work), placed in zip(asked, placements, strict=True):
        for shape, step in zip(work.products, placed.steps, strict=True):
            heights = (shape.rows, *(rows for own in step.pieces for rows in own))
            pieces[work.batch] |= {Shape(rows, shape.cols) for rows in heights}
    cores = {n: CoreModel(kernel, harness, tools, machine, pieces[n], n) for n in sorted(pieces)}
    payload_bytes = cache(layout.payload_bytes)

    @cache
    def share(group: int, batch: int, *own: Shape) -> Share:
        return Share(group, sum(map(payload_bytes, own)), sum(map(cores[batch].run_cycles, own)))

    layers = {}
    for (threads, work), placed in zip(asked, placements, strict=True):
        core, steps = cores[work.batch], []
        for (_, cols), step, (stream, cycles) in zip(
            work.products, placed.steps, traced, strict=False
        ):
            by_thread = zip(placed.groups, step.pieces, strict=True)
            shares = [
                share(group, work.batch, *(Shape(rows, cols) for rows in own))
                for group, own in by_thread
            ]
            requested = placed.line_bytes * sum(
                line.startswith(WEIGHTS_PREFETCH) for line in stream
            )
            steps.append(
                Step(shares, core.prepare_cycles(cols) + cycles / step.traced_share, requested)
            )
        alone = sum(
            core.prepare_cycles(shape.cols) + core.run_cycles(shape) for shape in work.products
        )
        layers[threads, work] = steps, alone
    core = cores[min(cores)]
    modelled = Modelled(
        cells=[model_cell(machine, cell, *layers[cell.threads, cell.workload]) for cell in cells],
        instructions_per_weight=core.instructions_per_weight(),
    )
    return modelled, core
