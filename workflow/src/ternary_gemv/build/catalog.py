"""Kernel entries, from kernels/kernels.yaml and from a user's `extra_kernels`."""

import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Discriminator, Field, Tag

from ternary_gemv.base.errors import UserError
from ternary_gemv.base.files import file_digest, value_digest
from ternary_gemv.base.validation import ExistingPath, Typed, read_yaml, unknown, validated
from ternary_gemv.records.schema import HEAD_LAYOUTS, Workload
from ternary_gemv.weights.layouts import built_in_layouts
from ternary_gemv.weights.layouts.base import Layout
from ternary_gemv.weights.layouts.custom import load_custom_layout

NAME_PATTERN = r"[A-Za-z][A-Za-z0-9_]{0,47}"
Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]


def _built_in_layout(name: str) -> str:
    if name not in built_in_layouts():
        raise ValueError(unknown("layout", name, built_in_layouts()))
    return name


def _flags(typed: list[str]) -> list[str]:
    flags = [flag for item in typed for flag in shlex.split(item)]
    for flag in flags:
        if flag.startswith(("-I", "-isystem", "-iquote", "-idirafter", "-include", "-imacros")):
            raise ValueError(f"{flag} hides headers whose edits must rebuild; use include_dirs")
    return flags


def _not_a_header(path: Path) -> Path:
    if path.suffix == ".h":
        raise ValueError(f"{path.name} is a header: name its folder in include_dirs instead")
    return path


def _layout_kind(value: Any) -> str:
    return "built-in" if isinstance(value, str) else "own layout"


class CustomLayout(Typed):
    name: Name
    """The name that packed files state and the kernel's `layout` member repeats."""
    file: ExistingPath
    """The Python file with the pack function."""
    function: str = "pack"
    """Takes one tile, an int8 array of rows by columns, and returns its bytes."""
    tile_rows: int = Field(default=1, ge=1, le=4096)
    """The rows in every tile but the last."""


class ErrorBound(Typed):
    """A row of n non-zero weights may be off by n * (of_sum * sum|w x| + of_max * max|x|)."""

    of_sum: float = Field(default=2.0**-24, ge=0, le=1e-2)
    """The default holds for float32 sums in any order."""
    of_max: float = Field(default=0, ge=0, le=1e-2)
    """For kernels that round activations to a grid."""


class Kernel(Typed):
    name: Name
    """The C file defines `const tgv_kernel tgv_<name>`."""
    source: ExistingPath
    """The kernel's C file."""
    layout: Annotated[
        Annotated[str, AfterValidator(_built_in_layout), Tag("built-in")]
        | Annotated[CustomLayout, Tag("own layout")],
        Discriminator(_layout_kind),
    ]
    """A built-in layout's name, or a layout of your own."""
    activations: Literal["f32", "int8"] = "f32"
    """int8 kernels must quantise as BitLinear does; f32 kernels are held to `error_bound`."""
    error_bound: ErrorBound = ErrorBound()
    """How far an f32 kernel may be from the float64 product."""
    description: str = ""
    """A line for the report."""
    needs_sve: bool = True
    """Whether to skip the kernel on a host without SVE."""
    sources: list[Annotated[ExistingPath, AfterValidator(_not_a_header)]] = []
    """Further C or assembly files."""
    include_dirs: list[ExistingPath] = []
    """Further include folders."""
    flags: Annotated[list[str], AfterValidator(_flags)] = []
    """Further compiler flags, split and unquoted as a shell would."""

    @property
    def layout_name(self) -> str:
        return self.layout if isinstance(self.layout, str) else self.layout.name

    def takes(self, workload: Workload) -> bool:
        """An output head is not ternary, so only the dense layouts could hold one."""
        return workload.kind != "head" or self.layout in HEAD_LAYOUTS

    @property
    def folders(self) -> list[Path]:
        """That its entry names, those in flags included."""
        files = [self.source, *self.sources]
        files += [] if isinstance(self.layout, str) else [self.layout.file]
        typed = (re.match(r"[^/]*(/[^,]*)", flag) for flag in self.flags)
        flagged = [path for match in typed if match and (path := Path(match[1])).parent.exists()]
        return [*self.include_dirs, *(file.parent for file in files), *flagged]

    @property
    def contract_digest(self) -> str:
        """Of what decides, beside the binary, whether its results are right."""
        own = self.layout
        packer = (
            own if isinstance(own, str) else [file_digest(own.file), own.function, own.tile_rows]
        )
        return value_digest(packer, self.activations, self.error_bound.model_dump())

    def load_layout(self) -> Layout:
        return load_layout(self.layout)


def load_layout(layout: str | CustomLayout) -> Layout:
    if isinstance(layout, str):
        return built_in_layouts()[layout]
    return load_custom_layout(layout.name, layout.file, layout.function, layout.tile_rows)


def read_catalog(root: Path, extra: Iterable[Kernel] = ()) -> dict[str, Kernel]:
    path = root / "kernels/kernels.yaml"
    entries = read_yaml(path)
    if not isinstance(entries, list):
        raise UserError(f"{path} must be a list of kernel entries")
    listed = [
        validated(Kernel, entry, f"{path}, entry {number}", path.parent)
        for number, entry in enumerate(entries, 1)
    ]
    catalog: dict[str, Kernel] = {}
    layouts: dict[str, object] = {name: name for name in built_in_layouts()}
    for kernel in (*listed, *extra):
        if kernel.name.casefold() in map(str.casefold, catalog):
            raise UserError(f"two kernels are named {kernel.name!r}")
        if layouts.setdefault(kernel.layout_name, kernel.layout) != kernel.layout:
            raise UserError(f"two different layouts are named {kernel.layout_name!r}")
        catalog[kernel.name] = kernel
    return catalog
