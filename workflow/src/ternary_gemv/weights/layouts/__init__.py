"""The built-in layouts. Any `Layout` that a module here defines is one."""

import importlib
import pkgutil
from functools import cache

from ternary_gemv.weights.layouts.base import Layout


@cache
def built_in_layouts() -> dict[str, Layout]:
    modules = (
        importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)
    )
    defined = (value for module in modules for value in vars(module).values())
    return {value.name: value for value in defined if isinstance(value, Layout)}
