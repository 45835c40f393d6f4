"""A job of the sweep, and what its folder shows of its progress."""

import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ternary_gemv.build.harness import describe_exit
from ternary_gemv.records.raw import key_of, read_record, sample_files, samples_folder
from ternary_gemv.records.schema import Record

Purpose = Literal["sweep", "smoke"]

# A job's time limit, and a process's, as (factor, seconds) on what is expected.
JOB_LIMIT = (2, 60)
PROCESS_LIMIT = (10, 30)

# In a job's folder: its script, the scheduler's script that calls it, the mark of its end, and the
# mark that a smoke job's verdict has been shown.
SCRIPT, SUBMISSION, DONE, JUDGED = "measure.sh", "job.sh", "done", "judged"

SHELL_SIGNAL_BASE = 128


def time_limit(expected: float, rule: tuple[int, int]) -> int:
    return math.ceil(rule[0] * expected + rule[1])


class Job(Record):
    name: str
    processes: dict[str, int]
    """By cell key."""
    kernels: list[str]
    expected_seconds: float

    @property
    def limit_seconds(self) -> int:
        return time_limit(self.expected_seconds, JOB_LIMIT)


@dataclass(frozen=True)
class JobFolder:
    jobs: "Jobs"
    name: str

    def __truediv__(self, file: str) -> Path:
        return self.jobs.folder / self.name / file

    @property
    def samples(self) -> Path:
        return samples_folder(self.jobs.raw, self.name)

    def read(self) -> Job:
        return read_record(self / "job.json", Job)

    def shortfall(self) -> int:
        """The samples that the job owes and that are not there, of cells that did not fail."""
        stored = Counter(map(key_of, sample_files(self.samples)))
        failed, owed = self.jobs.failures(self.name), self.read().processes
        return sum(max(0, n - stored[key]) for key, n in owed.items() if key not in failed)


@dataclass(frozen=True)
class Jobs:
    """The folder of an experiment's jobs, and the raw/ that they add their samples to."""

    folder: Path
    raw: Path

    def __getitem__(self, name: str) -> JobFolder:
        return JobFolder(self, name)

    def of(self, purpose: Purpose) -> list[JobFolder]:
        return [self[p.parent.name] for p in sorted(self.folder.glob(f"{purpose}-*/job.json"))]

    def failure_files(self, name: str = "*") -> list[Path]:
        return sorted(self.folder.glob(f"{name}/failed/*.cell"))

    def failures(self, name: str = "*") -> dict[str, str]:
        """How the timed processes that left no sample ended, by cell key."""
        found = {}
        for path in self.failure_files(name):
            *message, last = path.read_text(errors="replace").splitlines()
            status = int(last)
            status = SHELL_SIGNAL_BASE - status if status > SHELL_SIGNAL_BASE else status
            found[path.stem] = describe_exit(status, "\n".join(message))
        return found
