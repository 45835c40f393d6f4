"""A job of the sweep, and what its folder shows of its progress."""

import math
import signal
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ternary_gemv.base.errors import UserError
from ternary_gemv.base.files import write_text
from ternary_gemv.build.harness import describe_exit
from ternary_gemv.records.raw import INDEX, key_of, read_record, sample_files, samples_folder
from ternary_gemv.records.schema import JobRecord, Record

Purpose = Literal["sweep", "smoke"]

# A job's time limit, and a process's, as (factor, seconds) on what is expected.
JOB_LIMIT = (2, 60)
PROCESS_LIMIT = (10, 30)

# In a job's folder: its script, the scheduler's script that calls it, the mark of its end, and the
# mark that a smoke job's verdict has been shown.
SCRIPT, SUBMISSION, DONE, JUDGED = "measure.sh", "job.sh", "done", "judged"

SHELL_SIGNAL_BASE = 128
CRASHES = (
    signal.SIGILL,
    signal.SIGTRAP,
    signal.SIGABRT,
    signal.SIGBUS,
    signal.SIGFPE,
    signal.SIGSEGV,
    signal.SIGALRM,
)
CRASH_STATUSES = [SHELL_SIGNAL_BASE + number for number in CRASHES]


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
        """The samples that are not there, of the cells that the job did not give up."""
        stored = Counter(map(key_of, sample_files(self.samples)))
        given_up, owed = (
            {path.stem for path in self.jobs.failure_files(self.name)},
            self.read().processes,
        )
        return sum(max(0, n - stored[key]) for key, n in owed.items() if key not in given_up)

    def restore_index(self) -> None:
        """The job's own copy makes good one in raw/ that was deleted or damaged."""
        own, stored = self / INDEX, self.samples / INDEX
        if self.samples.is_dir() and own.exists() and not _is_index(stored):
            write_text(stored, own.read_text(encoding="utf-8"))


def _is_index(path: Path) -> bool:
    try:
        return bool(read_record(path, JobRecord))
    except UserError:
        return False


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

    def crashes(self, name: str = "*") -> dict[str, str]:
        """How timed processes crashed or hung, by cell key. No other ending blames the kernel."""
        found = {}
        for path in self.failure_files(name):
            message, _, status = path.read_text(errors="replace").rstrip().rpartition("\n")
            if status in map(str, CRASH_STATUSES):
                found[path.stem] = describe_exit(SHELL_SIGNAL_BASE - int(status), message)
        return found
