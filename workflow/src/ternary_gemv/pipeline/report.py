"""Makes the tables, the figures and the page from raw/."""

from pathlib import Path

from ternary_gemv.analysis.study import read_study
from ternary_gemv.analysis.tables import save_tables
from ternary_gemv.report.figures import save_figures
from ternary_gemv.report.page import save_report


def write_report(raw: Path, tables: Path, figures: Path, html: Path) -> None:
    study = read_study(raw)
    save_tables(study, tables)
    save_figures(study, figures)
    save_report(study, figures, html)
