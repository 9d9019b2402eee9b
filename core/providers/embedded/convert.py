"""Writes the demonstration model, published as bfloat16 safetensors, as an 8-bit GGUF file."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

_Q8 = gguf.GGMLQuantizationType.Q8_0


def convert(config_file: Path, tokenizer_file: Path, tensors_file: Path, target: Path) -> None:
    config = json.loads(config_file.read_bytes())
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        writer = gguf.GGUFWriter(partial := Path(folder, target.name), "llama")
        _describe(writer, config)
        _add_tokenizer(writer, json.loads(tokenizer_file.read_bytes()), config)
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
        heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
        for name, values in _tensors(tensors_file):
            if count := heads.get(name.split(".")[-2]):  # llama.cpp interleaves the halves that are rotated together.
                values = values.reshape(count, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
            renamed = str(names.get_name(name, try_suffixes=(".weight",)))
            if values.ndim == 1:
                writer.add_tensor(renamed, values)
            else:
                writer.add_tensor(renamed, gguf.quantize(values, _Q8), raw_dtype=_Q8)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        partial.replace(target)


def _describe(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_tokenizer(writer: gguf.GGUFWriter, tokenizer: dict[str, Any], config: dict[str, Any]) -> None:
    numbers, special = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(numbers, key=numbers.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    # The model's own template leaves the tools out.
    writer.add_chat_template(Path(__file__).with_name("template.jinja").read_text(encoding="utf-8"))


def _tensors(path: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """numpy has no bfloat16, so the safetensors library can't load these into it. Each is the top half of a float32."""
    raw = np.memmap(path, mode="r")
    start = 8 + int.from_bytes(raw[:8].tobytes(), "little")
    for name, entry in json.loads(raw[8:start].tobytes()).items():
        if name != "__metadata__":
            begin, end = entry["data_offsets"]
            halves = np.asarray(raw[start + begin : start + end]).view("<u2")
            yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])
