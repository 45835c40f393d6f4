"""An answer may say no number that its table does not show."""

import re

import pytest

from support.made_up import KERNELS, PEERS, MadeUp, Traits
from ternary_gemv.analysis.answers import fastest, matrices
from ternary_gemv.analysis.engine import variants
from ternary_gemv.analysis.study import read_study
from ternary_gemv.analysis.table_files import all_tables
from ternary_gemv.analysis.wording import number, percent
from ternary_gemv.records.schema import DEFAULT_TUNING, Tuning
from ternary_gemv.report.page import QUESTIONS

NUMBER = re.compile(r"(?<![\w.,/-])-?\d+(?:[,./]\d+)*(?:e-\d+)?%?(?!\w|[,.]\d)")
SETTINGS = re.compile(r"\d+ threads?|prefetch_bytes = \d+")


@pytest.fixture(scope="module", params=["modelled", "measured"])
def study(request, tmp_path_factory):
    family = {f"k_N_{n}": Traits(2, 3 * n, variant_of="k") for n in (1, 2)}
    kernels = dict(reversed(KERNELS.items())) | PEERS | family
    made_up = MadeUp(tmp_path_factory.mktemp("results"), kernels, threads=(1, 48))
    made_up.tunings = {DEFAULT_TUNING: 1, Tuning(barrier="broadcast", prefetch_bytes=16384): 0.8}
    made_up.write()
    if request.param == "measured":
        slowdown = {name: 1 + n / 17 for n, name in enumerate(kernels)}
        made_up.time(slowdown=slowdown, events={name: {} for name in kernels})
    return read_study(made_up.raw)


def unsupported(sentence, table, kernels):
    """Its numbers that are in no row of a kernel that it names, or in no row if none names one."""
    named = {*re.findall(r"\w+", sentence)} & kernels
    rows = [row for row in table.to_numpy() if named & {*row}] or table.to_numpy()
    shown = {found for row in rows for cell in row for found in NUMBER.findall(cell)}
    return set(NUMBER.findall(SETTINGS.sub("", sentence))) - shown


def test_every_number_in_an_answer_is_in_its_table(study):
    answers = [a for a in (*(ask(study) for ask in QUESTIONS), *variants(study)) if a.basis]
    assert len(answers) >= len(QUESTIONS) - 1
    for answer in answers:
        for sentence in (answer.lead, *answer.details):
            assert not unsupported(sentence, answer.table, {*study.kernels}), sentence


def test_a_number_from_another_kernels_row_would_be_caught(study):
    table = fastest(study).table
    slowest = table["G weights/s"].iloc[-1].split()[0]
    sentence = f"{table['Kernel'][0]} reaches {slowest}."
    assert unsupported(sentence, table, {*study.kernels}) == {slowest}


@pytest.mark.parametrize(("ask", "name"), [(fastest, "token_pass"), (matrices, "summary")])
def test_the_answers_tables_round_the_csv_files(study, ask, name):
    answer, rows = ask(study), all_tables(study)[name].query("threads == 48 and cache == 'cold'")
    for shown in answer.table.to_dict("records"):
        own = rows[(rows.kernel == shown["Kernel"]) & (rows.basis == answer.basis)]
        if "Matrix" in shown:
            own = own[own.rows.astype(str) + "x" + own.cols.astype(str) == shown["Matrix"]]
        (row,) = own.itertuples()
        wanted = {
            "G weights/s": number(row.gweights_per_s),
            "Speed-up": number(row.speedup),
            "Over peer": number(row.peer_speedup),
            "Of roof": percent(row.share_of_roof),
            "Roof": number(row.roof_gbytes_per_s),
        }
        assert {column: NUMBER.findall(shown[column])[0] for column in wanted} == wanted
