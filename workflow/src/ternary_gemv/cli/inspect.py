"""`ternary-gemv inspect`: what the headers say at once, then what the weights say."""

import sys
from collections.abc import Mapping
from typing import Annotated

from cyclopts import Parameter

from ternary_gemv.base.errors import UserError
from ternary_gemv.cli.options import BlockOrder, CheckpointPath, Ternarise
from ternary_gemv.weights.checkpoints import Checkpoint, open_checkpoint
from ternary_gemv.weights.checkpoints.progress import tensor_progress


def inspect(
    checkpoint: CheckpointPath,
    /,
    *,
    quick: Annotated[bool, Parameter(negative=())] = False,
    i2s_block: BlockOrder = 128,
    ternarise: Ternarise = False,
) -> None:
    """List a checkpoint's ternary tensors with their shapes, scales and shares of zeros.

    Parameters
    ----------
    quick
        Stop after the names and shapes, which take only a few rows of any floats.
    """
    opened = open_checkpoint(checkpoint, i2s_block, ternarise)
    weights = sum(shape.weights for shape in opened.tensors.values())
    print(f"{opened.name}: {len(opened.tensors)} ternary tensors, {weights:,} weights")
    print(_describe_decoder(opened), *opened.notes, sep="\n")
    width = max(map(len, [*opened.tensors, *opened.skipped]))
    _print_table("tensor", "rows x columns", opened.tensors, width)
    if opened.skipped:
        _print_table("skipped", "reason", opened.skipped, width)
    if quick:
        return
    print(f"\n{'tensor':{width}}  {'scale':>12}  {'zeros':>6}  origin", flush=True)
    zeros = 0
    # On a terminal, the lines themselves show the progress.
    with tensor_progress(shown=not sys.stdout.isatty()) as progress:
        for name in progress.track(opened.tensors, description="Reading"):
            tensor = opened.load(name)
            count = tensor.zeros
            share = count / tensor.weights.size
            print(
                f"{name:{width}}  {tensor.scale:12.6g}  {share:6.1%}  {tensor.origin}", flush=True
            )
            zeros += count
            del tensor  # Or two large ones would be in memory together.
    print(f"\n{zeros / weights:.1%} of all ternary weights are zero.")


def _describe_decoder(checkpoint: Checkpoint) -> str:
    try:
        decoder = checkpoint.decoder()
    except UserError as error:
        return str(error)
    products = ", ".join(f"{name} {shape}" for name, shape in decoder.products.items())
    return f"Decoder layers: {decoder.layers}, each {products}"


def _print_table(left: str, right: str, rows: Mapping[str, object], width: int) -> None:
    print(f"\n{left:{width}}  {right}")
    for name, value in rows.items():
        print(f"{name:{width}}  {value}")
