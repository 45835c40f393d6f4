"""Reading and writing results/<target>/raw/."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from ternary_gemv.base.errors import UserError
from ternary_gemv.base.files import write_text
from ternary_gemv.records.schema import (
    FORMAT_VERSION,
    Basis,
    JobRecord,
    KernelRecord,
    Manifest,
    Probe,
    Record,
    Sample,
    TimedCell,
)

AnyRecord = TypeVar("AnyRecord", bound=Record)


def write_record(path: Path, record: Record) -> None:
    write_text(path, record.model_dump_json() + "\n")


def read_record(path: Path, kind: type[AnyRecord]) -> AnyRecord:
    try:
        content = json.loads(path.read_bytes())
        version = content.get("format", FORMAT_VERSION) if isinstance(content, dict) else None
        if version not in (FORMAT_VERSION, None):
            raise UserError(
                f"{path} has format version {version}; this release reads {FORMAT_VERSION}"
            )
        return kind.model_validate(content)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        raise UserError(f"{path} is damaged: {field}: {first['msg']}") from error
    except ValueError as error:
        raise UserError(f"{path} is damaged: {error}") from error


@dataclass(frozen=True)
class Process:
    """A sample with its provenance."""

    job: str
    commit: str
    timed: TimedCell
    sample: Sample

    @property
    def basis(self) -> Basis:
        return "emulated" if self.sample.emulated else self.timed.basis


def samples_folder(raw: Path, job: str) -> Path:
    return raw / "samples" / job


def sample_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*-*.json"))


def key_of(sample_file: Path) -> str:
    return sample_file.name.partition("-")[0]


def read_processes(raw: Path, keys: Collection[str]) -> list[Process]:
    """Every stored sample of the given cells, void ones too, in a fixed order."""
    processes = []
    for index in sorted(raw.glob("samples/*/cells.json")):
        job = read_record(index, JobRecord)
        cells = {timed.key: timed for timed in job.cells if timed.key in keys}
        for path in sample_files(index.parent):
            if timed := cells.get(key_of(path)):
                processes.append(Process(job.job, job.commit, timed, read_record(path, Sample)))
    return processes


@dataclass(frozen=True)
class Results:
    """What the manifest selects from raw/."""

    manifest: Manifest
    kernels: list[KernelRecord]
    processes: list[Process]
    probes: dict[str, Probe]
    """By job, for the jobs that checked their node."""


def read_results(raw: Path) -> Results:
    manifest = read_record(raw / "manifest.json", Manifest)
    kernels = [read_record(raw / "kernels" / Path(n).name, KernelRecord) for n in manifest.kernels]
    processes = read_processes(raw, {timed.key for timed in manifest.timed})
    nodes = {p.job: samples_folder(raw, p.job) / "node.json" for p in processes}
    probes = {job: read_record(path, Probe) for job, path in nodes.items() if path.is_file()}
    return Results(manifest, kernels, processes, probes)
