"""The matrices behind each product of a workload, and how the harness is told of them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ternary_gemv.base.shapes import Shape
from ternary_gemv.records.schema import Workload

# The ladder's large rungs and an output head are stacks of matrices of this many rows. A kernel is
# then never called on more than was verified, and nothing so large is made or stored.
STACKED_ROWS = 3840


class Product(NamedTuple):
    """Matrices that share an input, as `tgv_load` takes them."""

    matrices: tuple[Shape, ...]
    gated: bool = False


def products_of(workload: Workload) -> list[Product]:
    if workload.kind == "shape":
        return [Product((shape,)) for shape in workload.products]
    if not workload.is_chain:
        ((rows, cols),) = workload.products
        starts = range(0, rows, STACKED_ROWS)
        return [Product(tuple(Shape(min(STACKED_ROWS, rows - row), cols) for row in starts))]
    qkv, o, gate_up, down = workload.products
    q, kv = Shape(o.cols, qkv.cols), Shape((qkv.rows - o.cols) // 2, qkv.cols)
    up = (Shape(down.cols, gate_up.cols),) * (gate_up.rows // down.cols)
    return [Product((q, kv, kv)), Product((o,)), Product(up, gated=True), Product((down,))]


def named_by(
    products: Sequence[Product], file_of: Callable[[Shape], str]
) -> Callable[[int, int], str]:
    """For `layer_text`, where matrices of one shape are one file."""
    return lambda p, m: file_of(products[p].matrices[m])


def layer_text(
    name: str,
    products: Sequence[Product],
    head_size: int,
    file_of: Callable[[int, int], str],
    batch: int = 1,
) -> str:
    """What harness/layer.c reads. Product p is NAME.p, and `file_of(p, m)` holds its matrix m."""
    lines = [f"{name} {len(products)} {head_size} {batch}"]
    for p, (matrices, gated) in enumerate(products):
        files = " ".join(file_of(p, m) for m in range(len(matrices)))
        lines.append(f"{name}.{p} {gated:d} {len(matrices)} {files}")
    return "\n".join(lines) + "\n"
