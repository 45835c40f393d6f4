"""From a checkpoint's tensors to the four fused products of its decoder layers."""

from collections import defaultdict
from collections.abc import Mapping

from ternary_gemv.base.errors import UserError
from ternary_gemv.base.shapes import Decoder, Shape, checked_shape
from ternary_gemv.weights.checkpoints.names import Part, layer_of, part_of

# The ways to store each product. `up` alone is an MLP without a gate, or GGUF's fused gate and up.
FUSIONS: dict[str, tuple[tuple[Part, ...], ...]] = {
    "qkv": (("q", "k", "v"), ("qkv",)),
    "o": (("o",),),
    "gate_up": (("gate", "up"), ("gate_up",), ("up",)),
    "down": (("down",),),
}


def find_decoder(name: str, tensors: Mapping[str, Shape]) -> Decoder:
    layers: dict[int, dict[Part, Shape]] = defaultdict(dict)
    for tensor, shape in tensors.items():
        layer, part = layer_of(tensor), part_of(tensor)
        if layer is None:
            continue
        if part is None:
            raise UserError(f"{tensor} is none of the q, k, v, o, gate, up and down projections")
        if part in layers[layer]:
            raise UserError(f"layer {layer} has more than one {part} projection, such as {tensor}")
        layers[layer][part] = shape
    if not layers:
        raise UserError("no tensor's name has a layer number")
    first = _products(0, layers.get(0, {}))
    for layer in range(1, max(layers) + 1):
        for product, shape in _products(layer, layers.get(layer, {})).items():
            if shape != first[product]:
                raise UserError(
                    f"{product} is {first[product]} in layer 0 but {shape} in layer {layer}"
                )
    return Decoder(name, len(layers), first)


def _products(layer: int, parts: dict[Part, Shape]) -> dict[str, Shape]:
    products = {}
    for product, ways in FUSIONS.items():
        found = {part: shape for part, shape in parts.items() if any(part in way for way in ways)}
        if not any(found.keys() == set(way) for way in ways):
            raise UserError(
                f"layer {layer} needs ternary {', '.join(ways[0])} for its {product} product, "
                f"and has {', '.join(found) or 'nothing'}"
            )
        widths = {shape.cols for shape in found.values()}
        if len(widths) > 1:
            raise UserError(f"{', '.join(found)} of layer {layer} differ in their columns")
        products[product] = checked_shape(sum(shape.rows for shape in found.values()), *widths)
    return products
