"""What all jobs of an experiment have in common."""

from dataclasses import dataclass

from ternary_gemv.build.builder import Builder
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
