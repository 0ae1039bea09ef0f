"""Usage: convert.py MODEL_ID OUTPUT_PATH

Downloads a SmolLM2 checkpoint from Hugging Face and writes it as a bfloat16 GGUF file.
llama.cpp's own converter is not part of its binary packages, and requires PyTorch.
"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 (registers the bfloat16 dtype with NumPy)
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open

model_id, output_path = sys.argv[1:]


def read_json(file_name):
    return json.loads(Path(hf_hub_download(model_id, file_name)).read_text())


def interleave_rotary_rows(weights, head_count):
    """Transformers stores the two halves of each rotary pair apart; llama.cpp expects them adjacent."""
    return weights.reshape(head_count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


config = read_json("config.json")
writer = gguf.GGUFWriter(output_path, "llama")
writer.add_block_count(config["num_hidden_layers"])
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_head_count(config["num_attention_heads"])
writer.add_head_count_kv(config["num_key_value_heads"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
writer.add_rope_freq_base(config["rope_theta"])

tokenizer = read_json("tokenizer.json")
vocabulary = tokenizer["model"]["vocab"]
tokens = sorted(vocabulary, key=vocabulary.get)
control_tokens = {token["content"] for token in tokenizer["added_tokens"]}
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smollm")
writer.add_token_list(tokens)
writer.add_token_types([gguf.TokenType.CONTROL if token in control_tokens else gguf.TokenType.NORMAL for token in tokens])
writer.add_token_merges(tokenizer["model"]["merges"])
writer.add_bos_token_id(config["bos_token_id"])
writer.add_eos_token_id(config["eos_token_id"])
writer.add_add_bos_token(False)

tensor_names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
with safe_open(hf_hub_download(model_id, "model.safetensors"), "numpy") as checkpoint:
    for source_name in checkpoint.keys():
        weights = checkpoint.get_tensor(source_name)
        name = tensor_names.get_name(source_name, try_suffixes=[".weight"])
        if name.endswith("attn_q.weight"):
            weights = interleave_rotary_rows(weights, config["num_attention_heads"])
        if name.endswith("attn_k.weight"):
            weights = interleave_rotary_rows(weights, config["num_key_value_heads"])
        if weights.ndim == 1:
            writer.add_tensor(name, weights.astype(np.float32))
        else:
            writer.add_tensor(name, weights.view(np.uint8), raw_dtype=gguf.GGMLQuantizationType.BF16)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
