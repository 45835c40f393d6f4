"""Times every layout's packer beside the gguf package's ternary quantisers, on this host."""

import timeit
from collections.abc import Callable
from functools import partial

import numpy as np
from gguf import GGMLQuantizationType, quants

from ternary_gemv.base.shapes import Shape
from ternary_gemv.weights.layouts import built_in_layouts
from ternary_gemv.weights.seeded import ternary_matrix

SHAPES = (Shape(2560, 6912), Shape(641, 1280))
REPEATS = 7


def rate(work: Callable[[], object], shape: Shape) -> float:
    return shape.weights / min(timeit.repeat(work, number=1, repeat=REPEATS)) / 1e9


def main() -> None:
    print("G weights/s, measured: the best of", REPEATS)
    for shape in SHAPES:
        trits = ternary_matrix(shape, seed=0)
        floats = trits.astype(np.float32)
        print(f"\n{shape!s:18}{'from int8':>10}{'from float32':>14}")
        for kind in (GGMLQuantizationType.TQ1_0, GGMLQuantizationType.TQ2_0):
            print(f"gguf {kind.name:23}{rate(partial(quants.quantize, floats, kind), shape):14.2f}")
        for name, layout in built_in_layouts().items():
            rates = [rate(partial(layout.pack, matrix), shape) for matrix in (trits, floats)]
            print(f"{name:18}{rates[0]:10.2f}{rates[1]:14.2f}")


if __name__ == "__main__":
    main()
