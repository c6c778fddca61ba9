// Attention by any of its kernels, and the fast paths of PyTorch's transformer layers.
#pragma once

#include "flopwise/import/lower/norm_steps.hpp"
#include "flopwise/import/torch/product_rules.hpp"
#include "flopwise/ops/attention.hpp"

namespace flopwise::detail::aten {

inline constexpr const char* attention_mask = "attn_mask|attn_bias";

inline Attention<> attention_of(const Call& call) {
  AttentionOptions<> options;
  if (call.flag("is_causal")) options.causal = Causal::top_left;
  if (call.has("scale")) options.scale = call.real("scale");
  if (call.real("dropout_p") > 0) {
    call.lowering().note("the dropout inside a fused attention is not counted");
    call.lowering().site().stands_in = true;
  }
  return Attention<>(options);
}

inline void lower_attention(Call& call) {
  Values inputs{call.tensor("query"), call.tensor("key"), call.tensor("value")};
  for (Value& x : inputs)
    if (x.rank() < call.rank()) x = unsqueeze(x, first_axes(call.rank() - x.rank()));
  if (call.has(attention_mask)) inputs.push_back(call.tensor(attention_mask));
  call.result(call.apply(attention_of(call), inputs));
}

/// The mask of a fast path is over queries and keys, over samples and keys, or over everything. A flag hides a pair.
inline Value fast_path_mask(const Call& call) {
  constexpr Dim by_sample = 1;
  Value mask = call.tensor("mask");
  if (mask.rank() == 2 && call.integer("mask_type") == by_sample) mask = unsqueeze(mask, {1, 2});
  return mask.type() == ElementType::boolean ? unary(Unary::logical_not, mask) : mask;
}

/// One weight holds the projections of the queries, the keys and the values.
inline Value attend_with_projections(const Call& call, const Values& sources, bool same_source) {
  const Value weight = call.tensor("qkv_weight"), bias = call.tensor("qkv_bias");
  const Dim width = call.integer("embed_dim");
  Values inputs;
  if (same_source) inputs = split(dense(sources[0], weight, bias), -1, Lengths(3, width));
  for (std::size_t i = 0; !same_source && i < sources.size(); ++i) {
    const Length start = Length(i) * width;
    const Value own = narrow(weight, 0, start, width);
    inputs.push_back(dense(sources[i], own, narrow(bias, 0, start, width)));
  }
  if (call.has("mask")) inputs.push_back(fast_path_mask(call));
  const Value attended = call.apply(Attention<>({.heads = call.integer("num_head|num_heads")}), inputs);
  return dense(attended, call.tensor("proj_weight"), call.tensor("proj_bias"));
}

inline void lower_multi_head_attention(Call& call) {
  const TensorIndex first = call.argument(0).tensor;
  const bool same_source = call.argument(1).tensor == first && call.argument(2).tensor == first;
  const Values sources{call.tensor(0), call.tensor(1), call.tensor(2)};
  const Value y = attend_with_projections(call, sources, same_source);
  call.result(y);
  if (!call.gives(1) || !call.flag("need_weights", true) || !call.flag("average_attn_weights", true)) return;
  const Value of_each_head = rearranged({y}, {call.integer("num_head"), call.shape(1).elements()});
  call.result(reduce(Reduction::mean, of_each_head, {0}, false), 1);
}

inline void lower_encoder_layer(Call& call) {
  const bool norm_first = call.flag("norm_first");
  const auto residual = [&](const Value& x, Key scale, Key shift, const auto& branch) {
    const auto norm = [&](const Value& y) {
      return layer_norm(y, call.tensor(scale), call.tensor(shift), -1, call.real("eps"));
    };
    return norm_first ? x + branch(norm(x)) : norm(x + branch(x));
  };
  const Value attended = residual(call.tensor(), "norm_weight_1", "norm_bias_1",
                                  [&](const Value& x) { return attend_with_projections(call, {x}, true); });
  call.result(residual(attended, "norm_weight_2", "norm_bias_2", [&](const Value& x) {
    const Value hidden = dense(x, call.tensor("ffn_weight_1"), call.tensor("ffn_bias_1"));
    return dense(unary(call.flag("use_gelu") ? Unary::gelu : Unary::relu, hidden), call.tensor("ffn_weight_2"),
                 call.tensor("ffn_bias_2"));
  }));
}

inline constexpr Rule transformer_rules[] = {
    {"scaled_dot_product_attention _scaled_dot_product_attention_math _scaled_dot_product_attention_math_for_mps "
     "_scaled_dot_product_flash_attention _scaled_dot_product_flash_attention_for_cpu "
     "_scaled_dot_product_efficient_attention _scaled_dot_product_cudnn_attention "
     "_scaled_dot_product_fused_attention_overrideable",
     lower_attention},
    {"_native_multi_head_attention", lower_multi_head_attention, Form::several_kernels},
    {"_transformer_encoder_layer_fwd", lower_encoder_layer, Form::several_kernels},
};

}  // namespace flopwise::detail::aten
