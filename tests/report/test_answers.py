import json

import pytest

from support.made_up import JITTER, KERNELS, MadeUp, Traits, only
from ternary_gemv.analysis import answers, causes
from ternary_gemv.analysis.study import read_study
from ternary_gemv.analysis.table_files import all_tables
from ternary_gemv.analysis.tables import worded_ranking
from ternary_gemv.report.charts import all_charts
from ternary_gemv.report.page import QUESTIONS

DOTS = ("sve_dot_base3", "sve_dot_2bit", "dense_fp16")
TWINS = dict.fromkeys(("one", "other"), Traits(2, 20))


def ask(question, made_up):
    return question(read_study(made_up.raw))


@pytest.fixture
def dots(tmp_path):
    return MadeUp(tmp_path, only(*DOTS), threads=(48,)).write()


def test_without_measurements_the_model_answers_and_emulated_times_do_not(dots):
    dots.time(slowdown={"dense_fp16": 0.001}, emulated=True)
    answer = ask(answers.fastest, dots)
    assert answer.basis == "modelled"
    # 2,084 M weights in 455 us of loads, 48 of preparation and 300 of barriers; FP16 takes 4,862.
    assert answer.lead == (
        "sve_dot_base3 is fastest, at 2,595 G weights/s: "
        "6.05\u00d7 the speed of dense_fp16 and 57% of the memory limit. It rounds its activations "
        "to int8; the best at full precision is dense_fp16, at 429 G weights/s."
    )


@pytest.mark.parametrize(("other", "lead"), [(19, "No clear winner"), (18, "one is fastest")])
def test_a_model_settles_the_same_leads_in_answers_and_tables(tmp_path, other, lead):
    kernels = {"one": Traits(2, 20), "dense_fp16": Traits(2, other)}
    study = read_study(MadeUp(tmp_path, kernels, threads=(1,)).write().raw)
    assert answers.fastest(study).lead.startswith(lead)
    outcome = all_tables(study)["token_pass"].outcome[0]
    assert outcome == ("no clear winner" if other == 19 else "faster")


def test_answers_are_for_the_first_model_and_not_the_largest(tmp_path):
    made_up = MadeUp(tmp_path, only(*DOTS), threads=(48,), wider_models=("a", "b")).write()
    for study in (read_study(made_up.raw), read_study(made_up.time().raw)):
        assert made_up.model in answers.fastest(study).details[0]
        assert answers.matrices(study).lead.startswith("On 13824x2560,")
        drawn = all_charts(study)["models"].rows["workload"]
        assert list(drawn.unique()) == [made_up.model, "a", "b"]


def test_the_manifest_says_which_model_is_first(tmp_path):
    made_up = MadeUp(tmp_path, only(*DOTS), wider_models=("a",), configured=("a", MadeUp.model))
    assert ask(answers.fastest, made_up.write()).details[0].startswith("That is on the a token")


def test_too_few_samples_do_not_deny_that_bytes_become_speed(dots):
    assert ask(answers.bytes_to_speed, dots.time(jitter=JITTER[:3])).lead.startswith("Partly")


def test_a_pass_is_bound_product_by_product(tmp_path):
    made_up = MadeUp(tmp_path, {"k": Traits(16, 20)}, threads=(1,)).write()
    (path,) = made_up.raw.glob("kernels/*.json")
    record = json.loads(path.read_text())
    for found in record["modelled"]["cells"]:
        if found["cell"]["workload"]["name"] in ("3840x2560", "2560x2560", "2560x6912"):
            found["core_seconds"] = 1.2 * found["load_seconds"]
    path.write_text(json.dumps(record))
    assert ask(causes.bounds, made_up).table["1 thread"][0] == "tie: arithmetic, 49%; memory, 51%"


@pytest.mark.parametrize(
    ("per_cycle", "bound"),
    [(10, "arithmetic"), (12, "arithmetic and memory (tie)"), (14, "memory")],
)
def test_loads_and_arithmetic_that_take_nearly_as_long_are_a_tie(tmp_path, per_cycle, bound):
    made_up = MadeUp(tmp_path, {"k": Traits(16, per_cycle)}, threads=(1,)).write()
    assert ask(causes.bounds, made_up).lead == f"On 1 thread: {bound} for k."


def test_a_hot_table_names_each_kernels_roof(dots):
    study = read_study(dots.raw)
    hot = study.leading("shape")._replace(cache="hot")
    roofs = worded_ranking(study, hot).set_index("Kernel")["Roof"]
    assert (roofs["sve_dot_2bit"], roofs["dense_fp16"]) == ("4,096 GB/s, L2", "916 GB/s, memory")


@pytest.mark.parametrize("winner", DOTS)
def test_the_fastest_kernel_follows_the_measurements(dots, winner):
    dots.time(slowdown=dict.fromkeys(DOTS, 20) | {winner: 1})
    answer = ask(answers.fastest, dots)
    assert answer.basis == "measured"
    assert answer.lead.startswith(f"{winner} is fastest")
    assert not answer.cautions


