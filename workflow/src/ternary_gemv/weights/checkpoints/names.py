"""What a tensor's name says about it, in Hugging Face's and GGUF's conventions."""

import re
from collections.abc import Container, Sequence
from typing import Literal

from ternary_gemv.base.errors import UserError

Part = Literal["q", "k", "v", "qkv", "o", "gate", "up", "gate_up", "down"]

MODULES: dict[Part, tuple[str, ...]] = {
    "q": ("q_proj", "attn_q"),
    "k": ("k_proj", "attn_k"),
    "v": ("v_proj", "attn_v"),
    "qkv": ("qkv_proj", "attn_qkv"),
    "o": ("o_proj", "attn_output"),
    "gate": ("gate_proj", "ffn_gate"),
    "up": ("up_proj", "ffn_up"),
    "gate_up": ("gate_up_proj",),
    "down": ("down_proj", "ffn_down"),
}
PARTS = {f"{module}.weight": part for part, modules in MODULES.items() for module in modules}

NEVER_TERNARY = {
    "output head": re.compile(r"(^|\.)(lm_head|embed_out)\.|^output\.weight$"),
    "embedding": re.compile(r"embed|embd|(^|\.)(wte|wpe|shared)\.weight$"),
    "norm": re.compile(r"norm|(^|[._])ln[._]", re.IGNORECASE),
    "bias": re.compile(r"bias(\.weight)?$"),
}
MAX_NAME_LENGTH = 1000


def check_name(name: str, seen: Container[str]) -> None:
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()):
        raise UserError(f"the tensor name {name[:80]!r} is empty, overlong or not printable")
    if name in seen:
        raise UserError(f"the tensor {name} is stored twice")


def part_of(name: str) -> Part | None:
    """Which projection of a decoder layer this is."""
    return PARTS.get(".".join(name.split(".")[-2:]))


def layer_of(name: str) -> int | None:
    match = re.search(r"(?:^|\.)([0-9]{1,9})\.", name)
    return int(match[1]) if match else None


def skip_reason(name: str, dims: Sequence[int]) -> str | None:
    """Why a tensor is left alone whatever its type, if it is."""
    if not part_of(name):
        for reason, pattern in NEVER_TERNARY.items():
            if pattern.search(name):
                return reason
    return None if len(dims) == 2 else "not a matrix"


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts layer 2 before layer 10."""
    pieces = re.split(r"([0-9]+)", name)
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)]
