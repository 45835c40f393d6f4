"""The literal `snakemake --profile slurm` against a real Slurm, with QEMU as a Graviton4."""

import re
import shlex
import shutil
import signal
import subprocess

import pytest

from support import TOOLS, configure, copied, made_once, make_graviton4, read_table
from support.cluster import NODE_TOOLS, STALLING
from support.runs import succeed, wait_until
from support.slurm import RealSlurm

TARGET = "slurm-graviton4"
COLLECTED = f"results/{TARGET}/status/collected"
SAMPLES = 3 * 2 * 2  # Workloads, thread counts and processes.


def set_site(folder, **settings):
    configure(folder, slurm={"launcher": "bash ../../../../launcher.sh"} | settings)


def samples(folder):
    paths = folder.glob(f"results/{TARGET}/raw/samples/sweep-*/*-*.json")
    return {path: path.read_bytes() for path in paths}


@pytest.fixture
def folder(tmp_path_factory, tmp_path):
    def plan(folder):
        make_graviton4(folder, kernels=["sve_dot_2bit"])
        qemu = shlex.join([str(TOOLS["qemu"].path), "-cpu", "max,sve-default-vector-length=16"])
        (folder / "launcher.sh").write_text(f'{STALLING}exec {qemu} "$@"\n')
        set_site(folder)
        succeed(folder, "--profile", "slurm", "plan")

    return copied(made_once(tmp_path_factory, "slurm", plan), tmp_path / "it's my $work; 100%")


@pytest.fixture(scope="module")
def daemons():
    """Shared, since Slurm first looks at time limits 30 s after its start."""
    with RealSlurm() as site:
        yield site


@pytest.fixture
def slurm(daemons):
    yield daemons
    daemons.clear()


def test_a_whole_run_after_refusals_and_a_smoke_job(folder, slurm):
    def start(*arguments):
        return slurm.start(folder, "--profile", "slurm", *arguments)

    set_site(folder, max_node_hours=0.01)
    assert "slurm.max_node_hours allows 0.01" in start().fails()
    set_site(folder, partition="x86")
    assert re.search("was refused, at no cost.*invalid partition", start().fails(), re.DOTALL)
    assert slurm.states() == {}

    set_site(folder, partition="arm")
    assert "vector length: 128 bits: ok" in start("smoke").succeeds()
    start().succeeds()
    assert "Nothing to be done" in start().succeeds()
    assert list(slurm.states().values()) == ["COMPLETED"] * 2
    assert len(samples(folder)) == SAMPLES
    assert {row["basis"] for row in read_table(folder, "summary", TARGET)} == {
        "emulated",
        "modelled",
    }


def test_any_other_scheduler_needs_only_bash_on_its_node(folder, slurm, tmp_path):
    bare = tmp_path / "bin"
    bare.mkdir()
    for tool in filter(None, map(shutil.which, NODE_TOOLS.split())):
        (bare / tool.rpartition("/")[2]).symlink_to(tool)
    for name in ("gcc", "qemu", "llvm-mca", "llvm-objdump"):
        if found := TOOLS.on_path(name):
            (bare / found.name).symlink_to(found)

    def start(*arguments):
        return slurm.start(folder, "--profile", "slurm", *arguments, path=str(bare))

    assert "ask for `plan` and run its scripts yourself" in start().fails()
    (command,) = re.findall("on a whole node: (.*)", start("plan").succeeds())
    node = copied(folder / "results", tmp_path / "elsewhere/results").parent
    shutil.copy(folder / "launcher.sh", node)
    subprocess.run(command.split(), cwd=node, env={"PATH": str(bare)}, check=True)
    shutil.copytree(node / f"results/{TARGET}/raw", folder / f"results/{TARGET}/raw")
    start().succeeds()
    assert len(samples(folder)) == SAMPLES
    assert (folder / "results" / TARGET / "report.html").exists()
    assert slurm.states() == {}


def test_no_trouble_loses_a_sample_or_buys_a_job_twice(folder, slurm):
    def stalled_run():
        (folder / "stalled").unlink(missing_ok=True)
        run = slurm.start(folder, "--profile", "slurm", COLLECTED)
        return run.until((folder / "stalled").exists)

    (folder / "stall").touch()
    run = stalled_run()
    slurm.shell(f"scancel {slurm.last_job()}")
    assert "was cancelled" in run.fails()

    assert "cancelled." in stalled_run().signal(signal.SIGINT).fails()

    run = stalled_run()
    slurm.shell(f"scontrol update JobId={slurm.last_job()} EndTime=now+2")
    assert "ran past its time limit" in run.fails()

    stalled_run().signal(signal.SIGKILL).fails()
    so_far = samples(folder)
    run = slurm.start(folder, "--profile", "slurm", COLLECTED).until("adopted")
    slurm.stop("slurmctld")
    run.until("squeue is failing; waiting for it to recover")
    (folder / "stall").unlink()
    wait_until(lambda: len(samples(folder)) == SAMPLES)
    slurm.start_controller()
    run.succeeds()
    assert list(slurm.states().values()) == ["CANCELLED", "CANCELLED", "TIMEOUT", "COMPLETED"]
    assert len(so_far) == 4 * 2
    assert so_far.items() <= samples(folder).items()
