// Normalization layers.
#pragma once

#include "flopwise/import/torch/reduction_rules.hpp"
#include "flopwise/ops/normalization.hpp"

namespace flopwise::detail::aten {

inline void normalize(Call& call, const AnyOp& op) {
  Values weights;
  for (const Key key : {"weight", "bias", "running_mean", "running_var"}) weights.push_back(call.optional(key));
  call.result(apply_layer(op, call.tensor(), weights));
}

inline void lower_batch_norm(Call& call) {
  const bool training = call.flag("training", call.named("with_update") || call.named("functional"));
  normalize(call, BatchNorm{.training = training,
                            .scale = call.has("weight"),
                            .shift = call.has("bias"),
                            .running_stats = call.has("running_mean"),
                            .epsilon = call.real("eps|epsilon"),
                            .momentum = call.real("momentum|exponential_average_factor")});
}

/// Stored statistics that are only updated are left to the weights that no op reads.
inline void lower_instance_norm(Call& call) {
  const InstanceNorm op{.scale = call.has("weight"),
                        .shift = call.has("bias"),
                        .running_stats = !call.flag("use_input_stats"),
                        .epsilon = call.real("eps")};
  if (op.running_stats) return normalize(call, op);
  const Values weights{call.optional("weight"), call.optional("bias")};
  call.result(apply_layer(op, call.tensor(), weights));
}

inline int normalized_axes(const Call& call) { return static_cast<int>(call.lengths("normalized_shape").size()); }

inline LayerNorm layer_norm_of(const Call& call) {
  return {normalized_axes(call), call.has("weight"), call.has("bias"), call.real("eps", 1e-5)};
}
inline void lower_layer_norm(Call& call) { normalize(call, layer_norm_of(call)); }

inline RMSNorm rms_norm_of(const Call& call) {
  return {normalized_axes(call), call.has("weight"), call.real("eps", 0x1p-23)};
}
inline void lower_rms_norm(Call& call) { normalize(call, rms_norm_of(call)); }

inline void lower_group_norm(Call& call) {
  const GroupNormOptions options{
      .scale = call.has("weight"), .shift = call.has("bias"), .epsilon = call.real("eps", 1e-5)};
  normalize(call, GroupNorm<>(call.integer("num_groups|group"), options));
}

/// All axes but `dim`; with -1, all.
inline Dims weight_norm_axes(const Call& call, const Value& directions) {
  Dims axes = first_axes(directions.rank());
  std::erase(axes, call.integer("dim"));
  return axes;
}

inline void lower_weight_norm(Call& call) {
  const Value directions = call.tensor("v");
  const Value norms = vector_norm(directions, 2, weight_norm_axes(call, directions), true);
  call.result(directions * (call.tensor("g") / norms));
  call.result(norms, 1);
}

inline constexpr Rule norm_rules[] = {
    {"batch_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training "
     "_native_batch_norm_legit_functional _batch_norm_with_update _batch_norm_with_update_functional "
     "_batch_norm_no_update _batch_norm_impl_index cudnn_batch_norm miopen_batch_norm",
     lower_batch_norm},
    {"instance_norm", lower_instance_norm},
    {"layer_norm native_layer_norm", lower_layer_norm},
    {"rms_norm _fused_rms_norm", lower_rms_norm},
    {"group_norm native_group_norm", lower_group_norm},
    {"_weight_norm _weight_norm_interface", lower_weight_norm},
};

}  // namespace flopwise::detail::aten
