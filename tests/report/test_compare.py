import pandas as pd
import pytest

from support.made_up import MadeUp, only
from ternary_gemv.analysis.comparison import compare_studies, ratio_table
from ternary_gemv.analysis.study import read_study
from ternary_gemv.base.errors import UserError
from ternary_gemv.cli.compare import compare


def experiment(folder, **settings):
    return MadeUp(folder, only("scalar", "sve_fma"), **{"threads": (2,)} | settings).write()


def compared(a, b):
    return compare_studies(read_study(a.raw), read_study(b.raw))


def test_ratios_intervals_and_differences(tmp_path, capsys):
    a = experiment(tmp_path / "a", modelled=False).time(slowdown={"scalar": 2, "sve_fma": 1})
    b = experiment(tmp_path / "b", modelled=False, commit="fedcba9", cpu="[red]Grace[/]").time()
    compare(a.results, b.raw, output=tmp_path / "out")

    table = pd.read_csv(tmp_path / "out/comparison.csv").set_index("kernel")
    ends = table.loc["scalar", ["ratio", "ratio_low", "ratio_high"]]
    assert ends.to_numpy().tolist() == [pytest.approx([2, 1.98 / 1.01, 2.02 / 0.99])] * 14
    assert set(table.loc["scalar", "outcome"]) == {"faster"}
    assert set(table.loc["sve_fma", "outcome"]) == {"no clear winner"}
    differences = pd.read_csv(tmp_path / "out/differences.csv")
    assert list(differences.what) == ["commit", "commit of the samples", "machine"]
    printed = capsys.readouterr().out
    assert "2.00 [1.96, 2.04]" in printed
    assert "[red]Grace[/]" in printed
    assert (tmp_path / "out/comparison.pdf").read_bytes().startswith(b"%PDF")


def test_different_compilers_are_compared_and_named(tmp_path):
    found = compared(experiment(tmp_path / "a"), experiment(tmp_path / "b", compilers=("clang",)))
    table = ratio_table(found)
    assert set(zip(table.compiler_a, table.compiler_b, strict=True)) == {("gcc", "clang")}
    assert ["compiler", "gcc 15.2.0", "clang 15.2.0"] in found.differences.to_numpy().tolist()


def test_emulated_times_are_left_out(tmp_path):
    a, b = (experiment(tmp_path / name, basis="emulated").time() for name in "ab")
    assert set(ratio_table(compared(a, b)).basis) == {"modelled"}


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({"basis": "emulated"}, {"basis": "emulated"}, "emulated times are never ranked"),
        ({"basis": "emulated", "modelled": True}, {}, "only with one of the same basis"),
        ({"threads": (1,)}, {}, "no kernel with the same workload, threads"),
    ],
)
def test_refusals(tmp_path, first, second, message):
    a = experiment(tmp_path / "a", **{"modelled": False} | first).time()
    b = experiment(tmp_path / "b", **{"modelled": False} | second).time()
    with pytest.raises(UserError, match=message):
        compare(a.results, b.results, output=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_foreign_comparison_is_never_replaced(tmp_path):
    a = experiment(tmp_path / "a")
    (tmp_path / "comparison.csv").write_text("mine")
    with pytest.raises(UserError, match=r"comparison\.csv is not this tool's output"):
        compare(a.raw, a.raw, output=tmp_path)
    assert (tmp_path / "comparison.csv").read_text() == "mine"
