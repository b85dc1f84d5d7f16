"""Turn a Hugging Face checkpoint into a 4-bit GGUF file for llama.cpp, without PyTorch."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from hyperagents.models.embedded.weights import Weights

# By the checkpoint's `model_type`: llama.cpp's architecture, and its name for how that family splits text into words.
FAMILIES = {
    "smollm3": (gguf.MODEL_ARCH.SMOLLM3, "smaug-bpe"),
    "granite": (gguf.MODEL_ARCH.GRANITE, "refact"),
}
# Two changes to SmolLM3's chat template. With today's date in each prompt, scores would change overnight. And it leaves
# past tool calls out, from which llama.cpp concludes that the model can make none.
_TEMPLATE_CHANGES = {
    r"""{{- "Today Date: " ~ today ~ "\n" -}}""": "",
    r"""{{- content.lstrip("\n") + "<|im_end|>\n" -}}""": r"""{{- content.lstrip("\n") -}}
        {%- for call in message.tool_calls or [] -%}
            {{- '<tool_call>\n{"name": "' + call.function.name + '", "arguments": ' -}}
            {{- call.function.arguments | tojson -}}{{- "}\n</tool_call>" -}}
        {%- endfor -%}
        {{- "<|im_end|>\n" -}}""",
}


def convert(source: Path, destination: Path) -> None:
    """Write the checkpoint in the folder `source` to the file `destination`."""
    config = json.loads((source / "config.json").read_bytes())
    architecture, word_splitter = FAMILIES[config["model_type"]]
    writer = gguf.GGUFWriter(destination, gguf.MODEL_ARCH_NAMES[architecture])
    _add_sizes(writer, config)
    _add_tokenizer(writer, source, config, word_splitter)
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    for name, tensor in _tensors(source, config):
        stored_name = names.get_name(name, try_suffixes=(".weight",))
        assert stored_name
        if tensor.ndim == 1:
            writer.add_tensor(stored_name, tensor)
            continue
        # Errors in the vocabulary's matrix go straight into the choice of the next token, so it keeps 8 bits.
        is_vocabulary = len(tensor) == config["vocab_size"]
        kind = gguf.GGMLQuantizationType.Q8_0 if is_vocabulary else gguf.GGMLQuantizationType.Q4_0
        writer.add_tensor(stored_name, gguf.quantize(tensor, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _tensors(source: Path, config: dict[str, Any]) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """Each tensor with its name, in the layout that llama.cpp needs."""
    for file in sorted(source.glob("model*.safetensors")):
        weights = Weights(file)
        for name in weights.names:
            tensor = weights[name]
            if name.endswith("q_proj.weight"):
                tensor = _interleaved(tensor, config["num_attention_heads"])
            elif name.endswith("k_proj.weight"):
                tensor = _interleaved(tensor, config["num_key_value_heads"])
            yield name, tensor


def _interleaved(matrix: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """The matrix with the two halves of each head's rows interleaved.

    llama.cpp rotates neighbouring rows of a head together. The checkpoint pairs each with one half a head away.
    """
    return matrix.reshape(heads, 2, -1, matrix.shape[1]).swapaxes(1, 2).reshape(matrix.shape)


def _add_sizes(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    if config["model_type"] == "granite":
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])


def _add_tokenizer(writer: gguf.GGUFWriter, source: Path, config: dict[str, Any], word_splitter: str) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    tokens = [f"[PAD{number}]" for number in range(config["vocab_size"])]
    kinds = [gguf.TokenType.UNUSED] * len(tokens)
    for text, number in tokenizer["model"]["vocab"].items():
        tokens[number] = text
        kinds[number] = gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]] = added["content"]
        kinds[added["id"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(word_splitter)
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    special = gguf.SpecialVocab(source, load_merges=True)
    special.add_special_token["bos"] = False
    for old, new in _TEMPLATE_CHANGES.items():
        special.chat_template = str(special.chat_template).replace(old, new)
    special.add_to_gguf(writer, quiet=True)
