"""The literal `snakemake --profile fugaku` against the stand-in, with QEMU as the compute node."""

import os
import re
import shlex
import shutil
import signal

import pytest

from support import ROOT, TOOLS, configure, copied, made_once, make_experiment, read_table
from support.cluster import STALLING, TIMED_OUT, Cluster
from support.runs import wait_until
from ternary_gemv.records.raw import read_archive
from ternary_gemv.records.schema import BASELINE
from ternary_gemv.sweep.jobs import Jobs

GROUP = "hp990417"
COLLECTED = "results/fugaku/status/collected"  # A target that spares the drawing of the report.
KERNEL, NEW_KERNEL = "dense_int8", "sve_dot_2bit"
SAMPLES_OF_A_KERNEL = 4  # One shape and one token pass, two processes each.

# Each local job notes how many are running.
CROWD = """\
localrules: all, count
rule all:
    input: expand("seen/{n}", n=range(12))
rule count:
    output: "seen/{n}"
    shell: "touch {wildcards.n}.on; sleep 1; echo *.on | wc -w >{output}; rm {wildcards.n}.on"
"""


class Experiment:
    def __init__(self, folder, cluster):
        self.folder, self.cluster = folder, cluster
        self.results = folder / "results/fugaku"

    def start(self, *arguments, **options):
        return self.cluster.start(self.folder, "--profile", "fugaku", *arguments, **options)

    def set_site(self, **settings):
        launcher = shlex.join(["bash", "../../../../launcher.sh"])
        configure(self.folder, fugaku={"group": GROUP, "launcher": launcher} | settings)

    def samples(self):
        paths = self.results.glob("raw/samples/sweep-*/*-*.json")
        return {path: path.read_bytes() for path in paths}

    def timed_by(self, pjm_job):
        """The kernel of each sample that the job left."""
        name = re.fullmatch(r"tgv-(.*)\.\w+", pjm_job["jnam"])[1]
        processes = read_archive(self.results / "raw").processes
        return sorted(process.timed.cell.kernel for process in processes if process.job == name)

    def submit_by_hand(self, plan):
        commands = re.findall(r"^\$ (.*)", plan, re.MULTILINE)
        answer = self.cluster.shell(" && ".join(commands))
        assert "submitted" in answer.stdout, answer.stderr


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    """An experiment that is built and verified once, for every test to copy."""

    def plan(folder):
        make_experiment(folder, kernels=[BASELINE, KERNEL], threads=[2], cache=["hot"])
        qemu = shlex.quote(str(TOOLS["qemu"].path))
        (folder / "launcher.sh").write_text(f'{STALLING}exec {qemu} -cpu a64fx "$@"\n')
        with Cluster(tmp_path_factory.mktemp("pjm")) as cluster:
            experiment = Experiment(folder, cluster)
            experiment.set_site()
            experiment.start("plan").succeeds()

    return made_once(tmp_path_factory, "planned", plan)


@pytest.fixture
def experiment(planned, cluster, tmp_path):
    return Experiment(copied(planned, tmp_path / GROUP / "it's my $work; 100%"), cluster)


def test_refusals_come_before_any_submission(experiment, cluster):
    assert "pjsub, pjstat, pjdel: not found" in experiment.start(path=os.defpath).fails()
    experiment.set_site(group=None)
    assert re.search("No group is set.*fugaku.group", experiment.start().fails())
    experiment.set_site(max_node_hours=0.01)
    assert "fugaku.max_node_hours allows 0.01" in experiment.start().fails()
    assert cluster.calls("pjsub") == []


def test_a_run_does_what_the_plan_says_and_pays_once(experiment, cluster):
    plan = experiment.start("plan").succeeds()
    assert re.search(r"Node-hours: [\d.]+ expected, [\d.]+ in the worst case", plan)
    assert cluster.calls("pjsub") == []

    experiment.start().succeeds()
    (job,) = cluster.jobs()
    assert f"$ pjsub {shlex.join(job['arguments'])}\n{job['script']}" in plan
    assert (job["options"]["freq"], job["options"]["eco_state"]) == ("2000", "0")
    summary = read_table(experiment.folder, "summary", "fugaku")
    assert {row["basis"] for row in summary} == {"emulated", "modelled"}
    published = [experiment.results / "report.html", *experiment.results.glob("[rt]a*/**/*.*")]
    assert not [path for path in published if GROUP.encode() in path.read_bytes()]

    samples = experiment.samples()
    assert "Nothing to be done" in experiment.start().succeeds()
    experiment.set_site(max_node_hours=2, resource_group="spot-small")
    assert "Checking the sweep's cost" in experiment.start(COLLECTED).succeeds()
    experiment.start("--forceall", COLLECTED).succeeds()
    assert len(cluster.calls("pjsub")) == 1
    assert experiment.samples() == samples


def test_interrupted_runs_lose_nothing_and_buy_nothing_twice(experiment, cluster):
    cluster.fault("job", gate_before="never")
    experiment.start().until("waiting in the queue").signal(signal.SIGINT).fails()
    assert cluster.states() == ["CCL"]

    (experiment.folder / "stall").touch()
    cluster.fault("job", kill_at="stalled", ending=TIMED_OUT)
    assert "ran past its time limit" in experiment.start().fails()
    (experiment.folder / "stall").unlink()
    before_time_out = experiment.samples()
    assert len(before_time_out) == 2

    cluster.fault("job", gate_before="restarted")
    experiment.start().until("waiting in the queue").signal(signal.SIGKILL).fails()
    experiment.start().until("adopted").signal(signal.SIGHUP).fails()
    cluster.open_gate("restarted")
    wait_until(lambda: cluster.states() == ["CCL", "EXT", "EXT"])
    experiment.start(COLLECTED).succeeds()
    assert len(cluster.calls("pjsub")) == 3
    assert before_time_out.items() <= experiment.samples().items()
    assert len(experiment.samples()) == 2 * SAMPLES_OF_A_KERNEL


