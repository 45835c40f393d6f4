"""Tables as CSV and LaTeX, in which users' text stays text."""

from pathlib import Path

import pandas as pd

from ternary_gemv.analysis.wording import MISSING, TIMES
from ternary_gemv.base.files import write_text

FORMULA_STARTS = ("=", "+", "-", "@")
LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "]": "{]}",
        "\n": " ",
        TIMES: r"$\times$",
        MISSING: "--",
    }
)


def _as_text(cell: object) -> object:
    if isinstance(cell, str) and cell.lstrip().startswith(FORMULA_STARTS):
        return "'" + cell
    return cell


def write_csv(path: Path, table: pd.DataFrame) -> None:
    safe = table.copy()
    for column in table.select_dtypes(exclude=["number", "bool"]):
        safe[column] = table[column].map(_as_text)
    write_text(path, safe.to_csv(index=False, float_format="%.9g", lineterminator="\n"))


def latex_table(table: pd.DataFrame, caption: str, alignment: str) -> str:
    """A booktabs table, as wide as two columns, of cells that are already worded."""

    def escaped(text: object) -> str:
        return str(text).translate(LATEX_ESCAPES)

    # pandas's own escaping leaves < > | [ ], which LaTeX would misprint or misread.
    styled = table.style.format(escaped).format_index(escaped, axis="columns").hide()
    text = styled.to_latex(
        environment="table*",
        position_float="centering",
        column_format=alignment,
        caption=escaped(caption),
        hrules=True,
    )
    return "% Needs \\usepackage{booktabs}.\n" + text.replace(
        "\\centering", "\\centering\\small", 1
    )
