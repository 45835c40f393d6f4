"""The tensors in a safetensors file, or in the shards of one model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from ternary_gemv.base.errors import UserError
from ternary_gemv.weights.checkpoints.checkpoint import about
from ternary_gemv.weights.checkpoints.floats import register_bfloat16
from ternary_gemv.weights.checkpoints.huggingface_config import read_json
from ternary_gemv.weights.checkpoints.locate import INDEX_SUFFIX, first_bytes, shards
from ternary_gemv.weights.checkpoints.names import check_name

FLOATS = ("F16", "BF16", "F32", "F64")


@dataclass(frozen=True)
class Stored:
    name: str
    dtype: str
    dims: list[int]
    file: Path
    reader: Any

    def read(self, part: slice | int | None = None) -> NDArray[Any]:
        """All of it, or a part along its first axis."""
        if self.dtype == "BF16":
            register_bfloat16()
        try:
            if part is not None:
                return np.asarray(self.reader.get_slice(self.name)[part])
            array: NDArray[Any] = self.reader.get_tensor(self.name)
        except SafetensorError as error:
            raise UserError(f"cannot read {self.file}: {error}") from error
        return array


def open_safetensors(main: Path) -> tuple[list[Path], dict[str, Stored]]:
    """The files and tensors of an index, a shard or a lone file."""
    indexed = main.name.endswith(INDEX_SUFFIX)
    homes = _read_index(main) if indexed else {}
    files = sorted(set(homes.values())) if indexed else shards(main)
    tensors: dict[str, Stored] = {}
    for file in files:
        reader = _open(file)
        with about(file):
            for name in reader.offset_keys():
                check_name(name, tensors)
                header = reader.get_slice(name)
                tensors[name] = Stored(name, header.get_dtype(), header.get_shape(), file, reader)
    for name, file in homes.items():
        if name not in tensors:
            raise UserError(f"{main} lists the tensor {name!r}, which {file.name} does not hold")
    return [main, *files] if indexed else files, tensors


def _read_index(index: Path) -> dict[str, Path]:
    homes = read_json(index).get("weight_map")
    if not isinstance(homes, dict):
        raise UserError(f"{index} has no weight_map")
    for home in homes.values():
        if not (isinstance(home, str) and home.isprintable() and Path(home).name == home):
            raise UserError(f"{index} names {home!r}, which is not a file name in its folder")
    return {name: index.parent / home for name, home in homes.items()}


def _open(file: Path) -> Any:
    # The header is a JSON object after an 8-byte length.
    if first_bytes(file)[8:9] != b"{":
        raise UserError(f"{file} is not a safetensors or GGUF file, or its start is damaged")
    try:
        # Mapped pages would stay resident until the whole file had been read.
        return safe_open(file, "numpy", backend="pread")
    except SafetensorError as error:
        raise UserError(f"{file} is truncated or damaged ({error}). Download it again") from error
