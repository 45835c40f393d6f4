import gc
from functools import cache

import pytest
from hypothesis import HealthCheck, settings

from support import A64FX, BUILDER, ROOT, TOOLS
from support.cluster import Cluster
from ternary_gemv.base.validation import read_yaml
from ternary_gemv.build.builder import Builder
from ternary_gemv.build.cache import cached_build
from ternary_gemv.build.catalog import read_catalog
from ternary_gemv.config.workspace import Workspace
from ternary_gemv.machines import host

gc.set_threshold(50_000)  # The default spends a tenth of the time on looking for cycles.

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_xdist_auto_num_workers(config):
    """Tests that are asked for by name start sooner without workers."""
    is_whole_suite = config.args_source == config.ArgsSource.TESTPATHS
    return min(host.cores(), 4) if is_whole_suite else 0


@pytest.fixture(scope="session")
def built():
    """Gives a listed kernel's entry, and its harness: under QEMU, or else on this host."""
    config = Workspace(ROOT, ROOT).config(read_yaml(ROOT / "benchmarks/avx2.yaml"))
    catalog = read_catalog(ROOT, config.extra_kernels)

    @cache
    def build(name, compiler="gcc"):
        kernel = catalog[name]
        if not kernel.lacking(A64FX.features):
            return kernel, cached_build(BUILDER, kernel, compiler)
        if lacking := kernel.lacking(host.features()):
            pytest.skip(f"this CPU has no {lacking}")
        return kernel, cached_build(
            Builder(TOOLS, None), kernel, "cc" if compiler == "gcc" else compiler
        )

    return build


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path / "pjm") as site:
        yield site
