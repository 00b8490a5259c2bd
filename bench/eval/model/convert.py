"""Downloads a SmolLM2 model by name and writes it as an unquantized GGUF file.

Usage: convert.py NAME OUTPUT
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
import safetensors
from huggingface_hub import snapshot_download
from numpy.typing import NDArray


def add_shape(writer: gguf.GGUFWriter, folder: Path) -> tuple[int, int]:
    """Records the network's dimensions. Returns the number of layers and the size of an attention head."""
    config = json.loads((folder / "config.json").read_text())
    if config["model_type"] != "llama":
        sys.exit(f"only llama models can be converted, and this is {config['model_type']}")
    head_size = config["hidden_size"] // config["num_attention_heads"]
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(head_size)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    return config["num_hidden_layers"], head_size


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    ids: dict[str, int] = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.__getitem__)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_add_bos_token(False)


def from_bfloat16(data: bytes, shape: list[int]) -> NDArray[np.float32]:
    """NumPy has no bfloat16, but one is the upper half of a float32."""
    halves = np.frombuffer(data, dtype=np.uint16).astype(np.uint32)
    return (halves << 16).view(np.float32).reshape(shape)


def interleave(weights: NDArray[np.float32], head_size: int) -> NDArray[np.float32]:
    """Reorders each head's rows: Transformers rotates a head's two halves together, and llama.cpp neighbouring rows."""
    halves = weights.reshape(-1, 2, head_size // 2, weights.shape[1])
    return halves.swapaxes(1, 2).reshape(weights.shape)


def add_weights(writer: gguf.GGUFWriter, folder: Path, layers: int, head_size: int) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    data = (folder / "model.safetensors").read_bytes()
    tensors = dict(safetensors.deserialize(data))  # type: ignore[no-untyped-call]
    for name in sorted(tensors):
        tensor = tensors.pop(name)
        gguf_name = names.get_name(name, try_suffixes=[".weight"])
        if gguf_name is None or tensor["dtype"] != "BF16":
            sys.exit(f"cannot convert the {tensor['dtype']} tensor {name}")
        weights = from_bfloat16(tensor["data"], tensor["shape"])
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            weights = interleave(weights, head_size)
        # llama.cpp needs the norms, which are the only vectors, in full precision.
        writer.add_tensor(gguf_name, weights if weights.ndim == 1 else weights.astype(np.float16))


def main(name: str, output: str) -> None:
    folder = Path(snapshot_download(name, allow_patterns=["config.json", "tokenizer.json", "model.safetensors"]))
    writer = gguf.GGUFWriter(output, "llama")
    writer.add_name(name)
    layers, head_size = add_shape(writer, folder)
    add_tokenizer(writer, folder)
    add_weights(writer, folder, layers, head_size)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2])
