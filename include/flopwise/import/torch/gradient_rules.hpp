// The kernels of a backward pass. Each names its forward op, whose backward rule gives the work.
#pragma once

#include <vector>

#include "flopwise/import/lower/gradient_steps.hpp"
#include "flopwise/import/torch/norm_rules.hpp"
#include "flopwise/import/torch/recurrent_rules.hpp"
#include "flopwise/import/torch/transformer_rules.hpp"
#include "flopwise/import/torch/vision_rules.hpp"

namespace flopwise::detail::aten {

/// The shape and type of the forward op's input, which are those of the first result.
inline TensorSpec<> input_spec(const Call& call) { return spec_of(call.shape().fixed(), call.type()); }

inline void give_gradient(Call& call, const char* label, const AnyOp& op) {
  call.results_of(gradient_work(label, {op, {input_spec(call)}}));
}

/// Whether a kernel with an `output_mask` computes that gradient. Some give a tensor for it all the same.
inline bool computes(const Call& call, std::size_t place) {
  const Dims mask = call.integers("output_mask|grad_input_mask");
  return place < mask.size() ? mask[place] != 0 : call.gives(place);
}

/// The results are the gradients of the input, the weight and the bias.
inline void give_layer_gradients(Call& call, const char* label, const AnyOp& op) {
  call.results_of(
      gradient_work(label, {op, {call.spec("input|self")}, {computes(call, 0)}, computes(call, 1), computes(call, 2)}));
}

template <Unary Function>
void lower_activation_gradient(Call& call) {
  give_gradient(call, "ActivationGradient", with_defaults(Function));
}
inline void lower_gelu_gradient(Call& call) { give_gradient(call, "ActivationGradient", Pointwise{gelu_of(call)}); }
inline void lower_elu_gradient(Call& call) { give_gradient(call, "ActivationGradient", elu_of(call)); }
inline void lower_dropout_gradient(Call& call) { give_gradient(call, "DropoutGradient", TrainingDropout{}); }

inline void lower_prelu_gradient(Call& call) {
  call.results_of(gradient_work("ActivationGradient", {PReLU{}, {input_spec(call)}, {true}, true}));
}

template <class Op>
void lower_softmax_gradient(Call& call) {
  const TensorSpec<> x = call.rank() == 0 ? spec_of({1}, call.type()) : input_spec(call);
  call.results_of(gradient_work("SoftmaxGradient", {Op{static_cast<int>(call.integer("dim"))}, {x}}));
}

inline void lower_glu_gradient(Call& call) {
  const Value x = stand_in(call.tensor("self"));
  const Dim axis = call.integer("dim");
  const Values halves = split(x, axis, equal_parts(x, axis, 2));
  const Value gate = unary(Unary::sigmoid, halves[1]), first = call.tensor(0) * gate, second = first * halves[0];
  call.result(concat({first, second * (1 - gate)}, axis));
}

inline void lower_convolution_gradient(Call& call) {
  give_layer_gradients(call, "ConvolutionGradient", convolution_of(call, computes(call, 2)));
}

inline void lower_batch_norm_gradient(Call& call) {
  const bool scale = call.has("weight"), training = call.flag("train|update", true);
  give_layer_gradients(call, "NormGradient", BatchNorm{training, scale, scale || computes(call, 2)});
}
inline void lower_layer_norm_gradient(Call& call) { give_layer_gradients(call, "NormGradient", layer_norm_of(call)); }
inline void lower_rms_norm_gradient(Call& call) { give_layer_gradients(call, "NormGradient", rms_norm_of(call)); }
inline void lower_group_norm_gradient(Call& call) {
  give_layer_gradients(call, "NormGradient",
                       GroupNorm<>(call.integer("group"), {.scale = call.has("weight"), .shift = computes(call, 2)}));
}

inline void lower_weight_norm_gradient(Call& call) {
  const Value gradient = stand_in(call.tensor(0)), directions = call.tensor("saved_v");
  const Value norms = call.tensor("saved_norms"), factor = call.tensor("saved_g") / norms;
  const Value along = reduce(Reduction::sum, gradient * directions, weight_norm_axes(call, directions), true) / norms;
  call.result(factor * (gradient - directions * (along / norms)));
  call.result(along, 1);
}

inline void lower_pool_gradient(Call& call) {
  const AnyOp op = call.named("adaptive") ? adaptive_pool_of(call, call.traced(0).shape) : pool_of(call);
  call.results_of(gradient_work("PoolGradient", {op, {as_batch(input_spec(call), spatial_axes(call))}}));
}

inline void lower_resize_gradient(Call& call) {
  give_gradient(call, "ResizeGradient", resize_of(call, call.traced(0).shape));
}

inline void lower_grid_sample_gradient(Call& call) {
  const Differentiated forward{
      grid_sample_of(call), {call.spec("input"), call.spec("grid")}, {computes(call, 0), true}};
  call.results_of(gradient_work("SamplingGradient", forward));
}

inline void lower_roi_align_gradient(Call& call) {
  call.results_of(gradient_work("SamplingGradient", {roi_align_of(call), {input_spec(call), call.spec("rois")}}));
}

/// The results are the gradients of the input, the weight, the offsets, the mask and the bias.
inline void lower_deformed_convolution_gradient(Call& call) {
  const Dims filter = call.traced("weight").shape.fixed();
  Differentiated forward{
      deformed_op(deformed_window(call), filter.at(0), call.integer("groups"), call.integer("offset_groups"), true),
      {call.spec("input"), call.spec("offset")},
      {true, true, true},
      true,
      true};
  if (call.flag("use_mask")) forward.inputs.push_back(call.spec("mask"));
  call.results_of(gradient_work("ConvolutionGradient", forward));
}

/// The scores that a fused kernel computes a second time are not counted.
inline void lower_attention_gradient(Call& call) {
  Differentiated forward{attention_of(call), {call.spec("query"), call.spec("key"), call.spec("value")}, {}};
  if (call.has(attention_mask)) forward.inputs.push_back(call.spec(attention_mask));
  for (std::size_t place = 0; place < forward.inputs.size(); ++place)
    forward.wanted_inputs.push_back(computes(call, place));
  call.results_of(gradient_work("AttentionGradient", forward));
}

/// These kernels compute every gradient, that of the first states too.
inline GivenWork recurrent_gradient(const Recurrent<>& layer, const TensorSpec<>& sequence) {
  Differentiated forward{layer, {sequence}, {true, true, true}, true, true};
  const RecurrentSizes<Dim> sizes = layer.sizes(sequence.shape);
  forward.inputs.push_back(spec_of({1, sizes.batch, sizes.outputs}, sequence.type));
  if (layer.cell == Cell::lstm) forward.inputs.push_back(spec_of({1, sizes.batch, sizes.hidden}, sequence.type));
  return gradient_work("RecurrentGradient", forward);
}

inline void lower_mkldnn_layer_gradient(Call& call) {
  const Dim rows = call.spec(1).shape[0];
  const Recurrent<> layer = RecurrentKind::of(call).layer(rows, call.flag("has_biases"), {}, false);
  call.results_of(recurrent_gradient(layer, call.spec(0)));
}

inline void lower_recurrent_gradient(Call& call) {
  const Values weights = call.tensors("weight");
  const auto each = static_cast<std::size_t>(call.integer("weight_stride0"));
  if (each < 2 || weights.size() % each != 0) fail_import("its weights are not those of whole layers");
  const Dim steps = element_count(part(call.traced(0).shape.fixed(), 0, call.traced(0).shape.size() - 1));
  std::optional<Dim> projection;
  if (each % 2 == 1) projection = call.integer("proj_size");
  GivenWork all{"RecurrentGradient"};
  for (std::size_t first = 0; first < weights.size(); first += each) {
    const Recurrent<> layer = RecurrentKind::of(call).layer(weights[first].dim(0), each >= 4, projection, false);
    all += recurrent_gradient(layer, spec_of({steps, 1, weights[first].dim(1)}, call.traced(0).type));
  }
  call.results_of(all);
}

/// Each element of the gradient is added to the place that it was read from.
inline void lower_spreading_gradient(Call& call) {
  call.result(overwritten(unforeseen(call.lowering(), call.shape(), call.type()), call.tensor(0), Binary::add));
}

/// Each row that was looked up gets the gradient of its bag.
inline void lower_embedding_bag_gradient(Call& call) {
  const Value rows = picked(call.tensor(0), {call.traced("indices").shape.elements(), call.shape().at(1)});
  call.result(overwritten(unforeseen(call.lowering(), call.shape(), call.type()), rows, Binary::add));
}

inline constexpr Rule gradient_rules[] = {
    {"threshold_backward", lower_activation_gradient<Unary::relu>},
    {"hardtanh_backward", lower_activation_gradient<Unary::clip>},
    {"leaky_relu_backward rrelu_with_noise_backward", lower_activation_gradient<Unary::leaky_relu>},
    {"sigmoid_backward", lower_activation_gradient<Unary::sigmoid>},
    {"tanh_backward", lower_activation_gradient<Unary::tanh>},
    {"silu_backward", lower_activation_gradient<Unary::silu>},
    {"mish_backward", lower_activation_gradient<Unary::mish>},
    {"softplus_backward log_sigmoid_backward", lower_activation_gradient<Unary::softplus>},
    {"hardsigmoid_backward", lower_activation_gradient<Unary::hard_sigmoid>},
    {"hardswish_backward", lower_activation_gradient<Unary::hard_swish>},
    {"softshrink_backward hardshrink_backward", lower_activation_gradient<Unary::shrink>},
    {"logit_backward", lower_activation_gradient<Unary::atanh>},
    {"gelu_backward", lower_gelu_gradient},
    {"elu_backward", lower_elu_gradient},
    {"_prelu_kernel_backward", lower_prelu_gradient},
    {"glu_backward", lower_glu_gradient},
    {"native_dropout_backward", lower_dropout_gradient},
    {"_softmax_backward_data", lower_softmax_gradient<Softmax>},
    {"_log_softmax_backward_data", lower_softmax_gradient<LogSoftmax>},
    {"convolution_backward convolution_backward_overrideable", lower_convolution_gradient},
    {"native_batch_norm_backward batch_norm_backward cudnn_batch_norm_backward miopen_batch_norm_backward",
     lower_batch_norm_gradient},
    {"native_layer_norm_backward", lower_layer_norm_gradient},
    {"_fused_rms_norm_backward", lower_rms_norm_gradient},
    {"native_group_norm_backward", lower_group_norm_gradient},
    {"_weight_norm_interface_backward", lower_weight_norm_gradient},
    {"max_pool2d_backward max_pool2d_with_indices_backward max_pool3d_with_indices_backward avg_pool2d_backward "
     "avg_pool3d_backward _adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward adaptive_max_pool2d_backward "
     "adaptive_max_pool3d_backward",
     lower_pool_gradient},
    {"upsample_nearest1d_backward upsample_nearest2d_backward upsample_nearest3d_backward "
     "_upsample_nearest_exact1d_backward _upsample_nearest_exact2d_backward _upsample_nearest_exact3d_backward "
     "upsample_linear1d_backward upsample_bilinear2d_backward upsample_trilinear3d_backward "
     "upsample_bicubic2d_backward",
     lower_resize_gradient},
    {"grid_sampler_2d_backward grid_sampler_3d_backward", lower_grid_sample_gradient},
    {"torchvision._deform_conv2d_backward", lower_deformed_convolution_gradient},
    {"torchvision._roi_align_backward", lower_roi_align_gradient},
    {"_scaled_dot_product_flash_attention_backward _scaled_dot_product_flash_attention_for_cpu_backward "
     "_scaled_dot_product_efficient_attention_backward _scaled_dot_product_cudnn_attention_backward "
     "_scaled_dot_product_fused_attention_overrideable_backward",
     lower_attention_gradient},
    {"_embedding_bag_backward _embedding_bag_dense_backward", lower_embedding_bag_gradient},
    {"mkldnn_rnn_layer_backward", lower_mkldnn_layer_gradient},
    {"_cudnn_rnn_backward miopen_rnn_backward", lower_recurrent_gradient},
    {"embedding_dense_backward embedding_backward unfold_backward reflection_pad1d_backward reflection_pad2d_backward "
     "reflection_pad3d_backward replication_pad1d_backward replication_pad2d_backward replication_pad3d_backward",
     lower_spreading_gradient},
};

}  // namespace flopwise::detail::aten
