"""Fails the run on any bad verdict."""

from collections.abc import Iterable
from pathlib import Path

from ternary_gemv.base.errors import UserError
from ternary_gemv.records.raw import read_record
from ternary_gemv.records.results import Fault, read_results
from ternary_gemv.records.schema import KernelRecord
from ternary_gemv.sweep.jobs import Jobs


def _refuse(problems: Iterable[tuple[str, str, str | None]], advice: str = "") -> None:
    found = {f"  {name} ({compiler}) {problem}" for name, compiler, problem in problems if problem}
    if found:
        raise UserError("\n".join([f"some kernels failed.{advice}", *sorted(found)]))


def require(stage: str, evidence: list[Path], jobs: Jobs) -> None:
    """The evidence is the builds' records, or at last the report."""
    if stage != "passed":
        found = (read_record(path, KernelRecord) for path in evidence)
        return _refuse((record.kernel, record.compiler, record.problem) for record in found)
    results = read_results(jobs.raw)
    faults = [(*build, fault) for build, found in results.faults.items() for fault in found]
    advice = f" {evidence[0]} has the others."
    if any(fault.kind == "crashed" for *_, fault in faults):
        advice += f" To time crashed builds again, delete {jobs['*'] / 'failed'}."
    return _refuse(
        ((kernel, compiler, _worded(fault)) for kernel, compiler, fault in faults), advice
    )


def _worded(fault: Fault) -> str:
    return f"timed on {fault.cell.workload.name}: {fault.reason}" if fault.cell else fault.reason
