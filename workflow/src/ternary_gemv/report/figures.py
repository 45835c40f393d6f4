"""The figures under results/<target>/figures/."""

from pathlib import Path

from ternary_gemv.analysis.study import Study
from ternary_gemv.analysis.wording import listed
from ternary_gemv.report.canvas import figure_files, new_figure, save_figure
from ternary_gemv.report.charts import CHARTS, all_charts
from ternary_gemv.report.plots import Plots


def save_figures(study: Study, folder: Path) -> None:
    """Draw the charts that the study has data for, and remove an earlier run's others."""
    folder.mkdir(parents=True, exist_ok=True)
    charts = all_charts(study)
    for name in CHARTS.keys() - charts.keys():
        for stale in figure_files(folder, name):
            stale.unlink(missing_ok=True)
    for name, chart in charts.items():
        # The basis is in the picture itself, because figures travel without their captions.
        basis = f"measured on {listed(study.cpus)}" if chart.basis == "measured" else chart.basis
        with new_figure(f"{chart.title} ({basis})\n{chart.scope}") as figure:
            getattr(Plots(study, figure, chart.rows), name)()
            caption = f"{chart.title} ({chart.basis}). {chart.caption}"
            save_figure(figure, chart.rows, caption, folder, name)
