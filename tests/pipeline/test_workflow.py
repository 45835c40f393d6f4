"""The pipeline end to end, on small experiments."""

import os
import re
import shutil
import signal
import subprocess

import numpy as np
import pytest
from filelock import FileLock
from safetensors.numpy import save_file

from support import BIN, ROOT, configure, make_experiment, read_table, require
from support.runs import Run, fail, succeed
from ternary_gemv.base.project import writable_cache
from ternary_gemv.machines import host
from ternary_gemv.records.results import read_results

EDITED = "sve_dot_2bit"
KERNELS = [EDITED, "dense_int8"]
ONE_SETTING = {"threads": [2], "cache": ["cold"]}


def contents(folder, *patterns):
    paths = (path for pattern in patterns for path in folder.glob(f"results/qemu/{pattern}"))
    found = {path.relative_to(folder): path.read_bytes() for path in paths}
    assert found
    return found


def modelled_rows(folder):
    return [row for row in read_table(folder, "summary") if row["basis"] == "modelled"]


def kill_at(folder, pattern, env):
    """Start a run, and kill it with all of its children once `pattern` exists."""
    run = Run(folder, "--profile", "qemu", env=env)
    run.until(lambda: any(folder.glob(f"results/qemu/{pattern}"))).signal(signal.SIGKILL).fails()


def test_runs_are_reproducible_incremental_and_survive_kills(tmp_path):
    first = make_experiment(tmp_path / "first", kernels=KERNELS, **ONE_SETTING)
    assert "steps (100%) done" in succeed(first, "--profile", "qemu")
    summary = read_table(first, "summary")
    assert {(row["kernel"], row["basis"]) for row in summary} == {
        (kernel, basis) for kernel in KERNELS for basis in ("modelled", "emulated")
    }
    assert "Nothing to be done" in succeed(first, "--profile", "qemu")
    assert "Nothing to be done" in succeed(first)

    second = make_experiment(tmp_path / "a folder's name", kernels=KERNELS, **ONE_SETTING)
    (tmp_path / "cache").mkdir()  # Its own, so that it builds the harness too.
    (tmp_path / "cache/toolchain").symlink_to(writable_cache("toolchain"))
    env = os.environ | {"TERNARY_GEMV_CACHE": str(tmp_path / "cache")}
    for stage in ("packed/*", "verdicts/*/*.json", "raw/samples/*/*-0.json"):
        kill_at(second, stage, env)
    finished = contents(second, "raw/samples/*/*-?.json")
    kill_at(second, "raw/manifest.json", env)
    succeed(second, "--profile", "qemu", env=env)
    assert finished.items() <= contents(second, "raw/samples/*/*-?.json").items()
    same = ("packed/*/*.tgv", "build/*/*/gemv", "build/*/*/kernel.s", "tables/verification.csv")
    assert contents(first, *same) == contents(second, *same)
    assert modelled_rows(first) == modelled_rows(second)
    before = read_results(first / "results/qemu/raw").processes
    assert len(read_results(second / "results/qemu/raw").processes) == len(before)

    with (first / f"kernels/{EDITED}.c").open("a") as source:
        source.write("const int tgv_edited = 1;\n")
    log = succeed(first, "--profile", "qemu", "results/qemu/status/collected")
    worked_on = re.findall(r": (Compiling|Verifying|Modelling|Packing) (\w+)", log)
    assert worked_on == [(step, EDITED) for step in ("Compiling", "Verifying", "Modelling")]
    after = read_results(first / "results/qemu/raw").processes
    assert {p.timed.cell.kernel for p in after if p not in before} == {EDITED}
    assert len(after) == len(before)


