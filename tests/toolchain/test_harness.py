import json
import shutil
import struct
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import ROOT, TOOLS, require
from support.harness import HARNESS, SCALAR, host_program, sample_of, time_arguments
from ternary_gemv.build import builder as build
from ternary_gemv.build.builder import Builder
from ternary_gemv.build.cache import cached_build
from ternary_gemv.build.harness import Harness

FUGAKU = {0: "0", 1: "1", 2: "", 3: "", 4: "12-23", 5: "24-35", 6: "36-47", 7: "48-59"}
FROM_ZERO = {0: "0-11", 1: "12-23", 2: "24-35", 3: "36-47"}
FOUR_GROUPS = [thread // 12 for thread in range(48)]


@pytest.fixture(scope="module")
def host():
    require(shutil.which("cc"), "needs a host compiler")
    return cached_build(Builder(TOOLS, for_host=True), SCALAR, "cc")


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
    placed = built("scalar")[1].place(nodes, allowed, threads, [1])
    assert (placed.cpus, placed.groups) == (list(cpus), groups)


@settings(max_examples=25)
@given(threads=st.integers(1, 48), counts=st.lists(st.integers(1, 2**20), min_size=1, max_size=20))
def test_tiles_are_balanced_over_groups_and_threads(built, threads, counts):
    placed = built("scalar")[1].place(FUGAKU, "12-59", threads, counts)
    for count, edges in zip(counts, placed.tiles, strict=True):
        shares = np.diff(edges)
        assert (edges[0], edges[-1]) == (0, count)
        assert np.ptp(shares) <= 1
        for group, members in Counter(placed.groups).items():
            assert abs(shares[np.equal(placed.groups, group)].sum() - count * members / threads) < 1


PARTS = [HARNESS / name for name in ("files.c", "placement.c", "team.c", "timing.c", "machine.c")]
PARTS += [HARNESS / "arena.c", ROOT / "kernels/scalar.c", "-Wl,--defsym=tgv_under_test=tgv_scalar"]


def test_offsets_do_not_wrap_at_32_bits(tmp_path):
    text = """#include "harness.h"
    int main(void) {
        static placement place = {.threads = 48};
        tgv_packed huge = {.rows = 1 << 20, .cols = 1 << 20, .tile_rows = 4, .tile_bytes = 8 << 20,
                           .payload_bytes = 2ull << 40};
        share last = share_of(&place, 47, &huge);
        printf("%zu %zu", last.offset, last.bytes);
    }"""
    offset, size = map(int, subprocess.check_output([host_program(tmp_path, text, *PARTS)]).split())
    assert (offset, offset + size) == (2**18 * 47 // 48 * 2**23, 2**41)


# Each round, every thread writes its share and then reads all of the others'.
RACE = """#include "harness.h"
static int rows[101];
static void work(member *self) {
    tgv_packed matrix = {.rows = 101, .tile_rows = 2, .tile_bytes = 2, .payload_bytes = 101};
    share own = share_of(&self->team->place, self->thread, &matrix);
    for (int round = 1; round <= 100; round++) {
        for (size_t row = 0; row < own.rows; row++) rows[own.first_row + row]++;
        barrier(self);
        for (int row = 0; row < 101; row++) if (rows[row] != round) fail("row %d is stale", row);
        SECOND_BARRIER;
    }
}
int main(int argc, char **argv) {
    static team crew = {.work = work};
    cpu_set_t allowed = parse_cpu_list("0-3");
    place_threads(&crew.place, ".", &allowed, parse_count(argv[argc - 1], 48));
    run_team(&crew);
    printf("%d", crew.place.groups);
}"""


def sanitised(binary, *arguments):
    # ThreadSanitizer cannot map its shadow under the widest address randomisation.
    command = ["setarch", "--addr-no-randomize", binary, *map(str, arguments)]
    return subprocess.run(command, cwd=binary.parent, capture_output=True, text=True, timeout=300)


def test_barrier_and_partition_are_clean_under_thread_sanitizer(tmp_path):
    for node in range(4):
        (tmp_path / f"node{node}").mkdir()
        (tmp_path / f"node{node}/cpulist").write_text(f"{node}\n")
    flags = ["-fsanitize=thread", "-DSECOND_BARRIER=barrier(self)"]
    binary = host_program(tmp_path, RACE, *PARTS, flags=flags)
    for threads in (2, 5, 48):
        done = sanitised(binary, threads)
        assert (done.returncode, done.stderr, done.stdout) == (0, "", str(min(threads, 4)))
    racy = host_program(tmp_path, RACE, *PARTS, flags=[flags[0], "-DSECOND_BARRIER="])
    assert sanitised(racy, 5).returncode != 0


def test_the_timed_sweep_is_clean_under_thread_sanitizer(tmp_path):
    sources = [*PARTS, *(HARNESS / name for name in ("apply.c", "probe.c", "sweep.c"))]
    main = (HARNESS / "main.c").read_text()
    binary = host_program(tmp_path, main, *sources, flags=["-fsanitize=thread"])
    done = sanitised(binary, *time_arguments(tmp_path, threads=7))
    assert (done.returncode, done.stderr) == (0, "")


def test_a_sample_describes_its_process(host, tmp_path):
    sample = sample_of(host, tmp_path, threads=1, stack=3)
    assert (sample.wrong_rows, sample.bytes) == (0, 2 * 3 * 30 * 13)
    assert (sample.pinned, sample.emulated, sample.barrier_seconds) == (True, False, 0)
    assert len(sample.seconds) >= 2 <= len(sample.load_seconds)


def test_every_copy_in_the_ring_is_checked(host, tmp_path):
    layers, copies, after_timing = 2, 5, 1
    assert sample_of(host, tmp_path, spoiled_row=29).wrong_rows == layers * copies + after_timing


def test_more_threads_than_cores_finish_and_are_not_called_pinned(built, tmp_path):
    sample = sample_of(built("scalar")[1], tmp_path, threads=100)
    assert (sample.wrong_rows, sample.pinned, sample.vector_bits) == (0, False, 512)
    assert "A64FX" in sample.cpu


@pytest.mark.parametrize(("bits", "status"), [(512, 0), (256, 1)])
def test_the_probe_stops_a_job_at_another_vector_length(built, tmp_path, bits, status):
    harness = built("scalar")[1].at(bits)
    command = [*harness.launcher, harness.binary, "probe", tmp_path / "out", "100", "100", "1"]
    done = subprocess.run([*command, "emulated"], check=False)
    problems = json.loads((tmp_path / "out").read_text())["problems"]
    assert done.returncode == sum("vector length" in problem for problem in problems) == status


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
    gcc, builder = TOOLS["gcc"].path, Builder(TOOLS)
    for folder in ("lib64", "util"):
        (tmp_path / folder).mkdir()
    stand_in = [gcc, "-shared", "-xc", "-", "-o", tmp_path / "lib64/libmpg.so"]
    subprocess.run(stand_in, input=b"int mpg;", check=True)
    (tmp_path / "util/bss-2mb.lds").write_text("SECTIONS { .mpg : { *(.mpg) } } INSERT AFTER .bss;")
    builder.build_harness(tmp_path / "harness.o")
    shutil.copy(built("scalar")[1].binary.with_name("kernel.o"), tmp_path)
    builder.link(SCALAR, tmp_path / "harness.o", tmp_path / "gemv", *build.libmpg_flags())
    assert bytes(gcc.parents[1] / "lib") + b"\0" not in (tmp_path / "gemv").read_bytes()
    loader = subprocess.check_output([gcc, "-print-file-name=ld-linux-aarch64.so.1"], text=True)
    sysroot = str(Path(loader.strip()).resolve().parents[1])
    options = ("-L", sysroot, "-E", f"LD_LIBRARY_PATH={tmp_path / 'lib64'}")
    sample = sample_of(
        Harness(tmp_path / "gemv", TOOLS["qemu"].path, qemu_options=options), tmp_path
    )
    assert (sample.pages, sample.wrong_rows) == ("libmpg", 0)
