"""Checkpoints as people publish them, from the file to y."""

import json

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import block_diag, hadamard

import ternary_gemv
from support import checkpoint_writers as w
from support.checkpoint_writers import NAME, Type, random_trits
from ternary_gemv.base.errors import UserError
from ternary_gemv.cli.pack import pack
from ternary_gemv.weights.tensor import Tensor

MODULE = NAME.removesuffix("weight")
TRITS = random_trits(32, 512)
MLX = {"quantization": {"bits": 2, "group_size": 128}}
GROUPED = "sve_dot_grouped"


def scales_for(group, dtype=np.float16):
    return np.random.default_rng(group).uniform(0.01, 0.04, (32, 512 // group)).astype(dtype)


def real(scales, trits=TRITS):
    return trits * scales.astype(np.float64).repeat(trits.shape[1] // scales.shape[1], axis=1)


def integers(cols):
    """With a 127 in every 32 columns, no quantiser changes them."""
    x = np.random.default_rng(0).integers(-127, 128, cols).astype(np.float32)
    x[::32] = 127
    return x


def assert_product(path, wanted, kernel=GROUPED, name=NAME, tolerance=2e-6, **options):
    tensor, x = ternary_gemv.open_checkpoint(path).load(name), integers(wanted.shape[1])
    file = path.with_name("w.tgv")
    ternary_gemv.write_packed(file, ternary_gemv.pack(tensor, kernel))
    y = ternary_gemv.apply(ternary_gemv.read_packed(file), x, kernel, **options)
    assert np.abs(y - wanted @ x).max() < tolerance * np.abs(wanted @ x).max()
    return tensor


def gguf(folder, data, kind, shape=TRITS.shape, **options):
    return w.write_gguf(folder / "m.gguf", {NAME: (data, shape, kind)}, **options)


S64, S128, S256, ROWS = map(scales_for, (64, 128, 256, 512))
BF16 = scales_for(128, ml_dtypes.bfloat16)
SIGNS = TRITS | 1
FORMATS = {
    "Q2_0": (lambda f: gguf(f, w.q2_bytes(TRITS, S64), 42), S64),
    "older Q2_0": (lambda f: gguf(f, w.q2_bytes(TRITS, S128), 42), S128),
    "Q2_0 of pairs": (lambda f: gguf(f, w.q2_bytes(TRITS, S128.repeat(2, axis=1)), 42), S128),
    "PQ2_0": (lambda f: gguf(f, w.q2_bytes(TRITS, S128), 142), S128),
    "PTQ1_0": (lambda f: gguf(f, w.ptq1_bytes(TRITS, S128), 143), S128),
    "TQ1_0": (lambda f: gguf(f, w.gguf_tensor(real(S256), Type.TQ1_0)[0], Type.TQ1_0), S256),
    "float16": (lambda f: w.write_safetensors(f, {NAME: np.float16(real(S128))}), S128),
    "bfloat16": (lambda f: w.write_safetensors(f, {NAME: real(BF16).astype(BF16.dtype)}), BF16),
    "MLX": (
        lambda f: w.write_safetensors(
            f, {NAME: w.mlx_words(TRITS), MODULE + "scales": S128, MODULE + "biases": -S128}, MLX
        ),
        S128,
    ),
    "TQ2_0 rows": (lambda f: gguf(f, w.gguf_tensor(real(ROWS), Type.TQ2_0)[0], Type.TQ2_0), ROWS),
    "Maple": (
        lambda f: w.write_safetensors(
            f, {NAME: w.mlx_words(TRITS), MODULE + "row_alpha": ROWS[:, 0]}
        ),
        ROWS,
    ),
    "deepgrove": (
        lambda f: w.write_safetensors(f, {NAME: np.float16(TRITS), MODULE + "scales": ROWS[:, 0]}),
        ROWS,
    ),
}


@pytest.mark.parametrize("form", FORMATS)
def test_scales_for_groups_and_rows(tmp_path, form):
    write, scales = FORMATS[form]
    tensor = assert_product(write(tmp_path / "model"), real(scales), threads=2)
    assert tensor.scales.shape == scales.shape


def test_one_bit_weights(tmp_path):
    assert_product(gguf(tmp_path, w.q1_bytes(SIGNS, S128), 41), real(S128, SIGNS))


@pytest.mark.parametrize("kernel", ["scalar", "sve_dot_base3", "dense_fp16"])
def test_row_scales_run_on_any_kernel_and_groups_name_theirs(tmp_path, kernel):
    assert_product(FORMATS["TQ2_0 rows"][0](tmp_path), real(ROWS), kernel, threads=3)
    with pytest.raises(UserError, match=f"groups of 128 .* {GROUPED}"):
        assert_product(FORMATS["PQ2_0"][0](tmp_path), real(S128), kernel)


@pytest.mark.parametrize("scale", [1 / 3, 2.0**-40])
def test_a_scale_is_never_rounded(scale):
    with pytest.raises(UserError, match="would have to be rounded"):
        ternary_gemv.pack(Tensor(TRITS[:1], scales=np.float32([[1, scale]])), GROUPED)


@pytest.mark.parametrize("mode", ["explicit", "identity"])
def test_a_rotation_is_applied_and_recorded(tmp_path, mode):
    trits, signs = random_trits(32, 2048), random_trits(1, 2048)[0] | 1
    keys = {"version": 1, "block_size": 1024, "sign_mode": mode, "weight_names": [NAME]}
    keys |= {"sign_widths": [3, 2048], "sign_values": [1, 1, 1, *signs.tolist()]}

    def write(**changes):
        named = {f"prism.hadamard.{key}": value for key, value in (keys | changes).items()}
        return gguf(tmp_path, w.gguf_tensor(trits, Type.TQ2_0)[0], 35, trits.shape, keys=named)

    rotation = block_diag(*[hadamard(1024) / 32] * 2) * (signs if mode == "explicit" else 1)
    assert_product(write(), trits @ rotation, "scalar", tolerance=1e-5, threads=2)
    assert_product(write(), trits @ rotation, tolerance=0.02)
    pack(write(), kernel=GROUPED, output=tmp_path / "out")
    index = json.loads((tmp_path / "out/index.json").read_text())
    assert index["tensors"][NAME]["rotation_block"] == 1024
    for changes in ({"version": 2}, {"block_size": 1000}, {"sign_widths": [4]}):
        with pytest.raises(UserError, match=r"rotated|sign_widths"):
            ternary_gemv.open_checkpoint(write(**changes))


def test_nothing_ternary_is_left_out_and_the_rest_is_named(tmp_path):
    experts, square = random_trits(16 * 64, 256).reshape(16, 64, 256), random_trits(256, 256)
    tensors = {
        "blk.0.ffn_up_exps.weight": w.gguf_tensor(experts, Type.TQ2_0),
        "output.weight": w.gguf_tensor(square, Type.TQ2_0),
        "blk.0.ffn_down.weight": w.gguf_tensor(random_trits(4, 544), Type.Q4_0),
        "blk.0.ffn_gate_inp.weight": w.gguf_tensor(real(S64) + 1, Type.F32),
    }
    path = w.write_gguf(tmp_path / "m.gguf", tensors)
    pack(path, kernel="scalar", output=tmp_path / "out")
    index = json.loads((tmp_path / "out/index.json").read_text())
    assert sum(each["rows"] * each["cols"] for each in index["tensors"].values()) == 327_680
    assert index["skipped"].keys() == {"blk.0.ffn_down.weight", "blk.0.ffn_gate_inp.weight"}
    assert_product(path, square, "scalar", "output.weight")
    assert_product(path, experts[11], "scalar", "blk.0.ffn_up_exps.weight[11]")


def test_experts_and_an_embedding_in_safetensors(tmp_path):
    experts, alphas = np.stack([TRITS, -TRITS]), np.stack([ROWS[:, 0], ROWS[::-1, 0]])
    tensors = {NAME: w.mlx_words(experts), MODULE + "row_alpha": alphas}
    path = w.write_safetensors(tmp_path / "m", tensors | {"embed.weight": np.float16(real(S128))})
    assert_product(path, real(ROWS[::-1], -TRITS), name=f"{NAME}[1]")
    assert_product(path, real(S128), name="embed.weight")


def test_a_module_that_stays_in_floats_is_skipped_online_too(tmp_path):
    config = w.bitnet_config("autobitlinear", "online")
    config["quantization_config"]["modules_to_not_convert"] = ["down_proj"]
    masters = np.random.default_rng(0).standard_normal((8, 8), np.float32)
    path = w.write_safetensors(tmp_path, {NAME: masters, "up.weight": masters}, config)
    checkpoint = ternary_gemv.open_checkpoint(path)
    assert (list(checkpoint.tensors), list(checkpoint.skipped)) == (["up.weight"], [NAME])


def test_what_else_a_layer_does_is_said_for_that_tensor(tmp_path):
    plain, vector = w.gguf_tensor(TRITS, Type.TQ2_0), w.gguf_tensor(TRITS[:, 0], Type.F32)
    tensors = {f"blk.0.attn_{part}.weight": plain for part in "qv"}
    tensors |= {"blk.0.attn_v.bias": vector, "blk.0.attn_v.norm.weight": vector}
    path = w.write_gguf(tmp_path / "m.gguf", tensors, architecture="granite")
    q, v = (assert_product(path, TRITS, "scalar", f"blk.0.attn_{p}.weight").origin for p in "qv")
    assert ("converter" in q, "bias" in q) == (True, False)
    assert ("converter" in v, "bias" in v, "norm" in v) == (False, True, True)


@pytest.mark.parametrize("kernel", ["sve_dot_base3", "sve_dot_2bit", GROUPED, "sve_fma_blocked"])
@settings(max_examples=4)
@given(
    rows=st.integers(1, 200),
    groups=st.integers(1, 6),
    batch=st.integers(2, 19),
    threads=st.integers(1, 3),
    bits=st.sampled_from([512, 128, 384, 1024]),
)
def test_each_vector_of_a_batch_gets_its_own_bits(kernel, rows, groups, batch, threads, bits):
    random = np.random.default_rng(rows)
    scales = random.uniform(0.1, 1, (rows, groups if kernel == GROUPED else 1)).astype("f2")
    tensor = Tensor(random_trits(rows, 128 * groups), 0.3, scales=scales.astype("f4"))
    x = random.standard_normal((batch, 128 * groups)) * random.uniform(1, 99, (batch, 1))
    ys = ternary_gemv.apply(tensor, x, kernel, threads=threads, vector_bits=bits)
    wanted = 0.3 * x @ tensor.scaled_weights().T
    assert (np.abs(ys - wanted).max(axis=1) < np.abs(x).max(axis=1) * groups**0.5 * 0.04).all()
    for n in (0, batch - 1):
        assert (
            ternary_gemv.apply(tensor, x[n], kernel, vector_bits=bits).tobytes() == ys[n].tobytes()
        )
