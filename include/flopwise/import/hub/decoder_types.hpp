// The model types that are decoders. Keys and defaults are those of transformers 5.17.
#pragma once

#include <array>
#include <string_view>

#include "flopwise/import/hub/decoder_traits.hpp"

namespace flopwise::detail::hub {

inline constexpr std::string_view llama_keys =
    "vocab_size=32000 hidden_size=4096 intermediate_size=11008 num_hidden_layers=32 num_attention_heads=32 "
    "num_key_value_heads head_dim hidden_act=silu max_position_embeddings=2048 tie_word_embeddings=false "
    "norm_eps:rms_norm_eps rope_theta rope_scaling rope_parameters layer_types is_decoder";
inline constexpr std::string_view gpt_keys =
    "hidden_size=768 num_hidden_layers=12 num_attention_heads=12 max_position_embeddings=2048 "
    "tie_word_embeddings=true is_decoder";
inline constexpr std::string_view mamba_keys =
    "state_size expand=2 conv_kernel=4 use_bias=false use_conv_bias=true hidden_act=silu time_step_rank=auto "
    "norm_eps:layer_norm_epsilon rms_norm==true ~residual_in_fp32 ~rescale_prenorm_residual ~fused_add_norm "
    "~pad_vocab_size_multiple ~intermediate_size ~d_inner ~d_model ~n_layer";

inline constexpr std::array decoder_types{
    ModelType{"llama", "Llama", "CNSTQ", llama_keys, "attention_bias mlp_bias", [](Draft&) {}},
    ModelType{"granite", "Granite", "CN", llama_keys,
              "attention_bias mlp_bias embedding_multiplier residual_multiplier attention_multiplier logits_scaling",
              granite},
    ModelType{"mistral", "Mistral", "CNSTQ", llama_keys,
              "intermediate_size=14336 num_key_value_heads=8 max_position_embeddings=131072 sliding_window=4096",
              [](Draft& d) { d.slide_in_all(); }},
    ModelType{"mixtral", "Mixtral", "CNSTQ", llama_keys,
              "intermediate_size=14336 num_key_value_heads=8 max_position_embeddings=131072 sliding_window "
              "num_experts:num_local_experts|num_experts=8 num_experts_per_tok=2",
              [](Draft& d) { d.slide_in_all(); }},
    ModelType{"olmo2", "Olmo2", "CNS", llama_keys, "vocab_size=50304 attention_bias",
              [](Draft& d) {
                d.options.attention.norm = zoo::QueryKeyNorm::all_heads;
                d.options.norm.place = zoo::NormPlace::after_branch;
                d.model.facts.norms_scale_in_float32 = true;
              }},
    ModelType{"phi", "Phi", "CNST", llama_keys,
              "vocab_size=51200 hidden_size=2048 intermediate_size=8192 num_hidden_layers=24 hidden_act=gelu_new "
              "norm_eps:layer_norm_eps partial_rotary_factor=0.5 qk_layernorm residual_dropout:resid_pdrop",
              [](Draft& d) {
                d.classic(true, zoo::NormPlace::parallel_shared);
                if (d.keys.flag("qk_layernorm")) d.options.attention.norm = zoo::QueryKeyNorm::each_head;
                if (d.predicts_tokens()) d.options.head.bias = true;
              }},
    ModelType{"phi3", "Phi3", "CNST", llama_keys,
              "vocab_size=32064 hidden_size=3072 intermediate_size=8192 max_position_embeddings=4096 sliding_window "
              "partial_rotary_factor residual_dropout:resid_pdrop attention_bias==false full_attn_mod==1",
              [](Draft& d) { d.slide_in_all(); }},
    ModelType{"starcoder2", "Starcoder2", "CNST", llama_keys,
              "vocab_size=49152 hidden_size=3072 intermediate_size=12288 num_hidden_layers=30 num_attention_heads=24 "
              "num_key_value_heads=2 hidden_act=gelu_pytorch_tanh max_position_embeddings=4096 sliding_window "
              "tie_word_embeddings=true use_bias=true norm_eps:norm_epsilon residual_dropout mlp_type==default "
              "norm_type==layer_norm ~attention_softmax_in_fp32 ~scale_attention_softmax_in_fp32 ~scale_attn_weights",
              [](Draft& d) {
                d.classic(d.keys.flag("use_bias"));
                d.slide_in_all();
              }},
    ModelType{"qwen2", "Qwen2", "CNSTQ", llama_keys,
              "vocab_size=151936 intermediate_size=22016 num_key_value_heads=32 max_position_embeddings=32768 "
              "use_sliding_window sliding_window=4096 max_window_layers=28 attention_bias==true",
              [](Draft& d) {
                qwen_biases(d, true);
                qwen_windows(d);
              }},
    ModelType{"qwen2_moe", "Qwen2Moe", "CNSTQ", llama_keys,
              "vocab_size=151936 hidden_size=2048 intermediate_size=5632 num_hidden_layers=24 num_attention_heads=16 "
              "num_key_value_heads=16 max_position_embeddings=32768 use_sliding_window sliding_window=4096 "
              "max_window_layers=28 qkv_bias=true num_experts=60 num_experts_per_tok=4 moe_intermediate_size=1408 "
              "shared_expert_intermediate_size=5632 decoder_sparse_step=1 mlp_only_layers ~norm_topk_prob",
              [](Draft& d) {
                qwen_biases(d, d.keys.flag("qkv_bias"));
                d.options.mixture.shared_gate = true;
                d.slide_where([stop = d.keys.size("max_window_layers", 0)](Dim i) { return i % 2 == 0 && i < stop; });
              }},
    ModelType{"qwen3", "Qwen3", "CNSTQ", llama_keys,
              "vocab_size=151936 intermediate_size=22016 num_key_value_heads=32 head_dim=128 attention_bias "
              "max_position_embeddings=32768 use_sliding_window sliding_window=4096 max_window_layers=28",
              [](Draft& d) {
                qwen3(d);
                qwen_windows(d);
              }},
    ModelType{"qwen3_vl_text", "Qwen3VL", "N", llama_keys,
              "vocab_size=151936 intermediate_size=22016 num_key_value_heads=32 head_dim=128 attention_bias "
              "max_position_embeddings=128000",
              qwen3},
    ModelType{"qwen3_moe", "Qwen3Moe", "CNSTQ", llama_keys,
              "vocab_size=151936 hidden_size=2048 intermediate_size=6144 num_hidden_layers=24 num_key_value_heads=4 "
              "max_position_embeddings=32768 attention_bias use_sliding_window sliding_window=4096 "
              "num_experts|num_local_experts=128 num_experts_per_tok=8 moe_intermediate_size=768 "
              "decoder_sparse_step=1 mlp_only_layers use_qk_norm==true qkv_bias==false "
              "shared_expert_intermediate_size==0 ~max_window_layers ~norm_topk_prob",
              [](Draft& d) {
                qwen3(d);
                d.slide_in_all();
              }},
    ModelType{"qwen3_next", "Qwen3Next", "CNSTQ", llama_keys,
              "vocab_size=151936 hidden_size=2048 intermediate_size=5632 num_hidden_layers=48 num_attention_heads=16 "
              "num_key_value_heads=2 head_dim=256 max_position_embeddings=32768 attention_bias "
              "partial_rotary_factor=0.25 full_attention_interval=4 linear_conv_kernel_dim=4 linear_key_head_dim=128 "
              "linear_value_head_dim=128 linear_num_key_heads=16 linear_num_value_heads=32 num_experts=512 "
              "num_experts_per_tok=10 moe_intermediate_size=512 shared_expert_intermediate_size=512 "
              "decoder_sparse_step=1 mlp_only_layers use_sliding_window==false ~norm_topk_prob",
              qwen3_next},
    ModelType{"qwen3_5_moe_text", "Qwen3_5Moe", "CN", llama_keys,
              "vocab_size=248320 hidden_size=2048 intermediate_size num_hidden_layers=40 num_attention_heads=16 "
              "num_key_value_heads=2 head_dim=256 max_position_embeddings=32768 attention_bias "
              "partial_rotary_factor=0.25 full_attention_interval=4 linear_conv_kernel_dim=4 linear_key_head_dim=128 "
              "linear_value_head_dim=128 linear_num_key_heads=16 linear_num_value_heads=32 num_experts=256 "
              "num_experts_per_tok=8 moe_intermediate_size=512 shared_expert_intermediate_size=512 "
              "attn_output_gate==true state_type:mamba_ssm_dtype ~norm_topk_prob",
              qwen3_next},
    ModelType{"gemma", "Gemma", "CNST", llama_keys,
              "vocab_size=256000 hidden_size=3072 intermediate_size=24576 num_hidden_layers=28 num_attention_heads=16 "
              "num_key_value_heads=16 head_dim=256 hidden_act=gelu_pytorch_tanh max_position_embeddings=8192 "
              "tie_word_embeddings=true attention_bias use_bidirectional_attention ~hidden_activation",
              gemma},
    ModelType{"gemma2", "Gemma2", "CNST", llama_keys,
              "vocab_size=256000 hidden_size=2304 intermediate_size=9216 num_hidden_layers=26 num_attention_heads=8 "
              "num_key_value_heads=4 head_dim=256 hidden_act:hidden_activation=gelu_pytorch_tanh attention_bias "
              "max_position_embeddings=8192 tie_word_embeddings=true query_pre_attn_scalar=256 sliding_window=4096 "
              "attn_logit_softcapping=50.0 final_logit_softcapping=30.0 use_bidirectional_attention ~hidden_act "
              "~sliding_window_size",
              [](Draft& d) { gemma2(d, 2); }},
    ModelType{"gemma3_text", "Gemma3", "CNS", llama_keys,
              "vocab_size=262208 hidden_size=2304 intermediate_size=9216 num_hidden_layers=26 num_attention_heads=8 "
              "num_key_value_heads=4 head_dim=256 hidden_act:hidden_activation=gelu_pytorch_tanh attention_bias "
              "max_position_embeddings=131072 tie_word_embeddings=true query_pre_attn_scalar=256 sliding_window=4096 "
              "sliding_window_pattern=6 attn_logit_softcapping final_logit_softcapping use_bidirectional_attention "
              "~hidden_act",
              gemma3},
    ModelType{"glm4_moe", "Glm4Moe", "CN", llama_keys,
              "vocab_size=151552 intermediate_size=10944 num_hidden_layers=46 num_attention_heads=96 "
              "num_key_value_heads=8 max_position_embeddings=131072 attention_bias partial_rotary_factor=0.5 "
              "use_qk_norm num_experts:n_routed_experts|num_local_experts=128 num_experts_per_tok=8 "
              "moe_intermediate_size=1408 n_shared_experts=1 first_k_dense_replace=1 ~routed_scaling_factor ~n_group "
              "~topk_group ~norm_topk_prob",
              [](Draft& d) {
                qwen_biases(d, d.keys.flag("attention_bias"));
                if (d.keys.flag("use_qk_norm")) qwen3(d);
                d.options.mixture.correction = true;
              }},
    ModelType{"gpt_oss", "GptOss", "CNST", llama_keys,
              "vocab_size=201088 hidden_size=2880 intermediate_size=2880 num_hidden_layers=36 num_attention_heads=64 "
              "num_key_value_heads=8 head_dim=64 max_position_embeddings=131072 attention_bias=true "
              "sliding_window=128 num_experts:num_local_experts|num_experts=128 num_experts_per_tok=4 "
              "~experts_per_token ~initial_context_length ~swiglu_limit",
              gpt_oss},
    ModelType{"llama4_text", "Llama4", "CN", llama_keys,
              "vocab_size=202048 hidden_size=5120 intermediate_size:intermediate_size_mlp=16384 num_hidden_layers=48 "
              "num_attention_heads=40 num_key_value_heads=8 head_dim=128 max_position_embeddings=131072 attention_bias "
              "use_qk_norm=true attention_chunk_size=8192 no_rope_layers no_rope_layer_interval=4 moe_layers "
              "num_experts:num_local_experts=16 num_experts_per_tok=1 moe_intermediate_size:intermediate_size=8192 "
              "decoder_sparse_step:interleave_moe_layer_step=1 ~attn_temperature_tuning ~floor_scale ~attn_scale "
              "~for_llm_compressor",
              llama4},
    ModelType{"deepseek_v3", "DeepseekV3", "CNST", llama_keys,
              "vocab_size=129280 hidden_size=7168 intermediate_size=18432 num_hidden_layers=61 num_attention_heads=128 "
              "max_position_embeddings=4096 attention_bias q_lora_rank=1536 kv_lora_rank=512 qk_nope_head_dim=128 "
              "head_dim:qk_rope_head_dim=64 v_head_dim=128 num_experts:n_routed_experts|num_local_experts=256 "
              "num_experts_per_tok=8 moe_intermediate_size=2048 n_shared_experts=1 first_k_dense_replace=3 "
              "moe_layer_freq==1 topk_method==noaux_tc ~head_dim ~qk_head_dim ~scoring_func ~routed_scaling_factor "
              "~n_group ~topk_group ~norm_topk_prob",
              deepseek_v3},
    ModelType{"gpt2", "GPT2", "CNSTQ", gpt_keys,
              "vocab_size=50257 hidden_size:n_embd|hidden_size=768 num_hidden_layers:n_layer|num_hidden_layers=12 "
              "num_attention_heads:n_head|num_attention_heads=12 intermediate_size:n_inner "
              "max_position_embeddings:n_positions|max_position_embeddings=1024 residual_dropout:resid_pdrop=0.1 "
              "hidden_act:activation_function=gelu_new norm_eps:layer_norm_epsilon=1e-5 n_special==0 ~n_ctx "
              "attention_dropout:attn_pdrop=0.1 ~padded_vocab_size "
              "~predict_special_tokens ~scale_attn_weights ~scale_attn_by_inverse_layer_idx ~reorder_and_upcast_attn",
              [](Draft& d) {
                d.classic(true);
                d.learn_positions();
              }},
    ModelType{"gpt_neox", "GPTNeoX", "CNSTQ", gpt_keys,
              "vocab_size=50432 hidden_size=6144 num_hidden_layers=44 num_attention_heads=64 intermediate_size=24576 "
              "hidden_act=gelu tie_word_embeddings=false attention_bias=true use_parallel_residual=true "
              "rope_theta:rotary_emb_base partial_rotary_factor:rotary_pct=0.25 rope_scaling rope_parameters "
              "norm_eps:layer_norm_eps residual_dropout:hidden_dropout ~partial_rotary_factor",
              [](Draft& d) {
                d.classic(true,
                          d.keys.flag("use_parallel_residual") ? zoo::NormPlace::parallel : zoo::NormPlace::before);
                d.options.attention.bias = d.keys.flag("attention_bias");
              }},
    ModelType{"opt", "OPT", "CNSQ", gpt_keys,
              "vocab_size=50272 intermediate_size:ffn_dim=3072 hidden_act:activation_function=relu enable_bias=true "
              "do_layer_norm_before=true _remove_final_layer_norm word_embed_proj_dim "
              "layer_norm_elementwise_affine=true residual_dropout:dropout=0.1",
              opt},
    ModelType{"falcon", "Falcon", "CNSTQ", gpt_keys,
              "vocab_size=65024 hidden_size|n_embed=4544 num_hidden_layers=32 num_attention_heads=71 num_kv_heads "
              "intermediate_size:ffn_hidden_size hidden_act:activation=gelu bias alibi multi_query=true "
              "new_decoder_architecture parallel_attn=true num_ln_in_parallel_attn rope_theta rope_scaling "
              "rope_parameters norm_eps:layer_norm_epsilon residual_dropout:hidden_dropout "
              "apply_residual_connection_post_layernorm==false",
              falcon},
    ModelType{"mamba", "Mamba", "CN", mamba_keys,
              "vocab_size=50280 hidden_size=768 num_hidden_layers=32 state_size=16 channels:intermediate_size "
              "tie_word_embeddings=true ~use_mambapy ~use_associative_scan",
              mamba},
    ModelType{"mamba2", "Mamba2", "CN", mamba_keys,
              "vocab_size=32768 hidden_size=4096 num_hidden_layers=64 state_size=128 scan_heads:num_heads=128 "
              "scan_head_size:head_dim=64 n_groups=8 tie_word_embeddings=false ~chunk_size ~norm_before_gate",
              mamba2},
    ModelType{"nemotron_h", "NemotronH", "CN", "",
              "vocab_size=131072 hidden_size=4096 intermediate_size=21504 num_attention_heads=32 num_key_value_heads=8 "
              "head_dim=128 max_position_embeddings=4096 hidden_act:mlp_hidden_act=relu2 mlp_bias "
              "layers_block_type|layer_types hybrid_override_pattern=ME*- state_size:ssm_state_size=128 "
              "scan_heads:mamba_num_heads=128 scan_head_size:mamba_head_dim=64 mamba_hidden_act=silu "
              "n_groups|mamba_n_groups=8 conv_kernel|mamba_d_conv=4 use_conv_bias|mamba_conv_bias=true use_bias "
              "num_experts:n_routed_experts|num_local_experts=8 num_experts_per_tok=2 moe_intermediate_size=7688 "
              "shared_expert_intermediate_size:moe_shared_expert_intermediate_size=7688 moe_latent_size "
              "norm_eps:layer_norm_epsilon state_type:mamba_ssm_cache_dtype attention_bias==false "
              "mamba_proj_bias==false tie_word_embeddings==false ~num_hidden_layers ~attention_head_dim ~expand "
              "~mamba_expand ~chunk_size ~mamba_chunk_size ~mamba_dt_min ~mamba_dt_max ~mamba_dt_limit "
              "~mamba_dt_init_floor ~use_mamba_kernels ~n_shared_experts ~moe_shared_expert_overlap "
              "~routed_scaling_factor ~n_group ~topk_group ~norm_topk_prob ~residual_in_fp32 "
              "~rescale_prenorm_residual ~partial_rotary_factor",
              nemotron_h},
};

}  // namespace flopwise::detail::hub
