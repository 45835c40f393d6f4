import os
import shutil

from support import ROOT, configure, make_experiment, read_table
from support.runs import succeed
from ternary_gemv.build.llama_cpp import PIN, find_ggml


def test_a_peer_that_cannot_be_had_is_skipped_until_a_checkout_is_named(tmp_path):
    kernels = ["dense_int8", "ggml_tq2_0"]
    folder = make_experiment(
        tmp_path / "project", kernels=kernels, shapes=["70x256"], threads=[2], cache=["hot"]
    )
    (folder / PIN).write_text(f"llama-cpp-python==0.0.0 --hash=sha256:{'0' * 64}\n")
    configure(folder, batch=[3])
    offline = os.environ | {"PIP_NO_INDEX": "1"}
    succeed(folder, "--profile", "qemu", env=offline)
    (problem,) = read_table(folder, "problems")
    assert (problem["kind"], problem["what"]) == ("skipped", "ggml_tq2_0 (gcc)")
    assert "pip could not fetch llama.cpp" in problem["reason"]

    shutil.copytree(find_ggml(ROOT, None).folder, tmp_path / "private-checkout/ggml")
    configure(folder, llama_cpp=str(tmp_path / "private-checkout"))
    succeed(folder, "--profile", "qemu", env=offline)
    assert read_table(folder, "problems") == []
    rows = [row for row in read_table(folder, "summary") if row["kernel"] == "ggml_tq2_0"]
    assert {row["basis"] for row in rows} == {"modelled", "emulated"}
    assert {(row["batch"], row["kernel"]) for row in read_table(folder, "batch")} == {
        ("3", kernel) for kernel in kernels
    }
    page = (folder / "results/qemu/report.html").read_text()
    assert "the speed of ggml_tq2_0" in page
    assert "of the configured checkout" in page
    assert "private-checkout" not in page
