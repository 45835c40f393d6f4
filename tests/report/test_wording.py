import csv
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ternary_gemv.analysis.export import latex_table, write_csv
from ternary_gemv.analysis.wording import number
from ternary_gemv.records.provenance import redacted
from ternary_gemv.records.schema import Verdict


@pytest.mark.parametrize("name", ["plain", 'O\'Brien "Q3" (final)', "a [b]\\c, d", "M\u00fcller"])
def test_known_folders_and_accounts_leave_a_record_and_nothing_else_does(name):
    folder = Path("/home/alice", name, "inc dir")
    kept = "1 byte /weight, kernels/k.c:3, 47 GB/s, https://a.org/b"
    said = f"{folder}/bad.h:1 -L{folder.parent} {str(folder / 'x')!r} lab7 u01234; {kept}"
    found = redacted(Verdict(problem=said), [folder], ["lab7"]).problem
    assert found == f".../bad.h:1 -L... '.../x' ... ...; {kept}"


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
