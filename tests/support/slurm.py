"""A real Slurm: a controller and one node on loopback, without accounting."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from support import require
from support.cluster import Site
from support.runs import wait_until

CONFIGURATION = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MessageTimeout=3
KillWait=1
ReturnToService=2
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=1 RealMemory=100
PartitionName=arm Nodes=ALL Default=YES State=UP
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class RealSlurm(Site):
    def __init__(self):
        path = f"{os.environ['PATH']}:/usr/sbin"
        programs = ("munged", "slurmctld", "slurmd", "sbatch")
        require(all(shutil.which(name, path=path) for name in programs), "needs Slurm and munge")
        folder = Path(tempfile.mkdtemp())  # A socket's path must be short.
        # A user's own filter must hide no job.
        super().__init__(folder, path, SLURM_CONF=f"{folder}/slurm.conf", SQUEUE_PARTITION="other")
        host, ports = socket.gethostname().partition(".")[0], [free_port(), free_port()]
        (folder / "slurm.conf").write_text(
            CONFIGURATION.format(folder=folder, host=host, ports=ports, user=getpass.getuser())
        )
        (folder / "key").write_bytes(os.urandom(128))
        self.daemons, self._earlier = {}, set()

    def __enter__(self):
        files = {"socket": "munge", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        self._launch("munged", "-Ff", *(f"--{k}={self.folder / name}" for k, name in files.items()))
        wait_until((self.folder / "munge").exists)
        self.start_controller()
        self._launch("slurmd", "-D")
        wait_until(lambda: "idle\n" in self.shell("sinfo -h -o %T").stdout)
        return self

    def __exit__(self, *_):
        for name in reversed(list(self.daemons)):
            self.stop(name)
        shutil.rmtree(self.folder, ignore_errors=True)

    def clear(self):
        """Ends what a test has left, and forgets its jobs."""
        super().__exit__()
        self.shell(f"scancel --user={os.getuid()}")
        self._earlier |= self.states().keys()

    def _launch(self, *command):
        self.daemons[command[0]] = subprocess.Popen(
            command, env=self.environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )

    def start_controller(self):
        self._launch("slurmctld", "-D")

    def stop(self, name):
        daemon = self.daemons.pop(name)
        daemon.terminate()
        daemon.wait()

    def states(self):
        """Of every job since `clear`, by id."""
        listed = self.shell("squeue -h -p arm -t all -S i -o '%i %T'").stdout
        jobs = map(str.split, listed.splitlines())
        return {job: state for job, state in jobs if job not in self._earlier}

    def last_job(self):
        return list(self.states())[-1]
