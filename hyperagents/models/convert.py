"""Turn a Llama-architecture checkpoint into a CTranslate2 int8 model, without PyTorch."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np
from ctranslate2.specs import common_spec, transformer_spec
from numpy.typing import NDArray

from hyperagents.errors import InputError


class _Weights:
    """A bfloat16 safetensors file. NumPy has no such type, so the safetensors library cannot load it for us."""

    def __init__(self, path: Path) -> None:
        self._path = path
        raw = np.memmap(path, dtype=np.uint8, mode="r")
        header_end = 8 + int.from_bytes(raw[:8].tobytes(), "little")
        self.index = json.loads(raw[8:header_end].tobytes())
        self._data = raw[header_end:]

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        entry = self.index[f"{name}.weight"]
        if entry["dtype"] != "BF16":
            raise InputError(f"{self._path}: the embedded model needs bfloat16 weights, not {entry['dtype']}")
        start, end = entry["data_offsets"]
        halves = np.asarray(self._data[start:end]).view("<u2")
        return (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


def convert(source: Path, vocabulary: list[str], destination: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    if config.get("model_type") != "llama" or config.get("rope_scaling"):
        raise InputError(f"{source}: the embedded model must be of the SmolLM2 family")
    weights = _Weights(source / "model.safetensors")
    spec = transformer_spec.TransformerDecoderModelSpec.from_config(
        config["num_hidden_layers"],
        config["num_attention_heads"],
        num_heads_kv=config["num_key_value_heads"],
        activation=common_spec.Activation.SWISH,
        ffn_glu=True,
        rms_norm=True,
        rotary_dim=0,
        rotary_interleave=False,
        rotary_base=config["rope_theta"],
    )
    decoder = spec.decoder
    decoder.scale_embeddings = False
    decoder.embeddings.weight = weights["model.embed_tokens"]
    decoder.projection.weight = weights["lm_head" if "lm_head.weight" in weights.index else "model.embed_tokens"]
    decoder.layer_norm.gamma = weights["model.norm"]
    for number, layer in enumerate(decoder.layer):
        at = f"model.layers.{number}"
        attention, feed_forward = layer.self_attention, layer.ffn
        attention.layer_norm.gamma = weights[f"{at}.input_layernorm"]
        attention.linear[0].weight = np.concatenate([weights[f"{at}.self_attn.{part}_proj"] for part in "qkv"])
        attention.linear[1].weight = weights[f"{at}.self_attn.o_proj"]
        feed_forward.layer_norm.gamma = weights[f"{at}.post_attention_layernorm"]
        feed_forward.linear_0.weight = weights[f"{at}.mlp.gate_proj"]
        feed_forward.linear_0_noact.weight = weights[f"{at}.mlp.up_proj"]
        feed_forward.linear_1.weight = weights[f"{at}.mlp.down_proj"]
    spec.register_vocabulary(vocabulary)
    spec.config.bos_token = vocabulary[config["bos_token_id"]]
    spec.config.eos_token = vocabulary[config["eos_token_id"]]
    spec.config.unk_token = vocabulary[0]
    spec.config.layer_norm_epsilon = config["rms_norm_eps"]
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(destination))
