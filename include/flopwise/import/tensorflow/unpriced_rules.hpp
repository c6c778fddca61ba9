// The shapes of nodes that cannot be priced. Such a node is listed as uncounted, but what follows it is counted.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/import/tensorflow/body.hpp"
#include "flopwise/import/tensorflow/bounded_rules.hpp"

namespace flopwise::detail::tf {

inline OutputShapes same_shape(const Call& c) { return {shape_of(c, 0)}; }

inline OutputShapes broadcast_shape(const Call& c) {
  Dims shape;
  for (std::size_t i = 0; i < c.in.size(); ++i) shape = broadcast_dims(shape, shape_of(c, i));
  return {shape};
}

/// The shape of input `i` without its last axes.
inline Dims leading_shape(const Call& c, std::size_t i, std::size_t dropped) {
  const Dims shape = shape_of(c, i, dropped);
  return part(shape, 0, shape.size() - dropped);
}

inline OutputShapes solution_shape(const Call& c) {
  const Dims sides = shape_of(c, 1, 2);
  return {joined({broadcast_dims(leading_shape(c, 0, 2), leading_shape(c, 1, 2)), part(sides, sides.size() - 2)})};
}

/// Images or crops, as many as input `Images` has rows, whose height and width are the values of input `Sides`.
template <std::size_t Images, std::size_t Sides>
OutputShapes image_shape(const Call& c) {
  return {joined({{shape_of(c, Images, 1)[0]}, c.integers(Sides, 2), {shape_of(c, 0, 4)[3]}})};
}

/// A table gives for each key something of the shape of its default.
inline OutputShapes lookup_shape(const Call& c) {
  const Dims keys = shape_of(c, 1), fallback = shape_of(c, 2);
  return {fallback.empty() ? std::optional(keys) : std::nullopt};
}

inline OutputShapes sparse_product_shape(const Call& c) {
  const Dim rows = c.integers(2, 2)[c.def.flag("adjoint_a") ? 1 : 0];
  return {Dims{rows, shape_of(c, 3, 2)[c.def.flag("adjoint_b") ? 0 : 1]}};
}

/// The sizes that the node does not ask for are those of the data, of which only the number of rows can be known.
inline OutputShapes dense_of_ragged_shape(const Call& c) {
  Dims shape = c.integers(0);
  const auto partitions = all_bytes(c.def.list("row_partition_types"), 2);
  if (shape.size() < 2 || partitions.empty()) return {};
  if (shape[0] < 0) shape[0] = partitions[0] == "FIRST_DIM_SIZE" ? c.integer(3) : shape_of(c, 3, 1)[0] - 1;
  return {shape};
}

inline OutputShapes decoded_audio_shapes(const Call& c) {
  return {Dims{c.def.integer("desired_samples", -1), c.def.integer("desired_channels", -1)}, Dims{}};
}

inline OutputShapes decoded_image_shape(const Call& c) {
  const Dim channels = c.def.integer("channels");
  return {Dims{-1, -1, channels == 0 ? -1 : channels}};
}

struct ShapeRule {
  std::string_view ops;
  OutputShapes (*shapes)(const Call&);
};

inline constexpr ShapeRule shape_rules[] = {
    {"Lgamma Digamma Erfinv Ndtri BesselI0 BesselI0e BesselI1 BesselI1e PopulationCount Bucketize CumulativeLogsumexp "
     "AdjustContrastv2 AdjustHue AdjustSaturation RGBToHSV HSVToRGB DrawBoundingBoxes DrawBoundingBoxesV2 Cholesky "
     "MatrixInverse MatrixSquareRoot MatrixLogarithm Dequantize StringToNumber StringLength StringToHashBucket "
     "StringToHashBucketFast StringToHashBucketStrong RegexFullMatch Sin Cos Tan Sinh Cosh Tanh Asin Acos Atan Asinh "
     "Acosh Atanh Sigmoid Rsqrt Expm1 Log1p",
     same_shape},
    {"Igamma Igammac Zeta Polygamma Betainc NextAfter Equal NotEqual SquaredDifference MulNoNan Xdivy Xlogy",
     broadcast_shape},
    {"MatrixDeterminant", [](const Call& c) { return OutputShapes{leading_shape(c, 0, 2)}; }},
    {"MatrixSolve MatrixTriangularSolve", solution_shape},
    {"ResizeArea ScaleAndTranslate", image_shape<0, 1>},
    {"ImageProjectiveTransformV2 ImageProjectiveTransformV3", image_shape<0, 2>},
    {"CropAndResize", image_shape<1, 3>},
    {"LowerBound UpperBound", [](const Call& c) { return OutputShapes{shape_of(c, 1)}; }},
    {"Multinomial StatelessMultinomial",
     [](const Call& c) {
       return OutputShapes{Dims{shape_of(c, 0, 1)[0], c.integer(1)}};
     }},
    {"Bincount", [](const Call& c) { return OutputShapes{Dims{c.integer(1)}}; }},
    {"DenseBincount",
     [](const Call& c) {
       return OutputShapes{joined({leading_shape(c, 0, 1), {c.integer(1)}})};
     }},
    {"SparseToDense Reshape BroadcastTo", [](const Call& c) { return OutputShapes{c.integers(1)}; }},
    {"SparseTensorDenseMatMul", sparse_product_shape},
    {"RaggedTensorToTensor", dense_of_ragged_shape},
    {"EnsureShape", [](const Call& c) { return OutputShapes{c.def.shape("shape")}; }},
    {"LookupTableFind LookupTableFindV2", lookup_shape},
    {"LookupTableSizeV2", [](const Call&) { return OutputShapes{Dims{}}; }},
    {"StringSplit StringSplitV2",
     [](const Call&) {
       return OutputShapes{Dims{-1, 2}, Dims{-1}, Dims{2}};
     }},
    {"Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2", unique_shapes},
    {"NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5 "
     "NonMaxSuppressionWithOverlaps",
     suppression_shapes},
    {"CombinedNonMaxSuppression", combined_suppression_shapes},
    {"DecodeWav", decoded_audio_shapes},
    {"DecodeJpeg DecodePng DecodeBmp", decoded_image_shape},
    {"BlockLSTM BlockLSTMV2",
     [](const Call& c) {
       return OutputShapes(7, joined({leading_shape(c, 1, 1), {shape_of(c, 2, 2)[1]}}));
     }},
    {"LSTMBlockCell", [](const Call& c) { return OutputShapes(7, shape_of(c, 1)); }},
};

/// Null if the op has none.
inline const ShapeRule* find_shape_rule(std::string_view op) {
  for (const ShapeRule& rule : shape_rules)
    if (has_word(rule.ops, op)) return &rule;
  return nullptr;
}

/// A shape without an open axis, and one that a tensor can have.
inline bool is_whole(const std::optional<Dims>& shape) {
  return shape && std::ssize(*shape) <= max_rank && std::ranges::all_of(*shape, [](Dim size) { return size >= 0; });
}

/// The shapes that TensorFlow inferred and wrote into the file, with -1 for an open axis.
inline OutputShapes recorded_shapes(const NodeDef& def) {
  OutputShapes shapes;
  for (const std::string_view shape : all_bytes(def.list("_output_shapes"), 7)) shapes.push_back(read_shape(shape));
  return shapes;
}

/// What is known of an uncounted node's outputs: by a rule, unless an attribute may overturn it, or else from the file.
inline OutputShapes known_shapes(const Call& c) {
  OutputShapes shapes;
  const ShapeRule* const rule = find_shape_rule(c.def.op);
  try {
    if (rule != nullptr && !c.doubtful) shapes = rule->shapes(c);
  } catch (const Uncountable&) {
    shapes.clear();
  }
  // A function names an output rather than numbering it, so an op of unknown make must have only one.
  const OutputShapes recorded = c.recorded_shapes_hold ? recorded_shapes(c.def) : OutputShapes{};
  if (recorded.size() == 1 || !output_names(c.def.op).empty()) shapes.resize(std::max(shapes.size(), recorded.size()));
  for (std::size_t i = 0; i < std::min(shapes.size(), recorded.size()); ++i)
    if (!is_whole(shapes[i]) && recorded[i]) shapes[i] = recorded[i];
  return shapes;
}

/// The outputs of a node.
struct Outcome {
  Values values{};
  Value each{};  ///< What every output after the `values` is: a handle, or unknown.
  /// Set if an output that is not known would stay so, were all the node's inputs known. Only `--input` can tell it.
  std::optional<OutputShapes> missing{};
};

/// Lists the node as uncounted.
inline Outcome leave_uncounted(const Call& c, const std::string& reason, bool is_unknown_op = false) {
  const OutputShapes shapes = known_shapes(c);
  Outcome outcome;
  if (std::ranges::all_of(c.in, &Value::known) || is_unknown_op) outcome.missing = shapes;
  Values inputs;
  for (const Value& input : c.in)
    for (const Value& each : is_complex(input) ? input.items() : Values{input}) inputs.push_back(each);
  if (std::ranges::none_of(shapes, is_whole)) {
    outcome.each = c.lowering.uncounted(reason, inputs, {std::nullopt})[0];
    return outcome;
  }

  std::vector<std::optional<TensorSpec<>>> specs;
  for (std::size_t port = 0; port < shapes.size(); ++port) {
    const std::int64_t data_type = output_data_type(c.def, port);
    const auto part_type = complex_part_type(data_type), type = part_type ? part_type : element_type(data_type);
    if (!is_whole(shapes[port])) specs.emplace_back();
    if (is_whole(shapes[port]) && type) specs.insert(specs.end(), part_type ? 2 : 1, spec_of(*shapes[port], *type));
  }
  const Values made = c.lowering.uncounted(reason, inputs, specs);
  outcome.each = c.lowering.unknown(c.lowering.site().name, reason);
  std::size_t next = 0;
  const auto take = [&](auto&&...) { return made[next++]; };
  for (std::size_t port = 0; port < shapes.size(); ++port)
    outcome.values.push_back(
        is_whole(shapes[port]) ? of_data_type(c.lowering, output_data_type(c.def, port), *shapes[port], take) : take());
  // Of the shape that splitting gives, the number of rows is known though the number of words is not.
  if (c.def.op.starts_with("StringSplit") && !c.in.empty() && outcome.values.size() == 3)
    if (const Value rows = shaped_like(c.in[0]))
      with_companion(outcome.values[2], c.lowering.constant(Constant::scalar(rows.elements())));
  return outcome;
}

/// The first element of a list, if the node takes that and it alone is known. Otherwise no tensor.
inline Value known_first_element(const Call& c) {
  if (c.def.op != "StridedSlice" || c.in.size() < 2 || !is_tensor(c.in[0]) || c.in[0].has_values() ||
      c.in[0].rank() != 1 || c.def.integer("shrink_axis_mask") != 1 || !c.in[1].has_values())
    return {};
  Value first = companion_of(c.in[0]);
  return first && c.integers(1) == Dims{0} ? first : Value{};
}

}  // namespace flopwise::detail::tf
