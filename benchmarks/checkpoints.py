"""Time and peak memory of `pack` and `inspect` on checkpoints of 2B-4T's and Bonsai 8B's size.

Usage: ./run python benchmarks/checkpoints.py [FORMAT ...]    (needs 11 GB of temporary space)
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import ml_dtypes
import numpy as np

from ternary_gemv.api.context import Context
from ternary_gemv.base.shapes import Shape

WRITERS = runpy.run_path(
    str(Path(__file__).resolve().parents[1] / "tests/support/checkpoint_writers.py")
)
FORMATS = ("packed", "i2_s", "tq2_0", "tq1_0", "bf16", "bonsai")
LAYERS = 30
SHAPES = {
    "q": (2560, 2560),
    "k": (640, 2560),
    "v": (640, 2560),
    "o": (2560, 2560),
    "gate": (6912, 2560),
    "up": (6912, 2560),
    "down": (2560, 6912),
}
VOCABULARY = 128_256


def write_bonsai(folder: Path) -> None:
    """In PQ2_0, with its ternary embedding and head, each made of one block of rows."""
    decoder = Context().workspace.models()["ternary-bonsai-8b"]
    kinds = {}
    for part, (rows, cols) in (decoder.products | {"table": Shape(151_936, 4096)}).items():
        scales = np.random.default_rng(0).uniform(0.01, 0.04, (128, cols // 128))
        block = WRITERS["q2_bytes"](WRITERS["random_trits"](128, cols), scales)
        kinds[part] = np.tile(block, rows // 128), (rows, cols), 142
    tensors = dict.fromkeys(["token_embd.weight", "output.weight"], kinds.pop("table"))
    tensors |= {f"blk.{n}.{p}_proj.weight": kinds[p] for n in range(decoder.layers) for p in kinds}
    WRITERS["write_gguf"](folder / "model.gguf", tensors)


def write(folder: Path, form: str, layers: int) -> None:
    """Every layer holds the same weights, which makes no difference to a reader."""
    if form == "bonsai":
        write_bonsai(folder)
        return
    layer: dict[str, object] = {}
    for part, shape in SHAPES.items():
        name, trits = f"{part}_proj.weight", WRITERS["random_trits"](*shape)
        if form == "bf16":
            normal = np.random.default_rng(0).standard_normal(shape, np.float32)
            layer[name] = normal.astype(ml_dtypes.bfloat16)
        elif form == "packed":
            layer[name] = WRITERS["huggingface_bytes"](trits)
            layer[f"{name}_scale"] = np.ones(1, np.float32)
        elif form == "i2_s":
            layer[name] = WRITERS["i2s_bytes"](trits, 1), shape, WRITERS["I2_S"]
        else:
            layer[name] = WRITERS["gguf_tensor"](trits, WRITERS["Type"][form.upper()])
    tensors = {f"layers.{n}.{name}": data for n in range(layers) for name, data in layer.items()}
    if form in ("packed", "bf16"):
        config = WRITERS["bitnet_config"]() if form == "packed" else {"model_type": "bitnet"}
        WRITERS["write_safetensors"](folder, tensors, config)
    else:
        tokens = [f"token{number}" for number in range(VOCABULARY)]
        WRITERS["write_gguf"](folder / "model.gguf", tensors, vocabulary=tokens)


def measure(*arguments: str | Path) -> str:
    command = [Path(sys.executable).with_name("ternary-gemv"), *arguments]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return f"{wall:.1f} s ({cpu:.1f} s CPU), {usage.ru_maxrss / 1024:.0f} MiB"


def report(form: str, layers: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        model, output = Path(scratch, "model"), Path(scratch, "packed")
        # In a process of its own, since a child's peak memory starts from its parent's.
        writer = multiprocessing.Process(target=write, args=(model, form, layers))
        writer.start()
        writer.join()
        kernel = "sve_dot_grouped" if form == "bonsai" else "sve_dot_2bit"
        figures = (
            measure("inspect", model, "--quick"),
            measure("inspect", model),
            measure("pack", model, "--kernel", kernel, "--output", output),
        )
    print(f"| {form} | {layers if form != 'bonsai' else 36} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    forms = sys.argv[1:] or FORMATS
    print("| format | layers | `inspect --quick` | `inspect` | `pack` |\n|---|---|---|---|---|")
    for form in forms:
        report(form, LAYERS)
    if "packed" in forms:
        report("packed", LAYERS * 10)
