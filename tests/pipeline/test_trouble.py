"""Passing trouble leaves no verdict, no traceback, and nothing of the user's lost or leaked."""

import os
import resource
import shutil
import signal
import subprocess
from contextlib import suppress

import numpy as np
import psutil
import pytest
from filelock import FileLock

from support import BIN, ROOT, configure, read_table, replace_in
from support.runs import Run, fail, succeed, wait_until
from ternary_gemv.records.results import read_results

FULL = '#!/bin/sh\necho "as: No space left on device" >&2\nexit 1\n'


def test_a_build_or_a_packer_that_failed_is_tried_again(finished):
    shutil.copytree(ROOT / "kernels/template", finished / "mine")
    (assembler := finished / "mine/as").write_text(FULL)
    assembler.chmod(0o755)
    replace_in(finished / "mine/my_layout.py", "import numpy", "open('there'); import numpy")
    layout = {"name": "my_layout", "file": "mine/my_layout.py"}
    entry = {"name": "my_kernel", "source": "mine/my_kernel.c", "layout": layout, "flags": ["-B./"]}
    configure(finished, kernels=["my_kernel"], extra_kernels=[entry])
    assert "No space left" in fail(finished, "verify")
    assembler.unlink()
    (finished / "there").touch()
    succeed(finished, "verify")


def test_a_rerun_mends_raw_and_keeps_the_users_figures(finished):
    results = finished / "results/qemu"
    (results / "figures/my_edit.svg").write_text("mine")
    (results / "figures/ranking.svg").write_text("edited")
    before = read_results(results / "raw").processes
    (index,) = results.glob("raw/samples/*/cells.json")
    index.unlink()
    (emptied := min(results.glob("raw/samples/*/*-0.json"))).write_text("")
    packed = results / "packed/dense_int8/130x256.tgv"
    packed.write_bytes(packed.read_bytes()[:-1] + b"!")
    succeed(finished)
    assert index.exists()
    after = read_results(results / "raw").processes
    assert (len(after), sum(process in before for process in after)) == (
        len(before),
        len(before) - 1,
    )
    assert [row["what"].endswith(emptied.name) for row in read_table(finished, "problems")] == [
        True
    ]
    kept = {path.read_text() for path in results.glob("**/figures/*.svg")}
    assert {"mine", "edited"} <= kept


def test_no_folder_leaks_and_no_description_is_cut(finished, tmp_path):
    secret = tmp_path / 'O\'Brien "Q3" (final)'
    (secret / "inc dir").mkdir(parents=True)
    (secret / "inc dir/bad.h").write_text("#error bad\n")
    (secret / "k.c").write_text('#include "bad.h"\n')
    np.save(secret / "<b>{c}.npy", np.ones((3, 5)))
    entry = {
        "name": "k",
        "source": str(secret / "k.c"),
        "layout": "dense_int8",
        "description": "1 byte /weight",
    }
    entry |= {"include_dirs": [str(secret / "inc dir")]}
    configure(
        finished, kernels=["k"], extra_kernels=[entry], checkpoints=[str(secret / "<b>{c}.npy")]
    )
    assert "#error bad" in fail(finished)
    files = [finished / "results/qemu/report.html", *finished.glob("results/qemu/[rt]a*/**/*.*")]
    published = "".join(path.read_text() for path in files)
    assert [
        word for word in ("Brien", "(final)", "inc dir", tmp_path.name) if word in published
    ] == []
    assert all(kept in files[0].read_text() for kept in ("bad.h", "1 byte /weight"))


def test_a_second_run_is_refused_whatever_the_first_is_doing(finished):
    (finished / "results/qemu/schedule/sweep.allowed").unlink()
    with FileLock(finished / ".snakemake/qemu.lock"):
        assert "another Snakemake" in fail(finished)
        assert "Traceback" not in succeed(finished, "-n")


def test_too_little_memory_or_an_unwritable_cache_is_said_in_words(finished):
    def limited():
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))

    for command in (
        ["snakemake", "results/qemu/weights", "--config", "shapes=32768x65536"],
        ["ternary-gemv", "model", "--kernel", "dense_int8", "--shape", "1048576x2048"],
    ):
        env = os.environ | {"OMP_NUM_THREADS": "1"}
        done = subprocess.run(
            [BIN / command[0], *command[1:]],
            cwd=finished,
            env=env,
            preexec_fn=limited,
            capture_output=True,
            text=True,
        )
        assert "not enough memory" in done.stderr
        assert "Traceback" not in done.stderr

    # Root may write to any folder, but not below a file.
    env = os.environ | {"TERNARY_GEMV_CACHE": str(finished / "Snakefile/cache")}
    assert "TERNARY_GEMV_CACHE" in fail(finished, "build", "--forcerun", "toolchain", env=env)


def test_a_failure_that_only_verify_saw_keeps_the_binary_out_of_the_library(finished):
    shutil.copytree(ROOT / "kernels/template", finished / "mine")
    replace_in(finished / "mine/my_kernel.c", "y[row] = ", "y[row] = (cols == 1234) + ")
    layout = {"name": "my_layout", "file": "mine/my_layout.py"}
    entry = {"name": "my_kernel", "source": "mine/my_kernel.c", "layout": layout}
    configure(finished, kernels=["my_kernel"], extra_kernels=[entry])
    assert "8x1234" in fail(finished, "verify", "--config", "shapes=8x1234")
    assert "in an earlier run" in fail(finished, "library")
    assert not (finished / "results/qemu/library").exists()


def test_a_job_that_is_killed_is_said_to_be_and_spares_the_others(finished):
    layout = {"name": "doomed", "file": "doomed.py"}
    (finished / "doomed.py").write_text("import os; os.kill(os.getpid(), 9)")
    entry = {"name": "k", "source": "kernels/scalar.c", "symbol": "scalar", "layout": layout}
    configure(finished, kernels=["k"], extra_kernels=[entry])
    assert "killed, perhaps for lack of memory" in fail(finished, "verify", "--cores", "1")
    assert (finished / "results/qemu/build/gcc/k/gemv").exists()
    assert not (finished / "results/qemu/verdicts/gcc/k.json").exists()


@pytest.mark.parametrize("kill", [os.killpg, os.kill], ids=["Ctrl-C", "Snakemake alone"])
def test_a_job_neither_outlives_ctrl_c_nor_holds_a_dead_runs_lock(finished, kill):
    layout = {"name": "slow", "file": "slow.py"}
    (finished / "slow.py").write_text("import time; open('began', 'w'); time.sleep(600)")
    entry = {"name": "k", "source": "kernels/scalar.c", "symbol": "scalar", "layout": layout}
    configure(finished, kernels=["k"], extra_kernels=[entry])
    run = Run(finished, "results/qemu/packed/slow").until((finished / "began").exists)
    forks = psutil.Process(run.process.pid).children(recursive=True)
    kill(run.process.pid, signal.SIGINT if kill is os.killpg else signal.SIGKILL)
    assert "lack of memory" not in run.fails()
    succeed(finished, "results/qemu/weights")
    assert len(forks) == 2
    if kill is os.kill:
        run.signal(signal.SIGKILL)
    wait_until(lambda: not any(map(is_alive, forks)))


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def test_a_run_without_any_profile_is_told_what_it_lacks(finished):
    bare = ("--workflow-profile", "none", "--cores", "1", "--forcerun", "require")
    assert "add --force-use-threads" in fail(finished, *bare)
    succeed(finished, *bare, "--force-use-threads")
