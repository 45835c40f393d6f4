"""What the Snakefile needs: the experiment, the values for its rules, and the run's lock.

Snakemake reruns a job whose parameters have changed. So whatever no rule makes reaches a rule as
a value or as a digest, and no file's date decides.
"""

import os
import re
import sys
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from ternary_gemv.base.errors import UserError, in_words
from ternary_gemv.base.files import content_digest, value_digest, write_text
from ternary_gemv.base.receipts import valid_token
from ternary_gemv.base.validation import read_yaml
from ternary_gemv.build.builder import Builder
from ternary_gemv.build.llama_cpp import PIN
from ternary_gemv.build.toolchain import MODEL_TOOLS
from ternary_gemv.config.schema import DEFAULT_MACHINE, Config
from ternary_gemv.config.workspace import Workspace
from ternary_gemv.experiment.experiment import Experiment
from ternary_gemv.experiment.profile import Profile
from ternary_gemv.machines import host
from ternary_gemv.pipeline.call import errors_file
from ternary_gemv.records.raw import read_record
from ternary_gemv.sweep.jobs import DONE, Jobs
from ternary_gemv.sweep.schedule import Schedule
from ternary_gemv.sweep.schedulers import scheduler_for
from ternary_gemv.sweep.setup import Setup

# Snakemake sees no changed parameter once its records are deleted. This file goes with them, so
# that every rule then runs again, rather than none.
RECORDS_STAMP = Path(".snakemake/records-since")
HOST_FILE = "cpu.txt"
THIS_RUN = uuid.uuid4().hex


def value(given: Any) -> Callable[[Any], Any]:
    """A parameter, or a function of the wildcards, as the plain data that Snakemake compares.

    It is worked out once a run, so that what a job gets is what Snakemake records.
    """
    known: dict[tuple[str, ...], Any] = {}

    def plain(wildcards: Any) -> Any:
        if (key := tuple(wildcards)) not in known:
            found = given(wildcards) if callable(given) else given
            known[key] = TypeAdapter(type(found)).dump_python(found, mode="json")
        return known[key]

    return plain


def large_digest(path: Path) -> str:
    """Remembered while the file is untouched. Unlike its date, its change time cannot be set."""
    facts = path.stat()
    key = value_digest(str(path), facts.st_ino, facts.st_size, facts.st_ctime_ns)
    if not (memo := Path(".snakemake/digests", key)).exists():
        write_text(memo, content_digest(path))
    return memo.read_text()


def attempt(receipt: str) -> Callable[[Any], Any]:
    """A parameter that stays as it is for just as long as the job's receipt holds."""
    return lambda wildcards: _token(receipt.format(**wildcards))


@cache
def _token(receipt: str) -> str:
    return valid_token(Path(receipt)) or THIS_RUN


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        with in_words():
            yield
    except UserError as error:
        sys.exit(f"Error: {error}")


def _target(workspace: Workspace, profile: Profile, config: Config) -> str:
    """Each machine has a folder of its own. Natively the plain name is the first CPU's to run."""
    if profile.on_host:
        owner = Path("results", profile.name, HOST_FILE)
        is_own = not owner.exists() or owner.read_text() == host.cpu_name()
        tag = "" if is_own else "-".join(re.findall(r"[a-z0-9]+", host.cpu_name().lower()))
    else:
        tag = workspace.machine_tag(config.machine)
    return profile.name if tag in ("", DEFAULT_MACHINE) else f"{profile.name}-{tag}"


