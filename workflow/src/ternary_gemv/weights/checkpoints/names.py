"""What a tensor's name says about it, in Hugging Face's and GGUF's conventions."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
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

TABLES = ("output head", "embedding")
"""Read if they are ternary as they stand, but never ternarised."""
NO_PROJECTIONS = {
    "output head": re.compile(r"(^|\.)(lm_head|embed_out)\.|^output\.weight$"),
    "embedding": re.compile(r"embed|embd|(^|\.)(wte|wpe|shared)\.weight$"),
    "norm": re.compile(r"norm|(^|[._])ln[._]", re.IGNORECASE),
    "bias": re.compile(r"bias(\.weight)?$"),
}
MAX_NAME_LENGTH = 1000
OWN_NORM = "its layer applies a norm to x first"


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
    """What a tensor is, if it is no projection."""
    if not part_of(name):
        for reason, pattern in NO_PROJECTIONS.items():
            if pattern.search(name) and (len(dims) == 2 or reason not in TABLES):
                return reason
    return None if len(dims) == 2 else "not a matrix"


class Modules:
    """The tensors that stand beside each X.weight."""

    def __init__(self, names: Iterable[str]) -> None:
        self._members: dict[str, list[str]] = defaultdict(list)
        for name in names:
            for dot in re.finditer(r"\.", name):
                self._members[name[: dot.end()] + "weight"].append(name[dot.end() :])

    def remarks(self, weight: str, understood: Container[str]) -> list[str]:
        """What else its layer does. A tensor of unknown purpose may change the weights."""
        found = []
        for member in self._members.get(weight, []):
            if member == "bias":
                found.append("its layer also adds a bias")
            elif NO_PROJECTIONS["norm"].search(member):
                found.append(OWN_NORM)
            elif member != "weight" and member not in understood:
                other = weight.removesuffix("weight") + member
                raise UserError(f"{other} may scale or round it, by a rule that is not known")
        return found


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts layer 2 before layer 10."""
    pieces = re.split(r"([0-9]+)", name)
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)]
