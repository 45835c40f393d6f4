"""A stand-in PJM site for one test, and Snakemake runs against it."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from support import standin
from support.runs import Run
from ternary_gemv.queues.ledger import folder_of
from ternary_gemv.queues.pjm import PJM

NODE_TOOLS = (
    "awk basename bash cat cp cut date dirname env grep head hostname ln ls mkdir mktemp mv "
    "nproc rm sed seq sh sleep sort sync tail tee timeout touch tr uname wc"
)
TIMED_OUT = {"ec": 0, "pc": 11, "sn": 24, "ermsg": "ELAPSE LIMIT EXCEEDED"}
OUT_OF_MEMORY = {"ec": 0, "pc": 12, "sn": 9, "ermsg": "LIMIT OVER MEMORY"}
# A job's launcher. It stalls in a job's third timed process while the folder has a file `stall`.
STALLING = """\
samples=$(ls ../../raw/samples/"${PWD##*/}"/*-*.json 2>&- | wc -l)
while [[ -e ../../../../stall && $2 == time && $samples -ge 2 ]]; do
    touch ../../../../stalled
    sleep 0.05
done
"""


def in_flight(workdir):
    """Names of the jobs that the executor has submitted and not seen end."""
    return {receipt.stem for receipt in (workdir / folder_of(PJM)).glob("*.receipt")}


class Site:
    """Starts Snakemake on a login node, and kills what is left of it at the end."""

    def __init__(self, folder, path, **variables):
        self.folder, self.path, self.runs = folder, path, []
        self.environment = os.environ | {"PATH": path} | variables

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for run in self.runs:
            if run.process.is_alive():
                run.signal(signal.SIGKILL)
        (self.folder / "closed").touch()

    def shell(self, command, cwd=None):
        """What a user would type on the login node."""
        return subprocess.run(
            command, shell=True, cwd=cwd, env=self.environment, capture_output=True, text=True
        )

    def start(self, cwd, *arguments, patience=60, path=None):
        environment = self.environment | {"PATH": path or self.path}
        for plugin in ("PJM", "SBATCH"):
            environment[f"SNAKEMAKE_{plugin}_POLL_SECONDS"] = "0.2"
            environment[f"SNAKEMAKE_{plugin}_PATIENCE_SECONDS"] = str(patience)
        self.runs.append(Run(cwd, *arguments, env=environment))
        return self.runs[-1]


class Cluster(Site):
    def __init__(self, folder):
        super().__init__(folder, f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}")
        for name in ("bin", "node-bin", "gates"):
            (folder / name).mkdir(parents=True)
        for name in ("pjsub", "pjstat", "pjdel"):
            command = shlex.join([sys.executable, "-IS", standin.__file__, str(folder), name])
            (folder / "bin" / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
            (folder / "bin" / name).chmod(0o755)
        for tool in filter(None, map(shutil.which, NODE_TOOLS.split())):
            (folder / "node-bin" / Path(tool).name).symlink_to(tool)
        (folder / "calls").touch()
        settings = {"accept_limit": 100, "noisy": False, "hidden_items": [], "no_match_status": 0}
        (folder / "state.json").write_text(json.dumps({"jobs": {}, "faults": [], **settings}))

    def set(self, **settings):
        with standin.locked_state(self.folder) as state:
            state.update(settings)

    def fault(self, place, job="", times=1, **effect):
        """Script `times` faults in pjsub, pjstat, pjdel or the job, for names starting with `job`.

        Any place: `gate_before` stalls until `open_gate`. Commands: `refuse` fails with that text.
        pjsub: `gate_after` and `accept_but_say` come after the acceptance.
        job: `stuck` sets pjstat's items; `gate_after` stays in RUN; `kill_at` kills the job with
        the items `ending` once that file exists; `late_file` is hidden until `late_gate` opens.
        """
        with standin.locked_state(self.folder) as state:
            state["faults"].append({"place": place, "job": job, "times": times, **effect})

    def open_gate(self, gate):
        (self.folder / "gates" / gate).touch()

    def jobs(self, name=""):
        jobs = json.loads((self.folder / "state.json").read_text())["jobs"].values()
        return [job for job in jobs if job["jnam"].startswith(name)]

    def states(self, name=""):
        return [job["st"] for job in self.jobs(name)]

    def change(self, name, **items):
        with standin.locked_state(self.folder) as state:
            state["jobs"][self.jobs(name)[-1]["jid"]].update(items)

    def calls(self, command):
        calls = map(json.loads, (self.folder / "calls").read_text().splitlines())
        return [arguments for program, *arguments in calls if program == command]
