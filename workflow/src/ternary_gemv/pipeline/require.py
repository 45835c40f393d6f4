"""Fails the run on anything that is known against one of its builds."""

from pathlib import Path

from ternary_gemv.base.errors import UserError
from ternary_gemv.records.raw import read_archive, read_record
from ternary_gemv.records.results import faults_of, read_results
from ternary_gemv.records.schema import KernelRecord
from ternary_gemv.sweep.jobs import Jobs


def require(stage: str, evidence: list[Path], jobs: Jobs) -> None:
    """The evidence is the builds' records, or at last the report."""
    if stage == "passed":
        faults, advice = read_results(jobs.raw).faults, f" {evidence[0]} has the others."
    else:
        archive, crashes = read_archive(jobs.raw), jobs.crashes()
        records = [read_record(path, KernelRecord) for path in evidence]
        records = [record for record in records if not record.build.skipped]
        faults, advice = (
            {(r.kernel, r.compiler): list(faults_of(r, archive, crashes)) for r in records},
            "",
        )
    lines = set()
    for (kernel, compiler), found in faults.items():
        for fault in found:
            where = f"timed on {fault.cell.workload.name}: " if fault.cell else ""
            lines.add(f"  {kernel} ({compiler}) {where}{fault.reason}")
    if any(fault.kind == "crashed" for found in faults.values() for fault in found):
        advice += f" To time crashed builds again, delete {jobs['*'] / 'failed'}."
    if lines:
        raise UserError("\n".join([f"some kernels failed.{advice}", *sorted(lines)]))
