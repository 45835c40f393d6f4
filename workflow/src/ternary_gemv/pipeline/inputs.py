"""Makes and packs the sweep's matrices, and takes real weights from checkpoints."""

from pathlib import Path

import numpy as np

from ternary_gemv.base.errors import KernelError
from ternary_gemv.base.files import nearby, write_text
from ternary_gemv.base.receipts import RECEIPT, write_receipt
from ternary_gemv.base.shapes import I2SBlock, Shape
from ternary_gemv.base.validation import ExistingPath
from ternary_gemv.build.catalog import CustomLayout, load_layout
from ternary_gemv.pipeline.call import log
from ternary_gemv.records.schema import Workload
from ternary_gemv.verify.matrices import PACKER_PROBLEM, Matrices, packed_file
from ternary_gemv.weights.packed import pack, write_packed
from ternary_gemv.weights.seeded import SWEEP_SCALE

# The first projection of each shape is verified whole; other tensors on this many rows at each end.
END_ROWS = 64


def make_weights(
    folder: Path, shapes: list[Shape], chains: list[Workload], seed: int, attempt: str
) -> None:
    """The receipt covers the outputs, as a damaged one would be blamed on the kernels."""
    for shape in shapes:
        Matrices(folder).make(shape, seed)
    for workload in chains:
        Matrices(folder).make_chain(workload, seed)
    write_receipt(folder / RECEIPT, folder.iterdir(), attempt)


def pack_weights(
    weights: Path, folder: Path, packer: str | CustomLayout, shapes: list[Shape], attempt: str
) -> None:
    """A packer that fails leaves its problem for verification to record, and no receipt."""
    try:
        layout = load_layout(packer)
        for shape in shapes:
            packed = pack(layout, Matrices(weights).matrix(shape), SWEEP_SCALE)
            write_packed(packed_file(folder, shape), packed)
            log.info("%s: %.3f bits a weight", shape, 8 * packed.payload.size / shape.weights)
        own = [] if isinstance(packer, str) else [nearby(packer.file)]
        write_receipt(folder / RECEIPT, [*own, *folder.iterdir()], attempt)
    except KernelError as error:
        write_text(folder / PACKER_PROBLEM, str(error))


def sample_checkpoints(
    folder: Path, paths: dict[str, ExistingPath], i2s_block: I2SBlock, ternarise: bool
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number, (model, path) in enumerate(paths.items()):
        from ternary_gemv.weights.checkpoints import open_checkpoint  # Slow, and seldom needed.
        from ternary_gemv.weights.checkpoints.names import skip_reason

        checkpoint = open_checkpoint(path, i2s_block, ternarise)
        shapes_seen, origins = set(), set()
        for index, (name, shape) in enumerate(checkpoint.tensors.items()):
            tensor = checkpoint.load(name)
            rows, label = np.arange(shape.rows), f"{model}: {name}, {tensor.origin}"
            if (shape in shapes_seen or skip_reason(name, shape)) and shape.rows > 2 * END_ROWS:
                rows = np.r_[rows[:END_ROWS], rows[-END_ROWS:]]
                label += f" ({END_ROWS} rows from each end)"
            shapes_seen.add(shape)
            origins.add(tensor.origin)
            scales = tensor.scales if tensor.scales is not None else np.ones((shape.rows, 1))
            np.savez(
                folder / f"{number:03}-{index:06}",
                name=label,
                weights=tensor.weights[rows],
                scale=tensor.scale,
                scales=scales[rows],
            )
        log.warning("%s: %s", model, "; ".join([*sorted(origins), *checkpoint.notes]))
