"""What config.json says about the way a model's weights are stored."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ternary_gemv.base.errors import UserError
from ternary_gemv.weights.checkpoints.locate import CONFIG, first_bytes
from ternary_gemv.weights.checkpoints.names import Part

MAX_JSON_BYTES = 100_000_000
# The values that transformers' BitNetQuantConfig allows, each default first.
CHOICES = {
    "linear_class": ("bitlinear", "autobitlinear"),
    "quantization_mode": ("offline", "online"),
}
# These models' Conv1D layers store inputs by outputs.
TRANSPOSED_MODELS = ("gpt2", "openai-gpt")


@dataclass(frozen=True)
class ModelConfig:
    scale_divides: bool | None = None
    """None where no config says."""
    online: bool = False
    """The model applies absmean to its float weights each time that it runs."""
    masters: bool = False
    """It is a BitNet model, so floats that are not ternary are its master weights."""
    unconverted: tuple[str, ...] = ()
    """Parts of the names of modules that stay in floats."""
    mlx: dict[str, Any] = field(default_factory=dict)
    """MLX's `bits` and `group_size`, and those of any module that has its own."""
    rms_norm: bool = False
    transposed: bool = False
    rows: dict[Part, int] = field(default_factory=dict)


def read_json(path: Path) -> dict[str, Any]:
    first_bytes(path)
    if path.stat().st_size > MAX_JSON_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_JSON_BYTES:,} bytes")
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold a JSON object")
    return content


def read_config(path: Path) -> ModelConfig:
    config = read_json(path)
    transposed = config.get("model_type") in TRANSPOSED_MODELS
    quantisation = config.get("quantization_config")
    if isinstance(mlx := config.get("quantization"), dict):
        return ModelConfig(mlx=mlx)
    if quantisation is None:
        is_bitnet = "bitnet" in f"{config.get('model_type')} {config.get('architectures')}".lower()
        return ModelConfig(masters=is_bitnet, transposed=transposed)
    method = quantisation.get("quant_method") if isinstance(quantisation, dict) else None
    if method != "bitnet":
        raise UserError(f"{path}: quant_method is {method!r}, and only 'bitnet' is ternary")
    chosen = {key: quantisation.get(key, allowed[0]) for key, allowed in CHOICES.items()}
    for key, value in chosen.items():
        if value not in CHOICES[key]:
            raise UserError(f"{path}: {key} is {value!r}, not {' or '.join(CHOICES[key])}")
    automatic = chosen["linear_class"] == "autobitlinear"
    unconverted = quantisation.get("modules_to_not_convert") or []
    if not isinstance(unconverted, list):
        raise UserError(f"{path}: modules_to_not_convert must be a list")
    return ModelConfig(
        unconverted=tuple(map(str, unconverted)),
        scale_divides=not automatic,
        online=automatic and chosen["quantization_mode"] == "online",
        rms_norm=bool(quantisation.get("use_rms_norm")),
        transposed=transposed,
        rows=_rows(config),
    )


def scale_divides(config: ModelConfig) -> bool:
    if config.scale_divides is None:
        raise UserError(
            f"it needs the model's {CONFIG} beside it, with its quantization_config: "
            "only that says whether weight_scale multiplies or divides"
        )
    if config.online:
        raise UserError(f"it is quantised already, but {CONFIG} says quantization_mode is online")
    return config.scale_divides


def _rows(config: dict[str, Any]) -> dict[Part, int]:
    """Each projection's outputs; 0 where the config does not say."""
    sizes = {key: value for key, value in config.items() if isinstance(value, int) and value > 0}
    hidden, intermediate = sizes.get("hidden_size", 0), sizes.get("intermediate_size", 0)
    heads = sizes.get("num_attention_heads", 0)
    head_size = sizes.get("head_dim", hidden // heads if heads else 0)
    queries, keys = heads * head_size, sizes.get("num_key_value_heads", heads) * head_size
    return {
        "q": queries,
        "k": keys,
        "v": keys,
        "qkv": queries + 2 * keys,
        "o": hidden,
        "gate": intermediate,
        "up": intermediate,
        "gate_up": 2 * intermediate,
        "down": hidden,
    }
