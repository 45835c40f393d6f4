"""Puts generated files into a folder that users write to as well, and loses none of theirs."""

import json
import shutil
from collections.abc import Collection
from pathlib import Path

from ternary_gemv.base.errors import UserError
from ternary_gemv.base.files import chosen_path, file_digest, write_text

KEPT = "kept"


def publish(
    files: dict[str, Path],
    folder: Path,
    kind: str,
    unlisted: Collection[str] = (),
    set_aside: bool = False,
) -> list[Path]:
    """Copies `files` to their names in `folder`, and removes the rest of the last output.

    A hidden list says which bytes were ours. Anything else in the way is refused, or moved to kept/
    if `set_aside`. Without a list, the `unlisted` names are moved, as they may have been edited.
    Returns the files that were moved.
    """
    listing = folder / f".{kind}-files.json"
    new = {name: file_digest(path) for name, path in files.items()}
    try:
        old, unlisted = dict(json.loads(listing.read_bytes())), ()
    except (OSError, ValueError):
        old = {}
    found = {name: _digest(folder / name) for name in (*new, *old, *unlisted)}
    theirs = [
        name
        for name in dict.fromkeys([*new, *unlisted])
        if found[name] not in (None, new.get(name), old.get(name))
    ]
    if theirs and not (set_aside or unlisted):
        raise UserError(
            f"{folder / theirs[0]} is not this tool's output: move it, or choose another --output"
        )
    moved = [_move(folder / name, folder / KEPT / name) for name in theirs]
    for name in old.keys() - new.keys():
        if found[name] == old[name] and (folder / name).resolve().is_relative_to(folder.resolve()):
            (folder / name).unlink(missing_ok=True)
    for name, path in files.items():
        with chosen_path(folder / name) as scratch:
            shutil.copyfile(path, scratch)
    write_text(listing, json.dumps(new, indent=0, sort_keys=True))
    return moved


def _digest(path: Path) -> str | None:
    return file_digest(path) if path.is_file() else "no file" if path.exists() else None


def _move(path: Path, to: Path) -> Path:
    to.parent.mkdir(parents=True, exist_ok=True)
    while to.exists():
        to = to.with_stem(f"{to.stem}+")
    return Path(shutil.move(path, to))


def files_in(folder: Path) -> dict[str, Path]:
    return {str(path.relative_to(folder)): path for path in sorted(folder.rglob("[!.]*.*"))}


def moved_note(moved: list[Path]) -> str:
    return f"{len(moved)} files in the way may be yours, so they were moved, as to {moved[0]}."
