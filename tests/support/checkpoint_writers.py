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


def write_gguf(path, tensors, tensors_per_file=0, vocabulary=("a", "bc")):
    """`tensors` maps each name to its bytes, its shape and its type id. Returns the first file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = gguf.GGUFWriter(path, "bitnet-b1.58", split_max_tensors=tensors_per_file)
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
