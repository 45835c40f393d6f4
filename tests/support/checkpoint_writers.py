"""Checkpoints for tests, from the safetensors and gguf packages and the formats' index formulas.

Nothing here uses ternary_gemv. `WRITERS[format](folder, {name: trits}, scale)` returns the path.
"""

import json
from functools import partial

import gguf
import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

Type = gguf.GGMLQuantizationType
I2_S = 36
NAME = "model.layers.0.mlp.down_proj.weight"


def random_trits(rows, cols, seed=0):
    return np.random.default_rng(seed).integers(-1, 2, (rows, cols), np.int8)


def bitnet_config(linear_class="bitlinear", mode="offline", **sizes):
    settings = {"quant_method": "bitnet", "linear_class": linear_class, "quantization_mode": mode}
    return {"quantization_config": settings, **sizes}


def write_safetensors(folder, tensors, config=None, shards=1):
    folder.mkdir(parents=True, exist_ok=True)
    homes = {
        name: f"model-{number % shards + 1:05}-of-{shards:05}.safetensors"
        if shards > 1
        else "model.safetensors"
        for number, name in enumerate(tensors)
    }
    for file in set(homes.values()):
        save_file({name: tensors[name] for name in tensors if homes[name] == file}, folder / file)
    if shards > 1:
        (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))
    if config is not None:
        (folder / "config.json").write_text(json.dumps(config))
    return folder


def huggingface_bytes(trits):
    byte_rows = -(-len(trits) // 4)
    packed = np.zeros((byte_rows, trits.shape[1]), np.uint8)
    for n, row in enumerate(trits):
        packed[n % byte_rows] |= (row + 1).astype(np.uint8) << 2 * (n // byte_rows)
    return packed


def write_packed_huggingface(folder, matrices, scale, linear_class="bitlinear", shards=1, **sizes):
    stored = np.array([1 / scale if linear_class == "bitlinear" else scale], ml_dtypes.bfloat16)
    tensors = {}
    for name, trits in matrices.items():
        tensors |= {name: huggingface_bytes(trits), f"{name}_scale": stored}
    return write_safetensors(folder, tensors, bitnet_config(linear_class, **sizes), shards)


def write_scaled_floats(folder, matrices, scale, dtype):
    return write_safetensors(folder, {n: (t * scale).astype(dtype) for n, t in matrices.items()})


def i2s_bytes(trits, scale, block=128):
    i, run = np.arange(trits.size), block // 4
    data = np.zeros(trits.size // 4, np.uint8)
    shifted = (trits.ravel() + 1).astype(np.uint8) << (6 - 2 * (i % block // run)).astype(np.uint8)
    np.bitwise_or.at(data, run * (i // block) + i % run, shifted)
    return np.frombuffer(data.tobytes() + np.float32(scale).tobytes() + b"\xaa" * 28, np.uint8)


def gguf_tensor(values, kind):
    return gguf.quantize(values.astype(np.float32), kind), values.shape, kind


def _with_halves(codes, scales, first=True):
    halves = scales.astype("<f2").reshape(-1, 1).view(np.uint8)
    return np.hstack([halves, codes] if first else [codes, halves]).astype(np.uint8).ravel()


def q2_bytes(trits, scales):
    """Q2_0 and PQ2_0; `scales` gives the size of a block."""
    codes = (trits + 1).astype(np.uint8).reshape(scales.size, -1, 4)
    return _with_halves(sum(codes[:, :, n] << 2 * n for n in range(4)), scales)


def q1_bytes(signs, scales):
    return _with_halves(np.packbits(signs.reshape(-1, 128) > 0, axis=1, bitorder="little"), scales)


def ptq1_bytes(trits, scales):
    values = np.zeros((scales.size, 26), np.int64)
    for j, codes in enumerate(trits.reshape(-1, 128).T.astype(np.int64) + 1):
        first, start, run = (0, 0, 16) if j < 80 else (16, 80, 8) if j < 120 else (24, 120, 2)
        values[:, first + (j - start) % run] += codes * 3 ** (4 - (j - start) // run)
    return _with_halves(-(-values * 256 // 243), scales, first=False)


def mlx_words(trits):
    codes = (trits + 1).astype(np.uint32).reshape(*trits.shape[:-1], -1, 16)
    return (codes << np.arange(0, 32, 2, dtype=np.uint32)).sum(axis=-1, dtype=np.uint32)


def write_gguf(
    path, tensors, tensors_per_file=0, vocabulary=("a", "bc"), architecture="bitnet-b1.58", keys=()
):
    """`tensors` maps each name to its bytes, its shape and its type id. Returns the first file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = gguf.GGUFWriter(path, architecture, split_max_tensors=tensors_per_file)
    for key, value in dict(keys).items():
        writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    writer.add_token_list(list(vocabulary))
    writer.add_token_merges(list(vocabulary) * 2)
    writer.add_token_types([1] * len(vocabulary))
    for name, (data, shape, kind) in tensors.items():
        # Given int8, the writer takes the shape and the type id on trust.
        writer.add_tensor(name, data.view(np.int8), raw_shape=shape, raw_dtype=kind)
    first = writer.format_shard_names(path)[0]
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return first


def write_ternary_gguf(folder, matrices, scale, kind, i2s_block=128, **options):
    tensors = {
        name: (i2s_bytes(trits, scale, i2s_block), trits.shape, kind)
        if kind == I2_S
        else gguf_tensor(trits * scale, kind)
        for name, trits in matrices.items()
    }
    return write_gguf(folder / "model.gguf", tensors, **options)


WRITERS = {
    "bitlinear": write_packed_huggingface,
    "autobitlinear": partial(write_packed_huggingface, linear_class="autobitlinear"),
    "sharded": partial(write_packed_huggingface, shards=2),
    "float16": partial(write_scaled_floats, dtype=np.float16),
    "bfloat16": partial(write_scaled_floats, dtype=ml_dtypes.bfloat16),
    "float32": partial(write_scaled_floats, dtype=np.float32),
    "tq1_0": partial(write_ternary_gguf, kind=Type.TQ1_0),
    "tq2_0": partial(write_ternary_gguf, kind=Type.TQ2_0),
    "i2_s": partial(write_ternary_gguf, kind=I2_S),
    "gguf_bf16": partial(write_ternary_gguf, kind=Type.BF16),
    "gguf_split": partial(write_ternary_gguf, kind=Type.TQ2_0, tensors_per_file=1),
}
