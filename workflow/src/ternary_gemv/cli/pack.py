"""`ternary-gemv pack`: a checkpoint's tensors in one kernel's layout."""

from functools import partial
from pathlib import Path

from ternary_gemv.api.context import Context
from ternary_gemv.cli.options import BlockOrder, CheckpointPath, ConfigFile, KernelName
from ternary_gemv.weights.checkpoints import open_checkpoint
from ternary_gemv.weights.checkpoints.export import export
from ternary_gemv.weights.checkpoints.progress import tensor_progress


def pack(
    checkpoint: CheckpointPath,
    /,
    *,
    kernel: KernelName,
    output: Path,
    i2s_block: BlockOrder = 128,
    configfile: ConfigFile = None,
) -> None:
    """Pack a checkpoint's ternary tensors for a kernel: one .tgv file each, and index.json.

    Parameters
    ----------
    output
        The folder to write to. An earlier, different output in it is never replaced.
    """
    entry = Context(configfile).kernel(kernel)
    layout, opened = entry.load_layout(), open_checkpoint(checkpoint, i2s_block)
    entry.require(*(shape.cols for shape in opened.tensors.values()))
    for note in opened.notes:
        print(note, flush=True)
    with tensor_progress() as progress:
        done = export(opened, layout, output, partial(progress.track, description="Packing"))
    for origin, count in done.origins.items():
        print(f"{count:6} tensors: {origin}")
    print(f"{len(opened.skipped):6} tensors: skipped")
    what = f"{opened.name} in the layout {layout.name}, {done.payload_bytes:,} bytes of weights"
    print(f"Wrote {what}, to {output}" if done.written else f"{output} already holds {what}")
