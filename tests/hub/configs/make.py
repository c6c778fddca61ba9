"""Writes random small configs of every model type and head, with their counts as transformers runs them.

    python make.py SEED REPEATS > counts.jsonl

The checked-in file is from seed 1 with 1 repeat, transformers 5.17 and PyTorch 2.10. It counts products with weights
and attention over visible pairs, but not a scan's own products. These rules change what transformers does:
a window's cache holds `window` positions, a convolution's `kernel - 1` steps and Falcon's only its key/value heads;
a causal convolution has one output a token; Llama 4 runs only active experts; a sequence is classified on one token.
"""

import copy
import json
import random
import sys
from typing import Any

import torch
import transformers
from torch.utils._python_dispatch import TorchDispatchMode

Config = dict[str, Any]

ENDINGS = """Model TextModel ForCausalLM LMHeadModel ForMaskedLM ForSequenceClassification TextForSequenceClassification
    ForTokenClassification ForQuestionAnswering ForConditionalGeneration ForImageClassification ForAudioClassification
    EncoderModel"""
TYPES = """bart bert deepseek_v3 distilbert falcon gemma gemma2 gemma3 gemma3_text glm4_moe gpt2 gpt_neox gpt_oss
    granite llama llama4 llama4_text mamba mamba2 mistral mixtral modernbert nemotron_h olmo2 opt phi phi3 qwen2
    qwen2_moe qwen3 qwen3_5_moe qwen3_5_moe_text qwen3_moe qwen3_next qwen3_vl roberta starcoder2 t5 vit whisper"""
SCANS = {"mamba", "mamba2", "nemotron_h", "qwen3_next", "qwen3_5_moe_text"}

# Values for the keys that a config class has. Sizes are always given, as the defaults are large.
SIZES: dict[str, list[Any]] = {
    "vocab_size": [37, 50],
    "hidden_size d_model n_embd dim": [32, 48],
    "intermediate_size intermediate_size_mlp ffn_dim hidden_dim d_ff encoder_ffn_dim decoder_ffn_dim": [20, 36, 44],
    "moe_intermediate_size shared_expert_intermediate_size moe_shared_expert_intermediate_size": [6, 10, 14],
    "num_hidden_layers n_layer n_layers num_layers encoder_layers decoder_layers": [4, 5, 7],
    "num_attention_heads n_head n_heads num_heads encoder_attention_heads": [4],
    "decoder_attention_heads num_key_value_heads": [2, 4],
    "head_dim d_kv": [8, 16],
    "num_experts num_local_experts n_routed_experts": [4, 6],
    "num_experts_per_tok": [1, 2, 3],
    "n_group topk_group": [1],
    "kv_lora_rank qk_nope_head_dim v_head_dim linear_key_head_dim linear_value_head_dim": [6, 10, 12],
    "qk_rope_head_dim state_size ssm_state_size mamba_head_dim mamba_num_heads chunk_size": [4, 8],
    "linear_num_key_heads n_groups": [1, 2],
    "linear_num_value_heads": [2, 4],
    "q_lora_rank": [None, 14],
    "max_source_positions num_mel_bins": [7, 9],
    "image_size": [12, 16],
    "patch_size": [4],
    "pad_token_id": [1],
    "bos_token_id eos_token_id decoder_start_token_id cls_token_id sep_token_id": [2],
}
CHOICES: dict[str, list[Any]] = {
    """attention_bias mlp_bias qkv_bias use_bias use_conv_bias enable_bias bias norm_bias decoder_bias classifier_bias
    tie_word_embeddings use_sliding_window use_qk_norm qk_layernorm use_parallel_residual do_layer_norm_before
    _remove_final_layer_norm layer_norm_elementwise_affine multi_query scale_embedding alibi""": [True, False],
    "sliding_window attention_chunk_size local_attention": [4, 5, 6],
    "max_window_layers first_k_dense_replace n_shared_experts": [0, 1, 2],
    "decoder_sparse_step interleave_moe_layer_step no_rope_layer_interval": [1, 2, 3],
    "type_vocab_size num_decoder_layers": [1, 2, 3],
    "conv_kernel linear_conv_kernel_dim num_channels": [2, 3],
    "mlp_only_layers moe_layers": [[0], [1, 3]],
    "max_position_embeddings n_positions max_target_positions": [40, 64],
    "n_inner ffn_hidden_size word_embed_proj_dim pooler_output_size moe_latent_size classifier_proj_size": [12, 28],
    "time_step_rank relative_attention_num_buckets": [8, 12],
    "feed_forward_proj": ["relu", "gated-gelu"],
    "classifier_pooling": ["cls", "mean"],
}
EXTRAS: dict[str, dict[str, list[Any]]] = {
    "gemma3_text": {"sliding_window_pattern": [2, 3], "use_bidirectional_attention": [False, False, True]},
    "modernbert": {"global_attn_every_n_layers": [2, 4]},
    "qwen3_next": {"full_attention_interval": [2, 3]},
    "qwen3_5_moe_text": {"full_attention_interval": [2, 3]},
    "nemotron_h": {"hybrid_override_pattern": ["M*-", "ME*EM-"]},
    "qwen2": {"head_dim": [6]},
    "phi3": {"head_dim": [6]},
    "t5": {"tie_word_embeddings": [True]},
}


