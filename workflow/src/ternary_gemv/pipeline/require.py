"""Fails the run on any bad verdict."""

from collections.abc import Iterable
from pathlib import Path

from ternary_gemv.base.errors import UserError
from ternary_gemv.records.raw import read_record, read_results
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
    results, failures = read_results(jobs.raw), jobs["*"] / "failed"
    cells = {timed.key: timed.cell for timed in results.manifest.timed}
    void = {p.timed.key: "gave wrong rows" for p in results.processes if p.sample.is_void}
    timed = [
        (cells[key].kernel, cells[key].compiler, f"timed on {cells[key].workload.name}: {problem}")
        for key, problem in (results.manifest.failed | void).items()
    ]
    problems = [(record.kernel, record.compiler, record.problem) for record in results.kernels]
    advice = f" To time crashed cells again, delete {failures}." * bool(results.manifest.failed)
    return _refuse([*problems, *timed], f" {evidence[0]} has the others.{advice}")
