"""Whether a reader can find every kernel in every figure."""

from itertools import combinations

import numpy as np
import pytest
from matplotlib.text import Text

from support.made_up import GROUPED, KERNELS, PEERS, MadeUp
from ternary_gemv.analysis.study import read_study
from ternary_gemv.report.canvas import new_figure
from ternary_gemv.report.charts import CHARTS, all_charts
from ternary_gemv.report.figures import drawn


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """Sixteen kernels, two of them equal, on thread counts that are nearly equal too."""
    made_up = MadeUp(
        tmp_path_factory.mktemp("results"),
        KERNELS | GROUPED | PEERS,
        threads=(1, 47, 48),
        batches=(15, 16),
        wider_models=("llama3-8b-1.58", "falcon3-10b-1.58"),
    )
    study = read_study(made_up.write().time(jitter=[1]).raw)
    return study, all_charts(study)


def hidden_marks(figure):
    marks = []
    for line in (line for axes in figure.axes for line in axes.lines):
        if line.get_marker() not in ("None", "", None):
            centres = line.get_transform().transform(line.get_xydata())
            radius = line.get_markersize() * figure.dpi / 72 / 2
            marks += [(centre, radius) for centre in centres[line.get_markevery() or slice(None)]]
    return [(a, b) for (a, r), (b, s) in combinations(marks, 2) if np.hypot(*(a - b)) < r + s]


def texts(figure):
    return [text for text in figure.findobj(Text) if text.get_visible() and text.get_text()]


@pytest.mark.parametrize("name", CHARTS)
def test_no_mark_hides_another_and_every_kernel_is_named(crowded, name):
    study, charts = crowded
    with drawn(study, name, charts[name]) as figure:
        figure.draw_without_rendering()
        assert hidden_marks(figure) == []
        words = {line for text in texts(figure) for line in text.get_text().splitlines()}
        assert name == "load_roof" or set(study.kernels) <= words
        titles = [axes.title.get_window_extent() for axes in figure.axes if axes.get_title()]
        assert not any(a.overlaps(b) for a, b in combinations(titles, 2))


def test_a_hidden_mark_would_be_caught():
    with new_figure("") as figure:
        figure.subplots().plot([0, 1, 1.01], [0, 1, 1], "o")
        figure.draw_without_rendering()
        assert len(hidden_marks(figure)) == 1


def test_the_errors_are_labelled_with_their_own_matrix(crowded):
    chart = crowded[1]["accuracy"]
    assert chart.scope == "errors on one random 256x2560 matrix"
    assert (set(chart.rows["matrix"]), "workload" in chart.rows) == ({"256x2560"}, False)


def test_a_rate_of_one_cmg_times_four_is_not_called_measured(crowded):
    (row,) = crowded[1]["ranking"].rows.query("gweights_per_s == 1830").itertuples()
    assert (row.basis, row.threads) == ("extrapolated", 12)
