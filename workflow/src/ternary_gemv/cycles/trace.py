"""The instructions that ran between the harness's marks, from QEMU's log."""

import re
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from ternary_gemv.base.errors import KernelError, UserError
from ternary_gemv.base.processes import output_of
from ternary_gemv.build.harness import Harness, Request

Result = TypeVar("Result")

MARK = "tgv_trace_mark"
LAST_ADDRESS = 2**63
MOST_INSTRUCTIONS = 5_000_000

# Starting up, reading and printing would be nine tenths of the log, so it gets only the entries of
# these functions. Should one be entered between the marks, the trace is made again in full.
CHORES = re.compile(
    r"\b(tgv_crc32|list_cpus|ggml_cpu_init"
    r"|_\w*vf(printf|scanf)|_IO_\w*(link|xsputn|fopen)|_int_(malloc|free)|__sched_cpucount"
    r"|classify_object_over_fdes|read_encoded_value|__tunables_init|tanhf|expm1f|__expf)"
)

EXECUTED = re.compile(r"Trace 0: \S+ \[[0-9a-f]+/([0-9a-f]+)/[^\]]*\] ?(\S*)")
TRANSLATED = re.compile(r"0x([0-9a-f]+):")
FUNCTION = re.compile(r"^([0-9a-f]+) .*F \.text\t([0-9a-f]+) (.*)$", re.MULTILINE)
LISTED = re.compile(r"^ *([0-9a-f]+): *\t(.*?)(?:\s*//.*)?$", re.MULTILINE)


def marked_addresses(log: Iterable[str]) -> list[list[int]]:
    """The addresses between the first mark and the second, the third and the fourth, and so on.

    `in_asm` lists a block's instructions once, when QEMU translates it; `exec` with `nochain`
    then names the block each time that it runs. Only the first thread is followed.
    """
    blocks: dict[int, list[int]] = {}
    block: list[int] = []
    regions: list[list[int]] = []
    inside = False
    for line in log:
        if ran := EXECUTED.match(line):
            if ran[2] == MARK:
                inside = not inside
                regions += [[]] if inside else []
            elif inside:
                regions[-1] += blocks[int(ran[1], 16)]
                if len(regions[-1]) > MOST_INSTRUCTIONS:
                    raise KernelError(f"a few tiles take over {MOST_INSTRUCTIONS} instructions")
        elif line.startswith("IN:"):
            block = []
        elif translated := TRANSLATED.match(line):
            block.append(int(translated[1], 16))
            blocks[block[0]] = block
    if inside:
        raise UserError("QEMU's trace is cut short: is the disk of TMPDIR full?")
    return regions


def trace(harness: Harness, objdump: Path, requests: Sequence[Request]) -> list[list[str]]:
    """Two streams for each request: its prepare step and its run step."""
    _, streams = marked_streams(harness, objdump, lambda logging: list(logging.guarded(requests)))
    return streams


def _chores(objdump: Path, binary: Path) -> dict[int, int]:
    """Where each starts and ends."""
    functions = FUNCTION.findall(output_of([objdump, "--syms", binary]))
    return {
        int(start, 16): int(start, 16) + int(size, 16)
        for start, size, name in functions
        if CHORES.search(name)
    }


def _regions(
    harness: Harness, use: Callable[[Harness], Result], unlogged: Mapping[int, int]
) -> tuple[Result, list[list[int]]]:
    starts, ends = [*sorted(unlogged), LAST_ADDRESS], [0, *sorted(unlogged.values())]
    logged = (f"{end:#x}..{start:#x}" for end, start in zip(ends, starts, strict=True))
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        options = ("-d", "in_asm,exec,nochain", "-dfilter", ",".join(logged), "-D", str(log))
        result = use(harness.emulated(options=options))
        with log.open(errors="replace") as lines:
            return result, marked_addresses(lines)


def marked_streams(
    harness: Harness, objdump: Path, use: Callable[[Harness], Result]
) -> tuple[Result, list[list[str]]]:
    """What `use` gives, and the instructions that it had the harness run between marks."""
    chores = _chores(objdump, harness.binary)
    result, regions = _regions(harness, use, chores)
    if any(not chores.keys().isdisjoint(region) for region in regions):
        result, regions = _regions(harness, use, {})
    # QEMU's own disassembly can be wrong, so the text comes from LLVM.
    if not regions:
        raise UserError("QEMU wrote no trace: is the disk of TMPDIR full?")
    seen = set().union(*regions)
    span = [f"--start-address={min(seen)}", f"--stop-address={max(seen) + 4}"]
    listing = output_of([objdump, "-d", "--no-show-raw-insn", *span, harness.binary])
    text = {int(address, 16): " ".join(line.split()) for address, line in LISTED.findall(listing)}
    return result, [[text[address] for address in region] for region in regions]
