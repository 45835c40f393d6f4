"""What the manifest selects from raw/, and what any run has found against those builds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from ternary_gemv.records.raw import Archive, Process, read_archive, read_record
from ternary_gemv.records.schema import Cell, KernelRecord, Manifest, Probe


class Fault(NamedTuple):
    kind: Literal["failed", "void", "crashed"]
    reason: str
    cell: Cell | None = None
    """Where it showed, if in a timed process."""


def faults_of(
    record: KernelRecord, archive: Archive, crashes: Mapping[str, str]
) -> Iterator[Fault]:
    """Why a build gets no speed figure. What is known against a binary stays with that binary."""
    if record.problem:
        yield Fault("failed", record.problem)
        return
    own = (record.kernel, record.compiler, record.build.identity)
    for name, other in archive.kernels.items():
        same = (other.kernel, other.compiler, other.build.identity) == own
        if same and any(check.lasting for check in other.verdict.checks):
            yield Fault("failed", f"{other.problem} (in an earlier run: raw/kernels/{name})")
    void = {process.timed.key for process in archive.processes if process.sample.is_void}
    for key in sorted((void | crashes.keys()) & archive.cells.keys()):
        cell, build = archive.cells[key].cell, archive.cells[key].build
        if (cell.kernel, cell.compiler, build.identity) == own:
            yield (
                Fault("void", "gave wrong rows", cell)
                if key in void
                else Fault("crashed", crashes[key], cell)
            )


@dataclass(frozen=True)
class Results:
    manifest: Manifest
    kernels: list[KernelRecord]
    faults: dict[tuple[str, str], list[Fault]]
    """By kernel and compiler."""
    processes: list[Process]
    probes: dict[str, Probe]
    """By job, for the jobs that checked their node."""
    damaged: dict[str, str]

    @property
    def passing(self) -> list[KernelRecord]:
        return [
            record for record in self.kernels if not self.faults[record.kernel, record.compiler]
        ]


def read_results(raw: Path) -> Results:
    manifest = read_record(raw / "manifest.json", Manifest)
    archive = read_archive(raw, manifest.timed)
    kernels = [archive.kernels[name] for name in manifest.kernels if name in archive.kernels]
    lost = {
        f"kernels/{name}": "it is missing"
        for name in manifest.kernels
        if name not in archive.kernels
    }
    faults = {(r.kernel, r.compiler): list(faults_of(r, archive, manifest.failed)) for r in kernels}
    processes = archive.of(manifest.timed)
    probes = {p.job: archive.probes[p.job] for p in processes if p.job in archive.probes}
    return Results(manifest, kernels, faults, processes, probes, lost | archive.damaged)
