import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import checkpoint_writers as w
from support.checkpoint_writers import NAME, WRITERS, Type, random_trits
from ternary_gemv.base.errors import UserError
from ternary_gemv.weights.checkpoints import open_checkpoint

TRITS = random_trits(4, 256)
MATRICES = {NAME: TRITS, "b.weight": TRITS}
ROW_SCALED = TRITS * np.float32([[1], [2], [3], [4]])
PACKED = {NAME: w.huggingface_bytes(TRITS), NAME + "_scale": np.float32([2])}
LATENT = np.random.default_rng(0).standard_normal(TRITS.shape, np.float32)
MLX = {NAME: w.mlx_words(TRITS), NAME[:-6] + "scales": np.ones((4, 2), np.float16)}
MLX[NAME[:-6] + "biases"] = -np.ones((4, 2), np.float16)
MLX_CONFIG = {"quantization": {"bits": 2, "group_size": 128}}


def load_all(path):
    checkpoint = open_checkpoint(path)
    return {name: (shape, checkpoint.load(name)) for name, shape in checkpoint.tensors.items()}


@pytest.mark.parametrize(
    ("tensors", "config", "cause"),
    [
        (
            {NAME: np.float32(TRITS), NAME + "_scale_inv": np.float32([4])},
            {},
            "scale_inv may scale",
        ),
        ({NAME: np.float32([0, 0.5, -0.3])[TRITS]}, {}, "not ternary"),
        (PACKED, None, "multiplies or divides"),
        (PACKED, {}, "multiplies or divides"),
        (PACKED, w.bitnet_config("other"), "linear_class is 'other'"),
        (PACKED, {"quantization_config": {"quant_method": "gptq"}}, "gptq"),
        ({NAME: PACKED[NAME]}, w.bitnet_config(), "weight_scale"),
        (PACKED | {NAME: np.uint8([[0, 12]])}, w.bitnet_config(), "row 1, column 1 has the code 3"),
        (PACKED | {NAME + "_scale": np.float32([1, 2])}, w.bitnet_config(), "scales do not fit"),
        (PACKED | {NAME + "_scale": np.float32([0])}, w.bitnet_config(), "scale is 0"),
        ({NAME: np.float32(TRITS), NAME[:-6] + "step": np.float32([4])}, {}, "step may scale"),
        ({NAME: LATENT, NAME + "_clip_val": np.float32([4])}, None, "weight_clip_val"),
        ({NAME: LATENT}, None, "ternarise"),
        ({NAME: np.float32(TRITS) + 0.1}, None, "not ternary"),
        ({NAME: TRITS * np.arange(1, 9, dtype="f4").repeat(32)}, None, "each 64 columns"),
        (MLX | {NAME[:-6] + "biases": np.float16([[-1, -2]] * 4)}, MLX_CONFIG, "not minus"),
        (MLX, None, "group_size"),
        (MLX, {"quantization": {"bits": 4, "group_size": 128}}, "4 bits"),
        ({NAME: ROW_SCALED.T.copy()}, None, "not ternary"),
        ({NAME: np.float16([[1, np.nan]])}, {"model_type": "bitnet"}, "column 1 is nan"),
        ({NAME: np.int32([[1]])}, None, "I32"),
    ],
)
def test_safetensors_that_would_need_a_guess(tmp_path, tensors, config, cause):
    with pytest.raises(UserError, match=cause):
        load_all(w.write_safetensors(tmp_path, tensors, config))


@pytest.mark.parametrize(
    ("tensor", "cause"),
    [
        ((TRITS, TRITS.shape, 42), "TL2"),
        (w.gguf_tensor(TRITS, Type.Q8_0), "Q8_0"),
        ((TRITS, TRITS.shape, 38), "TL1"),
        ((TRITS, TRITS.shape, 39), "TL2"),
        ((TRITS, TRITS.shape, 999), "999 is unknown"),
        ((TRITS, (1 << 20, 1 << 20), Type.TQ2_0), "truncated"),
    ],
)
def test_gguf_that_would_need_a_guess(tmp_path, tensor, cause):
    with pytest.raises(UserError, match=cause):
        load_all(w.write_gguf(tmp_path / "a.gguf", {NAME: tensor}))


@pytest.mark.parametrize("form", ["sharded", "gguf_split"])
def test_unfinished_downloads(tmp_path, form):
    path = WRITERS[form](tmp_path, MATRICES, 1)
    (shard,) = tmp_path.glob("*00002-of*")
    shard.write_bytes(shard.read_bytes()[:-40])
    with pytest.raises(UserError, match="truncated"):
        open_checkpoint(path)
    shard.write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(UserError, match="Git LFS pointer"):
        open_checkpoint(path)
    shard.unlink()
    with pytest.raises(UserError, match="missing"):
        open_checkpoint(path)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", ["sharded", "bfloat16", "tq1_0", "i2_s", "gguf_split"])
@settings(max_examples=150)
@given(random=st.randoms(use_true_random=True))
def test_damage_ends_in_a_result_or_a_refusal(tmp_path, form, random):
    path = WRITERS[form](tmp_path, MATRICES, 0.5)
    file = random.choice(sorted(tmp_path.iterdir()))
    content = bytearray(file.read_bytes())
    place = random.randrange(min(len(content), random.choice([400, 10_000])))
    patch = random.choice([random.randbytes(1), b"9", b"\xff" * 8, bytes(8), None])
    content[place : place + len(patch or content)] = patch or b""
    file.write_bytes(content)
    try:
        tensors = load_all(path)
    except UserError as error:
        assert "model" in str(error) or tmp_path.name in str(error)
        return
    for shape, tensor in tensors.values():
        assert tensor.weights.shape == shape
        assert np.isin(tensor.weights, (-1, 0, 1)).all()
        assert np.isfinite(tensor.scale)
