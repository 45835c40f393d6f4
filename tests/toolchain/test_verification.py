"""Verification must catch what it is there for. Each fault is an edit of the kernel template."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from support import BUILDER, ROOT
from ternary_gemv.base.errors import KernelError, UserError
from ternary_gemv.build import harness as harness_module
from ternary_gemv.build.cache import cached_build
from ternary_gemv.build.catalog import Kernel
from ternary_gemv.build.harness import Request
from ternary_gemv.verify.cases import Case
from ternary_gemv.verify.judge import run_trials, trial_of, verify
from ternary_gemv.weights.packed import pack

STORE = "y[row] = scale * svaddv_f32(svptrue_b32(), sum);"


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(harness_module, "PATIENCE_SECONDS", 3)
    monkeypatch.setattr(harness_module, "PATIENT_WEIGHTS_PER_S", 1e12)


@pytest.fixture
def verdict_after(tmp_path):
    def edit_and_verify(file, old, new):
        shutil.copytree(ROOT / "kernels/template", tmp_path, dirs_exist_ok=True)
        text = (tmp_path / file).read_text()
        assert old in text
        (tmp_path / file).write_text(text.replace(old, new))
        layout = {"name": "my_layout", "file": tmp_path / "my_layout.py"}
        kernel = Kernel(name="my_kernel", source=tmp_path / "my_kernel.c", layout=layout)
        return verify(kernel, cached_build(BUILDER, kernel, "gcc"))

    return edit_and_verify


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("svmla_f32_m", "svmls_f32_m", "'odd lane' at 512 bits: row 0: got -1, wanted 1"),
        (STORE, STORE + "y[0] = 0.0f / 0.0f;", "row 0: got nan, wanted 1"),
        (STORE, "if (row != 2) " + STORE, "row 2: got nan"),
        ("y[row] = scale", "y[row] = scale * 1.0000002f", "got 1.00000024, wanted 1"),
        ("svld1sb_s32(inside", "svld1sb_s32(svptrue_b32()", "outside, at byte 2 of the tiles"),
        (STORE, STORE + "y[rows] = 0;", "outside, at byte 4 of y"),
        ("cols, prepared);", "cols, (float *)prepared - 1);", "byte -4 of the prep"),
        (STORE, STORE + "*(float *)x = 1;", "wrote to read-only byte 0 of the prepared"),
        (
            "return tgv_copy",
            "return TGV_OK & tgv_copy",
            "accepted an activation that is not finite",
        ),
        ("col += svcntw()", "col += 16", "at 1024 bits"),
        (STORE, STORE + '__asm__(".inst 0x04226020");', "crashed: Illegal instruction"),  # SVE2
        ('"my_layout"', '"another"', "layout is not the one that the kernel reads"),
    ],
)
def test_a_broken_kernel_fails(verdict_after, old, new, message):
    verdict = verdict_after("my_kernel.c", old, new)
    assert message in verdict.problem
    assert not all(check.passed for check in verdict.checks)


def test_a_kernel_that_hangs_fails(verdict_after, impatient):
    verdict = verdict_after("my_kernel.c", STORE, STORE + 'for (;;) __asm__ volatile("");')
    assert "hung" in verdict.problem
    assert not all(check.passed for check in verdict.checks)


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ("tile[:, ::-1].tobytes()", "'odd lane' at 512 bits: row 0: got 0, wanted 1"),
        ("np.abs(tile, out=tile).tobytes()", "wanted"),
        ("tile[tile != 0].tobytes()", "one size"),
        ("1 / 0", "ZeroDivisionError on line 9"),
        ("None", "must return bytes or an array, not NoneType"),
    ],
)
def test_a_broken_packer_fails(verdict_after, new, message):
    assert message in verdict_after("my_layout.py", "tile.tobytes()", new).problem


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (STORE, STORE + "int idle;", "unused variable"),
        ("tgv_my_", "tgv_other_", "define tgv_my_kernel"),
    ],
)
def test_a_warning_or_a_wrong_name_fails_the_build(verdict_after, old, new, message):
    with pytest.raises(KernelError, match=message):
        verdict_after("my_kernel.c", old, new)


def test_a_stopped_process_has_not_hung(built, impatient):
    kernel, harness = built("dense_fp16")
    request = Request(pack(kernel.load_layout(), np.ones((1000, 2000), np.int8)), np.ones(2000))
    with ThreadPoolExecutor() as pool:
        replies = pool.submit(list, harness.guarded([request] * 8))
        while not (
            running := [p for p in psutil.Process().children() if sum(p.cpu_times()[:2]) > 0.05]
        ):
            time.sleep(0.005)
        running[0].suspend()
        time.sleep(3.5)
        running[0].resume()
        assert len(replies.result()) == 8


def test_verification_keeps_to_a_login_nodes_few_threads(built, tmp_path):
    kernel, harness = built("sve_dot_base3")
    traced = harness.emulated(options=("-strace", "-D", str(tmp_path / "calls")))
    trials = [
        trial_of(
            kernel,
            kernel.load_layout(),
            Case("many", np.ones((2880, 3), np.int8), np.ones(3, "f4"), threads=48),
        )
    ]
    assert all(check.passed for check in run_trials(traced, trials))
    assert (tmp_path / "calls").read_text().count(" clone(") <= 1


def test_a_full_disk_is_no_verdict(built, tmp_path):
    kernel, harness = built("scalar")
    wrapper = tmp_path / "qemu"
    wrapper.write_text(
        '#!/bin/sh\ncase "$*" in *" guard "*) ln -s /dev/full "y0.$$.partial" ;; esac\n'
        f'exec "{harness.emulator.qemu}" "$@"\n'
    )
    wrapper.chmod(0o755)
    with pytest.raises(UserError, match="No space left"):
        verify(kernel, harness.emulated(qemu=wrapper))
