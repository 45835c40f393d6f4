"""The job script, run by bash on a stand-in for the binaries, and what is scheduled after it."""

import os
import subprocess

import pytest

from support.made_up import MadeUp
from support.planning import Plan
from ternary_gemv.records.schema import Sample
from ternary_gemv.sweep.jobs import SCRIPT

FAST, FP16 = "sve_dot_base3", "dense_fp16"
BINARY = """#!/bin/bash
echo "$1 ${0##*/}" >>../../calls
[[ $1 == probe ]] && exit "${PROBE:-0}"
[[ $0 == *%s* && -n ${STATUS:-} ]] && exit "$STATUS"
sample=$(<../../sample)
echo "${sample/777/$$}" >"$2"
"""


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = Plan(
        tmp_path,
        kernels=[FAST, FP16],
        models=[],
        shapes=["9600x2560"],
        threads=[48],
        cache=["cold"],
    )
    made.settings = made.settings[:1]
    made.binary.write_text(BINARY % FAST)
    made.binary.chmod(0o755)
    return made


def run_job(plan, gbytes_per_s=915, **variables):
    """Runs the next job, and gives its status and the commands that it ran."""
    (job,) = plan.schedule().jobs
    folder = plan.binary.parent
    times = {"seconds": [1], "load_seconds": [1 / gbytes_per_s], "prepare_seconds": 0}
    sample = Sample(**MadeUp(folder).team(48), **times, wrong_rows=0, bytes=10**9, repetitions=777)
    (folder / "sample").write_text(sample.model_dump_json())
    (folder / "calls").write_text("")
    done = subprocess.run(
        ["bash", plan.jobs[job.name] / SCRIPT], env=os.environ | variables, capture_output=True
    )
    return done.returncode, (folder / "calls").read_text().splitlines()


def owed(plan):
    return {kernel for job in plan.schedule().jobs for kernel in job.kernels}


def test_the_systems_statistics_stop_before_the_probe(plan, tmp_path):
    (tmp_path / "xospastop").write_text("#!/bin/sh\necho xospastop >>../../calls")
    (tmp_path / "xospastop").chmod(0o755)
    status, calls = run_job(plan, PATH=f"{tmp_path}:{os.environ['PATH']}")
    assert (status, calls[0], calls[1].split()[0], owed(plan)) == (0, "xospastop", "probe", set())


def test_an_unfit_node_gets_three_tries_and_no_sweep(plan):
    status, calls = run_job(plan, PROBE="1")
    assert (status, [call.split()[0] for call in calls]) == (1, ["probe"] * 3)


def test_cells_from_a_slow_node_are_timed_again(plan):
    run_job(plan, gbytes_per_s=4 * 120)
    assert owed(plan) == {FAST, FP16}
    run_job(plan)
    assert owed(plan) == set()


def test_a_crashed_binary_gets_no_more_node_time_in_any_cell(plan):
    plan.settings.append(plan.settings[0]._replace(threads=12))
    status, calls = run_job(plan, STATUS="139")
    assert (status, calls.count(f"time {FAST}.gcc")) == (0, 1)
    plan.settings = [plan.settings[0]._replace(threads=24)]
    assert owed(plan) == {FP16}


@pytest.mark.parametrize("status", ["71", "74", "127", "153"])
def test_no_memory_no_disk_or_no_loader_is_not_the_kernels_fault(plan, status):
    run_job(plan, STATUS=status)
    assert FAST in owed(plan)
    assert run_job(plan)[0] == 0
    assert owed(plan) == set()


def test_an_empty_record_of_a_failure_or_an_empty_sample_is_timed_again(plan):
    (job,) = plan.schedule().jobs
    first, second = job.processes
    folder = plan.jobs[job.name]
    for empty in (folder / f"failed/{first}.cell", folder.samples / f"{second}-0.json"):
        empty.parent.mkdir(parents=True)
        empty.touch()
    assert run_job(plan)[0] == 0
    assert owed(plan) == set()
