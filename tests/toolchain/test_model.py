import re

import numpy as np
import pytest

from support import A64FX, ROOT, TOOLS
from ternary_gemv.base.shapes import Shape
from ternary_gemv.build.harness import Request
from ternary_gemv.config.workspace import Workspace
from ternary_gemv.cycles import mca, node
from ternary_gemv.cycles import trace as trace_module
from ternary_gemv.cycles.core import CoreModel
from ternary_gemv.cycles.mix import instruction_mix
from ternary_gemv.cycles.node import Share, Step, model_cell, model_cells
from ternary_gemv.cycles.trace import marked_addresses, trace
from ternary_gemv.experiment.workloads import MINIATURE, single, token_pass
from ternary_gemv.records.schema import Cell
from ternary_gemv.weights.packed import pack
from ternary_gemv.weights.seeded import activations, ternary_matrix

MCA = mca.mca_for(TOOLS, A64FX)
GRAVITON4 = Workspace(ROOT, ROOT).machine("graviton4")


def cycles_each(body):
    """In the steady state, as the difference between two lengths of the stream."""
    short, long = mca.cycles(MCA, [body * 50, body * 150])
    return (long - short) / (100 * len(body))


@pytest.mark.parametrize(
    ("body", "manual"),
    [
        (["fmla z0.s, p0/m, z1.s, z2.s"], 9),
        ([f"sdot z{n}.s, z30.b, z31.b" for n in range(24)], 0.5),
        ([f"tbl z{n}.b, {{ z30.b }}, z31.b" for n in range(12)], 1),
        (["tbl z0.b, { z0.b }, z31.b"], 6),
    ],
    ids=["dependent FMLA", "independent SDOT", "independent TBL", "dependent TBL"],
)
def test_loops_take_what_the_manual_says(body, manual):
    assert cycles_each(body) == pytest.approx(manual, rel=0.01)


def test_branches_and_calls_can_be_timed():
    stream = ["bl 0x400100 <f>", "blr x2", "adrp x0, 0x480000 <g+0x8>", "b.ne 0x4 <f+0x4>", "ret"]
    assert 0 < mca.cycles(MCA, [stream])[0] < 20


@pytest.mark.parametrize(
    ("stream", "fused"),
    [
        (["movprfx z1, z2", "umulh z1.b, p0/m, z1.b, z3.b"], ["fmul z1.s, z2.s, z3.s"]),
        (["movprfx z1, z2", "asr z1.b, p0/m, z1.b, #2"], ["add z1.s, z2.s, z2.s"]),
        (["movprfx z1, z2", "sdot z1.s, z3.b, z4.b"], None),
        (["movprfx z1, z2", "and z1.b, z1.b, #3"], None),
        (["ldr p1, [x0]", "movprfx z1, z2", "fadd z1.s, p1/m, z1.s, z3.s"], None),
    ],
)
def test_a_prefix_is_fused_only_where_no_cost_or_dependency_is_lost(stream, fused):
    assert mca.fuse_prefixes(MCA, stream) == (fused or stream)


def test_only_blocks_between_marks_are_kept():
    def ran(address, symbol):
        return f"Trace 0: 0x7f00 [00000000/{address:016x}/00000001/00000000] {symbol}"

    mark, loop = ran(0x10, "tgv_trace_mark"), ran(0x20, "run")
    block = ["IN: run", "0x00000020:  d503201f  nop", "0x00000024:  54ffffe1  b.ne #0x20", ""]
    assert marked_addresses([*block, loop, mark, loop, loop, mark, loop]) == [[32, 36, 32, 36]]


@pytest.mark.parametrize("chores", [trace_module.CHORES.pattern, "tgv_dot_run|tgv_crc32"])
def test_what_the_log_leaves_out_changes_no_stream(built, monkeypatch, chores):
    """Not even where the kernel itself calls a function that is taken for a chore."""
    kernel, harness = built("dense_int8")
    request = Request(pack(kernel.load_layout(), ternary_matrix(Shape(70, 99), 0)), np.ones(99))
    streams = []
    for pattern in (chores, "matches nothing"):
        monkeypatch.setattr(trace_module, "CHORES", re.compile(pattern))
        streams.append(trace(harness, TOOLS["llvm-objdump"].path, [request]))
    assert streams[0] == streams[1]


def test_instructions_are_sorted_by_their_work():
    stream = ["ld1b { z0.b }, p0/z, [x0]", "asr z1.b, z0.b, #2", "trn2 p1.b, p1.b, p1.b"]
    stream += ["movprfx z2, z0", "umulh z2.b, p0/m, z2.b, z3.b", "udot z4.s, z2.b, z5.b"]
    stream += ["add x0, x0, #0x40", "b.ne 0x4 <run>"]
    assert instruction_mix(stream, True) == {"load": 1, "unpack": 3, "arithmetic": 1, "other": 2}


@pytest.mark.parametrize("shape", [Shape(557, 1000), Shape(70, 21001)], ids=str)
def test_extending_a_few_tiles_agrees_with_tracing_all(built, shape):
    kernel, harness = built("sve_dot_base3")
    request = Request(
        pack(kernel.load_layout(), ternary_matrix(shape, 0)), activations(shape.cols, 0)
    )
    streams = trace(harness, TOOLS["llvm-objdump"].path, [request])
    prepare, run = mca.cycles(MCA, streams)
    core = CoreModel(kernel, harness, TOOLS, A64FX, [shape])
    assert core.prepare_cycles(shape.cols) == pytest.approx(prepare, rel=0.02)
    assert core.run_cycles(shape) == pytest.approx(run, rel=0.02)
    assert sum(line.startswith("udot") for line in streams[1]) >= shape.weights / 64


