"""Writes a job's folder: its own links to binaries and weights, and the script that times them."""

import os
import random
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np

from ternary_gemv.base.files import atomic_path, write_text
from ternary_gemv.experiment.workloads import stored_products
from ternary_gemv.records.provenance import commit
from ternary_gemv.records.raw import write_record
from ternary_gemv.records.schema import JobRecord
from ternary_gemv.sweep.cells import Task, sample_microseconds
from ternary_gemv.sweep.jobs import PROCESS_LIMIT, SCRIPT, Job, JobFolder, time_limit
from ternary_gemv.sweep.setup import Setup
from ternary_gemv.verify.matrices import Matrices, packed_file


class Order(NamedTuple):
    task: Task
    processes: int


def expected_seconds(orders: Sequence[Order]) -> float:
    return sum(order.processes * order.task.expected_seconds for order in orders)


def _link(source: Path, link: Path) -> str:
    """A hard link keeps a queued job's input as it was, whatever is rebuilt meanwhile."""
    if not link.exists():
        link.hardlink_to(source)
    return f"inputs/{link.name}"


def _command(matrices: Matrices, inputs: Path, task: Task) -> list[object]:
    """The binary, and the arguments of its `time` command after the output."""
    cell, kernel = task.timed.cell, task.entrant.kernel
    command: list[object] = [
        _link(task.entrant.binary, inputs / f"{cell.kernel}.{cell.compiler}"),
        time_limit(task.expected_seconds, PROCESS_LIMIT),
        sample_microseconds(task.timed.basis),
        *(cell.threads, cell.workload.layers, task.timed.copies),
    ]
    for shape, stack in stored_products(cell.workload):
        expected = inputs / f"{cell.kernel}.{shape}.expected"
        if not expected.exists():
            with atomic_path(expected) as scratch:
                np.column_stack(matrices.expectation(kernel, shape)).tofile(scratch)
        weights = packed_file(task.entrant.packed, shape)
        packed = _link(weights, inputs / f"{kernel.layout_name}.{weights.name}")
        x = _link(matrices.x_file(shape), inputs / f"{shape}.x")
        command += [packed, x, f"inputs/{expected.name}", stack]
    return command


def write_job(setup: Setup, matrices: Matrices, folder: JobFolder, orders: Sequence[Order]) -> Job:
    # The name fixes the inputs, so those there stay: a job submitted by hand may be using them.
    (folder / "inputs").mkdir(parents=True, exist_ok=True)
    commands = {o.task.timed.key: _command(matrices, folder / "inputs", o.task) for o in orders}

    # Each round runs every cell once, in a new order, so that drift falls on all kernels alike.
    shuffler = random.Random(setup.seed)
    rounds = []
    for number in range(max(order.processes for order in orders)):
        keys = [order.task.timed.key for order in orders if number < order.processes]
        shuffler.shuffle(keys)
        rounds.append([[key, number, *commands[key]] for key in keys])

    cells = [order.task.timed for order in orders]
    basis, threads = cells[0].basis, max(timed.cell.threads for timed in cells)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["words"] = lambda words: shlex.join(map(str, words))
    script = templates.get_template("measure.sh.j2").render(
        name=folder.name,
        samples=os.path.relpath(folder.samples, (folder / SCRIPT).parent),
        runs_here=setup.scheduler.runs_here,
        launcher=setup.scheduler.launcher(setup.builder),
        probe_binary=rounds[0][0][2],
        probe=setup.machine and [PROCESS_LIMIT[1], sample_microseconds(basis), threads, basis],
        rounds=rounds,
    )
    write_text(folder / SCRIPT, script)
    write_record(
        folder / "cells.json",
        JobRecord(job=folder.name, commit=commit(setup.builder.toolchain.root), cells=cells),
    )
    job = Job(
        name=folder.name,
        processes={order.task.timed.key: order.processes for order in orders},
        kernels=list(dict.fromkeys(timed.cell.kernel for timed in cells)),
        expected_seconds=expected_seconds(orders),
    )
    write_record(folder / "job.json", job)
    return job
