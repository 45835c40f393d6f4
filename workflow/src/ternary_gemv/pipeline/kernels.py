"""Compiles, verifies and models one kernel. Each step adds to its record, a failure included."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from ternary_gemv.base.errors import KernelError, UserError
from ternary_gemv.base.files import file_digest, nearby, write_text
from ternary_gemv.base.receipts import RECEIPT, write_receipt
from ternary_gemv.base.shapes import Shape
from ternary_gemv.build.builder import (
    BINARY,
    LIBMPG_BINARY,
    OBJECT,
    PUBLIC_HEADER,
    Builder,
    libmpg_flags,
    runtime_of,
    timed_binary,
)
from ternary_gemv.build.cache import cached_harness
from ternary_gemv.build.catalog import Kernel
from ternary_gemv.build.harness import Harness
from ternary_gemv.cycles.node import model_cells
from ternary_gemv.pipeline.call import log
from ternary_gemv.records.machine import Machine
from ternary_gemv.records.provenance import redacted
from ternary_gemv.records.raw import read_record, store_kernel, write_record
from ternary_gemv.records.schema import Build, KernelRecord, Modelled, Setting, Verdict
from ternary_gemv.verify.judge import Trial, verify
from ternary_gemv.verify.matrices import Matrices, checkpoint_trials

TRIALS_PER_PROCESS = 16
BYTES_PER_PROCESS = 16 << 20


def record_tool(version: Path, tool: str, builder: Builder) -> None:
    found = builder.toolchain[tool]
    log.info("%s: %s", found.path, found.version)
    write_text(version, found.version + "\n")


def compile_harness(object: Path, builder: Builder) -> None:
    cached = cached_harness(builder)
    shutil.copy(runtime_of(cached), runtime_of(object))
    shutil.copy(cached, object)


def make_library(
    harness: Path,
    builds: list[Path],
    records: list[Path],
    archive: Path,
    header: Path,
    builder: Builder,
) -> None:
    """Of the first compiler's builds, which have all passed verification."""
    objects: dict[str, Path] = {}
    for build, record in zip(builds, records, strict=True):
        found = read_record(record, KernelRecord)
        if not (found.build.peer or found.build.skipped):
            objects.setdefault(found.kernel, build / OBJECT)
    builder.archive(runtime_of(harness), objects, archive)
    shutil.copy(builder.toolchain.root / PUBLIC_HEADER, header)


def _failed(entry: Kernel, compiler: str, build: Path, problem: str) -> str:
    """The trouble may pass, so without its receipt the next run tries the build again."""
    (build / RECEIPT).unlink(missing_ok=True)
    log.warning("%s (%s) %s", entry.name, compiler, problem)
    return problem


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
    problem = digest = peer = None
    folder.mkdir(parents=True, exist_ok=True)
    try:
        read, peer = builder.build(entry, compiler, harness, folder)
        if read:
            write_receipt(folder / RECEIPT, map(nearby, read), attempt)
        if libmpg and (libraries := libmpg_flags()):
            try:
                builder.link(entry, harness, folder / LIBMPG_BINARY, *libraries)
            except KernelError as error:
                log.warning(
                    "%s will ask Linux for huge pages; with libmpg it %s", entry.name, error
                )
        digest = file_digest(timed_binary(folder))
    except KernelError as error:
        problem = _failed(entry, compiler, folder, str(error))
    build = Build(
        compiler_version=builder.toolchain[compiler].version,
        flags=builder.flags(compiler) + entry.all_flags,
        peer=peer,
        problem=problem,
        skipped=entry.peer and problem is not None,
        binary_digest=digest,
    )
    write_record(
        record,
        KernelRecord(
            kernel=entry.name,
            compiler=compiler,
            layout=entry.layout_name,
            activations=entry.activations,
            variant_of=entry.family if entry.parameters else None,
            build=build,
        ),
    )


def _batches(trials: Iterable[Trial]) -> Iterator[list[Trial]]:
    """Small matrices share a process, and large ones are not held in memory together."""
    batch: list[Trial] = []
    for trial in trials:
        batch.append(trial)
        if (
            len(batch) == TRIALS_PER_PROCESS
            or sum(t.request.packed.payload.size for t in batch) > BYTES_PER_PROCESS
        ):
            yield batch
            batch = []
    if batch:
        yield batch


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
    raw: Path,
) -> None:
    found = read_record(built, KernelRecord)
    verdict = Verdict(problem=found.problem)
    if not found.problem:
        swept = Matrices(weights).trials(entry, packed, shapes)
        trials = chain(swept, checkpoint_trials(entry, checkpoints, seed))
        verdict = verify(entry, builder.harness(build), _batches(trials))
        log.info("%d checks", len(verdict.checks))
        if verdict.problem:
            _failed(entry, found.compiler, build, verdict.problem)
    stamped = found.build.model_copy(update={"contract_digest": entry.contract_digest})
    found = found.model_copy(update={"verdict": verdict, "build": stamped})
    if any(check.lasting for check in verdict.checks):  # Now, since the run may go no further.
        store_kernel(raw, redacted(found, builder.folders([entry])))
    write_record(record, found)


@contextmanager
def _traceable(
    builder: Builder, entry: Kernel, harness: Path, build: Path, machine: Machine
) -> Iterator[Harness]:
    """A trace needs all code in one file, which a host's own build leaves in shared libraries."""
    if not builder.for_host:
        yield builder.harness(build)
        return
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(build / OBJECT, folder)
        builder.link(entry, harness, binary := Path(folder, BINARY), "-static")
        yield builder.emulated(binary, machine.isa)


def model_kernel(
    verified: Path,
    build: Path,
    harness: Path,
    record: Path,
    entry: Kernel,
    builder: Builder,
    machine: Machine,
    settings: list[Setting],
) -> None:
    found, modelled = read_record(verified, KernelRecord), Modelled()
    if not found.problem:
        cells = [
            setting.cell(found.kernel, found.compiler)
            for setting in settings
            if entry.takes(setting.workload) and setting.threads <= machine.cores
        ]
        try:
            with _traceable(builder, entry, harness, build, machine) as traced:
                if cells:
                    modelled, _ = model_cells(machine, entry, traced, builder.toolchain, cells)
        except UserError as error:
            if builder.for_host:  # Its measurements stand without the model.
                log.warning("%s is not modelled: %s", entry.name, error)
            elif isinstance(error, KernelError):
                problem = _failed(entry, found.compiler, build, f"cannot be modelled: {error}")
                modelled = Modelled(problem=problem)
            else:
                raise
    write_record(record, found.model_copy(update={"modelled": modelled}))
