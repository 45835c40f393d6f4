"""Running tools and kernels, and telling a user's interruption from their failure."""

import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ternary_gemv.base.errors import UserError

Command = Sequence[str | Path]

INTERRUPTIONS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL}
INTERRUPTIONS |= {signal.SIGXCPU, signal.SIGXFSZ}


def run(
    command: Command, *, cwd: Path | None = None, stdin: str = ""
) -> subprocess.CompletedProcess[str]:
    """A process that was stopped from outside raises, so that no verdict is drawn from it."""
    done = subprocess.run(
        command, cwd=cwd, input=stdin, capture_output=True, text=True, errors="replace"
    )
    if -done.returncode in INTERRUPTIONS:
        name = signal.Signals(-done.returncode).name
        raise UserError(f"{Path(command[0]).name} was stopped by {name}")
    return done


def output_of(command: Command, *, stdin: str = "") -> str:
    done = run(command, stdin=stdin)
    if done.returncode:
        raise UserError(f"{Path(command[0]).name} failed: {done.stderr.strip()[:2000]}")
    return done.stdout
