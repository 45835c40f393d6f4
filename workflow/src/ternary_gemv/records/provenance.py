"""Where results came from, in words that are safe to publish."""

import re
import shutil
from importlib.metadata import version
from pathlib import Path

from ternary_gemv.base.processes import run

_PATH_PART = r"""[^\s'"`:,;()<>\u2018\u2019]"""
_PATH = re.compile(
    r"(?:(?<![\w./~>])|(?<=-[ILB])|(?<=-isystem)|(?<=-iquote)|(?<=-include))"
    rf"(?:~\w*|\.\.)?/(?!sys/|proc/|dev/)[\w.]{_PATH_PART}*"
    rf"(?:(?: \w[\w.-]*){{1,3}}/{_PATH_PART}*)*"  # a folder with spaces in its name
)
_FILE_NAME = re.compile(r"/[^/]+\.(?:[chosS]|py|so|json|ya?ml|log)$")
_FUGAKU_ID = re.compile(r"\b(?:(?:hp|ra)\d{6}|[au]\d{5})\b")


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


def anonymous(text: str) -> str:
    """`text` without folders or Fugaku account and group names, whoever rebuilds the report."""

    def file_name(path: re.Match[str]) -> str:
        name = _FILE_NAME.search(path[0])
        return "..." + (name[0] if name else "")

    return _FUGAKU_ID.sub("...", _PATH.sub(file_name, text))


def without_folders(text: str) -> str:
    """`anonymous`, for text made here, where the user's own folders are known to the letter."""
    for folder in (Path.cwd(), Path.home()):
        if folder != folder.parent:
            text = re.sub(re.escape(str(folder)) + r"(?![\w.-])", "/folder", text)
    return anonymous(text)
