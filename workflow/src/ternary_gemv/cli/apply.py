from dataclasses import replace
from pathlib import Path

import numpy as np

from ternary_gemv.base.errors import UserError
from ternary_gemv.base.files import atomic_path
from ternary_gemv.build.harness import MAX_THREADS, VECTOR_BITS, Floats, Request
from ternary_gemv.cli.context import Context
from ternary_gemv.cli.options import BlockOrder, CompilerName, ConfigFile, KernelName
from ternary_gemv.records.schema import A64FX_BITS
from ternary_gemv.weights.checkpoints import open_checkpoint
from ternary_gemv.weights.checkpoints.matrix import read_array
from ternary_gemv.weights.layouts.base import Layout
from ternary_gemv.weights.packed import SUFFIX, Packed, checked_scale, pack, read_packed


def _read_weights(path: Path, tensor: str | None, layout: Layout, i2s_block: BlockOrder) -> Packed:
    if path.suffix.lower() == SUFFIX:
        if tensor:
            raise UserError(f"--tensor is for checkpoints; {path} holds one matrix")
        return read_packed(path).checked_for(layout)
    checkpoint = open_checkpoint(path, i2s_block)
    if tensor is None and len(checkpoint.tensors) != 1:
        raise UserError(f"choose a tensor with --tensor; `ternary-gemv inspect {path}` lists them")
    name = tensor or next(iter(checkpoint.tensors))
    loaded = checkpoint.load(name)
    print("; ".join([f"{name}: {loaded.origin}", *checkpoint.notes]))
    return pack(layout, loaded.weights, loaded.scale)


def _read_x(path: Path, cols: int) -> Floats:
    stored = read_array(path)
    if stored.dtype.kind not in "biuf" or stored.size != cols or np.squeeze(stored).ndim > 1:
        raise UserError(
            f"{path} must be a vector of {cols} real numbers, one for each column, "
            f"not {stored.dtype} of shape {stored.shape}"
        )
    with np.errstate(over="ignore"):
        return stored.reshape(cols).astype(np.float32)


def apply(
    *,
    kernel: KernelName,
    weights: Path,
    input: Path,
    output: Path,
    tensor: str | None = None,
    scale: float | None = None,
    threads: int = 1,
    vector_bits: int = A64FX_BITS,
    compiler: CompilerName = "gcc",
    i2s_block: BlockOrder = 128,
    configfile: ConfigFile = None,
) -> None:
    """Compute y = scale * W x with the real kernel, under QEMU.

    Parameters
    ----------
    weights
        A .npy matrix of -1, 0 and +1, a packed .tgv file, or a checkpoint.
    input
        x, as a .npy vector.
    output
        Where y goes, as a float32 .npy vector.
    tensor
        Which tensor of a checkpoint.
    scale
        Replaces the stored scale, which is 1 for a .npy matrix.
    threads
        The result is the same for any number.
    vector_bits
        The SVE vector length: a multiple of 128, up to 2048.
    """
    if not 1 <= threads <= MAX_THREADS:
        raise UserError(f"--threads must be from 1 to {MAX_THREADS}, not {threads}")
    if vector_bits not in VECTOR_BITS:
        raise UserError(f"--vector-bits must be a multiple of 128 up to 2048, not {vector_bits}")
    if output.resolve() in (weights.resolve(), input.resolve()):
        raise UserError(f"--output would overwrite {output}, which is an input")
    if output.is_dir():
        raise UserError(f"--output must name a file, and {output} is a folder")
    context = Context(configfile)
    entry = context.kernel(kernel)
    packed = _read_weights(weights, tensor, entry.load_layout(), i2s_block)
    if scale is not None:
        packed = replace(packed, scale=checked_scale(scale))
    x = _read_x(input, packed.shape.cols)
    with context.built(entry, compiler) as harness:
        (reply,) = harness.at(vector_bits).apply([Request(packed, x, threads)])
    if reply.refused or not np.isfinite(x).all():
        place = int(np.isfinite(x).argmin())
        raise UserError(f"{input} is refused: x[{place}] is {x[place]} in float32")
    with atomic_path(output) as scratch, scratch.open("wb") as stream:
        np.save(stream, reply.results[0])
    print(f"Wrote y, of {packed.shape.rows} rows, to {output}")