def cell(threads, cache, shape):
    return Cell(kernel="k", compiler="gcc", workload=single(shape), threads=threads, cache=cache)


@pytest.mark.parametrize(
    ("threads", "cache", "size", "cycles", "requested", "level", "microseconds"),
    [
        (48, "cold", 228_750, 2000, 0, "memory", 0.5 + 0.6 + 12 + 2.5),
        (48, "cold", 228_750, 40_000, 0, "memory", 0.5 + 0.6 + 20 + 2.5),
        (48, "cold", 228_750, 4800, 19_062.5, "memory", 0.5 + 0.2 + 0.2 + 11 + 2.5),
        (48, "cold", 228_750, 4800, 1 << 20, "memory", 0.5 + 0.2 + 0.5 + 9.5 + 2.5),
        (48, "cold", 228_750, 40_000, 1 << 20, "memory", 0.5 + 0.2 + 20 + 2.5),
        (48, "cold", 30_000, 2000, 1 << 20, "memory", 0.5 + 0.2 + 1 + 2.5),
        (1, "cold", 470_000, 2000, 1 << 20, "memory", 0.5 + 0.6 + 10),
        (1, "hot", 1_280_000, 2000, 0, "L2", 0.5 + 10),
        (12, "hot", 256_000, 2000, 1 << 20, "L2", 0.5 + 3 + 2.5),
        (12, "hot", 64_000, 100, 0, "L1", 0.5 + 0.25 + 2.5),
        (12, "hot", 915_000, 2000, 0, "memory", 0.5 + 0.6 + 48 + 2.5),
    ],
)
def test_the_node_formula(threads, cache, size, cycles, requested, level, microseconds):
    step = Step([Share(thread // 12, size, cycles) for thread in range(threads)], 1000, requested)
    modelled = model_cell(A64FX, cell(threads, cache, Shape(100, 100)), [step], 10_000)
    assert (modelled.level, modelled.weights_per_cycle, modelled.slowest_seconds) == (
        level,
        1,
        None,
    )
    assert modelled.seconds * 1e6 == pytest.approx(microseconds)


@pytest.mark.parametrize(
    ("threads", "mib", "level", "gbytes_per_s"),
    [(1, 2, "L2", 89.6), (1, 3, "L3", 44.8), (96, 2, "L2", 96 * 89.6), (96, 3, "memory", 456)],
)
def test_private_caches_and_an_l3(threads, mib, level, gbytes_per_s):
    step = Step([Share(0, mib << 20, 1)] * threads, 0, 0)
    modelled = model_cell(GRAVITON4, cell(threads, "hot", Shape(100, 100)), [step], 1)
    assert modelled.level == level
    assert modelled.bytes / modelled.load_seconds == pytest.approx(1e9 * gbytes_per_s)


def test_the_machine_file_decides_the_core():
    stream = ["movprfx z1, z2", "umulh z1.b, p0/m, z1.b, z3.b"]
    assert mca.as_timed(neoverse := mca.mca_for(TOOLS, GRAVITON4), stream) == stream
    dots = [f"sdot z{n}.s, z30.b, z31.b" for n in range(24)] * 50
    assert [round(len(dots) / mca.cycles(each, [dots])[0]) for each in (MCA, neoverse)] == [2, 4]


def test_a_token_pass_pays_for_the_exchange_and_has_a_low_end():
    chain = cell(48, "cold", Shape(1, 1)).model_copy(update={"workload": token_pass(MINIATURE)})
    step = Step([Share(thread // 12, 228_750, 2000) for thread in range(48)], 1000, 0)
    modelled = model_cell(A64FX, chain, [step] * 4, 1)
    assert modelled.seconds * 1e6 == pytest.approx(8 * (0.5 + 0.6 + 12 + 2.5 + 1))
    assert modelled.slowest_seconds * 1e6 == pytest.approx(8 * (12 + 10))


def test_the_node_counts_padding_imbalance_and_what_the_library_runs(built, monkeypatch):
    kernel, harness = built("sve_dot_base3")
    layout, shape, steps = kernel.load_layout(), Shape(2560, 2560), []
    monkeypatch.setattr(
        node, "model_cell", lambda *given: steps.append(given[2]) or model_cell(*given)
    )
    plain = cell(48, "cold", shape)
    chain = plain.model_copy(
        update={"workload": token_pass(Workspace(ROOT, ROOT).models()["trilm-2.4b"])}
    )
    modelled, _ = model_cells(A64FX, kernel, harness, TOOLS, [plain, chain])[0].cells
    assert 1 <= modelled.bytes / layout.pack(ternary_matrix(shape, 0)).size < 1.01
    balanced = modelled.bytes / modelled.limit_bytes_per_s
    assert balanced <= modelled.load_seconds < 1.05 * balanced
    (alone,), (_, _, gate_up, _) = steps
    assert 60 * 512 < alone.requested_bytes < gate_up.requested_bytes == 48 << 10
    # The norm stores a vector of 16 floats in no less than a cycle.
    assert gate_up.other_cycles - alone.other_cycles > 2304 / 16
