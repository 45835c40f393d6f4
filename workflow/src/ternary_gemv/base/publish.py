"""Puts generated files into a folder that users write to as well, and loses none of theirs."""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path

from ternary_gemv.base.errors import UserError
from ternary_gemv.base.files import atomic_path, file_digest, write_text


def publish(
    files: dict[str, Path],
    folder: Path,
    kind: str,
    unlisted: Iterable[str] = (),
    set_aside: bool = False,
) -> list[Path]:
    """Copies `files` to their names in `folder`, and removes the rest of the last output.

    A hidden list says which bytes were ours. Where there is no list, `unlisted` names our files.
    Anything else in the way is refused, or renamed if `set_aside`; the renamed files are returned.
    """
    listing = folder / f".{kind}-files.json"
    new = {name: file_digest(path) for name, path in files.items()}
    try:
        old = dict(json.loads(listing.read_bytes()))
    except (OSError, ValueError):
        old = {name: _digest(folder / name) for name in unlisted}
    found = {name: _digest(folder / name) for name in new | old}
    theirs = [name for name in new if found[name] not in (None, new[name], old.get(name))]
    if theirs and not set_aside:
        raise UserError(
            f"{folder / theirs[0]} is not this tool's output: move it, or choose another --output"
        )
    renamed = [(folder / name).rename(_free_name(folder / name)) for name in theirs]
    for name in old.keys() - new.keys():
        if found[name] == old[name] and (folder / name).resolve().is_relative_to(folder.resolve()):
            (folder / name).unlink(missing_ok=True)
    for name, path in files.items():
        with atomic_path((folder / name).resolve()) as scratch:
            shutil.copyfile(path, scratch)
    write_text(listing, json.dumps(new, indent=0, sort_keys=True))
    return renamed


def _digest(path: Path) -> str | None:
    return file_digest(path) if path.is_file() else "no file" if path.exists() else None


def _free_name(path: Path) -> Path:
    while (path := path.with_stem(f"{path.stem}-yours")).exists():
        pass
    return path


def files_in(folder: Path) -> dict[str, Path]:
    return {str(path.relative_to(folder)): path for path in sorted(folder.rglob("[!.]*.*"))}
