"""Snakemake itself against the stand-in. A run takes seconds to start, so scenarios share runs."""

import os
import signal
from pathlib import Path

import pytest

from support.cluster import OUT_OF_MEMORY, TIMED_OUT, in_flight
from support.runs import wait_until

DAEMON_DOWN = "[ERR.] PJM 0290 pjstat PJM daemon is not present."


@pytest.fixture
def workdir(tmp_path):
    folder = tmp_path / 'it\'s a $(touch folder); `of` 100% "text"'
    folder.mkdir()
    return folder


@pytest.fixture
def start(cluster, workdir):
    def start_toy(jobs, *arguments, config=(), **options):
        return cluster.start(
            workdir,
            *("--snakefile", Path(__file__).with_name("toy.smk"), "--executor", "pjm"),
            *("--jobs", "20", "--keep-going", "--rerun-incomplete", "--nolock"),
            *("--scheduler", "greedy", "--latency-wait", "60", *arguments),
            *("--config", f"jobs={jobs}", *config),
            **options,
        )

    return start_toy


def outputs(workdir):
    return {path.name: path.read_text().strip() for path in workdir.glob("out/*")}


def paid_for(cluster):
    return sorted(job["jnam"].partition(".")[0] for job in cluster.jobs())


def test_passing_trouble_is_waited_out_and_a_second_run_submits_nothing(cluster, workdir, start):
    cluster.set(accept_limit=2, noisy=True, no_match_status=1)
    cluster.fault("pjsub", refuse="[ERR.] PJM 0090 pjsub PJM daemon is not present.")
    cluster.fault("job", times=2, gate_before="queue")
    run = start("a,b,c").until("as many jobs as PJM accepts")
    cluster.fault("pjstat", times=3, refuse=DAEMON_DOWN)
    run.until(f"waiting for it to recover: {DAEMON_DOWN}")
    cluster.open_gate("queue")
    assert "PJM is not answering" in run.succeeds()
    assert outputs(workdir) == {job["jnam"][0]: job["jid"] for job in cluster.jobs()}
    assert any(sum(map(str.isdigit, call)) == 2 for call in cluster.calls("pjstat"))
    assert in_flight(workdir) == set()
    assert {path.name for path in workdir.iterdir()} == {".snakemake", "out"}

    start("a,b,c").succeeds()
    assert paid_for(cluster) == ["a", "b", "c"]


def test_each_failure_is_explained_and_only_the_next_run_submits_again(cluster, workdir, start):
    budget = "[ERR.] PJM 0079 pjsub The project's budget is spent."
    cluster.fault("pjsub", "refused", refuse=budget)
    cluster.fault("job", "spin_time", kill_at="spin_time.began", ending=TIMED_OUT)
    cluster.fault("job", "spin_memory", kill_at="spin_memory.began", ending=OUT_OF_MEMORY)
    cluster.fault("job", "error", stuck={"st": "ERR", "pc": 20})
    cluster.fault("job", "held", stuck={"st": "HLD", "ermsg": "admin:"}, gate_before="release")
    cluster.fault("job", "late", late_file="out/late", late_gate="visible")
    jobs = "refused,spin_time,spin_memory,spin_deleted,error,held,crash,late"
    run = start(jobs, "--retries", "1").until((workdir / "spin_deleted.began").exists)
    cluster.shell(f"pjdel {cluster.jobs('spin_deleted')[0]['jid']}")
    run.until("Waiting at most 60 seconds for missing files")
    cluster.open_gate("visible")
    said = run.fails()

    (crashed,), (held,) = cluster.jobs("crash"), cluster.jobs("held")
    for words in (
        f"refused was refused, at no cost. pjsub said:\n{budget}",
        "(spin_time) ran past its time limit (EXT, EC 0, PC 11, SN 24, ELAPSE LIMIT EXC)",
        "(spin_memory) ran out of memory",
        "(spin_deleted) was cancelled",
        "(error) was stopped by an error in PJM: it lost its node",
        "(held) is on hold",
        f"pjrls {held['jid']}",
        "(crash) failed with exit status 3",
        f"crash.{crashed['jid']}.log\n  | out of cheese",
        "--retries does not apply",
    ):
        assert words in said
    assert paid_for(cluster) == sorted(set(jobs.split(",")) - {"refused"})
    assert cluster.states("error") == ["CCL"]
    assert set(outputs(workdir)) == {"late"}
    assert in_flight(workdir) == {"held"}

    (workdir / "mended").touch()
    cluster.open_gate("release")
    wait_until(lambda: cluster.states("held") == ["EXT"])
    start(jobs).succeeds()
    assert outputs(workdir)["held"] == held["jid"]
    assert [len(cluster.jobs(name)) for name in jobs.split(",")] == [1, 2, 2, 2, 2, 1, 2, 1]
    assert in_flight(workdir) == set()


