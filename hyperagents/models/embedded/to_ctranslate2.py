"""Turn a Llama-architecture checkpoint into a CTranslate2 int8 model, without PyTorch."""

from __future__ import annotations

import json
import shutil
from pathlib import Path

import numpy as np
from ctranslate2.specs import common_spec, transformer_spec

from hyperagents.errors import InputError
from hyperagents.models.embedded.smollm2 import tokenizer_in
from hyperagents.models.embedded.weights import Weights


def convert(source: Path, destination: Path) -> None:
    """Write the checkpoint in the folder `source`, with its tokenizer, to the new folder `destination`."""
    config = json.loads((source / "config.json").read_bytes())
    if config.get("rope_scaling") or not (source / "model.safetensors").exists():
        raise InputError(f"{source}: of Llama's kind, only SmolLM2 can be converted. Name a GGUF file of this model")
    weights = Weights(source / "model.safetensors")
    tokenizer = tokenizer_in(source)
    vocabulary = [tokenizer.id_to_token(number) for number in range(tokenizer.get_vocab_size())]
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
    head = "lm_head" if "lm_head.weight" in weights.names else "model.embed_tokens"
    decoder = spec.decoder
    decoder.scale_embeddings = False
    decoder.embeddings.weight = weights["model.embed_tokens.weight"]
    decoder.projection.weight = weights[f"{head}.weight"]
    decoder.layer_norm.gamma = weights["model.norm.weight"]
    for number, layer in enumerate(decoder.layer):
        prefix = f"model.layers.{number}"
        attention = layer.self_attention
        feed_forward = layer.ffn
        attention.layer_norm.gamma = weights[f"{prefix}.input_layernorm.weight"]
        projections = [weights[f"{prefix}.self_attn.{part}_proj.weight"] for part in "qkv"]
        attention.linear[0].weight = np.concatenate(projections)
        attention.linear[1].weight = weights[f"{prefix}.self_attn.o_proj.weight"]
        feed_forward.layer_norm.gamma = weights[f"{prefix}.post_attention_layernorm.weight"]
        feed_forward.linear_0.weight = weights[f"{prefix}.mlp.gate_proj.weight"]
        feed_forward.linear_0_noact.weight = weights[f"{prefix}.mlp.up_proj.weight"]
        feed_forward.linear_1.weight = weights[f"{prefix}.mlp.down_proj.weight"]
    spec.register_vocabulary(vocabulary)
    spec.config.bos_token = vocabulary[config["bos_token_id"]]
    spec.config.eos_token = vocabulary[config["eos_token_id"]]
    spec.config.unk_token = vocabulary[0]
    spec.config.layer_norm_epsilon = config["rms_norm_eps"]
    spec.validate()
    spec.optimize(quantization="int8")
    destination.mkdir()
    spec.save(str(destination))
    shutil.copyfile(source / "tokenizer.json", destination / "tokenizer.json")
