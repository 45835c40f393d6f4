"""What is computed in a pass: single shapes, the ladder of sizes and token passes."""

from ternary_gemv.base.shapes import Decoder, Shape
from ternary_gemv.records.schema import Workload

# From FP16 weights that fit one core's L1 to base-3 weights four times a node's L2.
LADDER_ROWS = (12, 60, 240, 960, 3840, 15360, 61440, 245760)
LADDER_COLS = 2560
LARGEST_STORED_RUNG = 3840

EMULATED_SHAPE = Shape(130, 256)
MINIATURE = Decoder(
    "miniature",
    layers=2,
    products={
        "qkv": Shape(96, 64),
        "o": Shape(64, 64),
        "gate_up": Shape(256, 64),
        "down": Shape(64, 128),
    },
)


def single(shape: Shape, name: str | None = None) -> Workload:
    return Workload(kind="shape", name=name or str(shape), layers=1, products=(shape,))


def ladder() -> list[Workload]:
    rungs = (Shape(rows, LADDER_COLS) for rows in LADDER_ROWS)
    return [Workload(kind="ladder", name=str(s), layers=1, products=(s,)) for s in rungs]


def token_pass(decoder: Decoder) -> Workload:
    products = tuple(decoder.products.values())
    return Workload(kind="token_pass", name=decoder.name, layers=decoder.layers, products=products)


def stored_products(workload: Workload) -> list[tuple[Shape, int]]:
    """The matrix on disk for each product, and how often the harness stacks it on itself."""
    if workload.kind != "ladder":
        return [(shape, 1) for shape in workload.products]
    ((rows, cols),) = workload.products
    stored = min(rows, LARGEST_STORED_RUNG)
    return [(Shape(stored, cols), rows // stored)]