def test_ctrl_c_cancels_even_during_a_slow_pjsub_or_a_prologue(cluster, workdir, start):
    cluster.fault("job", "queued", gate_before="never")
    cluster.fault("pjsub", "spin_slow", gate_after="never")
    cluster.fault("pjdel", refuse="[ERR.] PJM 0113 pjdel Job is not in the state ...")
    run = start("queued,spin,spin_slow", patience=5)
    run.until(lambda: sorted(cluster.states()) == ["QUE", "RUN", "RUN"])
    assert run.signal(signal.SIGINT).fails().count("cancelled.") == 3
    assert cluster.states() == ["CCL"] * 3
    assert in_flight(workdir) == set()


@pytest.mark.parametrize("death", [signal.SIGKILL, signal.SIGHUP], ids=["kill", "logout"])
def test_a_restart_adopts_queued_running_finished_and_failed_jobs(cluster, workdir, start, death):
    jobs = "queued,running,finished,crash"
    cluster.fault("job", "queued", gate_before="restarted")
    cluster.fault("job", "running", gate_after="restarted")
    cluster.fault("job", "finished", gate_before="dead")
    cluster.fault("job", "crash", gate_before="dead")
    # Snakemake dies between the last job's acceptance and pjsub's answer, which never comes.
    cluster.fault("pjsub", times=3)
    cluster.fault("pjsub", gate_after="dead", accept_but_say="")
    start(jobs).until(lambda: len(cluster.jobs()) == 4).signal(death).fails()
    cluster.open_gate("dead")
    wait_until(lambda: sorted(cluster.states()) == ["EXT", "EXT", "QUE", "RUN"])
    wait_until((workdir / "out/running").exists)
    assert in_flight(workdir) == set(jobs.split(","))

    run = start(jobs, "--forceall")
    run.until(lambda: run.output.count("adopted") == 4)
    cluster.open_gate("restarted")
    assert "(crash) failed with exit status 3" in run.fails()
    assert paid_for(cluster) == sorted(jobs.split(","))
    assert set(outputs(workdir)) == {"queued", "running", "finished"}
    assert in_flight(workdir) == set()


def test_a_lasting_outage_or_a_bad_setting_keeps_a_finished_job(cluster, workdir, start):
    cluster.fault("job", gate_after="end")
    run = start("a", patience=1).until((workdir / "out/a").exists)
    cluster.fault("pjstat", times=10_000, refuse=DAEMON_DOWN)
    assert "pjstat has been failing for 1 s" in run.fails()
    cluster.open_gate("end")
    cluster.set(faults=[])

    assert "No group is set" in start("a", config=["group="]).fails()
    assert "pjsub, pjstat, pjdel: not found" in start("a", path=os.defpath).fails()
    assert "adopted" in start("a").succeeds()
    assert outputs(workdir) == {"a": cluster.jobs()[0]["jid"]}
    assert paid_for(cluster) == ["a"]
