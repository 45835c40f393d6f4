"""What has been submitted from a working directory, kept on disk to survive any kill.

A job is in flight exactly while its receipt exists. The receipt is created before pjsub starts and
pjsub writes straight into it, so there is no moment at which PJM has a job and the disk no trace.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from snakemake_executor_plugin_pjm import commands, replies
from snakemake_executor_plugin_pjm.request import tagged_name

FOLDER = Path(".snakemake/pjm")


class Entry:
    """The files of one job name."""

    def __init__(self, workdir: Path, name: str) -> None:
        self._scheduler_name = tagged_name(workdir, name)
        self._receipt = workdir / FOLDER / f"{name}.receipt"
        self._ended = workdir / FOLDER / f"{name}.ended"

    @property
    def is_open(self) -> bool:
        return self._receipt.exists()

    def text(self) -> str:
        return _read(self._receipt)

    def job_id(self) -> str | None:
        return replies.accepted_id(self.text())

    def find(self, in_history: bool) -> str | None:
        """Ask PJM for a job of this name whose end is not on record."""
        ended = self.ended_ids()
        found = commands.ids_named(self._scheduler_name) - ended
        if in_history and not found:
            found = commands.ids_named(self._scheduler_name, self.age_seconds()) - ended
        return max(found, key=int, default=None)

    def age_seconds(self) -> float:
        try:
            return time.time() - self._receipt.stat().st_mtime
        except FileNotFoundError:
            return 0.0

    def touch(self) -> None:
        with suppress(FileNotFoundError):
            os.utime(self._receipt)

    def ended_ids(self) -> set[str]:
        """Earlier jobs of this name, which must not be taken for the current one."""
        return set(_read(self._ended).split())

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Create the receipt. A process given this file holds its lock for as long as it lives."""
        self._receipt.parent.mkdir(parents=True, exist_ok=True)
        with self._receipt.open("ab") as receipt:
            with suppress(OSError):  # A file system without locks leaves the receipt's age.
                fcntl.flock(receipt, fcntl.LOCK_EX | fcntl.LOCK_NB)
            os.fsync(receipt.fileno())
            yield receipt

    def is_being_written(self) -> bool:
        """Whether a pjsub, perhaps of a Snakemake that is long dead, still has the receipt."""
        try:
            with self._receipt.open("rb") as receipt:
                fcntl.flock(receipt, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def adopt(self, job_id: str) -> None:
        if not self.job_id():
            with self.open() as receipt:
                receipt.write(f"\n{replies.adoption_line(job_id)}\n".encode())

    def close(self, job_id: str | None) -> None:
        if job_id:
            with self._ended.open("a") as ended:
                ended.write(f"{job_id}\n")
        self._receipt.unlink(missing_ok=True)


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except FileNotFoundError:
        return ""
