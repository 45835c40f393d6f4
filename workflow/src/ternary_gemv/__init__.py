"""Ternary matrix-vector kernels for the A64FX. docs/library.md describes these names."""

from importlib import import_module
from typing import Any

# Imported on first use, as every rule and command starts through this file.
_HOMES = {
    "UserError": "base.errors",
    "apply": "api.products",
    "open_checkpoint": "weights.checkpoints",
    "pack": "api.products",
    "read_packed": "weights.packed",
    "write_packed": "weights.packed",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
