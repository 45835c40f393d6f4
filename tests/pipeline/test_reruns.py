"""What reruns is decided by content, never by dates."""

import os
import shutil

import numpy as np
import pytest

from support import configure, replace_in
from support.runs import Run, fail, succeed
from ternary_gemv.base.project import PACKAGE
from ternary_gemv.records.raw import read_record
from ternary_gemv.records.results import read_results
from ternary_gemv.records.schema import KernelRecord

MODELLED = "results/qemu/modelled/gcc/dense_int8.json"
COLLECTED = "results/qemu/status/collected"


def move_older_into_place(path, content):
    saved = path.with_name("saved")
    saved.write_bytes(content)
    os.utime(saved, (1e9, 1e9))
    saved.rename(path)


def slower(machine):
    return machine.read_bytes().replace(b"clock_hz: 2.0e+9", b"clock_hz: 1.0e+9")


def prepare_seconds(folder):
    return read_record(folder / MODELLED, KernelRecord).modelled.cells[0].prepare_seconds


def test_new_dates_and_a_new_place_rerun_nothing(finished):
    for pattern in ("kernels/**/*.[ch]", "config/**/*.*", "workflow/envs/*"):
        for path in finished.glob(pattern):
            path.touch()
    assert "Nothing to be done" in succeed(finished)


def test_an_older_machine_file(finished):
    before, machine = prepare_seconds(finished), finished / "config/machines/a64fx.yaml"
    move_older_into_place(machine, slower(machine))
    succeed(finished, MODELLED)
    assert prepare_seconds(finished) == 2 * before


def test_a_machine_file_edited_while_the_model_runs(finished):
    before, machine = prepare_seconds(finished), finished / "config/machines/a64fx.yaml"
    (log := finished / "results/qemu/logs/model/gcc/dense_int8.log").unlink()
    run = Run(finished, MODELLED, "--forcerun", "model_kernel").until(log.exists)
    machine.write_bytes(slower(machine))
    run.succeeds()
    succeed(finished, MODELLED)
    assert prepare_seconds(finished) == 2 * before


@pytest.mark.parametrize("file", ["dense_int8.c", "include/private/quantise.h"])
def test_an_older_kernel_file(finished, file):
    move_older_into_place(finished / "kernels" / file, b"#error from long ago\n")
    assert "from long ago" in fail(finished, "build")


def test_an_older_checkpoint(finished):
    for name, value in (("w.npy", 1), ("other.npy", -1)):
        np.save(finished / name, np.full((3, 5), value))
    configure(finished, checkpoints=["w.npy"])
    succeed(finished, "results/qemu/checkpoints")
    move_older_into_place(finished / "w.npy", (finished / "other.npy").read_bytes())
    succeed(finished, "results/qemu/checkpoints")
    (stored,) = finished.glob("results/qemu/checkpoints/*.npz")
    assert np.load(stored)["weights"].max() == -1


def test_another_process_count_or_sample_length(finished, tmp_path):
    package = shutil.copytree(PACKAGE, tmp_path / "src/ternary_gemv")
    (package / "shipped").symlink_to(finished)
    env = os.environ | {"PYTHONPATH": str(package.parent)}
    for path in package.rglob("*.py"):
        os.utime(path, (1e9, 1e9))
    before = read_results(finished / "results/qemu/raw").manifest

    replace_in(package / "sweep/cells.py", "MICROSECONDS = 200", "MICROSECONDS = 300")
    said = succeed(finished, COLLECTED, env=env)
    assert "Compiling" not in said
    longer = read_results(finished / "results/qemu/raw")
    assert {t.key for t in before.timed}.isdisjoint(p.timed.key for p in longer.processes)

    replace_in(package / "sweep/schedule.py", "EMULATED_PROCESSES = 2", "EMULATED_PROCESSES = 3")
    succeed(finished, COLLECTED, env=env)
    assert len(read_results(finished / "results/qemu/raw").processes) == 3 * len(before.timed)


def test_a_deleted_manifest(finished):
    manifest = finished / "results/qemu/raw/manifest.json"
    before = manifest.read_bytes()
    manifest.unlink()
    said = succeed(finished, "results/qemu/report.html")
    assert manifest.read_bytes() == before
    assert "Writing the tables" in said
    assert "Timing" not in said