def random_config(model_type: str, rng: random.Random) -> Config:
    kind = transformers.CONFIG_MAPPING[model_type]
    config: Config = {"model_type": model_type}
    if "text_config" in kind.sub_configs:
        text = random_config(model_type + "_text", rng)
        text.pop("use_bidirectional_attention", None)
        tied = text["tie_word_embeddings"] = rng.random() < 0.5
        tower = {"hidden_size": 16, "intermediate_size": 8, "depth": 1, "num_hidden_layers": 1}
        heads = {"num_heads": 2, "num_attention_heads": 2, "projector_input_dim": 8, "projector_output_dim": 8}
        return config | {"text_config": text, "vision_config": tower | heads, "tie_word_embeddings": tied}
    for table, chance in ((SIZES, 1.0), (CHOICES, 0.6)):
        for keys, values in table.items():
            for key in keys.split():
                if key in kind.__dataclass_fields__ and rng.random() < chance:
                    config[key] = rng.choice(values)
    config |= {key: rng.choice(values) for key, values in EXTRAS.get(model_type, {}).items() if rng.random() < 0.7}
    if model_type == "falcon":
        grouped = {"new_decoder_architecture": True, "num_kv_heads": 2}
        config |= rng.choice([{}, {"parallel_attn": False}, grouped, grouped | {"num_ln_in_parallel_attn": 1}])
    if "decoder_layers" in config:  # transformers sizes a lone decoder's cache by the encoder's depth
        config["decoder_layers"] = min(config["decoder_layers"], config["encoder_layers"])
    if model_type == "mamba2":
        config["num_heads"] = 2 * config["hidden_size"] // config["head_dim"]
    if model_type == "deepseek_v3":
        config["num_key_value_heads"] = config["num_attention_heads"]
    if model_type == "nemotron_h":
        config.pop("sliding_window", None)
        config.pop("attention_bias", None)
        config.pop("tie_word_embeddings", None)
    return config


class Counter(TorchDispatchMode):
    def __init__(self, model: Any, tokens: int) -> None:
        super().__init__()
        self.weights = {p.untyped_storage().data_ptr(): p for p in model.parameters()}
        self.config = model.config.get_text_config()
        self.tokens = tokens
        self.macs = self.key_size = self.pairs = 0

    def is_weight(self, x: Any) -> bool:
        return isinstance(x, torch.Tensor) and x.untyped_storage().data_ptr() in self.weights

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        name = func.overloadpacket.__name__
        if name in ("index", "clone") and self.is_weight(args[0]):
            self.weights[result.untyped_storage().data_ptr()] = result
        elif name == "convolution":
            steps = result.numel() if args[8] == 1 else result.numel() // result.shape[-1] * self.tokens
            self.macs += steps * args[1][0].numel()
        elif name == "_softmax" and result.dim() == 4:
            scores = args[0][..., :-1] if self.config.model_type == "gpt_oss" else args[0]  # without the sink
            self.pairs = int((scores > -1e20).sum())
        elif name in ("mm", "addmm", "bmm", "baddbmm"):
            a, b = args[-2:]
            macs = result.numel() * a.shape[-1]
            if not self.is_weight(a) and not self.is_weight(b):
                self.macs += self.pairs * (self.key_size + b.shape[-1])
                self.pairs, self.key_size = 0, a.shape[-1]
            elif self.config.model_type == "llama4_text" and name == "bmm":
                self.macs += macs // self.config.num_local_experts * self.config.num_experts_per_tok
            else:
                self.macs += macs
        return result


