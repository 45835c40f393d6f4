"""Small helpers that tests share."""

import csv
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from filelock import FileLock

from ternary_gemv.build.builder import Builder
from ternary_gemv.build.toolchain import Toolchain
from ternary_gemv.cli.init import init
from ternary_gemv.config.workspace import Workspace

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(sys.executable).parent
TOOLS = Toolchain(ROOT)
A64FX = Workspace(ROOT, ROOT).machine()
BUILDER = Builder(TOOLS, A64FX.isa)
# Debian 12's GCC and QEMU predate the Neoverse V2, so they get its instructions by other names.
OLD_TOOLS = "compiler_flags: [-march=armv8.5-a+sve2+i8mm]\nqemu_cpu: max\n"


def require(available, reason):
    """Skip when something optional is missing; CI must have everything."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def made_once(tmp_path_factory, name, make):
    """A folder that `make` fills once, for all of pytest-xdist's workers to copy."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base) / name
    with FileLock(f"{folder}.lock"):
        if not Path(f"{folder}.made").exists():
            shutil.rmtree(folder, ignore_errors=True)
            make(folder)
            Path(f"{folder}.made").touch()
    return folder


def copied(folder, to):
    to.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cp", "-a", folder, to], check=True)
    return to


def replace_in(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def make_experiment(folder, **settings):
    """A copy of the project in `folder`, set up for one small shape unless told otherwise."""
    init(folder)
    small = {"models": [], "shapes": ["70x96"], "threads": [1, 2], "peers": False, "batch": []}
    configure(folder, **small | settings)
    return folder


def make_graviton4(folder, **settings):
    make_experiment(folder, machine="graviton4", **settings)
    if not TOOLS.is_pinned("gcc"):
        (folder / "config/machines/graviton4.yaml").write_text(OLD_TOOLS)
    return folder


def configure(folder, **settings):
    path = folder / "config/config.yaml"
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | settings))


def read_table(folder, name, target="qemu"):
    with (folder / "results" / target / "tables" / f"{name}.csv").open(newline="") as stream:
        return list(csv.DictReader(stream))
