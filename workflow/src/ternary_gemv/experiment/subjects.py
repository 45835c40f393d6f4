"""What an experiment multiplies: the models, checkpoints and shapes of its configuration."""

import os
from dataclasses import dataclass, field, replace
from math import gcd
from pathlib import Path

from ternary_gemv.base.errors import UserError
from ternary_gemv.base.shapes import Decoder, Shape, parse_shape, verifiable
from ternary_gemv.base.validation import choose
from ternary_gemv.config.schema import Config
from ternary_gemv.experiment.workloads import token_pass
from ternary_gemv.records.schema import Skipped


@dataclass
class Subjects:
    decoders: list[Decoder]
    shapes: dict[Shape, int] = field(default_factory=dict)
    """With the largest group size among the models that have the shape; 0 if any has none."""
    checkpoints: dict[str, str] = field(default_factory=dict)
    checkpoint_files: list[Path] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


def read_subjects(config: Config, table: dict[str, Decoder]) -> Subjects:
    names = dict.fromkeys(choose("model", name, table) for name in config.models)
    found, loose = Subjects([table[name] for name in names]), list[tuple[Shape, int]]()
    for path in dict.fromkeys(config.checkpoints):
        from ternary_gemv.weights.checkpoints import open_checkpoint  # Slow, and seldom needed.
        from ternary_gemv.weights.checkpoints.names import skip_reason

        checkpoint = open_checkpoint(path, config.i2s_block, config.ternarise)
        name = checkpoint.name
        while name in found.checkpoints or name in names:
            name += " (checkpoint)"
        found.checkpoints[name] = os.path.relpath(path)
        found.checkpoint_files += checkpoint.files
        projections = {n: s for n, s in checkpoint.tensors.items() if not skip_reason(n, s)}
        # Only the weights show their groups, so the first tensor of each shape speaks for all.
        firsts = {shape: tensor for tensor, shape in reversed(projections.items())}
        group = gcd(*(checkpoint.load(tensor).group_cols for tensor in firsts.values()))
        try:
            decoder = replace(checkpoint.decoder(), name=name, group_cols=group)
            token_pass(decoder)
            found.decoders.append(decoder)
        except UserError as error:  # It still gives its tensors' shapes.
            loose += [(shape, group) for shape in (projections or checkpoint.tensors).values()]
            found.skipped.append(Skipped(what=f"token pass of {name}", reason=str(error)))
    fused = [
        (s, decoder.group_cols) for decoder in found.decoders for s in decoder.products.values()
    ]
    for shape, group in (*fused, *loose, *((parse_shape(text), 0) for text in config.shapes)):
        earlier = found.shapes.get(verifiable(shape), group)
        found.shapes[shape] = earlier and group and max(earlier, group)
    if not found.shapes:
        raise UserError("there is nothing to study: give models, shapes or checkpoints")
    return found
