"""No wrong build keeps a figure, no bad node goes unflagged, and damage costs only what it hit."""

import shutil

import pytest

from support.made_up import MACHINE, MadeUp, only
from ternary_gemv.analysis import tables
from ternary_gemv.analysis.answers import fastest
from ternary_gemv.analysis.problems import list_problems
from ternary_gemv.analysis.study import read_study

FAST, FP16 = "sve_dot_base3", "dense_fp16"
SLOW = MACHINE.memory_bytes_per_s_group / 120e9


@pytest.fixture
def pair(tmp_path):
    return MadeUp(tmp_path, only(FAST, FP16), threads=(1, 12))


def rated(made_up):
    return {rate.cell.kernel for rate in read_study(made_up.raw).rates}


def problems(made_up):
    return [" ".join(problem) for problem in list_problems(read_study(made_up.raw).results)]


def measured(made_up):
    return [rate for rate in read_study(made_up.raw).rates if rate.basis == "measured"]


def test_a_build_that_crashed_when_timed_has_no_figure(pair):
    crashed = next(timed for timed in pair.timed() if timed.cell.kernel == FAST)
    pair.failed = {crashed.key: "crashed: Segmentation fault"}
    pair.write().time(slowdown={FP16: 1})
    assert rated(pair) == {FP16}
    assert set(tables.instruction_mix(read_study(pair.raw)).kernel) == {FP16}
    assert not [problem for problem in problems(pair) if "again adds the rest" in problem]


def test_wrong_rows_stay_with_the_binary_when_their_cell_is_dropped(pair):
    pair.threads = (12,)
    pair.write().time("bad", slowdown={FAST: 1}, wrong_rows=1)
    pair.threads = (1,)
    assert rated(pair.write().time()) == {FP16}
    assert any("void" in problem and "12 threads" in problem for problem in problems(pair))
    pair.binary = "mended"
    assert rated(pair.write()) == {FAST, FP16}


@pytest.mark.parametrize(("problem", "left"), [("row 3 is wrong", {FP16}), ("hung", {FAST, FP16})])
def test_a_failed_check_stays_with_the_binary_unless_it_may_pass(pair, problem, left):
    pair.broken = {FAST: problem}
    pair.write()
    pair.broken = {}
    assert rated(pair.write()) == left


@pytest.mark.parametrize(
    ("changes", "flag", "said"),
    [
        ({"node": SLOW}, "slow memory", "120 GB/s"),
        ({"group_bytes_per_s": [229e9, 229e9, 120e9, 229e9]}, "slow memory", "CMG 2 read 120 GB/s"),
        ({"clock_hz": 1.6e9}, "wrong clock", "1.60 GHz"),
        ({"remote_share": 0.5}, "remote memory", "50%"),
    ],
)
def test_a_bad_node_is_named_in_the_answer(pair, changes, flag, said):
    pair.threads = (48,)
    study = read_study(pair.write().time(**changes).raw)
    answer = fastest(study)
    assert "on a faulty node" in answer.lead
    assert said in " ".join(answer.cautions)
    assert all(flag in rate.flags for rate in study.rankings[study.leading()])


def test_a_hot_matrix_far_beyond_the_caches_shows_slow_memory_too(pair):
    pair.threads = (48,)
    ladder = [r for r in measured(pair.write().time(node=SLOW)) if r.cell.workload.kind == "ladder"]
    assert {rate.bytes > 120e6 for rate in ladder if "slow memory" in rate.flags} == {True}


def test_healthy_samples_replace_a_bad_nodes(pair):
    pair.threads = (48,)
    pair.write().time("bad", node=SLOW).time("good", node=1.08)
    cold = [rate for rate in measured(pair) if rate.cell.cache == "cold"]
    assert {(rate.flags, len(rate.observations)) for rate in cold} == {((), 6)}


def test_a_faster_clock_is_usable_and_meets_the_model_at_that_clock(tmp_path):
    made_up = (
        MadeUp(tmp_path, only("scalar"), threads=(1,)).write().time(node=1 / 1.1, clock_hz=2.2e9)
    )
    study = read_study(made_up.raw)
    answer = fastest(study)
    assert "faulty" not in answer.lead
    assert "2.20 GHz" in " ".join(answer.cautions)
    assert "usable" in " ".join(answer.cautions)
    assert tables.model_error(study).error.abs().max() < 1e-6


def sample_of(made_up):
    return min(made_up.raw.glob("samples/job1/*-0.json"))


@pytest.mark.parametrize("damage", [b"", b'{"format": 1, "cpu": "Fuj', b"[]", b"\0" * 99])
def test_a_damaged_sample_is_named_and_the_rest_are_used(pair, damage):
    path = sample_of(pair.write().time())
    path.write_bytes(damage)
    assert sorted(len(rate.observations) for rate in measured(pair))[:2] == [5, 6]
    assert any(f"damaged samples/job1/{path.name}" in problem for problem in problems(pair))
    assert str(pair.raw) not in "".join(problems(pair))


@pytest.mark.parametrize(
    "file", ["samples/old/cells.json", "samples/job1/cells.json", "samples/job1/node.json"]
)
def test_a_damaged_or_deleted_index_loses_no_sample(pair, file):
    path = pair.write().time().raw / file
    path.parent.mkdir(exist_ok=True)
    path.write_text('{"format": 1, "job": "ol')
    assert any(f"damaged {file}" in problem for problem in problems(pair))
    assert {len(rate.observations) for rate in measured(pair)} == {6}
    path.unlink()
    assert {len(rate.observations) for rate in measured(pair)} == {6}


def test_a_damaged_kernel_record_costs_only_its_kernel(pair):
    path = min(pair.write().time().raw.glob("kernels/*"))
    path.write_text("")
    assert len(rated(pair)) == 1
    assert any(path.name in problem for problem in problems(pair))


def test_a_copied_sample_or_job_counts_once(pair):
    path = sample_of(pair.write().time())
    shutil.copy(path, path.with_name(path.name.replace("-0", "-9")))
    shutil.copytree(path.parent, path.parent.with_name("Copy of job1"))
    assert {tuple(o.job for o in rate.observations) for rate in measured(pair)} == {("job1",) * 6}
