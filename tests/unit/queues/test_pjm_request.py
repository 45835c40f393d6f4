import shlex
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.runs import wait_until
from ternary_gemv.queues.errors import QueueError
from ternary_gemv.queues.pjm import PJM, volumes
from ternary_gemv.queues.request import JobRequest

REQUEST = JobRequest(
    PJM, "tgv-1", "pwd", Path("/vol0206/data/hp250001/me"), "hp250001", "small", 3725, "freq=2000"
)


def test_the_script_and_the_command():
    assert REQUEST.script().splitlines() == [
        "#!/bin/bash",
        f"#PJM -N {REQUEST.scheduler_name}",
        "#PJM -g hp250001",
        '#PJM -L "node=1,rscgrp=small,elapse=01:02:05"',
        '#PJM -L "freq=2000"',
        "#PJM -x PJM_LLIO_GFSCACHE=/vol0002:/vol0004",
        "#PJM --norestart",
        "#PJM -j",
        "set -euo pipefail",
        "cd /vol0206/data/hp250001/me",
        "pwd",
        "echo tgv-1 succeeded",
    ]
    for script in (Path("jobs/job.sh"), REQUEST.workdir / "jobs/job.sh"):
        assert shlex.join(REQUEST.submit_command(script)) == (
            "pjsub --no-check-directory -o jobs/tgv-1.%j.log jobs/job.sh"
        )


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"account": ""}, "No group is set"),
        ({"account": "fugaku"}, "shared by all users"),
        ({"account": "my group"}, "'my group' is not a group name"),
        ({"account": "g;$(id)"}, "is not a group name"),
        ({"account": "g\n"}, "is not a group name"),
        ({"account": "-X"}, "is not a group name"),
        ({"account": "trial", "queue": "f-pt"}, "only spot-"),
        ({"account": "trial", "seconds": 14401}, "allows 4 h"),
        ({"queue": "int"}, "only interactive"),
        ({"queue": "large"}, "385 nodes"),
        ({"queue": "small,node=384"}, "not the name of a resource group"),
        ({"seconds": 59}, "shortest time limit"),
        ({"options": 'freq=2000" -X'}, "not a PJM resource list"),
        ({"name": "1st"}, "cannot be a job name"),
        ({"name": "a/b"}, "cannot be a job name"),
        ({"name": "a" * 57}, "cannot be a job name"),
        ({"command": " "}, "no shell command"),
    ],
)
def test_refusals(change, words):
    with pytest.raises(QueueError, match=words):
        replace(REQUEST, **change)


@pytest.mark.parametrize("path", ["a b.sh", "100%j/job.sh", "-X/job.sh"])
def test_script_paths_that_pjsub_would_misread_are_refused(path):
    with pytest.raises(QueueError, match="path of a job script"):
        REQUEST.submit_command(Path(path))


@pytest.mark.parametrize(
    ("folder", "own"),
    [
        ("/vol0005/mdt3/data/g", ["/vol0005"]),
        ("/vol0601/data/g", ["/vol0006"]),
        ("/vol0004/mdt0/home/u", []),
        ("/2ndfs/g", []),
        ("/home/u/vol0005", []),
    ],
)
def test_volumes(folder, own):
    assert volumes(Path(folder)) == ["/vol0004", *own]


@pytest.mark.parametrize("change", [{"account": "trial"}, {"name": "a" * 56}])
def test_submitting_by_hand(cluster, tmp_path, change):
    request = replace(REQUEST, workdir=tmp_path, **change)
    (tmp_path / "job.sh").write_text(request.script())
    answer = cluster.shell(shlex.join(request.submit_command(Path("job.sh"))), tmp_path)
    assert answer.returncode == 0, answer.stderr
    wait_until(lambda: cluster.states() == ["EXT"])
    log = request.log_path(tmp_path / "job.sh", cluster.jobs()[0]["jid"])
    assert log.read_text().splitlines() == [str(tmp_path), request.success_line]


@settings(max_examples=40)
@given(st.text(" \t\n'\"\\$`;&|*?#!%(){}<>~-aé", min_size=1, max_size=12))
def test_any_folder_name_stays_text(tmp_path_factory, name):
    folder = tmp_path_factory.mktemp("folder") / name
    folder.mkdir()
    script = replace(REQUEST, workdir=folder, command="touch here").script()
    subprocess.run(["bash", "-c", script], cwd=folder.parent, check=True, capture_output=True)
    assert sorted(folder.parent.rglob("*")) == [folder, folder / "here"]
