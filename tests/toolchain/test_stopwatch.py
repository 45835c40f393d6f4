"""The timing itself, against the controlled clock and the recording kernel of stopwatch.c."""

import subprocess
from collections import Counter
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import pytest

from support import A64FX, BUILDER, ROOT, TOOLS, made_once
from support.harness import HARNESS, c_program, sample_of
from ternary_gemv.build.harness import Harness
from ternary_gemv.cycles.trace import marked_streams

ROWS, COLS, LAYERS, COPIES, THREADS = 32, 256, 2, 5, 2
LAYER_BYTES = ROWS * COLS // 4
SAMPLES = 5
PREPARE, ROW = 1e-6, 3e-7
WRAPPED = "-Wl," + ",".join(
    f"--wrap={name}" for name in ("clock_gettime", "clock_getres", "mmap", "fopen")
)
LOAD_HOOKS = [
    "-fsanitize=kernel-address",
    "--param=asan-instrument-writes=0",
    "--param=asan-instrumentation-with-call-threshold=0",
]


class Event(NamedTuple):
    kind: str
    block: int
    value: int


def build(folder, compiler, *flags):
    folder.mkdir(exist_ok=True)
    own = [Path(__file__).with_name("stopwatch.c"), ROOT / "kernels/scalar.c"]
    subprocess.run(
        [compiler, "-O1", "-D_GNU_SOURCE", f"-I{ROOT}/kernels/include", "-c", *own],
        cwd=folder,
        check=True,
    )
    return c_program(
        folder, *HARNESS, "stopwatch.o", "scalar.o", flags=[WRAPPED, *flags], compiler=compiler
    )


@pytest.fixture(scope="module")
def stopwatch(tmp_path_factory):
    return Harness(
        made_once(tmp_path_factory, "stopwatch", lambda folder: build(folder, "cc", *LOAD_HOOKS))
        / "main"
    )


@pytest.fixture(scope="module")
def timed(stopwatch, tmp_path_factory):
    """The sample, and the events between each reading of the clock and the next."""
    folder = tmp_path_factory.mktemp("timed")
    sample = sample_of(stopwatch, folder, threads=THREADS, copies=COPIES, shape=(ROWS, COLS))
    lines = map(str.split, (folder / "events").read_text().splitlines())
    events = (Event(kind, int(block), int(value)) for kind, block, value in lines)
    return sample, [
        list(span)
        for is_clock, span in groupby(events, lambda e: e.kind == "clock")
        if not is_clock
    ]


def kernel_calls(spans):
    """Those after the warm-up, which comes before the clock is first read."""
    return [event for span in spans[1:] for event in span if event.kind != "loaded"]


def test_a_time_is_what_the_clock_showed_for_one_pass(timed):
    sample, _ = timed
    assert sample.repetitions > 1
    assert sample.seconds == pytest.approx([LAYERS * (THREADS * PREPARE + ROWS * ROW)] * SAMPLES)
    assert sample.prepare_seconds == pytest.approx(LAYERS * THREADS * PREPARE)
    assert sample.load_seconds == pytest.approx([2e-4] * SAMPLES)
    assert sample.bytes == LAYERS * LAYER_BYTES


@pytest.mark.parametrize("thread", range(THREADS))
def test_the_timed_passes_go_round_every_copy(timed, thread):
    used = [e.block for e in kernel_calls(timed[1]) if (e.kind, e.value) == ("begin", thread)]
    ring = LAYERS * COPIES
    assert len(used) > ring
    assert all(len(set(used[n : n + ring])) == ring for n in range(len(used) - ring))


def test_no_thread_begins_a_product_before_all_have_ended_the_last(timed):
    begun, ended = Counter(), Counter()
    for event in kernel_calls(timed[1]):
        if event.kind == "begin":
            assert all(ended[thread] >= begun[event.value] for thread in range(THREADS))
        (begun if event.kind == "begin" else ended)[event.value] += 1
    assert min(ended[thread] for thread in range(THREADS)) > SAMPLES


def test_the_roof_reads_every_byte_of_a_pass_once_and_goes_round_the_ring(timed):
    passes = [span for span in timed[1][1:] if {event.kind for event in span} == {"loaded"}]
    assert len(passes) == SAMPLES
    for span in passes:
        assert [event.value for event in span] == [LAYER_BYTES // THREADS] * LAYERS * THREADS
    assert len({e.block for span in passes[:COPIES] for e in span}) == THREADS * LAYERS * COPIES


def test_the_roof_loads_as_many_sve_vectors_as_a_pass_has(tmp_path):
    binary = build(tmp_path, TOOLS["gcc"].path, "-mcpu=a64fx", "-static")
    _, streams = marked_streams(
        BUILDER.emulated(binary, A64FX.isa),
        TOOLS["llvm-objdump"].path,
        lambda logging: sample_of(logging, tmp_path, threads=1, copies=2, shape=(64, 64)),
    )
    loads = [sum(line.startswith(("ld1b { z", "ldr z")) for line in stream) for stream in streams]
    assert loads.count(min(loads) + LAYERS * 64 * 64 // 4 // 64) == SAMPLES


def test_pages_that_are_not_huge_are_not_called_so(timed):
    assert timed[0].huge_page_share == 0


@pytest.mark.parametrize(
    ("facts", "share"),
    [
        ("KernelPageSize: 64 kB\nRss: 8192 kB\nAnonHugePages: 2048 kB", 0.25),
        ("KernelPageSize: 2048 kB", 1),
    ],
)
def test_the_share_of_huge_pages_is_the_systems(stopwatch, tmp_path, facts, share):
    (tmp_path / "smaps").write_text(f"0-{1 << 56:x} rw-p 0 00:00 0\n{facts}\n")
    assert sample_of(stopwatch, tmp_path).huge_page_share == share
