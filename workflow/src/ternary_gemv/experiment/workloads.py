"""What is computed in a pass: single shapes, the ladder of sizes, token passes and output heads."""

from ternary_gemv.base.errors import UserError
from ternary_gemv.base.shapes import Decoder, Shape
from ternary_gemv.records.schema import Workload

# From FP16 weights that fit one core's L1 to base-3 weights four times a node's L2.
LADDER_ROWS = (12, 60, 240, 960, 3840, 15360, 61440, 245760)
LADDER_COLS = 2560

EMULATED_SHAPE = Shape(130, 256)
MINIATURE = Decoder(
    "miniature",
    layers=2,
    products={
        "qkv": Shape(288, 256),
        "o": Shape(256, 256),
        "gate_up": Shape(512, 256),
        "down": Shape(256, 256),
    },
    head_size=8,
)


def single(shape: Shape, name: str | None = None, group_cols: int = 0) -> Workload:
    return Workload(
        kind="shape", name=name or str(shape), layers=1, products=(shape,), group_cols=group_cols
    )


def ladder() -> list[Workload]:
    rungs = (Shape(rows, LADDER_COLS) for rows in LADDER_ROWS)
    return [Workload(kind="ladder", name=str(s), layers=1, products=(s,)) for s in rungs]


def token_pass(decoder: Decoder, batch: int = 1) -> Workload:
    """A checkpoint's shapes do not show its head size, so its V counts as one head."""
    qkv, o, gate_up, down = products = tuple(decoder.products.values())
    values, odd = divmod(qkv.rows - o.cols, 2)
    same_width = qkv.cols == o.rows == gate_up.cols == down.rows
    if (
        odd
        or values < 1
        or o.cols % values
        or not same_width
        or gate_up.rows not in (down.cols, 2 * down.cols)
    ):
        raise UserError(f"its products do not feed each other: {', '.join(map(str, products))}")
    return Workload(
        kind="token_pass",
        name=decoder.name,
        layers=decoder.layers,
        products=products,
        head_size=decoder.head_size or values,
        batch=batch,
        group_cols=decoder.group_cols,
    )


def output_head(decoder: Decoder) -> Workload | None:
    if not decoder.vocabulary:
        return None
    shape = Shape(decoder.vocabulary, decoder.products["qkv"].cols)
    return Workload(kind="head", name=decoder.name, layers=1, products=(shape,))
