"""How a job's script gets run, and what that costs: on this host, or through PJM."""

import math
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from pydantic import BaseModel

from snakemake_executor_plugin_pjm.commands import require_scheduler
from snakemake_executor_plugin_pjm.errors import OutageError, PjmError, UnansweredError
from snakemake_executor_plugin_pjm.ledger import Entry
from snakemake_executor_plugin_pjm.request import JobRequest
from ternary_gemv.base.errors import UserError
from ternary_gemv.base.files import write_text
from ternary_gemv.build.builder import Builder
from ternary_gemv.config.schema import Fugaku
from ternary_gemv.sweep.jobs import DONE, JOB_LIMIT, SCRIPT, SUBMISSION, JobFolder, Jobs

HOUR = 3600
PREFIX = "tgv-"
# Fugaku's default, eco_state=2, switches one of the two vector pipes off.
POWER_MODE = "freq=2000,eco_state=0"


class NoScheduler(BaseModel, extra="forbid"):
    """Snakemake runs the script itself, with nothing beside it and at no cost."""

    runs_here: ClassVar[bool] = True
    most_seconds_a_job: ClassVar[float] = math.inf

    @property
    def accounts(self) -> list[str]:
        """Names that must not be published."""
        return []

    def launcher(self, builder: Builder) -> list[str]:
        """What a job puts before each binary."""
        return builder.harness(Path()).launcher

    def check(self, submits: bool) -> None:
        """Refuses settings, or a host, from which no job could be started."""

    def holds(self, job: JobFolder) -> bool:
        """Whether the job was submitted, and its end has not been seen."""
        return False

    def forget(self, job: JobFolder) -> None:
        """Drops the record of an earlier submission under this job's name."""

    def refusal(self, jobs: Sequence[JobFolder]) -> str | None:
        return None

    def describe(self, jobs: Sequence[JobFolder]) -> list[str]:
        return []

    def resources(self, jobs: Jobs) -> dict[str, object]:
        """What Snakemake's executor needs to know, as values or functions of the wildcards."""
        return {}


class Pjm(NoScheduler):
    site: Fugaku
    runs_here: ClassVar[bool] = False
    most_seconds_a_job: ClassVar[float] = 1800

    def _request(self, name: str, script: Path, limit_seconds: int) -> JobRequest:
        try:
            return JobRequest(
                name=PREFIX + name,
                command=f"bash {script}",
                workdir=Path.cwd(),
                group=self.site.group,
                resource_group=self.site.resource_group,
                elapse_seconds=limit_seconds,
                resource_list=POWER_MODE,
            )
        except PjmError as error:
            raise UserError(
                f"{error} The settings are fugaku.group and fugaku.resource_group: under `fugaku:` "
                "in config/config.yaml, or as --config 'fugaku={group: NAME}'."
            ) from error

    @property
    def accounts(self) -> list[str]:
        return [self.site.group] if self.site.group else []

    def launcher(self, builder: Builder) -> list[str]:
        return shlex.split(self.site.launcher or "")

    def _request_for(self, job: JobFolder) -> JobRequest:
        return self._request(job.name, job / SCRIPT, job.read().limit_seconds)

    def _entry(self, job: JobFolder) -> Entry:
        return Entry(Path.cwd(), PREFIX + job.name)

    def check(self, submits: bool) -> None:
        try:
            if submits:
                require_scheduler()
        except PjmError as error:
            raise UserError(str(error)) from error
        self._request("check", Path("check"), JOB_LIMIT[1])

    def holds(self, job: JobFolder) -> bool:
        """A job that was submitted by hand is adopted here."""
        if not (job / SUBMISSION).exists():
            return False
        entry = self._entry(job)
        # Where pjstat is absent or of another kind, the executor submits nothing either.
        with suppress(UnansweredError):
            try:
                if not (entry.is_open or (job / DONE).exists()) and (found := entry.find(False)):
                    entry.adopt(found)
            except OutageError as error:
                raise UserError(
                    f"cannot tell whether the job {job.name} is still queued or running, so "
                    f"nothing is submitted. Run the same command again later. pjstat: {error}"
                ) from error
        return entry.is_open

    def forget(self, job: JobFolder) -> None:
        if not (entry := self._entry(job)).is_being_written():
            entry.close(entry.job_id() if (job / DONE).exists() else None)

    def refusal(self, jobs: Sequence[JobFolder]) -> str | None:
        worst = sum(self._request_for(job).elapse_seconds for job in jobs) / HOUR
        if worst <= self.site.max_node_hours:
            return None
        return (
            f"the worst case is {worst:.3f} node-hours, and fugaku.max_node_hours allows "
            f"{self.site.max_node_hours:g}. Nothing is submitted. Raise it, or choose fewer "
            "kernels, shapes or threads."
        )

    def describe(self, jobs: Sequence[JobFolder]) -> list[str]:
        """Also writes each job's PJM script, for submission by hand."""
        lines = []
        for job in jobs:
            if self._entry(job).is_open:
                lines.append(f"{job.name} has been submitted already, and the next run adopts it.")
                continue
            request, expected = self._request_for(job), job.read().expected_seconds
            write_text(job / SUBMISSION, request.script())
            lines += [
                f"{job.name}: expected {expected:.0f} s, limit {request.elapse_seconds} s.",
                f"$ cd {shlex.quote(str(request.workdir))}",
                f"$ {shlex.join(request.submit_command(job / SUBMISSION))}",
                request.script(),
            ]
        expected = sum(job.read().expected_seconds for job in jobs) / HOUR
        worst = sum(job.read().limit_seconds for job in jobs) / HOUR
        return [*lines, f"Node-hours: {expected:.3f} expected, {worst:.3f} in the worst case."]

    def resources(self, jobs: Jobs) -> dict[str, object]:
        return {
            "pjm_name": lambda wildcards: PREFIX + wildcards.job,
            "pjm_group": self.site.group or "",
            "pjm_resource_group": self.site.resource_group,
            "pjm_script": lambda wildcards: str(jobs[wildcards.job] / SUBMISSION),
            "pjm_elapse": lambda wildcards: jobs[wildcards.job].read().limit_seconds,
            "pjm_resource_list": POWER_MODE,
        }


Scheduler = Pjm | NoScheduler
