"""The spending rules without Snakemake: each new `Submission` is a run started afresh."""

import os
import shutil
import time

import pytest

from support.cluster import in_flight
from support.runs import wait_until
from ternary_gemv.queues import ledger, request
from ternary_gemv.queues.errors import QueueError
from ternary_gemv.queues.pjm import PJM
from ternary_gemv.queues.request import JobRequest
from ternary_gemv.queues.submission import Submission
from ternary_gemv.queues.tracker import Tracker

INTERNAL_ERROR = "[ERR.] PJM 0091 pjsub Internal error: timed out."


class Session:
    def __init__(self, workdir, names=("job",), patience=60):
        self.said, self.prepared = [], []
        self.tracker = Tracker(PJM, patience, self.said.append)
        self.jobs = [
            Submission(
                JobRequest(PJM, name, "true", workdir, "hp250001", "small", 60),
                ledger.folder_of(PJM) / f"{name}.sh",
                patience,
                lambda name=name: self.prepared.append(name),
                self.said.append,
            )
            for name in names
        ]
        self.job = self.jobs[0]

    def poll_until(self, condition):
        def poll():
            self.tracker.poll([job for job in self.jobs if not job.outcome])
            return condition()

        wait_until(poll)
        return self

    def submit(self):
        return self.poll_until(lambda: self.job.job_id)

    def finish(self):
        self.poll_until(lambda: all(job.outcome for job in self.jobs))
        for job in self.jobs:
            if not job.outcome.in_flight:
                job.settle()
        return self.job.outcome


@pytest.fixture
def workdir(tmp_path, cluster, monkeypatch):
    monkeypatch.setenv("PATH", cluster.path)
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


def let_days_pass(cluster, workdir, days):
    wait_until(lambda: cluster.states()[-1] == "EXT")
    cluster.change("job", days_ago=days)
    then = time.time() - days * 86400
    os.utime(workdir / ledger.folder_of(PJM) / "job.receipt", (then, then))


def lose_the_answer(workdir):
    (workdir / ledger.folder_of(PJM) / "job.receipt").write_text("")


@pytest.mark.parametrize("answer", [INTERNAL_ERROR, "", "Connection timed out"])
def test_a_job_accepted_by_a_failing_pjsub_is_found_by_name(cluster, workdir, answer):
    cluster.fault("pjsub", accept_but_say=answer)
    assert Session(workdir).finish().succeeded
    assert len(cluster.calls("pjsub")) == 1


def test_an_unclear_pjsub_that_reached_nobody_is_tried_once_more(cluster, workdir):
    cluster.fault("pjsub", times=3, refuse=INTERNAL_ERROR)
    assert INTERNAL_ERROR in Session(workdir, patience=0.5).finish().message
    assert len(cluster.calls("pjsub")) == 2
    assert Session(workdir, patience=0.5).finish().succeeded
    assert len(cluster.jobs()) == 1


def test_no_second_pjsub_starts_while_an_orphaned_one_lives(cluster, workdir):
    cluster.fault("pjsub", gate_before="answer")
    for _ in range(2):
        outcome = Session(workdir, patience=0.3).finish()
        assert outcome.in_flight
        assert "pjsub has not answered" in outcome.message
    cluster.open_gate("answer")
    assert Session(workdir).finish().succeeded
    assert len(cluster.calls("pjsub")) == 1


def test_a_kill_just_before_pjsub_does_not_mistake_an_earlier_job_for_this_one(cluster, workdir):
    Session(workdir).finish()
    lose_the_answer(workdir)
    session = Session(workdir, patience=0.5)
    assert session.finish().succeeded
    assert session.job.job_id == cluster.jobs()[1]["jid"]


def test_a_refusal_that_nobody_read_does_not_fail_the_next_run(workdir):
    with ledger.Entry(PJM, workdir, "job").open() as receipt:
        receipt.write(b"[ERR.] PJM 0059 pjsub rscgrp=small is disabled.")
    assert Session(workdir).finish().succeeded


