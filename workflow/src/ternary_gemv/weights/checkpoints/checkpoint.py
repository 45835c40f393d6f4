"""A checkpoint, whatever its format: names and shapes at once, weights a tensor at a time."""

import difflib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ternary_gemv.base.errors import UserError
from ternary_gemv.base.shapes import Decoder, Shape
from ternary_gemv.weights.checkpoints.decoder import find_decoder
from ternary_gemv.weights.checkpoints.names import natural_order
from ternary_gemv.weights.layouts.base import Trits
from ternary_gemv.weights.packed import checked_scale


@dataclass(frozen=True)
class Tensor:
    """The real weights are `scale * weights`."""

    weights: Trits
    scale: float
    origin: str

    @property
    def zeros(self) -> int:
        return self.weights.size - int(np.count_nonzero(self.weights))


class Source(NamedTuple):
    shape: Shape
    read: Callable[[], Tensor]


@dataclass
class Contents:
    """What a format's reader finds in the headers."""

    files: list[Path]
    sources: dict[str, Source] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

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
            tensor = self._sources[name].read()
            checked_scale(tensor.scale)
        return tensor

    def decoder(self) -> Decoder:
        with about(f"{self.name} is not a uniform decoder"):
            return find_decoder(self.name, self.tensors)
