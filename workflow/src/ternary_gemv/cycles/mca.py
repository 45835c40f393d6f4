"""Times an instruction stream with llvm-mca's model of the A64FX."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

from ternary_gemv.base.errors import KernelError
from ternary_gemv.base.processes import run

DECODED_A_CYCLE = 4

# Fixed: they were checked against published timings, and any change makes figures incomparable.
# 64 registers stand in for the two small reservation stations.
FLAGS = (
    "-mtriple=aarch64",
    "-mcpu=a64fx",
    "-iterations=1",
    f"-dispatch={DECODED_A_CYCLE}",
    "-register-file-size=64",
    "-lqueue=40",
)

# Three-operand instructions that can stand for a fused pair with the same pipes and latency.
STAND_INS = ("fmul", "add", "zip1")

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


def _analyse(mca: Path, lines: Sequence[str], *views: str) -> str:
    done = run([mca, *FLAGS, *views], stdin="\n".join(["target:", *lines, ""]))
    if done.returncode or "error:" in done.stderr:
        raise KernelError(f"llvm-mca cannot time it: {done.stderr.strip()[:500]}")
    return done.stdout


@cache
def _straightened(instruction: str) -> str:
    """The stream is already in order, so all branches may point at one label."""
    plain = ADDRESS.sub("target", instruction)
    return re.sub(r"^bl(r?) ", r"b\1 ", plain)


def costs(mca: Path, lines: Sequence[str]) -> list[Cost]:
    """From LLVM's tables."""
    report = json.loads(_analyse(mca, lines, "-instruction-tables", "-json"))
    (tables,) = report["CodeRegions"]
    names = [name.removeprefix("A64FXIP") for name in report["TargetInfo"]["Resources"]]
    pipes: dict[int, list[tuple[str, float]]] = defaultdict(list)
    for use in tables["ResourcePressureView"]["ResourcePressureInfo"]:
        pipes[use["InstructionIndex"]].append((names[use["ResourceIndex"]], use["ResourceUsage"]))
    return [
        Cost(entry["Latency"], entry["NumMicroOpcodes"], tuple(pipes[index]))
        for index, entry in enumerate(tables["InstructionInfoView"]["InstructionList"])
    ]


def _stand_ins(mca: Path, instructions: Sequence[str]) -> dict[str, str]:
    """For each instruction that has one, the mnemonic that LLVM's tables cost identically."""
    lines = [*(f"{name} z0.s, z1.s, z2.s" for name in STAND_INS), *instructions]
    found = costs(mca, lines)
    named = dict(zip(found, STAND_INS, strict=False))
    return {line: named[cost] for line, cost in zip(lines, found, strict=True) if cost in named}


def fuse_prefixes(mca: Path, stream: Sequence[str]) -> list[str]:
    """The chip fuses MOVPRFX into its successor, but llvm-mca charges it a slot and a register.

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


def as_timed(mca: Path, stream: Iterable[str]) -> list[str]:
    return fuse_prefixes(mca, list(map(_straightened, stream)))


def cycles(mca: Path, streams: Sequence[Sequence[str]]) -> list[int]:
    """Each stream is a region of its own, which llvm-mca starts on an empty core."""
    regions = (["# LLVM-MCA-BEGIN", *s, "# LLVM-MCA-END"] for s in streams)
    lines = as_timed(mca, chain.from_iterable(regions))
    summary = _analyse(mca, lines, "-instruction-info=false", "-resource-pressure=false")
    return list(map(int, re.findall(r"Total Cycles: +(\d+)", summary)))
