"""Stand-ins for pjsub, pjstat and pjdel: `standin.py STATE_FOLDER COMMAND ARGUMENTS...`.

Formats and refusals follow Fugaku's user guide and PJM's command reference (docs/fugaku.md names
them). This shares no code with the plugin. `cluster.py` sets it up and scripts its faults.
"""

import fcntl
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

FINAL_STATES = ("EXT", "CCL", "RJT")
COMMAND_LINE_ONLY = ("--no-check-directory", "--no-check-gfscache")
FLAGS = ("-j", "--norestart", "--restart", *COMMAND_LINE_ONLY)
ELAPSE_LIMITS = {"small": 72 * 3600, "spot-small": 4 * 3600, "large": 24 * 3600, "int": 6 * 3600}
HEADINGS = {
    "jid": ("JOB_ID", 10),
    "jnam": ("JOB_NAME", 10),
    "st": ("ST", 3),
    "ec": ("EC", 3),
    "pc": ("PC", 3),
    "sn": ("SN", 2),
    "ermsg": ("REASON", 16),
}


@contextmanager
def locked_state(folder):
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        state = json.loads((folder / "state.json").read_text())
        yield state
        (folder / "state.new").write_text(json.dumps(state))
        (folder / "state.new").replace(folder / "state.json")


def take_fault(folder, place, name=""):
    """The first scripted fault that fits, which is then used up once."""
    with locked_state(folder) as state:
        for fault in state["faults"]:
            if fault["place"] == place and fault["times"] and name.startswith(fault["job"]):
                fault["times"] -= 1
                return fault
    return {}


def wait_at(folder, gate):
    while gate and not (folder / "gates" / gate).exists() and not (folder / "closed").exists():
        time.sleep(0.02)


def refuse(code, text):
    sys.exit(f"[ERR.] PJM {code} {sys.argv[2]} {text}")


def read_options(words, options):
    words = iter(words)
    for word in words:
        if word in FLAGS:
            options[word] = True
        elif word in ("-L", "-x"):
            options.update(item.split("=", 1) for item in next(words).split(","))
        elif word in ("-N", "-g", "-o"):
            options[word] = next(words)
        else:
            refuse("0001", f"Unknown option or no option argument: {word}.")


def read_job(arguments):
    *words, path = arguments
    if not Path(path).is_file():
        refuse("0020", f"File open failed: {path} (2).")
    script = Path(path).read_text()
    options = {"-N": Path(path).name, "-o": "%n.%j.out", "rscgrp": "small", "elapse": "60"}
    for line in script.splitlines():
        if not line.startswith("#"):
            break
        if line.startswith("#PJM "):
            read_options(shlex.split(line)[1:], options)
    for option in set(COMMAND_LINE_ONLY) & set(options):
        refuse("0001", f"Unknown option or no option argument: {option}.")
    read_options(words, options)
    for name in (options["-N"], Path(path).name):
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9._-]{0,62}", name):
            refuse("0004", f"Invalid option argument: -N {name}.")
    return script, options


def check_site_rules(options):
    if "--no-check-directory" not in options:  # No test folder is a data area.
        sys.exit(
            f"The current directory is not a data area. (directory: {Path.cwd()})\n"
            "Specify --no-check-directory option if you want to submit jobs outside the data area."
        )
    volumes = options.get("PJM_LLIO_GFSCACHE", "").split(":")
    if "/vol0004" not in volumes and "--no-check-gfscache" not in options:
        sys.exit("If you use Spack, set PJM_LLIO_GFSCACHE to /vol0004.")
    group, queue = options.get("-g", "fugaku"), options["rscgrp"]
    if group == "fugaku" or (group == "trial" and not queue.startswith("spot-")):
        refuse("0071", "Group not authorized to submit a job: group(59999)")
    if queue not in ELAPSE_LIMITS:
        refuse("0058", f"rscgrp={queue} does not exist.")
    if queue == "int":
        refuse("0070", "No execute permission: pjsub batch.")
    if queue == "large":
        refuse("0054", "node=1 is less than the lower limit (385).")
    parts = reversed(options["elapse"].split(":"))
    elapse = sum(int(part) * 60**place for place, part in enumerate(parts))
    if elapse < 60:
        refuse("0054", f"elapse={elapse} is less than the lower limit (60).")
    if elapse > ELAPSE_LIMITS[queue]:
        refuse("0057", f"elapse={elapse} is greater than the upper limit ({ELAPSE_LIMITS[queue]}).")
    if (options.get("freq", "2200"), options.get("eco_state")) == ("2200", "0"):
        refuse("0076", "eco_state=0 cannot be specified.")
    if not Path(options["-o"]).parent.is_dir():
        refuse("0028", f"File creation failed: {options['-o']}.")
    return elapse


