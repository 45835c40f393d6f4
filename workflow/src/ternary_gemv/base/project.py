"""Where the kernels, the workflow and the user's cache are."""

import os
import tempfile
from pathlib import Path

import platformdirs

from ternary_gemv.base.errors import UserError

PACKAGE = Path(__file__).resolve().parents[1]


def shipped_root() -> Path:
    """The project files that came with this package: inside a wheel, or around a checkout."""
    bundled = PACKAGE / "shipped"
    return bundled if bundled.is_dir() else PACKAGE.parents[2]


def enclosing_root() -> Path | None:
    """The checkout or experiment folder that the user stands in."""
    folders = (Path.cwd(), *Path.cwd().parents)
    return next((f for f in folders if (f / "kernels/include/ternary_gemv.h").is_file()), None)


def cache_dir() -> Path:
    chosen = os.environ.get("TERNARY_GEMV_CACHE")
    return Path(chosen).resolve() if chosen else platformdirs.user_cache_path("ternary-gemv")


def writable_cache(name: str) -> Path:
    folder = cache_dir() / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UserError(
            f"cannot write to the cache {folder}: {error.strerror}. "
            "Name another in TERNARY_GEMV_CACHE."
        ) from error
    return folder
