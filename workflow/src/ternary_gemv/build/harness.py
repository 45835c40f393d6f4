"""Drives the C harness: products behind guard pages, and its placement of threads."""

import json
import signal
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ternary_gemv.base.errors import KernelError
from ternary_gemv.base.processes import output_of, run
from ternary_gemv.records.schema import A64FX_BITS
from ternary_gemv.weights.packed import Packed, write_packed

Floats = NDArray[np.float32]

VECTOR_BITS = range(128, 2048 + 1, 128)
MAX_THREADS = 1024

# A product that takes longer than this has hung. The rate is far below the slowest emulation.
PATIENCE_SECONDS = 20
PATIENT_WEIGHTS_PER_S = 1e6


@dataclass(frozen=True)
class Request:
    packed: Packed
    x: Floats
    threads: int = 1
    guarded_sides: int = 1
    """1 puts a guard page after each buffer; 2 runs again with one before."""


class Reply(NamedTuple):
    refused: bool
    vector_bits: int
    results: Floats
    """y for each guarded side."""


class Placement(NamedTuple):
    cpus: list[int]
    groups: list[int]
    tiles: list[list[int]]
    """For each tile count asked about: each thread's first tile, and then the count."""


@dataclass(frozen=True)
class Harness:
    binary: Path
    qemu: Path | None = None
    cpu: str = "a64fx"
    qemu_options: tuple[str, ...] = ()

    def at(self, vector_bits: int) -> "Harness":
        """The A64FX model refuses what Fugaku would, so `max` serves other lengths only."""
        if vector_bits == A64FX_BITS:
            return replace(self, cpu="a64fx")
        return replace(self, cpu=f"max,sve-default-vector-length={vector_bits // 8}")

    @property
    def launcher(self) -> list[str]:
        return [str(self.qemu), "-cpu", self.cpu, *self.qemu_options] if self.qemu else []

    def apply(self, requests: Sequence[Request]) -> Iterator[Reply]:
        """Replies in order, from one process. KernelError comes in place of a crashed one."""
        slowest = max(request.packed.shape.weights for request in requests)
        seconds = PATIENCE_SECONDS + int(slowest / PATIENT_WEIGHTS_PER_S)
        with tempfile.TemporaryDirectory() as name:
            folder, arguments = Path(name), []
            for n, request in enumerate(requests):
                write_packed(folder / f"w{n}", request.packed)
                request.x.astype("<f4").tofile(folder / f"x{n}")
                arguments += [f"w{n}", f"x{n}", f"y{n}", request.threads, request.guarded_sides]
            command = [*self.launcher, self.binary.resolve(), "apply", seconds, *arguments]
            done = run(list(map(str, command)), cwd=folder)
            for n, request in enumerate(requests):
                if not (folder / f"y{n}").exists():
                    raise KernelError(describe_exit(done.returncode, done.stderr))
                words = np.fromfile(folder / f"y{n}", "<i4")
                results = words[2:].view(np.float32).reshape(request.guarded_sides, -1)
                yield Reply(bool(words[0]), int(words[1]), results)

    def place(
        self, nodes: Mapping[int, str], allowed: str, threads: int, tile_counts: Sequence[int]
    ) -> Placement:
        """What the harness does on a machine whose NUMA nodes have these CPU lists."""
        with tempfile.TemporaryDirectory() as folder:
            for number, cpus in nodes.items():
                Path(folder, f"node{number}").mkdir()
                Path(folder, f"node{number}", "cpulist").write_text(f"{cpus}\n")
            command = [*self.launcher, self.binary, "place", folder, allowed, threads, *tile_counts]
            return Placement(**json.loads(output_of(list(map(str, command)))))


def describe_exit(status: int, stderr: str = "") -> str:
    """How a harness process ended; a negative status is a signal."""
    if status == -signal.SIGALRM:
        return "hung: it did not finish within its time limit"
    if status < 0:
        return f"crashed: {signal.strsignal(-status)}"
    return stderr.strip()[-500:] or f"ended early, with status {status}"
