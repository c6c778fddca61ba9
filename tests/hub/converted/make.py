"""Writes the fixtures of this folder: small models of transformers, as llama.cpp's converter saves them.

Usage: make.py LLAMA_CPP_CHECKOUT [FOLDER_FOR_CHECKPOINTS]. It needs torch and transformers. Each GGUF file is cut off
after its tensor table. models.json has each model's config, and its bytes as the gguf package counts them.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers

sys.path[:0] = [sys.argv[1], f"{sys.argv[1]}/gguf-py"]
import conversion
import gguf

PLAIN = {"vocab_size": 96, "hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
DENSE = PLAIN | {"intermediate_size": 256, "pad_token_id": 0}
GROUPED = DENSE | {"num_key_value_heads": 2}
WIDE = GROUPED | {"head_dim": 32}
ROUTED = {"num_experts_per_tok": 2, "moe_intermediate_size": 48}
QWEN = ROUTED | {"num_experts": 4, "shared_expert_intermediate_size": 80}
DEEPSEEK = ROUTED | {"n_routed_experts": 4, "n_shared_experts": 1, "n_group": 1, "topk_group": 1}
LATENT = {"num_key_value_heads": 4, "kv_lora_rank": 24, "qk_rope_head_dim": 8, "qk_nope_head_dim": 16, "v_head_dim": 12}
DELTA: dict[str, Any] = {
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 12,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
DELTA |= {"layer_types": ["linear_attention", "full_attention"]}
SCAN = {"vocab_size": 96, "hidden_size": 64, "num_hidden_layers": 2, "state_size": 8}
HYBRID = WIDE | {"ssm_state_size": 8, "mamba_num_heads": 8, "mamba_head_dim": 16, "n_groups": 2}
T5 = {"vocab_size": 96, "d_model": 64, "d_kv": 8, "d_ff": 128, "num_layers": 2, "num_heads": 4}
T5 |= {"decoder_start_token_id": 0}
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "llama": ("LlamaForCausalLM", WIDE | {"attention_bias": True, "mlp_bias": True, "tie_word_embeddings": True}),
    "mixtral": ("MixtralForCausalLM", GROUPED | {"num_local_experts": 4}),
    "llama4": ("Llama4ForCausalLM", WIDE | {"intermediate_size_mlp": 160, "interleave_moe_layer_step": 2}),
    "granite": ("GraniteForCausalLM", GROUPED),
    "olmo2": ("Olmo2ForCausalLM", GROUPED),
    "qwen2": ("Qwen2ForCausalLM", GROUPED),
    "qwen3": ("Qwen3ForCausalLM", WIDE),
    "qwen2_moe": ("Qwen2MoeForCausalLM", GROUPED | QWEN),
    "qwen3_moe": ("Qwen3MoeForCausalLM", WIDE | ROUTED | {"num_experts": 4}),
    "qwen3_next": ("Qwen3NextForCausalLM", WIDE | QWEN | DELTA),
    "qwen3_5_moe": ("Qwen3_5MoeForCausalLM", PLAIN | {"num_key_value_heads": 2, "head_dim": 32} | QWEN | DELTA),
    "gemma": ("GemmaForCausalLM", WIDE),
    "gemma2": ("Gemma2ForCausalLM", WIDE | {"sliding_window": 16}),
    "gemma3": ("Gemma3ForCausalLM", WIDE | {"sliding_window": 16, "num_hidden_layers": 6}),
    "phi": ("PhiForCausalLM", DENSE),
    "phi3": ("Phi3ForCausalLM", GROUPED | {"sliding_window": 16}),
    "gpt_oss": ("GptOssForCausalLM", WIDE | {"num_local_experts": 8, "sliding_window": 16}),
    "deepseek_v3": (
        "DeepseekV3ForCausalLM",
        DENSE | DEEPSEEK | LATENT | {"q_lora_rank": 40, "first_k_dense_replace": 1},
    ),
    "glm4_moe": ("Glm4MoeForCausalLM", WIDE | DEEPSEEK | {"attention_bias": True, "num_nextn_predict_layers": 0}),
    "starcoder2": ("Starcoder2ForCausalLM", GROUPED),
    "gpt_neox": ("GPTNeoXForCausalLM", DENSE),
    "gpt2": ("GPT2LMHeadModel", {"vocab_size": 96, "n_embd": 64, "n_layer": 2, "n_head": 4, "n_ctx": 1024}),
    "falcon": ("FalconForCausalLM", PLAIN),
    "falcon_new": ("FalconForCausalLM", PLAIN | {"new_decoder_architecture": True, "num_kv_heads": 2}),
    "mamba": ("MambaForCausalLM", SCAN),
    "mamba2": ("Mamba2ForCausalLM", SCAN | {"num_heads": 8, "head_dim": 16, "n_groups": 2}),
    "nemotron_h": ("NemotronHForCausalLM", HYBRID | {"hybrid_override_pattern": "M*-", "num_hidden_layers": 3}),
    "nemotron_h_moe": (
        "NemotronHForCausalLM",
        HYBRID | DEEPSEEK | {"hybrid_override_pattern": "M*E", "num_hidden_layers": 3, "moe_latent_size": 32},
    ),
    "bert": ("BertForSequenceClassification", DENSE | {"num_labels": 3}),
    "distilbert": ("DistilBertModel", {"vocab_size": 96, "dim": 64, "n_layers": 2, "n_heads": 4, "hidden_dim": 256}),
    "modernbert": ("ModernBertModel", DENSE | {"local_attention": 16}),
    "t5": ("T5ForConditionalGeneration", T5 | {"num_decoder_layers": 1}),
    "t5_encoder": ("T5EncoderModel", T5 | {"feed_forward_proj": "gated-gelu"}),
}


def convert(name: str, class_name: str, options: dict[str, Any], folder: Path) -> dict[str, Any]:
    model_class = getattr(transformers, class_name)
    model = model_class(model_class.config_class(**options)).to(torch.bfloat16)
    model.save_pretrained(folder)
    config = json.loads((folder / "config.json").read_text())
    # The converter wants the keys of published configs, some of which transformers no longer writes.
    published = config | options | {"rotary_pct": 0.25}
    if name == "nemotron_h":
        published = {key: value for key, value in published.items() if "expert" not in key}
    if name == "falcon":
        del published["num_kv_heads"]
    if name == "gemma3":
        tokenizer = {"model": {"vocab": dict.fromkeys(range(96), 0)}, "added_tokens": []}
        (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    converter = conversion.get_model_class(class_name)
    converter.set_vocab = lambda self: None
    converter.no_mtp = True
    whole = folder.with_suffix(".gguf")
    converter(folder, gguf.LlamaFileType.MOSTLY_Q8_0, whole, hparams=published, eager=True).write()
    reader = gguf.GGUFReader(whole)
    Path(__file__).with_name(f"{name}.gguf").write_bytes(whole.read_bytes()[: reader.data_offset])
    return {
        "params": sum(weight.numel() for weight in model.parameters()),
        "bytes": sum(int(tensor.n_bytes) for tensor in reader.tensors),
        "config": config,
    }


with tempfile.TemporaryDirectory() as scratch:
    root = Path(sys.argv[2] if len(sys.argv) > 2 else scratch)
    lines = [f'"{name}": {json.dumps(convert(name, *model, root / name))}' for name, model in MODELS.items()]
Path(__file__).with_name("models.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
