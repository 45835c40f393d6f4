"""Reading and writing results/<target>/raw/."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from ternary_gemv.base.errors import UserError
from ternary_gemv.base.files import value_digest, write_text
from ternary_gemv.records.schema import (
    FORMAT_VERSION,
    Basis,
    JobRecord,
    KernelRecord,
    Probe,
    Record,
    Sample,
    TimedCell,
)

INDEX, NODE = "cells.json", "node.json"

AnyRecord = TypeVar("AnyRecord", bound=Record)


def write_record(path: Path, record: Record) -> None:
    write_text(path, record.model_dump_json() + "\n")


def read_record(path: Path, kind: type[AnyRecord]) -> AnyRecord:
    try:
        content = json.loads(path.read_bytes())
        version = content.get("format", FORMAT_VERSION) if isinstance(content, dict) else None
        if version not in (*range(1, FORMAT_VERSION + 1), None):
            raise UserError(
                f"{path} has format version {version}; this release reads 1 to {FORMAT_VERSION}"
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


def store_kernel(raw: Path, record: KernelRecord) -> str:
    """Gives its name in raw/kernels/."""
    name = f"{value_digest(record.model_dump_json())}.json"
    write_record(raw / "kernels" / name, record)
    return name


def samples_folder(raw: Path, job: str) -> Path:
    return raw / "samples" / job


def sample_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*-*.json"))


def key_of(sample_file: Path) -> str:
    return sample_file.name.partition("-")[0]


@dataclass
class Archive:
    """All that raw/ holds of any run. A damaged file is named and left out."""

    raw: Path
    damaged: dict[str, str] = field(default_factory=dict)
    kernels: dict[str, KernelRecord] = field(default_factory=dict)
    cells: dict[str, TimedCell] = field(default_factory=dict)
    processes: list[Process] = field(default_factory=list)
    """Void ones too, in a fixed order."""
    probes: dict[str, Probe] = field(default_factory=dict)

    def read(self, path: Path, kind: type[AnyRecord]) -> AnyRecord | None:
        try:
            return read_record(path, kind)
        except UserError as error:
            self.damaged[str(path.relative_to(self.raw))] = str(error).replace(str(path), "it")
            return None

    def of(self, cells: Iterable[TimedCell]) -> list[Process]:
        keys = {timed.key for timed in cells}
        return [process for process in self.processes if process.timed.key in keys]


def read_archive(raw: Path, known: Iterable[TimedCell] = ()) -> Archive:
    """A key names its cell, so the samples of `known` cells count even without their index."""
    found = Archive(raw, cells={timed.key: timed for timed in known})
    for path in sorted(raw.glob("kernels/*.json")):
        if record := found.read(path, KernelRecord):
            found.kernels[path.name] = record
    seen = set()
    for folder in sorted(filter(Path.is_dir, raw.glob("samples/*"))):
        index = found.read(folder / INDEX, JobRecord) if (folder / INDEX).exists() else None
        index = index or JobRecord(job=folder.name, commit="unknown", cells=[])
        found.cells = {timed.key: timed for timed in index.cells} | found.cells
        if (folder / NODE).exists() and (probe := found.read(folder / NODE, Probe)):
            found.probes[index.job] = probe
        for path in sample_files(folder):
            timed, sample = found.cells.get(key_of(path)), found.read(path, Sample)
            # No two processes agree in every timing, so an equal sample is a copy.
            if timed and sample and (content := (timed.key, sample.model_dump_json())) not in seen:
                seen.add(content)
                found.processes.append(Process(index.job, index.commit, timed, sample))
    return found
