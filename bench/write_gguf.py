"""A Llama from the Hugging Face hub as llama.cpp reads it. Its package has no converter."""

import json
from pathlib import Path

import gguf
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file


def add_tokenizer(writer: gguf.GGUFWriter, repository: str) -> None:
    whole = json.loads(Path(hf_hub_download(repository, "tokenizer.json")).read_bytes())
    vocabulary = whole["model"]["vocab"]
    words = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in whole["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(words)
    writer.add_token_types([kinds.CONTROL if word in special else kinds.NORMAL for word in words])
    writer.add_token_merges(
        [m if isinstance(m, str) else " ".join(m) for m in whole["model"]["merges"]]
    )
    writer.add_add_bos_token(False)


def write_gguf(repository: str, path: Path) -> None:
    config = json.loads(Path(hf_hub_download(repository, "config.json")).read_bytes())
    depth = config["hidden_size"] // config["num_attention_heads"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    add_tokenizer(writer, repository)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(hf_hub_download(repository, "model.safetensors")).items():
        weights = tensor.float().numpy()
        if "q_proj" in name or "k_proj" in name:
            # Its rotary embedding turns neighbours, where transformers' turns the halves of a head.
            halves = weights.reshape(-1, 2, depth // 2, weights.shape[1])
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