def cache_elements(cache: Any, positions: int) -> int:
    if hasattr(cache, "self_attention_cache"):
        return cache_elements(cache.self_attention_cache, positions) + cache_elements(cache.cross_attention_cache, 0)
    total = 0
    for layer in cache.layers:
        if getattr(layer, "keys", None) is not None:
            held = min(layer.sliding_window, positions) if layer.is_sliding else layer.keys.shape[-2]
            total += (layer.keys[:, :, 0].numel() + layer.values[:, :, 0].numel()) * held
        total += sum(x[..., 1:].numel() for x in getattr(layer, "conv_states", {}).values() if x is not None)
        total += sum(x.numel() for x in getattr(layer, "recurrent_states", {}).values() if x is not None)
    return total


def measure(given: Config, rng: random.Random) -> Config:
    name = given["architectures"][0]
    config = transformers.CONFIG_MAPPING[given["model_type"]].from_dict(copy.deepcopy(given))
    text = config.get_text_config()
    kind = getattr(transformers, name)
    experts = {"experts_implementation": "batched_mm"} if kind._can_set_experts_implementation() else {}
    model = kind._from_config(config, attn_implementation="eager", **experts).eval()
    generates = name.endswith(("CausalLM", "LMHeadModel", "Generation"))
    steps = generates and text.model_type not in SCANS | {"deepseek_v3"}
    cached = rng.choice([0, 3, 9]) if steps and not getattr(text, "use_bidirectional_attention", False) else 0
    batch, tokens = rng.choice([1, 2]), rng.choice([9, 11])
    ids = torch.full((batch, tokens), 3)
    ids[:, -1] = 2  # BART and T5 classify at the end token
    both = config.is_encoder_decoder and not name.endswith(("CausalLM", "EncoderModel", "TokenClassification"))
    inputs = {"input_ids": ids}
    if text.model_type == "vit":
        inputs = {"pixel_values": torch.zeros(batch, config.num_channels, config.image_size, config.image_size)}
    elif text.model_type == "whisper" and both:
        inputs = {"input_features": torch.zeros(batch, config.num_mel_bins, 2 * config.max_source_positions)}
    elif both and "Sequence" not in name:
        inputs = {"input_ids": torch.full((batch, 13), 3)}
    if both and "Audio" not in name:
        inputs["decoder_input_ids"] = ids

    carried: Config = {"use_cache": True} if generates else {}
    if cached:
        first = model(**inputs | {list(inputs)[-1]: torch.full((batch, cached), 3)}, **carried)
        carried["past_key_values"] = first.past_key_values
        if both:
            carried["encoder_outputs"] = (first.encoder_last_hidden_state,)
    with Counter(model, tokens) as counter:
        output = model(**inputs, **carried)
    if hasattr(model, "score") and "Sequence" in name:
        counter.macs -= batch * (tokens - 1) * model.score.weight.numel()

    towers = ("vision_", "visual.", "multi_modal_")
    params = sum(p.numel() for key, p in model.named_parameters() if not any(part in key for part in towers))
    shapes = [list(x.shape) for x in inputs.values()]
    row = {"config": given, "inputs": shapes, "cached": cached, "params": params, "macs": counter.macs}
    if generates and not getattr(text, "use_bidirectional_attention", False):
        row["cache"] = cache_elements(output.get("past_key_values") or output.cache_params, cached + tokens)
        if given.get("new_decoder_architecture"):
            row["cache"] = row["cache"] // config.num_attention_heads * config.num_kv_heads
    return row


def classes_of(model_type: str) -> list[str]:
    config = transformers.CONFIG_MAPPING[model_type]
    stem = config.__name__.removesuffix("Config").removesuffix("Text")
    found = [getattr(transformers, stem + ending, None) for ending in ENDINGS.split()]
    return [kind.__name__ for kind in found if kind is not None and kind.config_class is config]


def main() -> None:
    transformers.logging.set_verbosity_error()
    torch.set_grad_enabled(False)
    rng = random.Random(int(sys.argv[1]))
    for model_type in TYPES.split() * int(sys.argv[2]):
        for name in classes_of(model_type):
            config = random_config(model_type, rng) | {"architectures": [name]}
            if "Classification" in name and rng.random() < 0.7:
                config |= rng.choice([{"num_labels": 5}, {"id2label": {"0": "a", "1": "b", "2": "c", "3": "d"}}])
            if name in ("BertLMHeadModel", "RobertaForCausalLM"):
                config["is_decoder"] = True
            try:
                print(json.dumps(measure(config, rng), separators=(",", ":")), flush=True)
            except (RuntimeError, ValueError, TypeError, IndexError, AttributeError) as error:
                print(f"transformers cannot run this {name}: {error!r}", file=sys.stderr)


if __name__ == "__main__":
    main()
