"""Times an instruction stream with llvm-mca's model of a machine's core."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain, pairwise
from typing import Any, NamedTuple

from ternary_gemv.base.errors import KernelError
from ternary_gemv.base.processes import run
from ternary_gemv.build.toolchain import Toolchain
from ternary_gemv.records.machine import Machine

# Three-operand instructions that can stand for a fused pair with the same pipes and latency.
STAND_INS = ("fmul", "add", "zip1")

PIPE_NAME = re.compile(r"^(A64FXIP|[NV]\dUnit)|\W.*", re.DOTALL)
ADDRESS = re.compile(r"0x[0-9a-f]+ <.*>")
VECTOR = re.compile(r"\bz\d+\b")
GOVERNING = re.compile(r"\b(p\d+)/")
WRITES_PREDICATE = re.compile(r"(\w+) (p\d+)\b(?!/)")
PLAIN_PREFIX = re.compile(r"movprfx (z\d+), (z\d+)$")


class Cost(NamedTuple):
    latency: int
    operations: int
    pipes: tuple[tuple[str, float], ...]
    """The cycles that it takes of each, spread evenly where it has a choice."""


class Mca(NamedTuple):
    command: tuple[str, ...]
    fuses_movprfx: bool


def mca_for(tools: Toolchain, machine: Machine) -> Mca:
    return Mca((str(tools["llvm-mca"].path), *flags_for(machine)), machine.fuses_movprfx)


def flags_for(machine: Machine) -> list[str]:
    return ["-mtriple=aarch64", "-iterations=1", *machine.mca_flags]


def _analyse(mca: Mca, lines: Sequence[str], *views: str) -> str:
    done = run([*mca.command, *views], stdin="\n".join(["target:", *lines, ""]))
    if done.returncode or "error:" in done.stderr or "not a recognized" in done.stderr:
        raise KernelError(f"llvm-mca cannot time it: {done.stderr.strip()[:500]}")
    return done.stdout


@cache
def _straightened(instruction: str) -> str:
    """The stream is already in order, so all branches may point at one label."""
    plain = ADDRESS.sub("target", instruction)
    return re.sub(r"^bl(r?) ", r"b\1 ", plain)


def costs(mca: Mca, lines: Sequence[str]) -> list[Cost]:
    """From LLVM's tables."""
    report = json.loads(_analyse(mca, lines, "-instruction-tables", "-json"))
    (tables,) = report["CodeRegions"]
    names = _pipe_names(report)
    pipes: dict[int, list[tuple[str, float]]] = defaultdict(list)
    for use in tables["ResourcePressureView"]["ResourcePressureInfo"]:
        pipes[use["InstructionIndex"]].append((names[use["ResourceIndex"]], use["ResourceUsage"]))
    return [
        Cost(entry["Latency"], entry["NumMicroOpcodes"], tuple(pipes[index]))
        for index, entry in enumerate(tables["InstructionInfoView"]["InstructionList"])
    ]


def pressure(mca: Mca, lines: Sequence[str]) -> list[tuple[str, float]]:
    """The cycles for which each pipe works. LLVM's tables count a pipe once for each group."""
    report = json.loads(_analyse(mca, lines, "-instruction-info=false", "-json"))
    uses = report["CodeRegions"][0]["ResourcePressureView"]["ResourcePressureInfo"]
    totals = (use for use in uses if use["InstructionIndex"] == len(lines))
    names = _pipe_names(report)
    return [(names[use["ResourceIndex"]], use["ResourceUsage"]) for use in totals]


def _pipe_names(report: dict[str, Any]) -> list[str]:
    return [PIPE_NAME.sub("", name) for name in report["TargetInfo"]["Resources"]]


def dispatch_width(mca: Mca) -> int:
    return int(re.findall(r"Dispatch Width: +(\d+)", _analyse(mca, ["nop"]))[0])


def _stand_ins(mca: Mca, instructions: Sequence[str]) -> dict[str, str]:
    """For each instruction that has one, the mnemonic that LLVM's tables cost identically."""
    lines = [*(f"{name} z0.s, z1.s, z2.s" for name in STAND_INS), *instructions]
    found = costs(mca, lines)
    named = dict(zip(found, STAND_INS, strict=False))
    return {line: named[cost] for line, cost in zip(lines, found, strict=True) if cost in named}


def fuse_prefixes(mca: Mca, stream: Sequence[str]) -> list[str]:
    """The A64FX fuses MOVPRFX into its successor, but llvm-mca charges it a slot and a register.

    A pair stays as it is, at that extra cost, where one instruction could not carry all of its
    dependencies: three vector sources, or a predicate that was computed from data.
    """
    successors = {b for a, b in pairwise(stream) if a.startswith("movprfx")}
    if not successors:
        return list(stream)
    stand_ins = _stand_ins(mca, sorted(successors))
    from_data: set[str] = set()
    fused: list[str] = []
    for line in stream:
        if line.startswith("#"):
            from_data.clear()
        if writer := WRITES_PREDICATE.match(line):
            constant = writer[1].startswith(("ptrue", "while"))
            (from_data.discard if constant else from_data.add)(writer[2])
        prefix = PLAIN_PREFIX.match(fused[-1]) if fused else None
        if prefix and line in stand_ins and from_data.isdisjoint(GOVERNING.findall(line)):
            target, copied = prefix.groups()
            sources = [name for name in VECTOR.findall(line) if name != target] or [copied]
            if len(set(sources) - {copied}) <= 1:
                other = next((name for name in sources if name != copied), copied)
                fused[-1] = f"{stand_ins[line]} {target}.s, {copied}.s, {other}.s"
                continue
        fused.append(line)
    return fused


def as_timed(mca: Mca, stream: Iterable[str]) -> list[str]:
    straight = list(map(_straightened, stream))
    return fuse_prefixes(mca, straight) if mca.fuses_movprfx else straight


def cycles(mca: Mca, streams: Sequence[Sequence[str]]) -> list[int]:
    """Each stream is a region of its own, which llvm-mca starts on an empty core."""
    distinct = list(dict.fromkeys(map(tuple, streams)))
    regions = (["# LLVM-MCA-BEGIN", *s, "# LLVM-MCA-END"] for s in distinct)
    lines = as_timed(mca, chain.from_iterable(regions))
    summary = _analyse(mca, lines, "-instruction-info=false", "-resource-pressure=false")
    totals = dict(zip(distinct, re.findall(r"Total Cycles: +(\d+)", summary), strict=True))
    return [int(totals[tuple(stream)]) for stream in streams]
