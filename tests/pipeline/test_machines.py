import json
import re
import subprocess

from support import BIN, OLD_TOOLS, ROOT, TOOLS, configure, read_table
from support.runs import succeed

KERNEL = "dense_int8"


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def rate(folder, target):
    rows = read_table(folder, "summary", target)
    return next(float(row["weights_per_cycle"]) for row in rows if row["basis"] == "modelled")


def test_another_machine_gets_its_own_folder_and_a_report_of_its_own(finished):
    before = snapshot(finished / "results/qemu")
    if not TOOLS.is_pinned("gcc"):
        (finished / "config/machines/graviton4.yaml").write_text(OLD_TOOLS)
    configure(finished, threads=None)
    said = succeed(finished, "--profile", "qemu", "--config", "machine=Graviton4")
    assert "Done: results/qemu-graviton4/report.html" in said
    assert snapshot(finished / "results/qemu") == before

    results = finished / "results/qemu-graviton4"
    shown = [results / "report.html", *results.glob("tables/*"), *results.glob("figures/*.[ct]*")]
    text = re.sub(r"base64,[^\"]*", "", "".join(path.read_text() for path in shown))
    assert [word for word in ("CMG", "Fugaku", "A64FX", "a64fx") if word in text] == []
    for words in ("Graviton4 has not been checked against hardware", "36.0 MiB", "(assumed)"):
        assert words in shown[0].read_text()
    ladder = read_table(finished, "ladder", results.name)
    assert {row["threads"] for row in ladder} == {"1", "96"}
    assert {row["level"] for row in ladder} == {"L1", "L2", "L3", "memory"}
    checks = read_table(finished, "verification", results.name)
    assert {row["vector_bits"] for row in checks if row["case"].startswith("sweep")} == {"128"}
    assert rate(finished, results.name) != rate(finished, "qemu")


def test_a_machine_file_of_ones_own(finished):
    text = (ROOT / "config/machines/graviton3.yaml").read_text()
    text = text.replace("Graviton3", "Toy").replace("qemu_cpu: neoverse-v1", "qemu_cpu: max")
    (finished / "toy.yaml").write_text(text.replace("vector_bits: 256", "vector_bits: 384"))
    succeed(finished, "--profile", "qemu", "--config", "machine=toy.yaml")
    (results,) = finished.glob("results/qemu-toy-*")
    assert "products on the Toy" in (results / "report.html").read_text()
    (node,) = results.glob("raw/samples/*/node.json")
    assert json.loads(node.read_text())["vector_bits"] == 384

    command = ["model", KERNEL, "--shape", "70x96", "--machine", "toy.yaml", "--json"]
    printed = subprocess.check_output([BIN / "ternary-gemv", *command], cwd=finished)
    assert abs(json.loads(printed)["weights_per_cycle"] / rate(finished, results.name) - 1) < 1e-6
