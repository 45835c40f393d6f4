import pytest

from support.made_up import PEERS, MadeUp, Traits, only
from ternary_gemv.analysis.engine import variants
from ternary_gemv.analysis.study import read_study
from ternary_gemv.analysis.table_files import all_tables
from ternary_gemv.report.peers import llama_cpp


def test_speed_ups_are_over_the_fastest_peer_that_is_ternary(tmp_path):
    made_up = MadeUp(tmp_path, only("sve_dot_base3", *PEERS), threads=(48,)).write()
    study = read_study(made_up.raw)
    answer = llama_cpp(study)
    assert answer.basis == "modelled"
    assert "the speed of ggml_tq2_0" in answer.lead
    assert list(answer.table["Peer"]) == ["ggml_q8_0", "ggml_tq2_0", "ggml_tq1_0", "ggml_q2_0"]
    assert "under-rates llama.cpp Q8_0 by 20%" in answer.cautions[1]
    assert "T-MAC and bitnet.cpp are not in this run" in answer.cautions[0]

    passes = all_tables(study)["token_pass"].set_index("kernel")
    assert set(passes["peer"]) == {"ggml_tq2_0"}
    wanted = passes["passes_per_s"] / passes["passes_per_s"]["ggml_tq2_0"]
    assert list(passes["peer_speedup"]) == pytest.approx(list(wanted))

    made_up.time(slowdown=dict.fromkeys(made_up.kernels, 1) | {"ggml_tq2_0": 2})
    measured = llama_cpp(read_study(made_up.raw))
    assert (measured.basis, "the speed of ggml_tq1_0" in measured.lead) == ("measured", True)


def test_without_a_ternary_peer_there_is_no_answer(tmp_path):
    made_up = MadeUp(tmp_path, only("sve_dot_base3", "ggml_q8_0"), threads=(48,)).write()
    assert llama_cpp(read_study(made_up.raw)).basis is None


def test_only_the_best_variant_is_ranked_and_all_are_tabulated(tmp_path):
    family = {f"k_N_{n}": Traits(2, rate, variant_of="k") for n, rate in ((1, 2), (4, 9), (8, 6))}
    made_up = MadeUp(tmp_path, family | only("dense_fp16"), threads=(48,)).write()
    study = read_study(made_up.raw)
    (answer,) = variants(study)
    assert list(answer.table["Variant"]) == ["k_N_4", "k_N_8", "k_N_1"]
    assert list(study.best_builds(study.leading())) == ["k_N_4", "dense_fp16"]
    assert all_tables(study)["token_pass"]["speedup"].notna().tolist() == [True] * 4

    made_up.time(slowdown=dict.fromkeys(made_up.kernels, 1) | {"k_N_4": 3})
    (answer,) = variants(read_study(made_up.raw))
    assert (answer.basis, answer.lead.split(",")[0]) == ("measured", "k_N_8")