@pytest.mark.parametrize(
    ("slowdown", "jitter", "lead"),
    [
        (1.03, JITTER, "one is fastest"),
        (1.01, JITTER, "No clear winner among one and other"),
        (2, JITTER[:3], "No clear winner among one and other"),
    ],
)
def test_a_winner_needs_intervals_that_do_not_overlap(tmp_path, slowdown, jitter, lead):
    twins = MadeUp(tmp_path, TWINS, threads=(48,)).write()
    twins.time(slowdown={"one": 1, "other": slowdown}, jitter=jitter)
    assert ask(answers.fastest, twins).lead.startswith(lead)


def test_a_faster_node_does_not_make_a_winner(tmp_path):
    twins = MadeUp(tmp_path, TWINS, threads=(48,)).write()
    twins.time("a", slowdown={"one": 1}).time("b", slowdown={"other": 1}, node=1.08)
    answer = ask(answers.fastest, twins)
    assert answer.lead.startswith("No clear winner")
    assert "different jobs" in answer.cautions[0]


def test_the_headline_warns_of_every_flagged_rate_that_it_quotes(tmp_path):
    quoted = {"sve_dot_f32": 1, "ggml_tq2_0": 1}
    made_up = MadeUp(
        tmp_path, only("sve_dot_base3", "sve_dot_2bit", *quoted), threads=(48,)
    ).write()
    made_up.time(slowdown={"sve_dot_base3": 1, "sve_dot_2bit": 1})
    answer = ask(answers.fastest, made_up.time("b", slowdown=quoted, pinned=False))
    assert answer.cautions[0].endswith("CPU of its own): sve_dot_f32 and ggml_tq2_0.")


def test_an_impossible_rate_does_not_win(dots):
    dots.time(slowdown=dict.fromkeys(DOTS, 1) | {"dense_fp16": 0.01})
    answer = ask(answers.fastest, dots)
    assert answer.lead.startswith("sve_dot_base3 is fastest")
    assert answer.cautions[0].startswith("dense_fp16 is not ranked")


def test_kernels_without_samples_are_named_and_the_model_fills_in_other_answers(dots):
    dots.time(slowdown={"sve_dot_2bit": 1})
    answer = ask(answers.fastest, dots)
    assert answer.lead.startswith("sve_dot_2bit is the only kernel ranked")
    assert answer.cautions == ["There is no measured rate here for sve_dot_base3 and dense_fp16."]
    assert ask(answers.bytes_to_speed, dots).basis == "modelled"


def test_the_masked_duels_follow_the_measurements(tmp_path):
    slowdown = {"sve_fma": 1.5, "sve_addsub": 1, "sve_fma_blocked": 1, "sve_addsub_blocked": 1.2}
    made_up = MadeUp(tmp_path, dict.fromkeys(slowdown, Traits(2, 5)), threads=(48,)).write()
    assert ask(answers.masked, made_up).lead == "Plain: no clear winner. Tuned: no clear winner."
    answer = ask(answers.masked, made_up.time(slowdown=slowdown))
    assert answer.basis == "measured"
    assert answer.lead == "Plain: add and subtract wins by 50%. Tuned: FMA wins by 20%."


def test_unpacking_shares(dots):
    assert ask(causes.unpacking, dots).lead == "From 25% in dense_fp16 to 38% in sve_dot_base3."


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, ["arithmetic", "memory", "memory"]),
        ({"slowdown": {"sve_dot_base3": 3}}, ["arithmetic"] * 3),
        ({"barrier_seconds": 5e-6}, ["arithmetic", "memory", "barriers"]),
    ],
)
def test_bounds_follow_the_measurements(tmp_path, changes, expected):
    made_up = MadeUp(tmp_path, only("sve_dot_base3")).write().time(**changes)
    table = ask(causes.bounds, made_up).table
    cells = table.loc[0, ["1 thread", "12 threads", "48 threads"]]
    assert [cell.split(",")[0] for cell in cells] == expected


@pytest.mark.parametrize(
    ("slowdown", "verdict"),
    [({"dense_fp16": 1.7}, "Yes"), ({}, "Partly"), (dict.fromkeys(DOTS[:2], 9), "No")],
)
def test_whether_bytes_become_speed_follows_the_measurements(dots, slowdown, verdict):
    lead = ask(answers.bytes_to_speed, dots.time(slowdown=dict.fromkeys(DOTS, 1) | slowdown)).lead
    assert lead.startswith(f"{verdict}: 1/8 of the bytes gives ")
    assert " and 1/10 of the bytes gives " in lead


def test_nothing_is_answered_when_every_kernel_failed(tmp_path):
    made_up = MadeUp(tmp_path, threads=(1,), broken=dict.fromkeys(KERNELS, "wrong")).write()
    assert {ask(question, made_up).basis for question in QUESTIONS} == {None}
