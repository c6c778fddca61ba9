// What a profiler leaves out of a call: the names of its arguments, and its results. Only ops that run kernels are
// listed. A composite such as `linear` is counted by the ops inside it, which have the types that really ran.
#pragma once

#include <cstdint>
#include <string_view>

#include "flopwise/text/word_list.hpp"

namespace flopwise::detail::aten::profiler {

/// What an op returns. For the first six, its mapping gives the shape.
enum class Gives : std::uint8_t {
  same_type,  ///< That of its first tensor.
  promoted,   ///< The type that holds all its operands.
  real,       ///< The same, but never an integer.
  summed,     ///< That of its first tensor, with integers widened.
  flags,      ///< Booleans.
  positions,  ///< 64-bit integers.
  like,       ///< A tensor like each of the arguments in `Signature::like`, or of the sizes that one lists.
  resized,    ///< Its first tensor with `output_size` as the last axes.
  table,      ///< `num_weights` rows as long as its first tensor's.
  its_lists,  ///< Nothing, but it writes to the tensors in its lists.
};

/// One overload of some ops, each also in place and as `_foreach_`. No count depends on an argument named "_".
struct Signature {
  std::string_view ops;
  std::string_view arguments;
  Gives gives = Gives::same_type;
  std::string_view like{};
};

inline constexpr Signature signatures[] = {
    {"convolution", "input weight bias stride padding dilation transposed output_padding groups"},
    {"mm bmm mv dot vdot", "self other"},
    {"addmm addmv baddbmm addbmm", "self left other beta alpha"},
    {"_addmm_activation", "self left other beta alpha use_gelu"},
    {"_scaled_dot_product_flash_attention", "query key value dropout_p is_causal _ scale"},
    {"_scaled_dot_product_flash_attention_for_cpu", "query key value dropout_p is_causal attn_mask scale"},
    {"_scaled_dot_product_efficient_attention", "query key value attn_bias _ dropout_p is_causal scale"},
    {"_scaled_dot_product_cudnn_attention", "query key value attn_bias _ dropout_p is_causal _ scale"},
    {"_scaled_mm", "self other scale_a scale_b bias _ dtype _"},
    {"_grouped_mm", "self other _ bias dtype"},
    {"mkldnn_rnn_layer", "input weight0 weight1 weight2 weight3 hx_ cx_ reverse _ mode _ _ has_biases _ _ _"},
    {"_cudnn_rnn", "input weight _ _ hx cx mode _ _ num_layers batch_first dropout train bidirectional _ _"},
    {"_thnn_fused_lstm_cell", "input_gates hidden_gates cx input_bias hidden_bias", Gives::like, "cx cx"},
    {"_thnn_fused_gru_cell", "input_gates hidden_gates hx input_bias hidden_bias", Gives::like, "hx"},

    {"native_batch_norm cudnn_batch_norm miopen_batch_norm _native_batch_norm_legit",
     "input weight bias running_mean running_var training momentum eps"},
    {"_native_batch_norm_legit_no_training _batch_norm_with_update _batch_norm_no_update",
     "input weight bias running_mean running_var momentum eps"},
    {"native_layer_norm", "input normalized_shape weight bias eps"},
    {"_fused_rms_norm", "input normalized_shape weight eps"},
    {"native_group_norm", "input weight bias _ _ _ group eps"},
    {"_softmax _log_softmax", "self dim half_to_float"},
    {"_safe_softmax", "self dim dtype"},

    {"max_pool1d max_pool2d_with_indices max_pool3d_with_indices",
     "self kernel_size stride padding dilation ceil_mode"},
    {"avg_pool2d avg_pool3d", "self kernel_size stride padding ceil_mode count_include_pad divisor_override"},
    {"_adaptive_avg_pool2d _adaptive_avg_pool3d adaptive_max_pool2d adaptive_max_pool3d", "self output_size",
     Gives::resized},
    {"upsample_nearest1d _upsample_nearest_exact1d", "self output_size _", Gives::resized},
    {"upsample_nearest2d _upsample_nearest_exact2d upsample_linear1d", "self output_size _ _", Gives::resized},
    {"upsample_nearest3d _upsample_nearest_exact3d upsample_bilinear2d upsample_bicubic2d", "self output_size _ _ _",
     Gives::resized},
    {"upsample_trilinear3d", "self output_size _ _ _ _", Gives::resized},
    {"grid_sampler_2d grid_sampler_3d", "input grid interpolation_mode padding_mode align_corners"},
    {"im2col", "self kernel_size dilation padding stride"},

    {"relu relu6 silu mish hardsigmoid hardswish neg abs sign sgn floor ceil round trunc bitwise_not", "self"},
    {"sigmoid tanh reciprocal rsqrt sqrt exp expm1 exp2 log log1p log2 log10 erf erfc sin cos tan asin acos atan sinh "
     "cosh",
     "self", Gives::real},
    {"logical_not isnan isinf isneginf isposinf", "self", Gives::flags},
    {"gelu", "self _"},
    {"hardtanh", "self min_val max_val"},
    {"leaky_relu", "self negative_slope"},
    {"elu", "self alpha scale input_scale"},
    {"softplus", "self beta threshold"},
    {"_prelu_kernel", "self weight"},
    {"glu", "self dim"},
    {"clamp", "self min max", Gives::promoted},
    {"native_dropout", "self p train"},
    {"add sub", "self other alpha", Gives::promoted},
    {"add sub mul pow maximum minimum max min clamp_min clamp_max remainder fmod floor_divide bitwise_and bitwise_or "
     "bitwise_xor",
     "self other", Gives::promoted},
    {"div atan2", "self other", Gives::real},
    {"div", "self other _", Gives::promoted},
    {"eq ne lt le gt ge logical_and logical_or logical_xor", "self other", Gives::flags},
    {"addcmul addcdiv", "self tensor1 tensor2 value", Gives::promoted},
    {"lerp", "self end share"},
    {"where", "condition self other", Gives::promoted},
    {"masked_fill", "self mask value"},

    {"sum prod", "self dtype", Gives::summed},
    {"sum prod", "self dim keepdim dtype", Gives::summed},
    {"cumsum cumprod", "self dim dtype", Gives::summed},
    {"mean", "self dtype"},
    {"mean", "self dim keepdim dtype"},
    {"max min", "self"},
    {"max min amax amin logsumexp", "self dim keepdim"},
    {"any all", "self", Gives::flags},
    {"any all", "self dim keepdim", Gives::flags},
    {"argmax argmin", "self dim keepdim", Gives::positions},
    {"var std var_mean std_mean", "self dim _ keepdim"},
    {"linalg_vector_norm", "self ord dim keepdim dtype"},
    {"_foreach_norm", "self ord dtype"},
    {"topk", "self k dim largest _"},
    {"sort", "self _ dim _", Gives::like, "self"},
    {"nll_loss_forward nll_loss2d_forward", "self target weight reduction _"},
    {"mse_loss", "self target reduction"},

    {"copy", "self source _", Gives::like, "self"},
    {"fill", "self value", Gives::like, "self"},
    {"zero", "self", Gives::like, "self"},
    {"bernoulli", "self p _", Gives::like, "self"},
    {"uniform normal", "self _ _ _", Gives::like, "self"},
    {"cat", "tensors dim"},
    {"flip", "self dims"},
    {"roll", "self shifts dims"},
    {"tril triu", "self diagonal"},
    {"constant_pad_nd", "self pad value"},
    {"reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d replication_pad3d",
     "self pad"},
    {"pixel_shuffle pixel_unshuffle", "self factor"},
    {"embedding", "weight indices _ _ _"},
    {"index_select", "self dim index"},
    {"gather", "self dim index _", Gives::like, "index"},
    {"scatter scatter_add", "self dim index src"},
    {"index_add", "self dim index source alpha"},
    {"index_copy", "self dim index source"},

    {"convolution_backward",
     "grad_output input weight bias_sizes stride padding dilation transposed output_padding groups output_mask",
     Gives::like, "input weight bias_sizes"},
    {"native_batch_norm_backward",
     "grad_output input weight running_mean running_var save_mean save_invstd train eps output_mask", Gives::like,
     "input weight weight"},
    {"cudnn_batch_norm_backward", "input grad_output weight running_mean running_var save_mean save_var eps _",
     Gives::like, "input weight weight"},
    {"native_layer_norm_backward", "grad_output input normalized_shape mean rstd weight bias output_mask", Gives::like,
     "input weight bias"},
    {"_fused_rms_norm_backward", "grad_output input normalized_shape rstd weight output_mask", Gives::like,
     "input weight"},
    {"native_group_norm_backward", "grad_output input mean rstd weight _ _ _ group output_mask", Gives::like,
     "input weight weight"},
    {"_scaled_dot_product_flash_attention_backward",
     "grad_output query key value out logsumexp _ _ _ _ dropout_p is_causal _ _ scale", Gives::like, "query key value"},
    {"_scaled_dot_product_flash_attention_for_cpu_backward",
     "grad_output query key value out logsumexp dropout_p is_causal attn_mask scale", Gives::like, "query key value"},
    {"_scaled_dot_product_efficient_attention_backward",
     "grad_output query key value attn_bias out logsumexp _ _ dropout_p output_mask is_causal scale", Gives::like,
     "query key value attn_bias"},
    {"_scaled_dot_product_cudnn_attention_backward",
     "grad_output query key value out logsumexp _ _ attn_bias _ _ _ _ dropout_p is_causal scale", Gives::like,
     "query key value"},
    {"sigmoid_backward tanh_backward silu_backward mish_backward hardsigmoid_backward hardswish_backward",
     "grad_output self", Gives::like, "self"},
    {"threshold_backward gelu_backward native_dropout_backward", "grad_output self _", Gives::like, "grad_output"},
    {"hardtanh_backward leaky_relu_backward softplus_backward", "grad_output self _ _", Gives::like, "self"},
    {"elu_backward", "grad_output alpha scale input_scale _ self", Gives::like, "self"},
    {"_softmax_backward_data _log_softmax_backward_data", "grad_output output dim dtype", Gives::like, "output"},
    {"max_pool2d_with_indices_backward max_pool3d_with_indices_backward",
     "grad_output self kernel_size stride padding dilation ceil_mode indices", Gives::like, "self"},
    {"avg_pool2d_backward avg_pool3d_backward",
     "grad_output self kernel_size stride padding ceil_mode count_include_pad _", Gives::like, "self"},
    {"_adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward", "grad_output self", Gives::like, "self"},
    {"upsample_nearest2d_backward", "grad_output _ input_size _ _", Gives::like, "input_size"},
    {"upsample_bilinear2d_backward upsample_bicubic2d_backward", "grad_output _ input_size _ _ _", Gives::like,
     "input_size"},
    {"mkldnn_rnn_layer_backward",
     "input weight0 weight1 weight2 weight3 hx cx output _ _ grad_output grad_hy grad_cy _ mode _ _ has_biases _ _ _ _ "
     "_",
     Gives::like, "input weight0 weight1 weight2 weight3 hx cx"},
    {"_cudnn_rnn_backward",
     "input weight weight_stride0 _ hx cx output grad_output grad_hy grad_cy mode _ proj_size _ _ _ _ _ _ _ _ _",
     Gives::like, "input hx cx"},
    {"embedding_dense_backward", "grad_output indices num_weights _ _", Gives::table},
    {"nll_loss_backward nll_loss2d_backward", "grad_output self target weight reduction _ _", Gives::like, "self"},
    {"mse_loss_backward", "grad_output self target reduction", Gives::like, "self"},

    {"_fused_adam _fused_adamw",
     "self grads exp_avgs exp_avg_sqs max_exp_avg_sqs _ lr beta1 beta2 weight_decay eps amsgrad _ _ _",
     Gives::its_lists},
    {"_fused_sgd", "self grads momentum_buffer_list weight_decay momentum lr dampening nesterov _ is_first_step _ _",
     Gives::its_lists},
};

/// The ops whose own time on a CPU is no work of the model: views, allocations, and composites, which only call others.
inline constexpr std::string_view bookkeeping_ops =
    "empty empty_like empty_strided new_empty new_empty_strided resize resize_as set item _local_scalar_dense "
    "cudnn_is_acceptable is_nonzero result_type lift_fresh detach alias resolve_conj resolve_neg is_same_size "
    "_has_compatible_shallow_copy_type "
    "view _unsafe_view reshape _reshape_alias view_as reshape_as flatten unflatten squeeze unsqueeze expand expand_as "
    "broadcast_to broadcast_tensors transpose t mT numpy_T permute movedim swapaxes slice narrow select split "
    "split_with_sizes unsafe_split chunk unsafe_chunk unbind as_strided unfold diagonal meshgrid "
    "to _to_copy type_as clone contiguous zeros zeros_like new_zeros ones ones_like new_ones full full_like new_full "
    "scalar_tensor rand randn rand_like randn_like stack concat repeat pad slice_backward select_backward "
    "linear matmul einsum tensordot conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d "
    "_convolution_mode batch_norm _batch_norm_impl_index layer_norm group_norm instance_norm rms_norm softmax "
    "log_softmax dropout feature_dropout max_pool2d max_pool3d avg_pool1d adaptive_avg_pool1d adaptive_avg_pool2d "
    "adaptive_avg_pool3d grid_sampler prelu rsub square clip norm __and__ __or__ scaled_dot_product_attention "
    "_scaled_dot_product_attention_math _transformer_encoder_layer_fwd lstm gru rnn_tanh rnn_relu lstm_cell gru_cell "
    "cross_entropy_loss nll_loss nll_loss_nd nll_loss2d embedding_backward";

/// The name under which the tables have an op: "add" for "aten::add_". It is empty for what is no ATen op.
inline std::string_view listed_name(std::string_view op) {
  constexpr std::string_view prefix = "aten::";
  if (!op.starts_with(prefix)) return {};
  op.remove_prefix(prefix.size());
  if (op.ends_with('_') && !op.ends_with("__")) op.remove_suffix(1);
  return op;
}

inline constexpr std::string_view foreach_prefix = "_foreach_";

inline bool serves(const Signature& signature, std::string_view op) {
  const std::string_view name = listed_name(op);
  return has_word(signature.ops, name) ||
         (name.starts_with(foreach_prefix) && has_word(signature.ops, name.substr(foreach_prefix.size())));
}

/// Whether an event only stands around others, as the nodes of autograd do.
inline bool is_bookkeeping(std::string_view op) {
  const bool gradient_node =
      op.size() > 1 && op.back() >= '0' && op.back() <= '9' && op.substr(0, op.size() - 1).ends_with("Backward");
  return gradient_node || op == "detach" || op == "detach_" || op.starts_with("autograd::engine::") ||
         op.starts_with("torch::autograd::") || has_word(bookkeeping_ops, listed_name(op));
}

}  // namespace flopwise::detail::aten::profiler
