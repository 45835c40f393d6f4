"""The answers for an engine's author."""

import pytest

from support.made_up import MadeUp, only
from ternary_gemv.analysis.answers import fastest
from ternary_gemv.analysis.comparison import compare_studies, ratio_table
from ternary_gemv.analysis.engine import tokens, tuning
from ternary_gemv.analysis.study import read_study
from ternary_gemv.analysis.table_files import all_tables
from ternary_gemv.analysis.wording import number
from ternary_gemv.records.schema import DEFAULT_TUNING, Tuning
from ternary_gemv.report.charts import all_charts

OTHER = Tuning(barrier="broadcast", prefetch_bytes=16384)


def made_up(folder, **settings):
    return MadeUp(folder, only("sve_dot_base3", "dense_fp16"), threads=(48,), **settings).write()


def test_the_bound_on_tokens_adds_the_head_and_says_what_it_leaves_out(tmp_path):
    study = read_study(made_up(tmp_path).raw)
    tables = all_tables(study)
    (head,), best = tables["head"].seconds, tables["token_pass"].iloc[0]
    assert head == pytest.approx(128256 * 2560 * 2 / 916e9, rel=0.01)
    assert best.most_tokens_per_s_fp16_head == pytest.approx(1 / (best.seconds + head))
    answer = tokens(study)
    assert f"at most {number(best.most_tokens_per_s_fp16_head)} (low end" in answer.lead
    assert "leaves out attention" in " ".join(answer.details)


def test_a_modelled_pass_is_always_shown_with_its_low_end(tmp_path):
    study = read_study(made_up(tmp_path).raw)
    best = all_tables(study)["token_pass"].iloc[0]
    said = f"{number(best.passes_per_s)} (low end {number(best.passes_low_end)})"
    assert best.passes_low_end < best.passes_per_s
    assert said in " ".join(fastest(study).details)
    shown = [chart for chart in all_charts(study).values() if "token pass" in chart.scope]
    shown.append(all_charts(study)["accuracy"])
    assert len(shown) > 2
    assert all(said in chart.explanation for chart in shown)


@pytest.mark.parametrize(
    ("slowdown", "lead"),
    [
        (0.8, "Use broadcast, with 16 KiB of prefetch: 1.25"),
        (0.995, "Keep the defaults"),
        (1.2, "defaults are fastest"),
    ],
)
def test_the_report_names_the_best_settings_and_ranks_kernels_on_the_defaults(
    tmp_path, slowdown, lead
):
    study = read_study(made_up(tmp_path, tunings={DEFAULT_TUNING: 1, OTHER: slowdown}).time().raw)
    answer = tuning(study)
    assert lead in answer.lead
    assert ("TGV_BARRIER_BROADCAST and prefetch_bytes = 16384" in answer.details[0]) == (
        slowdown < 1
    )
    assert len(study.rankings[study.leading()]) == len(all_tables(study)["tuning"]) == 2


def test_without_hardware_no_setting_is_recommended(tmp_path):
    assert tuning(read_study(made_up(tmp_path).raw)).basis is None


def test_a_pass_on_fixed_inputs_is_never_compared_with_a_dependent_one(tmp_path):
    old, new = (read_study(made_up(tmp_path / str(n), head_size=n).raw) for n in (0, 128))
    assert "token_pass" not in set(ratio_table(compare_studies(old, new)).kind)
    assert "token_pass" in set(ratio_table(compare_studies(old, old)).kind)
    assert "on fixed inputs" in fastest(old).details[0]
    assert tokens(old).basis is None
