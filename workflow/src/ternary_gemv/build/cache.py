"""The harness and the quick commands' builds, kept in the cache until a source changes."""

from pathlib import Path

from filelock import FileLock

from ternary_gemv.base.files import content_digest, value_digest
from ternary_gemv.base.project import writable_cache
from ternary_gemv.base.receipts import RECEIPT, valid_token, write_receipt
from ternary_gemv.build.builder import HARNESS_SOURCES, Builder
from ternary_gemv.build.catalog import Kernel
from ternary_gemv.build.harness import Harness
from ternary_gemv.build.llama_cpp import PIN


def _harness_file(builder: Builder) -> Path:
    tools, linker = builder.toolchain, builder.toolchain[builder.linker]
    recipe = [linker.path, Path(__file__).parent, *(tools.root / name for name in HARNESS_SOURCES)]
    key = value_digest(*map(str, linker), builder.target, [*map(content_digest, recipe)])
    return writable_cache("builds") / f"harness-{key}.o"


def cached_harness(builder: Builder) -> Path:
    """Built once for all experiments and commands."""
    while True:
        harness = _harness_file(builder)
        with FileLock(f"{harness}.lock"):
            if harness.exists():
                return harness
            builder.build_harness(harness)
            if _harness_file(builder) != harness:  # A source was edited meanwhile.
                harness.unlink()


def cached_build(builder: Builder, kernel: Kernel, compiler: str) -> Harness:
    tools, harness = builder.toolchain, cached_harness(builder)
    pin = kernel.peer and content_digest(tools.root / PIN)
    key = value_digest(harness.name, tools[compiler].version, repr(tools), repr(kernel), pin)
    folder = harness.with_name(f"{kernel.name}-{compiler}-{key}")
    receipt = folder / RECEIPT
    with FileLock(f"{folder}.lock"):
        if not valid_token(receipt):
            receipt.unlink(missing_ok=True)
            if read := builder.build(kernel, compiler, harness, folder).read:
                write_receipt(receipt, read)
    return builder.harness(folder)
