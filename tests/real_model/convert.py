"""Writes a SmolLM3 model from Hugging Face as GGUF: convert.py REPOSITORY FILE.

It runs in an environment of its own, with gguf and huggingface_hub. llama.cpp's converter would
need PyTorch.
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download


def describe(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def add_tokenizer(writer, tokenizer):
    ids, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens, kinds = sorted(ids, key=ids.get), [gguf.TokenType.NORMAL] * len(ids)
    for token in sorted(tokenizer["added_tokens"], key=lambda token: token["id"]):
        if token["id"] != len(tokens):
            sys.exit(f"the added token {token['content']} does not extend the vocabulary")
        tokens.append(token["content"])
        # A server hides control tokens, and <tool_call> must reach its parser.
        kinds.append(gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smaug-bpe")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges([" ".join(pair) if isinstance(pair, list) else pair for pair in merges])


def tensors(path):
    """Each tensor of a safetensors file, as 16-bit words: numpy has no bfloat16."""
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data = np.memmap(path, np.uint8, "r", offset=file.tell())
    for name, entry in header.items():
        if name != "__metadata__":
            if entry["dtype"] != "BF16":
                sys.exit(f"{name} is {entry['dtype']}, and only BF16 is converted")
            words = np.asarray(data[slice(*entry["data_offsets"])]).view(np.uint16)
            yield name, words.reshape(entry["shape"])


def add_weights(writer, config, path):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.SMOLLM3, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, words in tensors(path):
        target = names.get_name(name, try_suffixes=(".weight",))
        if heads := rotated.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring rows, where transformers pairs a head's two halves.
            words = words.reshape(heads, 2, -1, words.shape[1]).swapaxes(1, 2).reshape(words.shape)
        if words.ndim == 1:  # Norms must be float32.
            writer.add_tensor(target, (words.astype(np.uint32) << 16).view(np.float32))
        else:
            bfloat = gguf.GGMLQuantizationType.BF16
            writer.add_tensor(target, words.view(np.uint8), raw_dtype=bfloat)


def main(repository, target):
    def download(name):
        return Path(hf_hub_download(repository, name))

    config = json.loads(download("config.json").read_bytes())
    index = json.loads(download("model.safetensors.index.json").read_bytes())
    writer = gguf.GGUFWriter(target, "smollm3")
    describe(writer, config)
    add_tokenizer(writer, json.loads(download("tokenizer.json").read_bytes()))
    for name in sorted(set(index["weight_map"].values())):
        add_weights(writer, config, download(name))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