def test_bad_kernels_are_named_and_the_others_get_their_report(tmp_path):
    template = (ROOT / "kernels/template/my_kernel.c").read_text()
    layout = {"name": "my_layout", "file": str(ROOT / "kernels/template/my_layout.py")}
    faults = {
        "unbuilt": ("return tgv_copy", "return undeclared + tgv_copy"),
        "large": ("row * cols", "(row * cols & 0x7fffff)"),
        "wrong": ("svmla_f32_m", "svmls_f32_m"),
        # Right when verified, and wrong only in the timed process, which has no guard pages.
        "flaky": ("scale *", "(rows == 130 && (size_t)(y + rows) % 4096 ? 0 : scale) *"),
    }
    for name, edit in faults.items():
        (tmp_path / f"{name}.c").write_text(template.replace(*edit).replace("my_kernel", name))
    extra = [{"name": name, "source": f"../{name}.c", "layout": layout} for name in faults]
    folder = make_experiment(tmp_path / "run", kernels=["dense_int8", *faults], extra_kernels=extra)
    configure(folder, threads=[1], cache=["hot"], shapes=["1300x6912"])

    closing = fail(folder, "--profile", "qemu").rpartition("some kernels failed")[2]
    assert "RuleException" not in closing
    assert "unbuilt (gcc) did not compile" in closing
    assert "wrong (gcc) failed case 'odd lane' at 512 bits: row 0: got -1, wanted 1" in closing
    assert "large (gcc) failed case 'sweep 1300x6912'" in closing
    assert "flaky (gcc) timed on 130x256: gave wrong rows" in closing
    rated = {row["kernel"] for row in read_table(folder, "summary") if row["gweights_per_s"]}
    assert rated == {"dense_int8"}
    report = (folder / "results/qemu/report.html").read_text()
    assert "did not compile" in report
    assert str(tmp_path) not in report
    assert "some kernels failed" in fail(folder, "--profile", "qemu", "verify")


def test_the_kernel_guide_word_for_word(tmp_path):
    folder = make_experiment(tmp_path / "checkout", **ONE_SETTING)
    (folder / "run").write_text(f'#!/bin/sh\nPATH="{BIN}:$PATH" exec "$@"\n')
    (folder / "run").chmod(0o755)
    blocks = re.findall(
        r"```(\w+)\n(.*?)```", (ROOT / "docs/your-kernel.md").read_text(), re.DOTALL
    )
    for language, text in blocks:
        if language == "yaml":
            (folder / "mine.yaml").write_text(text)
        else:
            subprocess.run(["sh", "-ec", text], cwd=folder, check=True)
    assert {"my_kernel_SUMS_1", "my_kernel_SUMS_8"} < {r["kernel"] for r in modelled_rows(folder)}
    page = (folder / "results/qemu/report.html").read_text()
    assert "One byte a weight" in page
    assert "Which variant of my_kernel is fastest?" in page


def test_a_checkpoint_gives_shapes_layers_and_real_weights(tmp_path):
    parts = {"self_attn.q": (32, 32), "self_attn.k": (8, 32), "self_attn.v": (8, 32)}
    parts |= {
        "self_attn.o": (32, 32),
        "mlp.gate": (200, 32),
        "mlp.up": (200, 32),
        "mlp.down": (32, 200),
    }
    generator = np.random.default_rng(0)
    tensors = {
        f"model.layers.{layer}.{part}_proj.weight": generator.standard_normal(shape, np.float32)
        for layer in range(3)
        for part, shape in parts.items()
    }
    (tmp_path / "tiny").mkdir()
    save_file(tensors, tmp_path / "tiny/model.safetensors")
    (tmp_path / "tiny/config.json").write_text("{}")
    (tmp_path / "elsewhere").mkdir()
    settings = [
        "kernels=sve_dot_2bit",
        "models=[]",
        "threads=1",
        "checkpoints=../tiny",
        "ternarise=true",
    ]
    where = ["--profile", "qemu", "--directory", tmp_path / "elsewhere"]
    project = make_experiment(tmp_path / "u01234", shapes=[])
    log = succeed(project, *where, "--config", *settings)
    assert "absmean" in log

    folder = tmp_path / "elsewhere"
    shapes = {(row["rows"], row["cols"]) for row in modelled_rows(folder)}
    assert shapes == {("48", "32"), ("32", "32"), ("400", "32"), ("32", "200")}
    (record,) = read_results(folder / "results/qemu/raw").kernels
    works = {entry.cell.workload for entry in record.modelled.cells}
    assert [(work.name, work.layers) for work in works if work.kind == "token_pass"] == [
        ("tiny", 3)
    ]
    cases = [row["case"] for row in read_table(folder, "verification")]
    assert all(any(name in case for case in cases) for name in tensors)

    succeed(project, *where, "--report", folder / "own.html", "--config", *settings)
    own = (folder / "own.html").read_text()
    assert all(word in own for word in ("Answers", "Figures", "ranking", "not a measurement"))
    assert "u01234" not in own
    assert "../tiny" not in own


