"""From made-up counts of the A64FX's events to the causes that the report names."""

import pytest

from support.made_up import MadeUp, only
from ternary_gemv.analysis.causes import counters
from ternary_gemv.analysis.study import read_study
from ternary_gemv.analysis.table_files import all_tables

FAST, FP16 = "sve_dot_base3", "dense_fp16"


def study_of(folder, threads=48, **events):
    made_up = MadeUp(folder, only(FAST, FP16), threads=(threads,)).write()
    return read_study(made_up.time(events=events).raw)


@pytest.mark.parametrize(
    ("counts", "cause"),
    [
        ({"memory": (0.6, 0.55, 0.6, 0.62)}, "stalls on memory"),
        ({"memory": (0.3, 0.3, 0.7, 0.3)}, "slow memory in CMG 2"),
        ({"memory": (0.7, 0.1, 0.7, 0.1)}, "slow memory in CMG 0 and CMG 2"),
        ({"l2": 0.4, "memory": (0.25,) * 4}, "stalls on the L2"),
        ({"read": 2, "memory": (0.6,) * 4}, "more bytes read than the weights have"),
        ({}, "no single cause"),
        ({"refused": (0x180,), "memory": (0.7,) * 4}, "too few counters to tell"),
        ({"refused": (0x11,)}, "too few counters to tell"),
    ],
)
def test_the_report_names_each_kernels_cause(tmp_path, counts, cause):
    answer = counters(study_of(tmp_path, **{FAST: counts, FP16: {"pipes": 0.9}}))
    assert answer.basis == "measured"
    assert answer.lead.lower() == f"{cause} for {FAST}; full vector pipes for {FP16}.".lower()


def test_a_full_cmg_is_not_called_slow_beside_one_with_a_single_thread(tmp_path):
    study = study_of(tmp_path, 13, **{FAST: {"memory": (0.6, 0.1)}})
    assert counters(study).lead == f"Stalls on memory for {FAST}."


def test_counts_become_cycles_bytes_and_joules(tmp_path):
    study = study_of(tmp_path, **{FAST: {}})
    tables = all_tables(study)
    (row,) = tables["counters"].query("kind == 'token_pass'").itertuples()
    rate = tables["token_pass"].query("basis == 'measured'").iloc[0]
    seconds = 0.99 * rate.seconds
    assert (row.cycles, row.instructions_per_cycle) == pytest.approx((2e9 * seconds, 1.5))
    assert (row.busy_pipes_share, row.stalled_on_memory_share) == pytest.approx((0.4, 0.05))
    assert [row.bytes_read, row.bytes_from_memory] == pytest.approx([row.bytes_expected] * 2)
    assert row.estimated_joules == pytest.approx((48 * 2 + 4 * 4 + 4 * 10) * seconds)
    assert list(counters(study).table["Model's error"]) == ["+0%"]
    assert "the chip's own estimate" in counters(study).details[1]


def test_a_quantity_that_lacks_an_event_is_not_recorded(tmp_path):
    answer = counters(study_of(tmp_path, **{FAST: {"refused": (0x325, 0x3E8)}}))
    assert answer.details[1:] == [f"Not recorded: MB read; Joules, estimated; {FP16}."]


def test_without_counts_the_report_says_so(tmp_path):
    study = study_of(tmp_path)
    answer = counters(study)
    assert (answer.basis, "not recorded: the system refused" in answer.lead) == (None, True)
    assert all_tables(study)["counters"].empty


def test_another_cpus_events_are_not_read_as_the_machines(tmp_path):
    made_up = MadeUp(tmp_path, only(FAST), threads=(48,), cpu="Arm (part 0xd40)").write()
    study = read_study(made_up.time(events={FAST: {}}).raw)
    assert (counters(study).basis, all_tables(study)["counters"].empty) == (None, True)
