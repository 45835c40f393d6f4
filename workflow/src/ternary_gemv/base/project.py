"""Where the kernels, the workflow and the user's cache are."""

import os
from pathlib import Path

import platformdirs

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
