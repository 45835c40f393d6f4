"""Compiles, verifies and models one kernel. Each step adds to its record, a failure included."""

from itertools import chain, islice
from pathlib import Path

from ternary_gemv.base.errors import KernelError
from ternary_gemv.base.files import file_digest, write_text
from ternary_gemv.base.receipts import write_receipt
from ternary_gemv.base.shapes import Shape
from ternary_gemv.build.builder import LIBMPG_BINARY, RECEIPT, Builder, libmpg_flags, timed_binary
from ternary_gemv.build.catalog import Kernel
from ternary_gemv.cycles.node import model_cells
from ternary_gemv.pipeline.call import log
from ternary_gemv.records.provenance import without_folders
from ternary_gemv.records.raw import read_record, write_record
from ternary_gemv.records.schema import Build, KernelRecord, Machine, Modelled, Setting, Verdict
from ternary_gemv.verify.judge import Trial, verify
from ternary_gemv.verify.matrices import Matrices, checkpoint_trials

TENSORS_PER_PROCESS = 16


def record_tool(version: Path, tool: str, builder: Builder) -> None:
    found = builder.toolchain[tool]
    log.info("%s: %s", found.path, found.version)
    write_text(version, found.version + "\n")


def compile_harness(object: Path, builder: Builder) -> None:
    builder.build_harness(object)


def _reported(entry: Kernel, compiler: str, problem: str) -> str:
    log.warning("%s (%s) %s", entry.name, compiler, problem)
    return without_folders(problem)


def compile_kernel(
    harness: Path,
    folder: Path,
    record: Path,
    entry: Kernel,
    compiler: str,
    builder: Builder,
    libmpg: bool,
    attempt: str,
) -> None:
    problem = digest = None
    try:
        if read := builder.build(entry, compiler, harness, folder):
            here = Path.cwd()
            near = (path.relative_to(here) if path.is_relative_to(here) else path for path in read)
            write_receipt(folder / RECEIPT, near, attempt)
        if libmpg and (libraries := libmpg_flags()):
            try:
                builder.link(entry, harness, folder / LIBMPG_BINARY, *libraries)
            except KernelError as error:
                log.warning(
                    "%s will ask Linux for huge pages; with libmpg it %s", entry.name, error
                )
        digest = file_digest(timed_binary(folder))
    except KernelError as error:
        problem = _reported(entry, compiler, str(error))
    build = Build(
        compiler_version=builder.toolchain[compiler].version,
        flags=list(map(without_folders, builder.flags(compiler) + entry.flags)),
        problem=problem,
        binary_digest=digest,
    )
    write_record(
        record,
        KernelRecord(
            kernel=entry.name,
            compiler=compiler,
            layout=entry.layout_name,
            activations=entry.activations,
            build=build,
        ),
    )


def verify_kernel(
    built: Path,
    build: Path,
    weights: Path,
    packed: Path,
    checkpoints: Path,
    record: Path,
    entry: Kernel,
    builder: Builder,
    shapes: list[Shape],
    seed: int,
) -> None:
    found = read_record(built, KernelRecord)
    verdict = Verdict(problem=found.problem)
    if not found.problem:
        swept = Matrices(weights).trials(entry, packed, shapes)
        trials = chain(swept, checkpoint_trials(entry, checkpoints, seed))
        if not builder.for_host and entry.activations != "int8":  # Floats are slow to emulate.
            trials = chain(map(Trial.on_edge_tiles, trials))
        batches = iter(lambda: list(islice(trials, TENSORS_PER_PROCESS)), [])
        verdict = verify(entry, builder.harness(build), batches)
        log.info("%d checks", len(verdict.checks))
        if verdict.problem:
            problem = _reported(entry, found.compiler, verdict.problem)
            verdict = verdict.model_copy(update={"problem": problem})
    write_record(record, found.model_copy(update={"verdict": verdict}))


def model_kernel(
    verified: Path,
    build: Path,
    record: Path,
    entry: Kernel,
    builder: Builder,
    machine: Machine,
    settings: list[Setting],
) -> None:
    found, modelled = read_record(verified, KernelRecord), Modelled()
    if not found.problem:
        cells = [setting.cell(found.kernel, found.compiler) for setting in settings]
        try:
            modelled = model_cells(machine, entry, builder.harness(build), builder.toolchain, cells)
        except KernelError as error:
            modelled = Modelled(
                problem=_reported(entry, found.compiler, f"cannot be modelled: {error}")
            )
    write_record(record, found.model_copy(update={"modelled": modelled}))
