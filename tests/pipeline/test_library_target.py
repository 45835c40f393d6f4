import re
import subprocess

import numpy as np

from support import BIN, ROOT, TOOLS, make_experiment
from support.checkpoint_writers import write_safetensors
from ternary_gemv.base.shapes import Shape
from ternary_gemv.verify.chain import run_chain
from ternary_gemv.weights.seeded import ternary_matrix

WIDTH, VALUES, INNER, HEAD_SIZE = 512, 256, 300, 128
SHAPES = [
    {"self_attn.q": (WIDTH, WIDTH), "self_attn.k": (VALUES, WIDTH), "self_attn.v": (VALUES, WIDTH)},
    {"self_attn.o": (WIDTH, WIDTH)},
    {"mlp.gate": (INNER, WIDTH), "mlp.up": (INNER, WIDTH)},
    {"mlp.down": (WIDTH, INNER)},
]


def test_the_documented_program_runs_a_layer_from_packs_output(tmp_path):
    folder = make_experiment(tmp_path, kernels=["sve_dot_base3"])
    seeds = iter(range(1, 8))
    products = [
        {
            name: (ternary_matrix(Shape(*shape), seed := next(seeds)), seed / 64)
            for name, shape in own.items()
        }
        for own in SHAPES
    ]
    tensors = {
        f"model.layers.0.{name}_proj.weight": np.float32(scale) * matrix
        for own in products
        for name, (matrix, scale) in own.items()
    }
    write_safetensors(folder / "MODEL", tensors)

    page = (ROOT / "docs/library.md").read_text()
    program = re.search(r"```c\n(.*?)```", page, re.DOTALL)[1]
    assert len(program.splitlines()) < 60
    (folder / "layer.c").write_text(program)
    (folder / "run").write_text(f'#!/bin/sh\nPATH="{BIN}:$PATH" exec "$@"\n')
    (folder / "run").chmod(0o755)
    script = re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1]
    script = script.replace("aarch64-linux-gnu-gcc", f"{TOOLS['gcc'].path} -Wall -Werror").replace(
        "qemu-aarch64", str(TOOLS["qemu"].path)
    )
    done = subprocess.run(["sh", "-ec", script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    start = np.concatenate([np.arange(WIDTH) % 7 - 3, np.ones(3 * WIDTH + INNER)]).astype(
        np.float32
    )
    wanted = run_chain([list(own.values()) for own in products], start, 1, HEAD_SIZE)[1]
    printed = np.array(done.stdout.splitlines()[-WIDTH:], float)
    assert np.abs(printed - wanted).max() < 1e-5 * np.abs(wanted).max()
