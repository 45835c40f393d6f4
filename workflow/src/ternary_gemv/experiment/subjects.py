"""What an experiment multiplies: the models, checkpoints and shapes of its configuration."""

import os
from dataclasses import dataclass, field, replace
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
    shapes: list[Shape] = field(default_factory=list)
    checkpoints: dict[str, str] = field(default_factory=dict)
    checkpoint_files: list[Path] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


def read_subjects(config: Config, table: dict[str, Decoder]) -> Subjects:
    names = dict.fromkeys(choose("model", name, table) for name in config.models)
    found, loose = Subjects([table[name] for name in names]), list[Shape]()
    for path in dict.fromkeys(config.checkpoints):
        from ternary_gemv.weights.checkpoints import open_checkpoint  # Slow, and seldom needed.

        checkpoint = open_checkpoint(path, config.i2s_block)
        name = checkpoint.name
        while name in found.checkpoints or name in names:
            name += " (checkpoint)"
        found.checkpoints[name] = os.path.relpath(path)
        found.checkpoint_files += checkpoint.files
        try:
            decoder = replace(checkpoint.decoder(), name=name)
            token_pass(decoder)
            found.decoders.append(decoder)
        except UserError as error:  # It still gives its tensors' shapes.
            loose += checkpoint.tensors.values()
            found.skipped.append(Skipped(what=f"token pass of {name}", reason=str(error)))
    fused = [shape for decoder in found.decoders for shape in decoder.products.values()]
    found.shapes = list(
        map(verifiable, dict.fromkeys([*fused, *loose, *map(parse_shape, config.shapes)]))
    )
    if not found.shapes:
        raise UserError("there is nothing to study: give models, shapes or checkpoints")
    return found
