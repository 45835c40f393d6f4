"""Starts Snakemake as a terminal would, but from a process that has done the slow imports.

The tests of the documented commands and of the wheel start the program itself.
"""

import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

from support import BIN

DEADLINE_SECONDS = 600
SNAKEMAKE = BIN / "snakemake"

FORKS = multiprocessing.get_context("forkserver")
# Not `wiring`, whose import gives each run its identity.
RULES = [f"ternary_gemv.pipeline.{name}" for name in ("inputs", "kernels", "report", "sweep")]
FORKS.set_forkserver_preload([__name__, "snakemake.cli", "snakemake.report", "requests", *RULES])


def wait_until(condition):
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def succeed(folder, *arguments, env=None):
    return Run(folder, *arguments, env=env).succeeds()


def fail(folder, *arguments, env=None):
    return Run(folder, *arguments, env=env).fails()


class Run:
    """Snakemake in a process group of its own. Both of its streams are in `output`."""

    def __init__(self, folder, *arguments, env=None):
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        command = list(map(str, [SNAKEMAKE, *arguments]))
        self.process = FORKS.Process(
            target=_snakemake, args=(folder, command, dict(env or os.environ), self._log.name)
        )
        self.process.start()

    @property
    def output(self):
        return Path(self._log.name).read_text()

    def until(self, condition):
        """Wait, while Snakemake is still running, for a condition or a text in its output."""
        met = (lambda: condition in self.output) if isinstance(condition, str) else condition
        wait_until(lambda: not self.process.is_alive() or met())
        assert met(), self.output
        return self

    def signal(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)
        return self

    def status(self):
        self.process.join(DEADLINE_SECONDS)
        assert not self.process.is_alive(), self.signal(signal.SIGKILL).output
        return self.process.exitcode

    def succeeds(self):
        assert self.status() == 0, self.output
        return self.output

    def fails(self):
        assert self.status() != 0, self.output
        assert "Traceback" not in self.output, self.output
        return self.output


def _snakemake(folder, command, env, log):
    os.setsid()
    os.chdir(folder)
    for stream in (1, 2):
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), stream)
    # A test suite started in the background or under nohup would pass on ignored signals.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    if env.get("PYTHONPATH") != os.environ.get("PYTHONPATH"):  # Its imports must be its own.
        os.execve(SNAKEMAKE, command, env)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = command
    from snakemake.cli import main

    try:
        main()
    finally:  # Its scheduler's timers would keep it alive for one more second.
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer):
                thread.cancel()
