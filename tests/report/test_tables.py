import json
import re

import pandas as pd
import pytest

from support import ROOT
from support.made_up import JITTER, MadeUp, only
from ternary_gemv.analysis.study import read_study
from ternary_gemv.analysis.table_files import save_tables

FAST, FP16 = "sve_dot_base3", "dense_fp16"


@pytest.fixture
def pair(tmp_path):
    return MadeUp(tmp_path, only(FAST, FP16), threads=(48,))


def table(made_up, name):
    save_tables(read_study(made_up.raw), made_up.results / "tables")
    return pd.read_csv(made_up.results / "tables" / f"{name}.csv")


def row(made_up, kernel=FAST, basis="measured", compiler="gcc"):
    """The cold 2560x2560 cell."""
    rows = table(made_up, "summary").query("rows == 2560 and cols == 2560 and cache == 'cold'")
    chosen = rows[(rows.kernel == kernel) & (rows.basis == basis) & (rows.compiler == compiler)]
    (found,) = chosen.astype({"flags": object}).fillna({"flags": ""}).itertuples()
    return found


def seconds(bits, prepare):
    return prepare + 2560 * 2560 * bits / 8 / 916e9 + 2.5e-6


SPEEDUP = seconds(16, 1e-7) / seconds(1.6, 4e-7)


def test_a_measured_row_has_the_known_rate_interval_and_speedup(pair):
    found = row(pair.write().time())
    rate = 2560 * 2560 / seconds(1.6, 4e-7) / 1e9
    assert (found.gweights_per_s, found.ci_low, found.ci_high) == pytest.approx(
        (rate, rate / 1.01, rate / 0.99)
    )
    assert (found.speedup, found.speedup_low, found.speedup_high) == pytest.approx(
        (SPEEDUP, SPEEDUP * 0.99 / 1.01, SPEEDUP * 1.01 / 0.99)
    )
    assert (found.bits_per_weight, found.roof_gbytes_per_s) == pytest.approx((1.6, 916))
    assert found.weights_per_cycle == pytest.approx(rate / 2 / 48)
    assert (found.baseline, found.outcome, found.bound_by) == (FP16, "faster", "barriers")
    assert (found.processes, found.flags) == (6, "")


def test_modelled_rows_have_no_interval_and_emulated_ones_no_speedup(pair):
    pair.write().time(emulated=True)
    modelled, emulated = row(pair, basis="modelled"), row(pair, basis="emulated")
    assert (modelled.speedup, modelled.weights_per_cycle) == pytest.approx((SPEEDUP, 66))
    assert pd.isna([modelled.ci_low, modelled.speedup_low]).all()
    assert pd.isna([emulated.speedup, emulated.bound_by, emulated.share_of_roof]).all()
    assert set(table(pair, "summary").basis) == {"modelled", "emulated"}
    assert table(pair, "model_error").empty
    assert table(pair, "machine").empty


def test_a_kernel_added_later_is_set_against_its_own_jobs_control(pair):
    pair.write().time("first", slowdown={FP16: 1})
    found = row(pair.time("later", node=1.1))
    assert found.speedup == pytest.approx(SPEEDUP)
    assert found.same_jobs


def test_a_speedup_across_jobs_says_so(pair):
    pair.write().time("first", slowdown={FP16: 1}).time("later", slowdown={FAST: 1}, node=1.1)
    found = row(pair)
    assert found.speedup == pytest.approx(SPEEDUP / 1.1)
    assert not found.same_jobs
    assert "baseline from other jobs" in (pair.results / "tables/ranking.tex").read_text()


def test_the_baseline_is_its_fastest_build(pair):
    pair.compilers, pair.threads = ("gcc", "clang"), (1,)
    assert row(pair.write(), basis="modelled", compiler="clang").baseline == "dense_fp16 (gcc)"


@pytest.mark.parametrize(
    ("changes", "flag"),
    [
        ({"jitter": (0.95, 1, 1, 1, 1, 1.05)}, "noisy"),
        ({"jitter": JITTER[:5]}, "no interval"),
        ({"load_seconds": [1.0]}, "impossible; slow memory"),
        ({"pinned": False}, "unpinned"),
        ({"huge_page_share": 0.2}, "small pages"),
        ({"problems": ["one pipe is off"]}, "node problem"),
    ],
)
def test_flags(pair, changes, flag):
    assert row(pair.write().time(**changes)).flags == flag


def test_a_void_sample_costs_its_build_every_speed_figure(pair):
    pair.write().time().time("bad", slowdown={FAST: 0.01}, wrong_rows=1, jitter=JITTER * 2)
    for name in ("summary", "token_pass", "ladder"):
        assert set(table(pair, name).kernel) == {FP16}
    assert row(pair, FP16).flags == ""
    assert set(table(pair, "problems").kind) == {"void"}


def test_a_failed_kernel_gets_no_speed_figure(pair):
    pair.write().time()
    pair.broken = {FAST: "row 3 is wrong"}
    pair.write()
    for name in ("summary", "token_pass", "ladder", "instruction_mix", "model_error"):
        assert set(table(pair, name).kernel) == {FP16}
    verdicts = table(pair, "verification").groupby("kernel").passed.all()
    assert verdicts.to_dict() == {FAST: False, FP16: True}


@pytest.mark.parametrize(("cpu", "errors"), [(MadeUp.cpu, {0.25}), ("Neoverse V1", set())])
def test_the_models_error_is_given_only_against_its_own_machine(pair, cpu, errors):
    pair.cpu = cpu
    assert set(table(pair.write().time(node=1.25), "model_error").error.round(6)) == errors


def test_the_manual_describes_every_table_and_column(pair):
    save_tables(read_study(pair.write().time().raw), pair.results / "tables")
    described = set(re.findall(r"`([\w.]+)`", (ROOT / "docs/results.md").read_text()))
    for path in (pair.results / "tables").glob("*.csv"):
        assert {path.name, *pd.read_csv(path).columns} <= described


def test_another_vector_length_is_called_untuned(pair):
    pair.write().time(vector_bits=1024)
    (reason,) = table(pair, "problems").reason
    assert "1024 bits, and the kernels are tuned for 128, 256 and 512" in reason


def test_a_resumed_job_keeps_its_clear_winner(pair):
    pair.write().time(jitter=JITTER[:5])
    pair.time("rest", slowdown={FP16: 1}, jitter=JITTER[5:])
    pair.time("more", slowdown={FAST: 1}, jitter=JITTER[5:])
    found = row(pair)
    assert (found.outcome, found.same_jobs) == ("faster", False)


def test_an_impossible_rate_is_listed_and_neither_ranked_nor_a_baseline(pair):
    pair.write().time(slowdown={FAST: 1, FP16: 0.01})
    assert row(pair, FP16).flags == "impossible"
    assert pd.isna(row(pair).baseline)
    assert set(table(pair, "problems").kind) == {"impossible"}
    assert "fp16" not in (pair.results / "tables/ranking.tex").read_text()


@pytest.mark.parametrize(("barrier", "flags"), [(4e-6, ""), (0.4e-6, "moving threads")])
def test_a_barrier_that_changes_between_processes_flags_every_kernel(pair, barrier, flags):
    pair.write().time()
    for path in pair.raw.glob("samples/*/*-[01].json"):
        sample = json.loads(path.read_text())
        path.write_text(json.dumps(sample | {"barrier_seconds": barrier}))
    assert row(pair).flags == row(pair, FP16).flags == flags
