import ctypes
import json
import os
import platform
import re
import shutil
import struct
import subprocess
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import A64FX, BUILDER, ROOT, TOOLS, made_once, replace_in, require
from support.harness import (
    HARNESS,
    KERNELS,
    SCALAR,
    WITH_SCALAR,
    c_program,
    sample_of,
    sanitised,
    time_arguments,
)
from ternary_gemv.base.shapes import Shape
from ternary_gemv.build import builder as build
from ternary_gemv.build.builder import Builder
from ternary_gemv.build.cache import cached_build, cached_harness
from ternary_gemv.build.harness import Harness
from ternary_gemv.config.workspace import Workspace
from ternary_gemv.experiment.workloads import MINIATURE, single, token_pass
from ternary_gemv.records.raw import read_record
from ternary_gemv.records.schema import Probe
from ternary_gemv.weights.packed import read_packed, write_packed

FUGAKU = {0: "0", 1: "1", 2: "", 3: "", 4: "12-23", 5: "24-35", 6: "36-47", 7: "48-59"}
FROM_ZERO = {0: "0-11", 1: "12-23", 2: "24-35", 3: "36-47"}
CHAIN = token_pass(MINIATURE)
FOUR_GROUPS = [thread // 12 for thread in range(48)]


@pytest.fixture(scope="module")
def host():
    require(shutil.which("cc"), "needs a host compiler")
    return cached_build(Builder(TOOLS, None), SCALAR, "cc")


@pytest.mark.parametrize(
    ("nodes", "allowed", "threads", "cpus", "groups"),
    [
        (FUGAKU, "12-59", 48, range(12, 60), FOUR_GROUPS),
        (FUGAKU, "0-1,12-59", 48, range(12, 60), FOUR_GROUPS),
        (FUGAKU, "0-1,12-59", 12, range(12, 24), [0] * 12),
        (FUGAKU, "0-1,12-59", 1, [12], [0]),
        (FROM_ZERO, "0-47", 48, range(48), FOUR_GROUPS),
        (FROM_ZERO, "10-13,40", 5, [10, 11, 12, 13, 40], [0, 0, 1, 1, 2]),
        (FROM_ZERO, "11-12", 4, [11, 11, 12, 12], [0, 0, 1, 1]),
        ({0: "0,2", 1: "1,3"}, "0-3", 4, [0, 2, 1, 3], [0, 0, 1, 1]),
        ({}, "4-6", 3, [4, 5, 6], [0, 0, 0]),
    ],
)
def test_pinning(built, nodes, allowed, threads, cpus, groups):
    (placed,) = built("scalar")[1].place(
        nodes, allowed, SCALAR.load_layout(), [(threads, single(Shape(1, 1)))]
    )
    assert (placed.cpus, placed.groups) == (list(cpus), groups)


@pytest.mark.parametrize(
    ("name", "grain"), [("sve_dot_base3", 20), ("dense_int8", 16), ("dense_fp16", 4)]
)
@settings(max_examples=6)
@given(threads=st.integers(1, 48), counts=st.lists(st.integers(1, 2**20), min_size=8, max_size=8))
def test_rows_are_balanced_over_groups_and_threads(built, name, grain, threads, counts):
    kernel, harness = built(name)
    asked = [(threads, single(Shape(rows, 1))) for rows in counts]
    for rows, placed in zip(
        counts, harness.place(FUGAKU, "12-59", kernel.load_layout(), asked), strict=True
    ):
        shares = np.array([sum(pieces) for pieces in placed.steps[0].pieces])
        grains = -(-shares // grain)
        assert (shares.sum(), grains.sum()) == (rows, -(-rows // grain))
        assert np.ptp(grains) <= 1
        for group, members in Counter(placed.groups).items():
            assert (
                abs(grains[np.equal(placed.groups, group)].sum() - grains.sum() * members / threads)
                < 1
            )


def test_a_thread_gets_80_rows_of_qkv_and_the_matching_rows_of_gate_and_up(built):
    kernel, harness = built("sve_dot_base3")
    chain = token_pass(Workspace(ROOT, ROOT).models()["bitnet-b1.58-2b-4t"])
    (placed,) = harness.place(FUGAKU, "12-59", kernel.load_layout(), [(48, chain)])
    assert placed.steps[0].pieces == [[80]] * 48
    assert all(gate == up <= 160 for gate, up in placed.steps[2].pieces)


def test_software_events_are_counted_on_every_thread_and_refused_ones_left_out(host, tmp_path):
    # PERF_TYPE_SOFTWARE: more events than one turn takes, with one that does not exist among them.
    task_clock, page_faults, unknown = "1:0x1", "1:0x2", "1:0x999"
    events = [*(f"1:{n:#x}" for n in (0, 3, 4, 5, 6, 7, 2)), unknown, task_clock]
    wanted = struct.pack("IIQ24xQ16x", 1, 64, 1, 0b1100000)
    number = {"x86_64": 298, "aarch64": 241}[platform.machine()]
    if ctypes.CDLL(None).syscall(number, wanted, 0, -1, -1, 0) < 0:
        pytest.skip("this system refuses perf_event_open")
    small, large = (
        sample_of(host, tmp_path, events, threads=2, shape=(rows, 512)) for rows in (32, 2048)
    )
    assert list(large.counts) == [event for event in events if event != unknown]
    assert {len(each) for each in large.counts.values()} == {2}
    assert max(large.counts[page_faults]) < 50  # Loading the weights is not counted.
    assert min(large.counts[task_clock]) > min(small.counts[task_clock]) > 0


def test_a_system_without_counters_gives_its_sample_all_the_same(built, tmp_path):
    sample = sample_of(built("scalar")[1], tmp_path, A64FX.events)
    assert (sample.counts, sample.wrong_rows) == ({}, 0)


def test_the_timed_sweep_is_clean_under_thread_sanitizer(tmp_path):
    binary = c_program(tmp_path, *HARNESS, *WITH_SCALAR, flags=["-fsanitize=thread"])
    for options in ({}, {"chain": CHAIN}):
        done = sanitised(binary, *time_arguments(tmp_path, threads=7, **options), "1:1")
        assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("feeding", "fixed"),
    [
        (None, None),
        ("at == steps ? first : hidden", "first"),
        ("at[O].x = at[QKV].y + queries + values;", "at[O].x = start;"),
        ("at[DOWN].x = at[GATE_UP].y;", "at[DOWN].x = start;"),
        ("at[GATE_UP].x = at[DOWN].residual", "at[GATE_UP].x = start; at[DOWN].residual"),
    ],
)
def test_a_pass_is_void_unless_each_product_feeds_the_next(host, tmp_path, feeding, fixed):
    if feeding:
        layer = Path(shutil.copy(KERNELS / "harness/layer.c", tmp_path))
        replace_in(layer, feeding, fixed)
        others = [path for path in HARNESS if path.name != layer.name]
        host = Harness(c_program(tmp_path, layer, *others, *WITH_SCALAR, flags=["-O0"]))
    assert sample_of(host, tmp_path, chain=CHAIN).is_void == bool(feeding)


def test_a_sample_describes_its_process(host, tmp_path):
    sample = sample_of(host, tmp_path, threads=1, stack=3)
    assert (sample.wrong_rows, sample.bytes) == (0, 2 * 3 * 30 * 13)
    assert (sample.pinned, sample.emulated, sample.barrier_seconds) == (True, False, 0)
    assert len(sample.seconds) >= 2 <= len(sample.load_seconds)


def test_results_are_checked_before_and_after_the_timing(host, tmp_path):
    assert sample_of(host, tmp_path, spoiled_row=29).wrong_rows == 2


def test_every_copy_in_the_ring_is_checked(tmp_path):
    load = Path(shutil.copy(KERNELS / "runtime/load.c", tmp_path))
    spoil = "static int made; *tiles ^= ++made == 4; piece->tiles = tiles;"
    replace_in(load, "piece->tiles = tiles;", spoil)
    others = [path for path in HARNESS if path.name != load.name]
    binary = c_program(tmp_path, load, *others, *WITH_SCALAR, flags=["-O0"])
    assert sample_of(Harness(binary), tmp_path, threads=1).is_void


def test_more_threads_than_cores_finish_and_are_not_called_pinned(built, tmp_path):
    sample = sample_of(built("scalar")[1], tmp_path, threads=100)
    assert (sample.wrong_rows, sample.pinned, sample.vector_bits) == (0, False, 512)
    assert "A64FX" in sample.cpu


@pytest.mark.parametrize(("bits", "status"), [(512, 0), (256, 1)])
def test_the_probe_stops_a_job_at_another_vector_length(built, tmp_path, bits, status):
    harness = built("scalar")[1].at(bits)
    command = [*harness.launcher, harness.binary, "probe", tmp_path / "out", "100", "100", "1"]
    done = subprocess.run(
        [*command, "emulated", *["0", "0", "0", "0", "0", "512", "12", "A64FX"]], check=False
    )
    problems = json.loads((tmp_path / "out").read_text())["problems"]
    assert done.returncode == sum("vector length" in problem for problem in problems) == status


@pytest.mark.parametrize(
    ("limits", "remote", "problem"),
    [
        ((0, 1e12, 0, 1), 0, None),
        ((1e11, 1e12, 0, 1), 0, "its clock"),
        ((0, 1, 0, 1), 0, "its clock"),
        ((0, 1e12, 1e15, 1), 0, "memory reads far below"),
        ((0, 1e12, 0, 0.05), 1, "another NUMA node"),
        ((0, 1e12, 0, 0.05), 0, None),
        ((0, 1e12, 0, 1, "part 0xfff"), 0, "its CPU is not"),
    ],
)
def test_the_probe_judges_clock_bandwidth_and_placement(
    tmp_path_factory, tmp_path, limits, remote, problem
):
    def build(folder):
        sources = [Path(__file__).with_name("numa.c"), *HARNESS, *WITH_SCALAR]
        c_program(folder, *sources, flags=["-Wl,--wrap=syscall"])

    binary = made_once(tmp_path_factory, "probe", build) / "main"
    command = [
        binary,
        "probe",
        tmp_path / "out",
        100,
        10,
        8,
        "measured",
        *limits[:4],
        0,
        0,
        8,
        *(limits[4:] or [""]),
    ]
    subprocess.run(list(map(str, command)), env={"PAGES_ON_NODE": str(remote)}, capture_output=True)
    probe = read_record(tmp_path / "out", Probe)
    found = [text for text in probe.problems if re.search("clock|memory|cpu_id", text)]
    assert [problem in text for text in found] == [True] * bool(problem)
    assert probe.remote_share == remote
    assert probe.group_bytes_per_s[0] > 0


def test_binaries_are_static_and_fit_64_kib_pages(built):
    image = built("sve_dot_base3")[1].binary.read_bytes()
    (offset,), (size, count) = (
        struct.unpack_from("<Q", image, 32),
        struct.unpack_from("<HH", image, 54),
    )
    segments = [struct.unpack_from("<I44xQ", image, offset + n * size) for n in range(count)]
    load, interpreter = 1, 3
    assert {alignment for kind, alignment in segments if kind == load} == {65536}
    assert interpreter not in dict(segments)


def test_libmpg_is_linked_where_a_site_has_it(built, tmp_path, monkeypatch):
    monkeypatch.setattr(build, "LIBMPG_FOLDERS", [tmp_path / "lib64"])
    assert build.libmpg_flags() == []
    gcc, builder = TOOLS["gcc"].path, BUILDER
    for folder in ("lib64", "util"):
        (tmp_path / folder).mkdir()
    stand_in = [gcc, "-shared", "-xc", "-", "-o", tmp_path / "lib64/libmpg.so"]
    subprocess.run(stand_in, input=b"int mpg;", check=True)
    (tmp_path / "util/bss-2mb.lds").write_text("SECTIONS { .mpg : { *(.mpg) } } INSERT AFTER .bss;")
    shutil.copy(built("scalar")[1].binary.with_name("kernel.o"), tmp_path)
    builder.link(SCALAR, cached_harness(builder), tmp_path / "gemv", *build.libmpg_flags())
    assert bytes(gcc.parents[1] / "lib") + b"\0" not in (tmp_path / "gemv").read_bytes()
    loader = subprocess.check_output([gcc, "-print-file-name=ld-linux-aarch64.so.1"], text=True)
    sysroot = str(Path(loader.strip()).resolve().parents[1])
    options = ("-L", sysroot, "-E", f"LD_LIBRARY_PATH={tmp_path / 'lib64'}")
    sample = sample_of(
        BUILDER.emulated(tmp_path / "gemv", A64FX.isa).emulated(options=options), tmp_path
    )
    assert (sample.pages, sample.wrong_rows) == ("libmpg", 0)


def test_slow_reading_is_done_in_pieces_and_is_no_hang(tmp_path):
    slow = """#include <stdio.h>
    #include <unistd.h>
    size_t __real_fread(void *to, size_t size, size_t count, FILE *from);
    size_t __wrap_fread(void *to, size_t size, size_t count, FILE *from) {
        if (size * count > 16 << 20) _exit(9);
        if (size * count > 8 << 20) sleep(3);
        return __real_fread(to, size, count, from);
    }"""
    (tmp_path / "slow.c").write_text(slow)
    binary = c_program(tmp_path, "slow.c", *HARNESS, *WITH_SCALAR, flags=["-Wl,--wrap=fread"])
    arguments = time_arguments(tmp_path, threads=1, copies=1, shape=(1, 1), patience=2)
    packed = read_packed(tmp_path / "1x1")
    padded = np.pad(packed.payload, (0, (20 << 20) - 1))
    write_packed(tmp_path / "1x1", replace(packed, tile_bytes=padded.size, payload=padded))
    assert subprocess.run([binary, *arguments], cwd=tmp_path).returncode == 0


def test_huge_pages_that_run_out_while_loading_are_a_lack_of_memory(tmp_path):
    (tmp_path / "bus.c").write_text(
        "#include <signal.h>\nint __wrap_madvise() { return raise(SIGBUS); }"
    )
    binary = c_program(
        tmp_path, "bus.c", *HARNESS, *WITH_SCALAR, flags=["-O0", "-Wl,--wrap=madvise"]
    )
    done = subprocess.run([binary, *time_arguments(tmp_path)], cwd=tmp_path, capture_output=True)
    assert done.returncode == os.EX_OSERR
