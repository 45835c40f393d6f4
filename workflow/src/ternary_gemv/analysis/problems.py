"""Everything that failed, was skipped or is missing, and why."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ternary_gemv.analysis.rates import Flag, read_rates
from ternary_gemv.analysis.wording import FLAG_MEANINGS, counted, setting_name
from ternary_gemv.records.provenance import anonymous
from ternary_gemv.records.raw import Results
from ternary_gemv.records.schema import A64FX_BITS, Setting


class Problem(NamedTuple):
    kind: str
    what: str
    reason: str


def list_problems(results: Results) -> list[Problem]:
    found = (Problem(p.kind, anonymous(p.what), anonymous(p.reason)) for p in _all(results))
    return list(dict.fromkeys(found))


def _all(results: Results) -> Iterator[Problem]:
    manifest = results.manifest
    for record in results.kernels:
        if record.problem:
            yield Problem("failed", f"{record.kernel} ({record.compiler})", record.problem)

    void = Counter(p.timed.key for p in results.processes if p.sample.is_void)
    stored = Counter(p.timed.key for p in results.processes)
    short: Counter[str] = Counter()
    for timed in manifest.timed:
        cell = timed.cell
        build = f"{cell.kernel} ({cell.compiler})"
        setting = Setting(timed.basis, cell.workload, cell.threads, cell.cache)
        what = f"{build}, {setting_name(setting)}"
        if void[timed.key]:
            processes = counted(void[timed.key], "timed process", "timed processes")
            yield Problem(
                "void", what, f"a wrong product in {processes}, so it gets no speed figure"
            )
        if timed.key in manifest.failed:
            yield Problem("crashed", what, manifest.failed[timed.key])
        elif stored[timed.key] < manifest.processes:
            short[build] += 1
    for build, cells in short.items():
        wanted = counted(manifest.processes, "process", "processes")
        reason = f"fewer than the planned {wanted} in {counted(cells, 'cell')}"
        yield Problem("incomplete", build, reason + "; running the pipeline again adds the rest")

    for rate in read_rates(results):
        if Flag.IMPOSSIBLE in rate.flags:
            what = "{} ({}), {}".format(*rate.build, setting_name(rate.setting))
            yield Problem("impossible", what, f"not ranked: {FLAG_MEANINGS[Flag.IMPOSSIBLE]}")
    for process in results.processes:
        bits = process.sample.vector_bits
        if process.basis == "measured" and bits not in (0, A64FX_BITS):
            reason = (
                f"its vectors have {bits} bits, and the kernels are tuned for {A64FX_BITS}. "
                "The baselines are untuned here too, which can inflate speed-ups"
            )
            yield Problem("node", process.sample.cpu, reason)
    for probe in results.probes.values():
        for problem in probe.problems:
            yield Problem("node", probe.cpu, problem)
    for skipped in manifest.skipped:
        yield Problem("skipped", skipped.what, skipped.reason)
