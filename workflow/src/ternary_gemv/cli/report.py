"""`ternary-gemv report`."""

from pathlib import Path

from ternary_gemv.analysis.study import find_raw
from ternary_gemv.base.errors import UserError

# What shows that an earlier output is this tool's own.
OWN_FILES = {"tables": "token_pass.csv", "figures": "ranking.txt"}


def _refuse_to_overwrite(output: Path, raw: Path) -> None:
    if (output / "raw").exists() and not raw.samefile(output / "raw"):
        raise UserError(f"{output} holds the report of another raw/: choose another --output")
    foreign = [
        output / folder
        for folder, own in OWN_FILES.items()
        if any(output.glob(f"{folder}/[!.]*")) and not (output / folder / own).exists()
    ]
    page = output / "report.html"
    foreign += [page] if page.exists() and b"ternary-gemv" not in page.read_bytes() else []
    if foreign:
        raise UserError(f"{foreign[0]} is not this tool's output: choose another --output")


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
    _refuse_to_overwrite(output, raw)

    # matplotlib is slow to import, so bad input is refused first.
    from ternary_gemv.pipeline.report import write_report

    write_report(raw, output / "tables", output / "figures", output / "report.html")
    print(output / "report.html")