def test_a_job_submitted_by_hand_is_adopted_halfway(experiment, cluster):
    (experiment.folder / "stall").touch()
    experiment.submit_by_hand(experiment.start("plan").succeeds())
    wait_until((experiment.folder / "stalled").exists)
    cluster.fault("pjstat", refuse="[ERR.] PJM 0290 pjstat PJM daemon is not present.")
    assert "cannot tell whether the job" in experiment.start().fails()

    run = experiment.start(COLLECTED).until("adopted")
    (experiment.folder / "stall").unlink()
    run.succeeds()
    assert len(cluster.calls("pjsub")) == 1
    assert len(experiment.samples()) == 2 * SAMPLES_OF_A_KERNEL


def test_deleted_samples_are_measured_again_whatever_the_ledger_remembers(experiment, cluster):
    cluster.fault("job", gate_before="dead")
    experiment.start().until("waiting in the queue").signal(signal.SIGKILL).fails()
    cluster.open_gate("dead")
    wait_until(lambda: cluster.states() == ["EXT"])
    for folder in ("raw", "jobs", "schedule"):
        shutil.rmtree(experiment.results / folder)
    experiment.start(COLLECTED).succeeds()
    assert len(experiment.samples()) == 2 * SAMPLES_OF_A_KERNEL


def test_results_from_another_site_are_picked_up_and_a_new_kernel_adds_only_its_own(
    experiment, cluster
):
    cluster.fault("pjstat", times=10_000, refuse="pjstat: unrecognized option '--choose'")
    experiment.submit_by_hand(experiment.start("plan").succeeds())
    wait_until(lambda: cluster.states() == ["EXT"])
    experiment.start(COLLECTED, path=os.defpath).succeeds()
    assert len(cluster.calls("pjsub")) == 1

    cluster.set(faults=[])
    (experiment.folder / "kernels/scalar.c").write_text("this is not C\n")
    configure(experiment.folder, kernels=[BASELINE, KERNEL, NEW_KERNEL, "scalar"])
    assert "scalar (gcc)" in experiment.start().fails()
    assert (experiment.results / "report.html").exists()
    _, second = cluster.jobs()
    assert experiment.timed_by(second) == sorted([BASELINE, NEW_KERNEL] * SAMPLES_OF_A_KERNEL)


def test_smoke_is_one_short_job_and_config_keeps_the_target(experiment, cluster):
    said = experiment.start("smoke", "--config", "peers=false").succeeds()
    assert "The smoke job passed" in said
    assert "vector length: 512 bits: ok" in said
    (job,) = cluster.jobs()
    assert job["elapse"] < 120
    assert experiment.timed_by(job) == [BASELINE, KERNEL]
    assert [path.name for path in experiment.results.parent.iterdir()] == ["fugaku"]


def test_a_crashed_cell_is_bought_again_only_on_request(experiment, cluster):
    launcher = experiment.folder / "launcher.sh"
    working = launcher.read_text()
    launcher.write_text(f"[[ $1 == *{KERNEL}* && $2 == time ]] && exit 139\n{working}")
    assert f"{KERNEL} (gcc): crashed: Segmentation fault" in experiment.start("smoke").fails()
    experiment.start(COLLECTED).succeeds()
    launcher.write_text(working)
    assert "The smoke job passed" in experiment.start("smoke").succeeds()
    assert "0 jobs to run" in experiment.start("plan", "--forcerun", "schedule").succeeds()

    for failed in experiment.results.glob("jobs/*/failed"):
        shutil.rmtree(failed)
    experiment.start(COLLECTED).succeeds()
    assert experiment.timed_by(cluster.jobs()[-1]).count(KERNEL) == SAMPLES_OF_A_KERNEL


def test_a_late_sample_is_waited_for(experiment, cluster):
    (job,) = Jobs(experiment.results / "jobs", experiment.results / "raw").of("sweep")
    late = job.samples / f"{next(iter(job.read().processes))}-0.json"
    cluster.fault("job", late_file=str(late), late_gate="visible")
    run = experiment.start(COLLECTED).until("to become visible")
    cluster.open_gate("visible")
    run.succeeds()
    assert len(experiment.samples()) == 2 * SAMPLES_OF_A_KERNEL


def test_deleting_job_folders_or_snakemakes_records_submits_nothing_stale(experiment, cluster):
    cluster.fault("pjsub", refuse="[ERR.] PJM 0079 pjsub The budget is spent.")
    assert "The budget is spent" in experiment.start().fails()
    shutil.rmtree(experiment.results / "jobs")
    assert "1 job to run" in experiment.start("plan").succeeds()
    shutil.rmtree(experiment.folder / ".snakemake")
    experiment.set_site(max_node_hours=0.001)
    assert "fugaku.max_node_hours allows 0.001" in experiment.start().fails()
    assert cluster.jobs() == []


def test_a_large_login_node_runs_at_most_eight_jobs_at_once(cluster, tmp_path):
    (tmp_path / "crowd.smk").write_text(CROWD)
    arguments = ("--profile", ROOT / "profiles/fugaku", "--snakefile", "crowd.smk", "--cores", "96")
    cluster.start(tmp_path, *arguments).succeeds()
    assert max(int(path.read_text()) for path in tmp_path.glob("seen/*")) <= 8
