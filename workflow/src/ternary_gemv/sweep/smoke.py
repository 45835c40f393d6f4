"""Judges the smoke job: do the binaries run, and is the node as the sweep needs it?"""

from collections.abc import Sequence

from ternary_gemv.base.errors import UserError
from ternary_gemv.records.raw import read_processes, read_record
from ternary_gemv.records.schema import LEAST_HUGE_PAGE_SHARE, Probe
from ternary_gemv.sweep.jobs import JUDGED, JobFolder
from ternary_gemv.sweep.schedule import Schedule

# Nodes that also serve I/O stay at 2.2 GHz whatever a job asks for.
CLOCK_RANGE_HZ = (1.94e9, 2.27e9)

Finding = tuple[str, str, bool | None]


def node_findings(probe: Probe, emulated: bool) -> list[Finding]:
    """Vector length, pipes and pinning were judged on the node: a bad one fails the job itself."""
    low, high = CLOCK_RANGE_HZ
    share = probe.huge_page_share
    real: list[Finding] = [
        ("both pipes", f"{probe.fma_per_cycle:.2f} FMLA a cycle", True),
        ("pinning", f"{len(set(probe.cpus))} CPUs in {max(probe.groups) + 1} groups", True),
        ("clock", f"{probe.clock_hz / 1e9:.2f} GHz", low <= probe.clock_hz <= high),
        ("pages", f"{share:.0%} large ({probe.pages})", share >= LEAST_HUGE_PAGE_SHARE),
    ]
    length = ("vector length", f"{probe.vector_bits} bits", True)
    return [length, *((what, found, None if emulated else good) for what, found, good in real)]


def judge(schedule: Schedule, job: JobFolder, builds: Sequence[tuple[str, str]]) -> str:
    keys = {(timed.cell.kernel, timed.cell.compiler): timed.key for timed in schedule.timed}
    problems = job.jobs.failures(job.name)
    for process in read_processes(job.jobs.raw, set(keys.values())):
        if process.job == job.name and process.sample.is_void:
            problems[process.timed.key] = "gave wrong rows"
    findings: list[Finding] = []
    for build in builds:
        problem = problems.get(keys[build]) if build in keys else "did not pass verification"
        findings.append(("{} ({})".format(*build), problem or "right product", not problem))
    if (job.samples / "node.json").exists():
        probe = read_record(job.samples / "node.json", Probe)
        findings += node_findings(probe, probe.emulated or schedule.timed[0].basis == "emulated")
    (job / JUDGED).touch()
    words = {True: "ok", False: "FAILED", None: "emulated, so not judged"}
    table = "\n".join(f"  {what}: {found}: {words[good]}" for what, found, good in findings)
    if any(good is False for _, _, good in findings):
        raise UserError(f"the smoke job found a problem.\n{table}")
    return f"The smoke job passed.\n{table}"
