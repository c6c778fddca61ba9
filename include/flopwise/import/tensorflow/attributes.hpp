// Every attribute that a node may have. One that is not listed here might change the node's cost or shape, so it leaves
// the node uncounted. A test holds the table against TensorFlow's registry of ops.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "flopwise/import/tensorflow/messages.hpp"
#include "flopwise/text/word_list.hpp"

namespace flopwise::detail::tf {

/// Each field is a list of words. An op may be in several rows.
struct AttributeRow {
  std::string_view ops;
  std::string_view read;
  std::string_view harmless{};  ///< They change at most the values, or where and in what order the work is done.
};

/// On any op, these only repeat the types and the number of its inputs.
inline constexpr std::string_view restating_attributes =
    "T N Tidx Tindices Tshape Index Tpaddings Tperm Tmultiples Tdim Taxis Tparams Tlen Tseed Tlabels Tblock_shape "
    "Tcrops Tnumsegments Tindex Tshift Tk TI TInput Ta Tb U SrcT Tin TArgs Tcond T_threshold";

inline constexpr AttributeRow attribute_rows[] = {
    // Inputs, stored tensors and control flow.
    {"Placeholder PlaceholderV2 PlaceholderWithDefault FakeParam", "dtype shape"},
    {"Const HostConst", "value", "dtype"},
    {"VarHandleOp Variable VariableV2", "dtype shape", "container shared_name debug_name allowed_devices"},
    {"IteratorGetNext IteratorGetNextSync", "output_types output_shapes"},
    {"PartitionedCall StatefulPartitionedCall", "f", "Tout config config_proto executor_type"},
    {"If StatelessIf", "then_branch else_branch", "Tout output_shapes"},
    {"Case StatelessCase", "branches", "Tout output_shapes"},
    {"While StatelessWhile", "cond body", "output_shapes parallel_iterations"},
    {"Enter RefEnter", "frame_name", "is_constant parallel_iterations"},
    {"Assign AssignVariableOp", "", "dtype validate_shape use_locking"},
    {"ReadVariableOp IsVariableInitialized AssignAddVariableOp AssignSubVariableOp", "", "dtype"},
    {"EnsureShape", "shape"},

    // Products and windows.
    {"MatMul _FusedMatMul", "transpose_a transpose_b", "grad_a grad_b"},
    {"BatchMatMul BatchMatMulV2 BatchMatMulV3", "adj_x adj_y Tout", "grad_x grad_y"},
    {"Einsum XlaEinsum", "equation"},
    {"Conv2D Conv3D DepthwiseConv2dNative Conv2DBackpropInput Conv3DBackpropInputV2 Conv2DBackpropFilter "
     "Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropInput DepthwiseConv2dNativeBackpropFilter _FusedConv2D "
     "_FusedDepthwiseConv2dNative",
     "strides dilations padding explicit_paddings data_format", "use_cudnn_on_gpu"},
    {"_FusedConv2D _FusedDepthwiseConv2dNative _FusedMatMul", "fused_ops epsilon leakyrelu_alpha filter_format",
     "num_args num_host_args"},
    {"MaxPool MaxPool3D MaxPoolWithArgmax AvgPool AvgPool3D MaxPoolGrad MaxPool3DGrad AvgPoolGrad AvgPool3DGrad",
     "ksize strides padding explicit_paddings data_format"},
    {"MaxPoolV2 MaxPoolGradV2", "padding data_format"},
    {"MaxPoolWithArgmax", "Targmax", "include_batch_in_index"},
    {"ExtractImagePatches", "ksizes strides rates padding"},
    {"Dilation2D", "strides rates padding"},
    {"CudnnRNN CudnnRNNV2 CudnnRNNV3", "rnn_mode input_mode direction dropout is_training num_proj time_major",
     "seed seed2"},

    // Other arithmetic.
    {"BiasAdd BiasAddGrad", "data_format"},
    {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", "exponential_avg_factor epsilon is_training data_format"},
    {"FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3", "epsilon is_training data_format"},
    {"BatchNormWithGlobalNormalization", "scale_after_normalization variance_epsilon"},
    {"LRN LRNGrad", "depth_radius alpha beta bias"},
    {"LeakyRelu LeakyReluGrad", "alpha"},
    {"Sum Mean Prod Max Min Any All EuclideanNorm", "keep_dims"},
    {"ArgMax ArgMin", "output_type"},
    {"TopK TopKV2", "k index_type", "sorted"},
    {"InTopK", "", "k"},
    {"Cumsum Cumprod", "exclusive reverse"},
    {"Equal NotEqual", "incompatible_shape_error"},
    {"AccumulateNV2", "", "shape"},
    {"ResizeNearestNeighbor ResizeBilinear ResizeBicubic", "align_corners half_pixel_centers"},
    {"ResizeNearestNeighborGrad ResizeBilinearGrad ResizeBicubicGrad", "", "align_corners half_pixel_centers"},
    {"FakeQuantWithMinMaxArgs", "min max", "num_bits narrow_range"},
    {"FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel", "", "num_bits narrow_range"},
    {"QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4", "range_given axis",
     "num_bits narrow_range signed_input round_mode"},
    {"FFT FFT2D FFT3D IFFT IFFT2D IFFT3D RFFT RFFT2D RFFT3D IRFFT IRFFT2D IRFFT3D", "", "Treal Tcomplex"},
    {"Complex Real Imag ComplexAbs Angle", "", "Tout"},
    {"DecodeWav", "desired_samples desired_channels"},
    {"AudioSpectrogram", "window_size stride magnitude_squared"},
    {"Mfcc", "filterbank_channel_count dct_coefficient_count", "lower_frequency_limit upper_frequency_limit"},

    // Layout.
    {"Shape ShapeN Size VariableShape", "out_type"},
    {"Squeeze", "squeeze_dims"},
    {"Pack OneHot", "axis"},
    {"Unpack", "axis", "num"},
    {"Split", "num_split"},
    {"SplitV", "", "num_split"},
    {"StridedSlice", "begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask"},
    {"StridedSliceGrad StridedSliceAssign ResourceStridedSliceAssign TensorStridedSliceUpdate", "",
     "begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask"},
    {"MirrorPad", "mode"},
    {"Fill", "", "index_type"},
    {"Empty", "dtype", "init"},
    {"SpaceToDepth DepthToSpace", "block_size data_format"},
    {"Gather GatherV2 ResourceGather", "batch_dims", "validate_indices dtype"},
    {"GatherNd ResourceGatherNd ScatterNd TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMax "
     "TensorScatterMin ScatterUpdate ScatterAdd ScatterSub ScatterMax ScatterMin ScatterNdUpdate ScatterNdAdd "
     "ScatterNdSub ResourceScatterUpdate ResourceScatterAdd ResourceScatterSub ResourceScatterMax ResourceScatterMin "
     "ResourceScatterNdUpdate ResourceScatterNdAdd ResourceScatterNdSub",
     "", "dtype bad_indices_policy use_locking"},
    {"Cast", "DstT", "Truncate"},
    {"Bitcast", "type"},
    {"ConcatOffset", "", "shape_type"},
    {"DynamicPartition", "num_partitions"},
    {"ListDiff", "out_idx"},
    {"MatrixDiagV3 MatrixDiagPartV3 MatrixSetDiagV3", "", "align"},
    {"ReverseSequence", "", "seq_dim batch_dim"},
    {"RandomUniform RandomUniformInt RandomStandardNormal TruncatedNormal RandomShuffle", "dtype Tout", "seed seed2"},
    {"StatelessRandomUniform StatelessRandomUniformV2 StatelessRandomUniformInt StatelessRandomUniformIntV2 "
     "StatelessRandomUniformFullIntV2 StatelessRandomNormal StatelessRandomNormalV2 StatelessTruncatedNormal "
     "StatelessTruncatedNormalV2",
     "dtype"},

    // Lists.
    {"EmptyTensorList TensorListReserve TensorListFromTensor TensorListScatter TensorListScatterV2 TensorListSetItem "
     "TensorListPushBack",
     "", "element_dtype shape_type"},
    {"TensorListGetItem TensorListPopBack TensorListGather TensorListStack TensorListConcat TensorListConcatV2",
     "element_dtype", "shape_type element_shape"},
    {"TensorListSetItem", "resize_if_index_out_of_bounds"},
    {"TensorListStack", "num_elements"},
    {"TensorListElementShape", "shape_type"},
    {"TensorArrayV3", "element_shape dynamic_size",
     "dtype clear_after_read identical_element_shapes tensor_array_name"},
    {"TensorArrayReadV3 TensorArrayGatherV3", "dtype", "element_shape"},
    {"TensorArrayGradV3", "", "source"},
    {"StackV2 StackPushV2 StackPopV2", "", "elem_type stack_name swap_memory"},
    {"OptionalFromValue OptionalGetValue", "", "Toutput_types output_types output_shapes"},

    // Updates.
    {"AssignAdd AssignSub ApplyGradientDescent ResourceApplyGradientDescent ApplyAdaMax ResourceApplyAdaMax "
     "ApplyAdadelta ResourceApplyAdadelta ApplyRMSProp ResourceApplyRMSProp ApplyCenteredRMSProp "
     "ResourceApplyCenteredRMSProp",
     "", "use_locking"},
    {"ApplyMomentum ResourceApplyMomentum ResourceApplyKerasMomentum ApplyAdam ResourceApplyAdam", "use_nesterov",
     "use_locking"},
    {"ApplyAdagrad ResourceApplyAdagrad ApplyAdagradV2 ResourceApplyAdagradV2", "update_slots", "use_locking"},

    // Checks, logs, files, queues and text.
    {"CheckNumerics CheckNumericsV2 PreventGradient Print PrintV2 Assert", "",
     "message first_n summarize end output_stream"},
    {"DebugIdentityV2", "",
     "tfdbg_context_id tfdbg_run_id op_name output_slot tensor_debug_mode debug_urls circular_buffer_size"},
    {"XlaSharding", "", "sharding unspecified_dims"},
    {"DestroyResourceOp", "", "ignore_lookup_error"},
    {"SaveV2 Restore RestoreV2 RestoreSlice MergeV2Checkpoints", "",
     "dt dtypes preferred_shard delete_old_dirs allow_missing_files"},
    {"ImageSummary", "", "max_images bad_color"},
    {"Iterator IteratorV2 OneShotIterator IteratorFromStringHandleV2", "",
     "container shared_name output_types output_shapes dataset_factory"},
    {"FIFOQueueV2 PaddingFIFOQueueV2 RandomShuffleQueueV2", "",
     "container shared_name component_types shapes capacity min_after_dequeue seed seed2"},
    {"HashTableV2", "", "container shared_name key_dtype value_dtype use_node_name_sharing"},
    {"StringFormat", "", "template placeholder summarize"},
    {"AsString", "", "precision scientific shortest width fill"},
    {"StringJoin StringLower StringUpper", "", "separator encoding"},
    {"StaticRegexFullMatch StaticRegexReplace RegexReplace", "", "pattern rewrite replace_global"},
};

/// Whether a mapping reads that attribute of the op, or can do without; nothing if it knows no such attribute.
inline std::optional<bool> is_attribute_read(std::string_view op, std::string_view key) {
  static const auto rows = [] {
    std::unordered_multimap<std::string_view, const AttributeRow*> by_op;
    for (const AttributeRow& row : attribute_rows)
      for (const std::string_view name : words_of(row.ops)) by_op.emplace(name, &row);
    return by_op;
  }();
  for (auto [row, end] = rows.equal_range(op); row != end; ++row) {
    if (has_word(row->second->read, key)) return true;
    if (has_word(row->second->harmless, key)) return false;
  }
  return has_word(restating_attributes, key) ? std::optional(false) : std::nullopt;
}

/// Why an attribute keeps the node from being counted; empty if none does. A name that starts with an underscore is no
/// part of an op's definition, but a remark for TensorFlow's own passes.
inline std::string attribute_obstacle(const NodeDef& def) {
  for (const auto& [key, value] : def.attributes) {
    if (key == "T" || key.starts_with('_')) continue;
    const std::optional<bool> read = is_attribute_read(def.op, key);
    if (!read) return "its attribute " + in_quotes(key) + " is not known, and may change what it does";
    if (!*read) continue;
    // Field 9 stands for an attribute that the caller of a function is to supply.
    if (!last_bytes(value, 9).empty()) return "its attribute " + in_quotes(key) + " is left to its function's caller";
    const std::string_view choices = key == "data_format"     ? "NHWC NCHW NDHWC NCDHW"
                                     : key == "filter_format" ? "HWIO"
                                                              : "";
    if (!choices.empty() && !has_word(choices, last_bytes(value, 2)))
      return "its attribute " + in_quotes(key) + " is " + in_quotes(last_bytes(value, 2)) + ", which is not supported";
  }
  return {};
}

}  // namespace flopwise::detail::tf
