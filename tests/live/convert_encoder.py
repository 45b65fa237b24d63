"""Turns a BERT-style sentence model into a GGUF file: `python convert_encoder.py CHECKPOINT_FOLDER OUTPUT`."""

import base64
import json
import struct
import sys
from pathlib import Path

import gguf
import numpy as np


def describe_tokenizer(writer, tokenizer):
    model = tokenizer["model"]
    special = {token["id"] for token in tokenizer["added_tokens"] if token["special"]}
    if isinstance(model["vocab"], list):  # SentencePiece's unigrams.
        tokens, scores = map(list, zip(*model["vocab"], strict=True))
        writer.add_tokenizer_model("t5")
        writer.add_token_scores(scores)
        writer.add_add_space_prefix(True)
        writer.add_remove_extra_whitespaces(True)
        writer.add_precompiled_charsmap(base64.b64decode(tokenizer["normalizer"]["precompiled_charsmap"]))
        marks = ("<s>", "</s>", "<unk>", "<pad>")
    else:  # Word pieces. llama.cpp marks those that begin a word, not those that go on with one.
        pieces = sorted(model["vocab"], key=model["vocab"].get)
        tokens = [
            each if each[0] + each[-1] == "[]" else each[2:] if each[:2] == "##" else f"▁{each}" for each in pieces
        ]
        writer.add_tokenizer_model("bert")
        marks = ("[CLS]", "[SEP]", "[UNK]", "[PAD]")
    first, last, unknown, padding = map(tokens.index, marks)
    kinds = dict.fromkeys(special, gguf.TokenType.CONTROL) | {unknown: gguf.TokenType.UNKNOWN}
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.get(number, gguf.TokenType.NORMAL) for number in range(len(tokens))])
    writer.add_bos_token_id(first)
    writer.add_eos_token_id(last)
    writer.add_sep_token_id(last)
    writer.add_unk_token_id(unknown)
    writer.add_pad_token_id(padding)
    writer.add_add_bos_token(True)
    writer.add_add_eos_token(True)
    return len(tokens)


def tensors(path):
    data = np.memmap(path, np.uint8, "r")
    (header_size,) = struct.unpack_from("<Q", data)
    for name, layout in json.loads(bytes(data[8 : 8 + header_size])).items():
        if layout.get("dtype") == "F32" and not name.startswith("pooler."):
            start, end = (8 + header_size + offset for offset in layout["data_offsets"])
            yield name, data[start:end].view(np.float32).reshape(layout["shape"])


def convert(folder, output):
    config = json.loads((folder / "config.json").read_text())
    writer = gguf.GGUFWriter(output, "bert")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    writer.add_token_type_count(config["type_vocab_size"])
    tokens = describe_tokenizer(writer, json.loads((folder / "tokenizer.json").read_text()))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    for name, weights in tensors(folder / "model.safetensors"):
        target = names.get_name(name, try_suffixes=[".weight", ".bias"])
        writer.add_tensor(target, np.array(weights[:tokens] if "word_embeddings" in name else weights))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(Path(sys.argv[1]), sys.argv[2])
