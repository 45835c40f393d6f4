"""The experiment that a command runs in, and its kernels, built on demand."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ternary_gemv.base.errors import KernelError
from ternary_gemv.base.validation import read_yaml
from ternary_gemv.build.builder import Builder
from ternary_gemv.build.cache import cached_build
from ternary_gemv.build.catalog import Kernel, named, read_catalog
from ternary_gemv.build.harness import Harness
from ternary_gemv.build.toolchain import Toolchain
from ternary_gemv.config.workspace import Workspace


class Context:
    def __init__(self, configfile: Path | str | None = None) -> None:
        self.workspace = Workspace.here(configfile is not None)
        config = self.workspace.config(read_yaml(Path(configfile)) if configfile else None)
        self.catalog = read_catalog(self.workspace.root, config.extra_kernels)
        self.tools = Toolchain(self.workspace.root, config.toolchain, config.llama_cpp)

    def kernel(self, name: str) -> Kernel:
        """Of an entry with parameters, the first variant."""
        return self.variants(name)[0]

    def fitting(self, kernel: Kernel, cols: int, group_cols: int = 0) -> Kernel:
        """A grouped kernel stands for its forms with smaller groups too, named NAME_COLS."""
        forms = (k for k in self.catalog.values() if re.fullmatch(rf"{kernel.name}(_\d+)?", k.name))
        able = (k for k in forms if k.group_cols and k.load_layout().holds(group_cols))
        found = next((k for k in able if not k.refusal(cols)), kernel)
        found.require(cols)
        return found

    def variants(self, name: str) -> list[Kernel]:
        return named(self.catalog, name)

    @contextmanager
    def built(self, kernel: Kernel, compiler: str) -> Iterator[Harness]:
        """The kernel under QEMU. Its failures inside the block get its name."""
        try:
            yield cached_build(Builder(self.tools), kernel, compiler)
        except KernelError as error:
            raise KernelError(f"{kernel.name} ({compiler}) {error}") from error
