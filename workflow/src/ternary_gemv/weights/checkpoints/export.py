"""A checkpoint as a folder of packed weight files and an index."""

import json
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from ternary_gemv.base.errors import UserError
from ternary_gemv.base.files import value_digest, write_text
from ternary_gemv.weights.checkpoints.checkpoint import Checkpoint, about
from ternary_gemv.weights.checkpoints.locate import harmless
from ternary_gemv.weights.layouts.base import Layout
from ternary_gemv.weights.packed import SUFFIX, pack_tensor, read_packed, write_packed
from ternary_gemv.weights.tensor import Tensor

INDEX = "index.json"
INDEX_VERSION = 2


class Exported(NamedTuple):
    origins: Counter[str]
    layouts: list[str]
    payload_bytes: int
    written: bool
    """False if the folder held exactly this already."""


def export(
    checkpoint: Checkpoint,
    layout: Layout,
    layout_for: Callable[[Tensor], Layout],
    folder: Path,
    progress: Callable[[list[str]], Iterable[str]] = iter,
) -> Exported:
    """Pack into a hidden folder, and show nothing until every tensor has succeeded.

    `layout_for` may give a tensor another layout than `layout`, for smaller groups.
    """
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file, and the output must be a folder")
    folder = folder.resolve()
    files = file_names(checkpoint.tensors)
    earlier = _outputs_in(folder)
    if earlier and earlier != {INDEX, *files.values()}:
        raise _occupied(folder)
    nearest = next(place for place in (folder, *folder.parents) if place.exists())
    with tempfile.TemporaryDirectory(prefix=".", suffix=".partial", dir=nearest) as scratch:
        # One level down, because a temporary folder itself is private to its owner.
        staging = Path(scratch, "output")

        tensors, origins, payload_bytes = {}, Counter[str](), 0
        for name in progress(list(files)):
            tensor = checkpoint.load(name)
            with about(f"{checkpoint.name}, tensor {name}"):
                packed = pack_tensor(layout_for(tensor), tensor)
            if not earlier:
                write_packed(staging / files[name], packed)
            elif not packed.same_as(read_packed(folder / files[name])):
                raise _occupied(folder)
            tensors[name] = {
                "file": files[name],
                **packed.shape._asdict(),
                "scale": packed.scale,
                "origin": tensor.origin,
                "layout": packed.layout,
                "scales": tensor.scaling,
                "rotation_block": tensor.rotation.block if tensor.rotation else None,
            }
            origins[tensor.origin] += 1
            payload_bytes += packed.payload.size
            del tensor, packed  # Or two large ones would be in memory together.
        index = {
            "format": INDEX_VERSION,
            "checkpoint": checkpoint.name,
            "layout": layout.name,
            "notes": checkpoint.notes,
            "tensors": tensors,
            "skipped": checkpoint.skipped,
        }
        write_text(staging / INDEX, json.dumps(index, indent=2) + "\n")
        if not earlier:
            _publish(staging, folder, [*files.values(), INDEX])
    layouts = sorted({str(entry["layout"]) for entry in tensors.values()})
    return Exported(origins, layouts, payload_bytes, written=not earlier)


def file_names(tensors: Iterable[str]) -> dict[str, str]:
    """A harmless file name for each tensor, distinct even where letter case does not count."""
    names: dict[str, str] = {}
    taken: set[str] = set()
    for tensor in tensors:
        stem = harmless(tensor) or "tensor"
        while stem.lower() in taken:
            stem = f"{harmless(tensor) or 'tensor'}-{value_digest(tensor, stem)}"
        taken.add(stem.lower())
        names[tensor] = stem + SUFFIX
    return names


def _publish(staging: Path, folder: Path, files: list[str]) -> None:
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        staging.rename(folder)
        return
    if _outputs_in(folder):
        raise _occupied(folder)
    for file in files:
        (staging / file).rename(folder / file)


def _outputs_in(folder: Path) -> set[str]:
    return {file.name for pattern in (INDEX, f"*{SUFFIX}") for file in folder.glob(pattern)}


def _occupied(folder: Path) -> UserError:
    return UserError(
        f"{folder} already holds a different {INDEX} or {SUFFIX} files, and is left as it was. "
        "Choose another folder, or remove them"
    )