@pytest.mark.parametrize(("days", "answered"), [(30, True), (30, False), (200, True), (200, False)])
def test_a_job_is_adopted_long_after_its_end(cluster, workdir, days, answered):
    Session(workdir).submit()
    if not answered:
        lose_the_answer(workdir)
    let_days_pass(cluster, workdir, days)
    restart = Session(workdir)
    assert restart.finish().succeeded
    assert restart.prepared == []
    assert len(cluster.jobs()) == 1


def test_a_job_that_pjstat_hides_is_no_success_and_is_not_bought_twice(cluster, workdir):
    cluster.fault("job", gate_before="start")
    session = Session(workdir, patience=0.5).submit()
    cluster.change("job", days_ago=1000)
    outcome = session.finish()
    assert not outcome.succeeded
    assert "neither the queue nor the history" in outcome.message
    cluster.change("job", days_ago=0)
    assert Session(workdir).submit().job.job_id == session.job.job_id


def test_a_queued_job_is_adopted_without_the_ledger_but_not_from_elsewhere(cluster, workdir):
    cluster.fault("job", times=2, gate_before="never")
    first = Session(workdir).submit().job.job_id
    shutil.rmtree(workdir / ".snakemake")
    assert Session(workdir).submit().job.job_id == first
    assert Session(workdir.parent).submit().job.job_id != first


def test_a_full_queue_of_other_jobs_is_reported_without_hammering_pjsub(cluster, workdir):
    cluster.set(accept_limit=0)
    session = Session(workdir, ["a", "b", "c"])
    session.tracker.poll(session.jobs)
    assert len(cluster.calls("pjsub")) == 1
    session = Session(workdir, ["a", "b", "c"], patience=2)
    session.finish()
    assert all("accept limit: ru-accept" in job.outcome.message for job in session.jobs)
    assert in_flight(workdir) == set()


def test_an_error_job_that_cannot_be_deleted_stays_in_flight(cluster, workdir):
    cluster.fault("job", stuck={"st": "ERR"})
    cluster.fault("pjdel", refuse="[ERR.] PJM 0190 pjdel PJM daemon is not present.")
    assert "Delete it with `pjdel 4" in Session(workdir).finish().message
    assert in_flight(workdir) == {"job"}


def test_cancelling_keeps_a_finished_job_and_one_that_pjdel_will_not_take(cluster, workdir):
    cluster.fault("job", "stuck", gate_before="never")
    cluster.fault("job", "done", gate_before="start")
    session = Session(workdir, ["done", "stuck"], patience=1)
    session.poll_until(lambda: all(job.job_id for job in session.jobs))
    cluster.open_gate("start")
    wait_until(lambda: cluster.states("done") == ["EXT"])
    cluster.fault("pjdel", times=100, refuse="[ERR.] PJM 0113 pjdel Job is not in the state ...")
    session.tracker.cancel(session.jobs)
    assert in_flight(workdir) == {"done", "stuck"}
    assert "(done) had already ended" in session.said[-2]
    assert "(stuck) could not be cancelled" in session.said[-1]


def test_nothing_is_submitted_after_cancelling(cluster, workdir):
    session = Session(workdir)
    session.tracker.cancel(session.jobs)
    session.tracker.poll(session.jobs)
    assert cluster.calls("pjsub") == []


def test_a_foreign_or_hanging_pjstat_stops_the_run_before_any_submission(
    cluster, workdir, monkeypatch
):
    cluster.fault("pjstat", times=1000, refuse="pjstat: unrecognized option '--choose'")
    with pytest.raises(QueueError, match="unrecognized option"):
        Session(workdir, patience=0.2).finish()
    cluster.set(faults=[])
    cluster.fault("pjstat", times=1000, gate_before="never")
    monkeypatch.setattr(request, "TIMEOUT_SECONDS", 0.2)
    with pytest.raises(QueueError, match="pjstat gave no answer"):
        Session(workdir, patience=0.2).finish()
    assert cluster.calls("pjsub") == []


def test_hidden_columns_are_never_read_as_success(cluster, workdir):
    cluster.set(hidden_items=["pc", "sn"])
    with pytest.raises(QueueError, match="not the items"):
        Session(workdir, patience=0.5).finish()
    assert in_flight(workdir) == {"job"}