def test_the_native_profile_measures_what_the_host_can_run(tmp_path):
    require(shutil.which("cc"), "needs a host compiler")
    folder = make_experiment(tmp_path, kernels=["scalar", "sve_dot_2bit"], shapes=[])
    configure(
        folder, cache=["hot"], models=["tiny"], batch=[3], threads=[min(2, host.cores()), 1000]
    )
    columns = "name hidden intermediate layers heads kv_heads head_size\ntiny 32 48 3 4 2 8\n"
    (folder / "config/models.tsv").write_text(columns.replace(" ", "\t"))
    # The ladder's last rungs would take a minute on `scalar`.
    shorten = "import ternary_gemv.experiment.workloads as w; w.LADDER_ROWS = (12, 3852)\n"
    shorten += "import ternary_gemv.sweep.cells as c; c.SAMPLE_MICROSECONDS = 500"
    (tmp_path / "sitecustomize.py").write_text(shorten)
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    succeed(folder, "--profile", "profiles/native", env=env)
    rows = read_table(folder, "summary", "native")
    assert {(row["basis"], row["threads"]) for row in rows} == {
        ("measured", str(min(2, host.cores())))
    }
    assert [row["basis"] for row in read_table(folder, "batch", "native")][:1] == ["measured"]
    assert len(read_table(folder, "tuning", "native")) == 8 * (host.cores() > 1)
    assert all(
        float(r["ci_low"]) <= float(r["gweights_per_s"]) <= float(r["ci_high"]) for r in rows
    )
    report = (folder / "results/native/report.html").read_text()
    assert ("this CPU has no SVE" in report) != bool(host.vector_bits())
    assert "this host has fewer cores" in report
    (tmp_path / "other-cc").write_text('#!/bin/sh\nexec cc "$@"\n')
    (tmp_path / "other-cc").chmod(0o755)
    assert "Nothing to be done" in succeed(folder, "--profile", "native", "-n", env=env)
    env["CC"] = str(tmp_path / "other-cc")
    assert "Compiling scalar" in succeed(folder, "--profile", "native", "-n", env=env)


def test_a_dry_run_needs_no_toolchain_and_mistakes_stop_before_any_work(tmp_path):
    folder = make_experiment(tmp_path / "project")
    bare = os.environ | {"TERNARY_GEMV_CACHE": str(tmp_path / "cache")}
    assert "Verifying sve_dot_base3" in succeed(folder, "--profile", "qemu", "-n", env=bare)
    assert "each from 1 to 1048576" in fail(
        folder, "--profile", "qemu", "--config", "shapes=[0x5]", env=bare
    )
    config = folder / "config/config.yaml"
    clean = config.read_text()
    config.write_text("seed: 5\n" + clean)
    assert "'seed' is set twice, on lines 1 and" in fail(folder, "-n", env=bare)
    config.write_text(clean)
    with FileLock(folder / ".snakemake/qemu.lock"):
        assert "another Snakemake" in fail(folder, "--profile", "qemu", env=bare)
    assert not (tmp_path / "cache").exists()
    assert not (folder / "results").exists()


@pytest.mark.parametrize("profile", ["qemu", "fugaku"])
def test_lint_advises_only_on_environments(tmp_path, profile):
    findings = re.findall(
        r"^ +\* (.*)",
        fail(make_experiment(tmp_path), "--profile", profile, "--lint"),
        re.M,
    )
    assert set(findings) == {"Specify a conda environment or container for each rule.:"}
