import json
import subprocess
import sys
from pathlib import Path

import pytest

from support import require
from support.checkpoint_writers import NAME, WRITERS, random_trits
from ternary_gemv.base.errors import UserError
from ternary_gemv.cli.inspect import inspect
from ternary_gemv.cli.pack import pack
from ternary_gemv.weights.packed import read_packed

TRITS = random_trits(8, 256)


def packed_by_name(folder):
    index = json.loads((folder / "index.json").read_text())
    return {name: read_packed(folder / entry["file"]) for name, entry in index["tensors"].items()}


def test_a_trained_model(tmp_path, capsys):
    try:
        from huggingface_hub import snapshot_download

        files = ["config.json", "model.safetensors"]
        model = Path(snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=files))
    except Exception as error:
        require(False, f"cannot download SmolLM2: {error}")
    with pytest.raises(UserError, match="ternarise"):
        inspect(model, quick=True)
    inspect(model, quick=True, ternarise=True)
    pack(model, kernel="scalar", output=tmp_path, ternarise=True)
    out = capsys.readouterr().out
    assert "30, each qkv 960x576, o 576x576, gate_up 3072x576, down 576x1536" in out
    assert "210 tensors: ternarised by absmean" in out
    assert packed_by_name(tmp_path)[NAME].shape == (576, 1536)


@pytest.mark.parametrize("form", ["bitlinear", "gguf_bf16"])
def test_a_fresh_process_reads_bfloat16(tmp_path, form):
    model = WRITERS[form](tmp_path, {NAME: TRITS}, 0.125)
    command = [Path(sys.executable).with_name("ternary-gemv"), "inspect", model]
    assert " 0.125 " in subprocess.check_output(command, text=True)
