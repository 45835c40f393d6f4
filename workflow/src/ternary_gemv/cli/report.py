"""`ternary-gemv report`."""

import sys
import tempfile
from pathlib import Path

from ternary_gemv.analysis.study import find_raw, read_study
from ternary_gemv.base.errors import UserError
from ternary_gemv.base.publish import moved_note


def report(results: Path, /, *, output: Path | None = None) -> None:
    """Rebuild tables, figures and report from raw results. Nothing is measured or submitted.

    Parameters
    ----------
    results
        A results folder such as results/qemu, or its raw/.
    output
        The folder for tables/, figures/ and report.html. By default they go beside raw/, or
        into NAME-report/ if the raw folder has another name.
    """
    raw = find_raw(results)
    raw = raw.resolve() if raw.name in ("", "..") else raw
    output = output or (raw.parent if raw.name == "raw" else raw.with_name(f"{raw.name}-report"))
    if (output / "raw").exists() and not raw.samefile(output / "raw"):
        raise UserError(f"{output} holds the report of another raw/: choose another --output")
    study = read_study(raw)

    # matplotlib is slow to import, so bad input is refused first.
    from ternary_gemv.report.output import PAGE, publish_report, render

    with tempfile.TemporaryDirectory() as rendered:
        render(study, Path(rendered))
        if moved := publish_report(Path(rendered), output):
            print(moved_note(moved), file=sys.stderr)
    print(output / PAGE)