def pjsub(folder, arguments):
    script, options = read_job(arguments)
    elapse, name = check_site_rules(options), options["-N"]
    fault = take_fault(folder, "pjsub", name)
    wait_at(folder, fault.get("gate_before"))
    if "refuse" in fault:
        sys.exit(fault["refuse"])
    fate = take_fault(folder, "job", name)
    with locked_state(folder) as state:
        jobs = state["jobs"]
        if sum(job["st"] not in FINAL_STATES for job in jobs.values()) >= state["accept_limit"]:
            refuse("0072", "Job exceeded the accept limit: ru-accept.")
        job_id = str(49047829 + len(jobs))
        row = {"jid": job_id, "jnam": name, "st": "QUE", "ec": 0, "pc": 0, "sn": 0, "ermsg": "-"}
        request = {"script": script, "options": options, "elapse": elapse, "arguments": arguments}
        jobs[job_id] = {**row, **request, "fate": fate, "days_ago": 0}
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    node = [sys.executable, "-IS", __file__, folder, "node", job_id]
    subprocess.Popen(node, start_new_session=True, **quiet)
    wait_at(folder, fault.get("gate_after"))
    if "accept_but_say" in fault:
        sys.exit(fault["accept_but_say"])
    print(f"[INFO] PJM 0000 pjsub Job {job_id} submitted.")


def update(folder, job_id, **changes):
    """The job after the changes, or None if it has been deleted."""
    with locked_state(folder) as state:
        job = state["jobs"][job_id]
        if job["st"] == "CCL":
            return None
        job.update(changes)
        return job


def node(folder, arguments):
    """Run a job as a compute node would: nothing inherited, and no Python to be found."""
    (job_id,) = arguments
    fate = (update(folder, job_id) or {}).get("fate", {})
    if "stuck" in fate:
        update(folder, job_id, **fate["stuck"])
    wait_at(folder, fate.get("gate_before"))
    if fate.get("stuck") and not fate.get("gate_before"):
        return
    if (folder / "closed").exists() or not (job := update(folder, job_id, st="RUN")):
        return
    (folder / f"{job_id}.sh").write_text(job["script"])
    log = job["options"]["-o"].replace("%j", job_id).replace("%n", job["jnam"])
    with Path(log).open("w") as output:
        process = subprocess.Popen(
            ["/bin/bash", folder / f"{job_id}.sh"],
            env={"PATH": str(folder / "node-bin"), "PJM_JOBID": job_id},
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    ending = supervise(folder, job_id, process, fate)
    late = Path(fate.get("late_file", folder / "no-such-file"))
    if late.exists():
        late.rename(folder / f"{job_id}.late")
    wait_at(folder, fate.get("gate_after"))
    update(folder, job_id, st="EXT", **ending)
    if "late_file" in fate:
        wait_at(folder, fate["late_gate"])
        (folder / f"{job_id}.late").rename(late)


def supervise(folder, job_id, process, fate):
    while process.poll() is None:
        doomed = "kill_at" in fate and Path(fate["kill_at"]).exists()
        if doomed or (folder / "closed").exists() or not update(folder, job_id):
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGXCPU if doomed else signal.SIGKILL)
                time.sleep(0.2)
                os.killpg(process.pid, signal.SIGKILL)
            return fate.get("ending", {})
        time.sleep(0.05)
    return {"ec": max(process.returncode, 0), "sn": max(-process.returncode, 0)}


def pjstat(folder, arguments):
    fault = take_fault(folder, "pjstat")
    wait_at(folder, fault.get("gate_before"))
    if "refuse" in fault:
        sys.exit(fault["refuse"])
    items, ids, name, days = ["jid", "jnam", "st"], [], None, None
    words = iter(arguments)
    for word in words:
        if word == "-H":
            days = 3
        elif days and word.startswith("day="):
            days = int(word[4:])
        elif word == "--choose":
            items = next(words).split(",")
        elif word == "--filter":
            name = next(words).removeprefix("jnam=")
        elif word.isdigit():
            ids.append(word)
        elif word != "-v":
            refuse("0201", f"Unknown option or no option argument: {word}.")
    with locked_state(folder) as state:
        items = [item for item in items if item in HEADINGS and item not in state["hidden_items"]]
        jobs = [
            job
            for job in state["jobs"].values()
            if (job["st"] in FINAL_STATES) == bool(days)
            and job["days_ago"] <= (days or 0)
            and (not ids or job["jid"] in ids)
            and name in (None, job["jnam"])
        ]
    if state["noisy"]:
        print("[INFO] PJM 0281 pjstat Data loading.....")
    if not jobs:
        sys.exit(state["no_match_status"])
    for row in [{item: HEADINGS[item][0] for item in items}, *jobs]:
        print(" ".join(f"{row[item]!s:{HEADINGS[item][1]}.{HEADINGS[item][1]}}" for item in items))


def pjdel(folder, arguments):
    fault = take_fault(folder, "pjdel")
    if "refuse" in fault:
        sys.exit(fault["refuse"])
    unknown = []
    with locked_state(folder) as state:
        for job_id in arguments:
            job = state["jobs"].get(job_id)
            if job is None or job["st"] in FINAL_STATES:
                unknown.append(f"[ERR.] PJM 0112 pjdel Job {job_id} does not exist.")
            else:
                job.update(st="CCL", pc=1)
                print(f"[INFO] PJM 0100 pjdel Accepted job {job_id}.")
    sys.exit("\n".join(unknown) or 0)


if __name__ == "__main__":
    state_folder, command, *rest = sys.argv[1:]
    with Path(state_folder, "calls").open("a") as calls:
        calls.write(json.dumps([command, *rest]) + "\n")
    programs = {"pjsub": pjsub, "pjstat": pjstat, "pjdel": pjdel, "node": node}
    programs[command](Path(state_folder), rest)
