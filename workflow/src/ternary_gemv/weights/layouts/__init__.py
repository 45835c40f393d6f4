"""The built-in layouts. Each is a module here that defines `LAYOUT` and bears its name."""

import importlib
import pkgutil
from functools import cache

from ternary_gemv.weights.layouts.base import Layout


@cache
def built_in_layouts() -> dict[str, Layout]:
    modules = (
        importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)
    )
    return {module.LAYOUT.name: module.LAYOUT for module in modules if hasattr(module, "LAYOUT")}
