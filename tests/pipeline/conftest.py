import pytest

from support import copied, made_once, make_experiment
from support.runs import succeed


@pytest.fixture
def finished(tmp_path_factory, tmp_path):
    """A copy of a small experiment that has run to its report."""

    def run(folder):
        make_experiment(folder, kernels=["dense_int8"], threads=[2], cache=["hot"])
        succeed(folder, "--profile", "qemu")

    return copied(made_once(tmp_path_factory, "finished", run), tmp_path / "copy")
