import csv

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ternary_gemv.analysis.export import latex_table, write_csv
from ternary_gemv.analysis.wording import number
from ternary_gemv.records.provenance import anonymous


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("/home/alice/work/mine.c:3:1: error", ".../mine.c:3:1: error"),
        ("-I/vol0004/hp230001/u01234/include", "-I..."),
        ("-isystem/home/alice/inc", "-isystem..."),
        ("/home/alice/My Big Project/k.c", ".../k.c"),
        ("--sysroot=/Users/alice.smith", "--sysroot=..."),
        ("'/home/Alice Smith/k.c' is missing", "'.../k.c' is missing"),
        ("../../home/alice/k.h and ~alice/x", ".../k.h and ..."),
        ("group hp230001 refused u01234", "group ... refused ..."),
    ],
)
def test_folders_accounts_and_groups_are_hidden(text, shown):
    assert anonymous(text) == shown


@pytest.mark.parametrize(
    "text", ["kernels/scalar.c:3", "47 GB/s", "1 / 3", "/sys/kernel/mm", "https://a.org/b"]
)
def test_other_slashes_stay(text):
    assert anonymous(text) == text


@given(st.floats(1e-12, 1e12))
def test_numbers_keep_their_value(value):
    precision = 0.0051 if 1e-3 <= value < 1e8 else 0.051
    assert float(number(value).replace(",", "")) == pytest.approx(value, rel=precision, abs=0)


def test_csv_cells_stay_text_and_numbers_stay_numbers(tmp_path):
    names = ["=1+1", "+x", "-O3", "@SUM(A1)", "\t=1", 'a,"b"\nc']
    write_csv(tmp_path / "t.csv", pd.DataFrame({"name": names, "error": -0.25}))
    with (tmp_path / "t.csv").open(newline="") as stream:
        rows = list(csv.DictReader(stream))
    assert [row["name"] for row in rows] == ["'" + name for name in names[:-1]] + names[-1:]
    assert {row["error"] for row in rows} == {"-0.25"}


def test_latex_is_escaped():
    text = latex_table(pd.DataFrame({"a_b": [r"\input{x} & $5%"]}), "#1", "l")
    assert r"\textbackslash{}input\{x\} \& \$5\% \\" in text
    assert r"a\_b \\" in text
    assert r"\caption{\#1}" in text
