"""A build is kept for just as long as every file that it read is unchanged."""

import pytest

from support import BUILDER, ROOT
from ternary_gemv.base.errors import KernelError
from ternary_gemv.build.builder import Builder
from ternary_gemv.build.cache import cached_build, cached_harness
from ternary_gemv.build.catalog import Kernel
from ternary_gemv.build.toolchain import Toolchain
from ternary_gemv.cli.init import init

# The further source, its text, and the line that spoils the file that it reaches.
WAYS = {
    "macro": ("more.c", '#define NAME "a $part"\n#include NAME\nint more;', "#error spoilt"),
    "inline": ("more.c", r'__asm__(".include \"a $part\"");', '.error "spoilt"'),
    "plain assembly": ("more.s", '.include "a $part"', '.error "spoilt"'),
    "preprocessed assembly": ("more.S", '.include "a $part"', '.error "spoilt"'),
}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("way", WAYS)
def test_a_file_is_followed_however_it_is_reached(tmp_path, way, compiler):
    name, text, spoiler = WAYS[way]
    (tmp_path / name).write_text(text + "\n")
    (tmp_path / "a $part").write_text("\n")
    kernel = Kernel(
        name="scalar",
        source=ROOT / "kernels/scalar.c",
        layout="row_major_2bit",
        sources=[tmp_path / name],
    )
    first, again = (cached_build(BUILDER, kernel, compiler).binary.stat() for _ in "12")
    assert first.st_mtime_ns == again.st_mtime_ns
    (tmp_path / "a $part").write_text(spoiler + "\n")
    with pytest.raises(KernelError, match="spoilt"):
        cached_build(BUILDER, kernel, compiler)


def test_the_shared_harness_is_of_its_sources_even_if_one_changes_meanwhile(tmp_path, monkeypatch):
    init(tmp_path)
    source, builds = tmp_path / "kernels/harness/main.c", []
    source.write_text(first := "// As it was")

    def build(_, output):
        source.write_text(first if builds[1:] else f"{first}, edited")
        builds.append(output.write_text(source.read_text()))

    monkeypatch.setattr(Builder, "build_harness", build)
    builder = Builder(Toolchain(tmp_path), BUILDER.isa)
    builder.toolchain["gcc"]  # Found in the real cache, which then gets none of these builds.
    monkeypatch.setenv("TERNARY_GEMV_CACHE", str(tmp_path / "cache"))
    assert cached_harness(builder).read_text() == f"{first}, edited"
    source.write_text(first)
    assert cached_harness(builder).read_text() == cached_harness(builder).read_text() == first
    assert len(builds) == 3
