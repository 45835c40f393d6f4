"""`ternary-gemv pack`: a checkpoint's tensors in one kernel's layout."""

from collections import Counter
from functools import partial
from pathlib import Path

from ternary_gemv.api.context import Context
from ternary_gemv.cli.options import BlockOrder, CheckpointPath, ConfigFile, KernelName, Ternarise
from ternary_gemv.weights.checkpoints import open_checkpoint
from ternary_gemv.weights.checkpoints.export import export
from ternary_gemv.weights.checkpoints.progress import tensor_progress
from ternary_gemv.weights.layouts.base import Layout
from ternary_gemv.weights.tensor import Tensor


def pack(
    checkpoint: CheckpointPath,
    /,
    *,
    kernel: KernelName,
    output: Path,
    i2s_block: BlockOrder = 128,
    ternarise: Ternarise = False,
    configfile: ConfigFile = None,
) -> None:
    """Pack a checkpoint's ternary tensors for a kernel: one .tgv file each, and index.json.

    Parameters
    ----------
    output
        The folder to write to. An earlier, different output in it is never replaced.
    """
    context = Context(configfile)
    entry = context.kernel(kernel)
    layout, opened = entry.load_layout(), open_checkpoint(checkpoint, i2s_block, ternarise)
    for cols in {shape.cols for shape in opened.tensors.values()}:
        context.fitting(entry, cols)

    def layout_for(tensor: Tensor) -> Layout:
        fitting = context.fitting(entry, tensor.weights.shape[1], tensor.group_cols)
        return layout if fitting is entry else fitting.load_layout()

    for note in opened.notes:
        print(note, flush=True)
    with tensor_progress() as progress:
        done = export(
            opened, layout, layout_for, output, partial(progress.track, description="Packing")
        )
    for origin, count in done.origins.items():
        print(f"{count:6} tensors: {origin}")
    for reason, count in Counter(opened.skipped.values()).items():
        print(f"{count:6} tensors: skipped, and named in index.json: {reason}")
    layouts = " and ".join(done.layouts)
    what = f"{opened.name} in the layout {layouts}, {done.payload_bytes:,} bytes of weights"
    print(f"Wrote {what}, to {output}" if done.written else f"{output} already holds {what}")
