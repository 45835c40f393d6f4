"""A checkpoint, whatever its format: names and shapes at once, weights a tensor at a time."""

import difflib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from ternary_gemv.base.errors import UserError
from ternary_gemv.base.shapes import Decoder, Shape
from ternary_gemv.weights.checkpoints.decoder import find_decoder
from ternary_gemv.weights.checkpoints.names import check_name, natural_order
from ternary_gemv.weights.packed import checked_scale
from ternary_gemv.weights.tensor import Rotation, Tensor

MOST_MATRICES = 500_000


class Source(NamedTuple):
    shape: Shape
    read: Callable[[], Tensor]
    remarks: Sequence[str] = ()
    """What the layer does beside W x."""
    rotation: Rotation | None = None


@dataclass
class Contents:
    """What a format's reader finds in the headers."""

    files: list[Path]
    sources: dict[str, Source] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add(self, name: str, source: Source, expert: int | None = None) -> None:
        name += "" if expert is None else f"[{expert}]"
        check_name(name, self.sources)
        if len(self.sources) == MOST_MATRICES:
            raise UserError(f"the limit is {MOST_MATRICES:,} matrices")
        self.sources[name] = source

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


@contextmanager
def about(place: object) -> Iterator[None]:
    """Put `place` before the message of any refusal from the block."""
    try:
        yield
    except (UserError, OSError) as error:
        raise UserError(f"{place}: {error}") from error


class Checkpoint:
    def __init__(self, name: str, contents: Contents) -> None:
        if not contents.sources:
            reasons = "; ".join(dict.fromkeys(contents.skipped.values())) or "no tensors at all"
            raise UserError(f"{contents.files[0]} holds no ternary weight matrix ({reasons})")
        self.name = name
        self.files = contents.files
        self.notes = contents.notes
        self.tensors = {
            tensor: contents.sources[tensor].shape
            for tensor in sorted(contents.sources, key=natural_order)
        }
        self.skipped = {
            tensor: contents.skipped[tensor]
            for tensor in sorted(contents.skipped, key=natural_order)
        }
        self._sources = contents.sources

    def load(self, name: str) -> Tensor:
        if name in self.skipped:
            raise UserError(f"{name} in {self.name} is not a ternary tensor: {self.skipped[name]}")
        if name not in self.tensors:
            close = difflib.get_close_matches(name, self.tensors, n=1, cutoff=0)
            raise UserError(
                f"{self.name} has no tensor {name!r}. The closest is {close[0]!r}; "
                f"`ternary-gemv inspect` lists all {len(self.tensors)}"
            )
        with about(f"{self.name}, tensor {name}"):
            source = self._sources[name]
            tensor = source.read()
            checked_scale(tensor.scale)
        facts = [tensor.origin, *([f"scales for {tensor.scaling}"] * (tensor.scales is not None))]
        facts += [f"x is rotated in blocks of {source.rotation.block}"] if source.rotation else []
        origin = "; ".join(dict.fromkeys([*facts, *source.remarks]))
        return replace(tensor, origin=origin, rotation=source.rotation)

    def decoder(self) -> Decoder:
        with about(f"{self.name} is not a uniform decoder"):
            return find_decoder(self.name, self.tensors)
