"""Makes the tables, the figures and the page from raw/."""

from pathlib import Path

from ternary_gemv.analysis.study import read_study
from ternary_gemv.base.publish import files_in, moved_note
from ternary_gemv.base.receipts import write_receipt
from ternary_gemv.pipeline.call import log
from ternary_gemv.report.output import publish_report, render


def write_report(raw: Path, tables: Path, html: Path, receipt: Path, attempt: str) -> None:
    """Snakemake empties a rule's folders, so it gets its own, and users get copies."""
    rendered, results = tables.parent, html.parent
    render(read_study(raw), rendered)
    if moved := publish_report(rendered, results, is_results=True):
        log.warning(moved_note(moved))
    write_receipt(receipt, (results / name for name in files_in(rendered)), attempt)