class Wiring:
    def __init__(
        self,
        root: Path,
        profile: Profile,
        overrides: Mapping[str, object],
        files: Iterable[Path],
        dry_run: bool,
    ) -> None:
        """Takes a lock that dies with this process, before any job's files are looked at."""
        with _refusing():
            for path in files:  # Snakemake has read these, but lets a repeated key through.
                if path.suffix != ".json":
                    read_yaml(path)
            workspace = Workspace(root, Path.cwd())
            config = workspace.config(dict(overrides))
            self.name = _target(workspace, profile, config)
            self._lock = FileLock(f".snakemake/{self.name}.lock", thread_local=False)
            try:
                if not dry_run:
                    self._lock.acquire(blocking=False)
            except Timeout:
                raise UserError(f"another Snakemake is working on results/{self.name}") from None
            self.experiment = experiment = Experiment(workspace, profile, config)
        self.results, described = Path("results", self.name), experiment.described
        self.jobs = Jobs(self.results / "jobs", self.results / "raw")
        self.builder = Builder(experiment.toolchain, described and described.isa)
        self.scheduler = scheduler_for(profile.scheduler, config)
        events = experiment.machine.events if experiment.machine else ()
        self.setup = Setup(self.jobs, self.scheduler, described, self.builder, config.seed, events)
        on_fugaku = profile.scheduler == "pjm" and experiment.basis == "measured"
        self.libmpg = on_fugaku and config.fugaku.libmpg
        for_model = MODEL_TOOLS if experiment.is_modelled else ()
        self.tools = list(dict.fromkeys([self.builder.linker, *experiment.compilers, *for_model]))
        self.entries = {
            name: kernel.model_copy(update={"description": ""})
            for name, kernel in experiment.kernels.items()
        }
        """Without descriptions, whose edits change only the report."""
        self.packers = {kernel.layout_name: kernel.layout for kernel in self.entries.values()}
        self.checkpoint_digests = list(map(large_digest, experiment.subjects.checkpoint_files))
        if not RECORDS_STAMP.exists():
            write_text(RECORDS_STAMP, THIS_RUN)

    def start(self, rules_to_run: Collection[str], in_threads: bool) -> None:
        """Refuses a run that could not finish, before it has spent minutes on building."""
        with _refusing():
            errors_file(self.name).unlink(missing_ok=True)
            if not in_threads:  # Each job would start a second Snakemake, and meet the lock.
                raise UserError("use one of the workflow's profiles, or add --force-use-threads")
            submits = not {"collect", "judge_smoke"}.isdisjoint(rules_to_run)
            # Stored samples may leave nothing to submit; `budget` then decides.
            if (submits or "print_plan" in rules_to_run) and not self.jobs[
                "*"
            ].samples.parent.exists():
                self.scheduler.check(submits)
            if "toolchain" in rules_to_run and (lack := self.builder.toolchain.lack(*self.tools)):
                raise UserError(lack)
            if self.builder.for_host:
                write_text(self.results / HOST_FILE, host.cpu_name())

    def explain_failure(self) -> None:
        """Repeats the cause, which Snakemake's own account of the failed job has pushed away."""
        errors = errors_file(self.name)
        causes = dict.fromkeys(errors.read_text().splitlines()) if errors.exists() else {}
        advice = "Finished work is kept; the same command goes on from here."
        print("", *causes, advice, "", sep="\n", file=sys.stderr)

    def tool_identity(self, wildcards: Any) -> object:
        """Changes with another pin or another tool on the path, and natively with another CPU."""
        tools, name = self.builder.toolchain, wildcards.tool
        found = tools.on_path(name)
        program = found and [os.fspath(found.resolve()), large_digest(found)]
        return value_digest(
            tools.pins(name), program, self.builder.for_host and self.builder.target
        )

    def peer_pin(self, kernel: str) -> str:
        return (
            content_digest(self.builder.toolchain.root / PIN) if self.entries[kernel].peer else ""
        )

    def each_build(self, pattern: str) -> list[str]:
        """An output of a rule, for every kernel and compiler."""
        return [
            pattern.format(
                target=self.name, kernel=k, compiler=c, layout=self.entries[k].layout_name
            )
            for k, c in self.experiment.builds
        ]

    def tool_files(self, pattern: str, *names: str) -> list[str]:
        """Of those of `names` that this profile uses; of all that it uses if none is given."""
        used = (name for name in self.tools if name in names or not names)
        return [pattern.format(target=self.name, tool=name) for name in used]

    def job_markers(self, allowed: str) -> list[str]:
        with _refusing():
            scheduled = read_record(Path(allowed), Schedule)
        return [str(job / DONE) for job in scheduled.folders(self.jobs)]
