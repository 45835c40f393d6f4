"""Atomic writes and content digests."""

import hashlib
import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DIGEST_LENGTH = 16


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


@contextmanager
def chosen_path(path: Path) -> Iterator[Path]:
    """`atomic_path` for a path that a user chose. A link, a pipe or a device stays what it is."""
    if path.exists() and not path.is_file():
        yield path
        return
    with atomic_path(path.resolve()) as scratch:
        yield scratch
        if path.exists():
            shutil.copymode(path, scratch)


def nearby(path: Path) -> Path:
    """Relative if it is inside the working folder, which may be moved."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:DIGEST_LENGTH]


def content_digest(path: Path) -> str:
    """Of a file, or of the names and contents of all in a folder."""
    if path.is_file():
        return file_digest(path)
    files = sorted(f for f in path.rglob("*") if f.is_file() and f.suffix != ".pyc")
    return value_digest([(str(file.relative_to(path)), file_digest(file)) for file in files])


def value_digest(*values: object) -> str:
    """A digest of JSON-like values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:DIGEST_LENGTH]
