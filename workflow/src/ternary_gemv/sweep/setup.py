"""What all jobs of an experiment have in common."""

import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ternary_gemv.base.project import cache_dir
from ternary_gemv.build.builder import Builder
from ternary_gemv.build.catalog import Kernel
from ternary_gemv.build.toolchain import TOOLS
from ternary_gemv.records.provenance import redacted
from ternary_gemv.records.raw import AnyRecord
from ternary_gemv.records.schema import Machine
from ternary_gemv.sweep.jobs import Jobs
from ternary_gemv.sweep.schedulers import Scheduler


@dataclass(frozen=True)
class Setup:
    jobs: Jobs
    scheduler: Scheduler
    machine: Machine | None
    builder: Builder
    seed: int

    def redacted(self, record: AnyRecord, kernels: Iterable[Kernel]) -> AnyRecord:
        """Without the folders and the account that a message of this experiment could name."""
        tools = self.builder.toolchain
        folders = [Path.cwd(), Path.home(), tools.root, cache_dir(), Path(tempfile.gettempdir())]
        folders += [tool.parent for tool in map(tools.on_path, TOOLS) if tool]
        folders += [Path(sys.prefix), *(folder for kernel in kernels for folder in kernel.folders)]
        return redacted(record, folders, self.scheduler.accounts)
