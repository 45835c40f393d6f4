"""Where results came from, in words that are safe to publish."""

import re
import shutil
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ternary_gemv.base.processes import run
from ternary_gemv.records.raw import AnyRecord

_FUGAKU_ID = r"\b(?:(?:hp|ra)\d{6}|[au]\d{5})"
TEXTS = {
    "problem",
    "description",
    "flags",
    "case",
    "compiler_version",
    "tools",
    "failed",
    "skipped",
}


def release() -> str:
    return version("ternary-gemv")


def commit(root: Path) -> str:
    """The checkout's commit; an experiment folder outside git has only the package's release."""
    if (root / ".git").exists() and shutil.which("git"):
        found = run(
            ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"], cwd=root
        )
        if not found.returncode:
            return found.stdout.strip()
    return f"release {release()}"


def _spellings(folder: Path) -> set[str]:
    """Of a folder and all above it. Python's messages quote a path as a string literal."""
    places = {folder.absolute(), folder.resolve()}
    paths = {str(p) for place in places for p in (place, *place.parents) if p != p.parent}
    return (
        paths | {repr(path)[1:-1] for path in paths} | {path.replace("'", "\\'") for path in paths}
    )


def redacted(record: AnyRecord, folders: Iterable[Path], accounts: Iterable[str] = ()) -> AnyRecord:
    """`record` on its way into raw/: its messages without these folders and accounts."""
    known = sorted(set().union(*map(_spellings, folders)), key=len, reverse=True)
    names = [*map(re.escape, known), *(rf"\b{re.escape(name)}" for name in accounts), _FUGAKU_ID]
    pattern = re.compile(rf"(?:{'|'.join(names)})(?![\w-])")

    def clean(value: Any, is_text: bool = False) -> Any:
        if isinstance(value, dict):
            return {key: clean(item, is_text or key in TEXTS) for key, item in value.items()}
        if isinstance(value, list):
            return [clean(item, is_text) for item in value]
        return pattern.sub("...", value) if is_text and isinstance(value, str) else value

    return record.model_validate(clean(record.model_dump()))
