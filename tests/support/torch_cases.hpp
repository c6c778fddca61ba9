// The cases of torch_ops.jsonl, and the flopwise op that stands for each convolutional or fully connected one.
#pragma once

#include <flopwise/flopwise.hpp>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "support/paths.hpp"

namespace support {

/// One PyTorch module or function, its arguments and input shapes, and what PyTorch and fvcore counted.
struct TorchCase {
  nlohmann::json record;

  [[nodiscard]] std::string op() const { return record.at("op"); }
  [[nodiscard]] bool refused() const { return record.value("error", false); }
  [[nodiscard]] bool has(const char* name) const { return record.at("args").contains(name); }
  [[nodiscard]] const nlohmann::json& arg(const char* name) const { return record.at("args").at(name); }
  template <class T>
  [[nodiscard]] T arg(const char* name, T otherwise) const {
    return record.at("args").value(name, otherwise);
  }

  [[nodiscard]] flopwise::Shape<> input(std::size_t index = 0) const { return shape("inputs", index); }
  [[nodiscard]] flopwise::Shape<> output(std::size_t index = 0) const { return shape("outputs", index); }

  /// A recorded count, or its correction where the peer is known to be wrong.
  [[nodiscard]] flopwise::Dim right(const char* field) const {
    const bool corrected = record.contains("corrected") && record.at("corrected").contains(field);
    return (corrected ? record.at("corrected") : record).at(field);
  }

 private:
  [[nodiscard]] flopwise::Shape<> shape(const char* side, std::size_t index) const {
    return flopwise::Shape<>(record.at(side).at(index).get<std::vector<flopwise::Dim>>());
  }
};

/// Every case of the file. Call SKIP_WITHOUT_REFERENCE() first.
inline std::vector<TorchCase> torch_cases() {
  std::vector<TorchCase> cases;
  std::ifstream file(reference_dir / "torch_ops.jsonl");
  for (std::string line; std::getline(file, line);) cases.push_back({nlohmann::json::parse(line)});
  return cases;
}

namespace torch {

using namespace flopwise;

// PyTorch takes one number for all axes, or one for each.
template <int Rank>
PerAxis<Rank> per_axis(const TorchCase& c, const char* name, PerAxis<Rank> sizes = 1) {
  for (std::size_t axis = 0; c.has(name) && axis < sizes.values.size(); ++axis)
    sizes.values[axis] = (c.arg(name).is_array() ? c.arg(name).at(axis) : c.arg(name)).get<Dim>();
  return sizes;
}

template <int Rank>
Padding<Rank> padding(const TorchCase& c) {
  if (c.has("padding") && c.arg("padding").is_string()) return c.arg("padding") == "same" ? same : valid;
  return per_axis<Rank>(c, "padding", 0);
}

template <int Rank>
std::optional<Graph> trace_window_op(const TorchCase& c, const std::string& family) {
  const auto kernel = per_axis<Rank>(c, "kernel_size");
  const auto stride = per_axis<Rank>(c, "stride");
  const auto dilation = per_axis<Rank>(c, "dilation");
  const auto filters = c.arg<Dim>("out_channels", 0);
  const auto groups = c.arg<Dim>("groups", 1);
  const bool bias = c.arg("bias", true);
  const Pooling kind = family.ends_with("MaxPool") ? Pooling::max : Pooling::average;

  if (family == "Conv")
    return trace(Conv<Rank>(filters, kernel, {stride, padding<Rank>(c), dilation, groups, bias}), c.input());
  if (family == "ConvTranspose") {
    const auto extra = per_axis<Rank>(c, "output_padding", 0);
    return trace(ConvTranspose<Rank>(filters, kernel, {stride, padding<Rank>(c), extra, dilation, groups, bias}),
                 c.input());
  }
  if (family == "MaxPool" || family == "AvgPool") {
    PoolOptions<Rank> options{
        {}, padding<Rank>(c), dilation, c.arg("ceil_mode", false), c.arg("count_include_pad", true)};
    if (c.has("stride")) options.stride = stride;
    return trace(Pool<Rank>{kind, kernel, options}, c.input());
  }
  if (family.starts_with("Adaptive"))
    return trace(AdaptivePool<Rank>{kind, per_axis<Rank>(c, "output_size")}, c.input());
  return std::nullopt;
}

inline std::optional<Graph> trace_norm(const TorchCase& c) {
  const std::string op = c.op();
  const bool instance = op.starts_with("InstanceNorm");
  const bool affine = c.arg("affine", !instance) && c.arg("elementwise_affine", true);
  const bool running = c.arg("track_running_stats", !instance);
  const int axes = c.has("normalized_shape") ? static_cast<int>(c.arg("normalized_shape").size()) : 1;

  if (op.starts_with("BatchNorm"))
    return trace(BatchNorm{.scale = affine, .shift = affine, .running_stats = running}, c.input());
  if (instance) return trace(InstanceNorm{.scale = affine, .shift = affine, .running_stats = running}, c.input());
  if (op == "LayerNorm") return trace(LayerNorm{axes, affine, affine && c.arg("bias", true)}, c.input());
  if (op == "RMSNorm") return trace(RMSNorm{axes, affine}, c.input());
  if (op == "GroupNorm") return trace(GroupNorm(c.arg("num_groups").get<Dim>(), {affine, affine}), c.input());
  if (op == "LocalResponseNorm") return trace(LocalResponseNorm{c.arg("size").get<Dim>()}, c.input());
  return std::nullopt;
}

inline Graph trace_upsample(const TorchCase& c) {
  const ResizeOptions options{.mode = c.arg("mode") == "nearest" ? Interpolation::nearest : Interpolation::linear};
  if (c.has("size")) return trace(Resize(Shape<>(c.arg("size").get<std::vector<Dim>>()), options), c.input());
  const nlohmann::json& scale = c.arg("scale_factor");
  Factors factors = 1;
  factors.count = static_cast<int>(scale.size());
  for (std::size_t axis = 0; axis < scale.size(); ++axis)
    factors.each.at(axis) = (scale.is_array() ? scale.at(axis) : scale).get<double>();
  return trace(Upsample(factors, options), c.input());
}

inline const std::map<std::string, Pointwise> activations{{"ReLU", ReLU{}},
                                                          {"ReLU6", ReLU6{}},
                                                          {"LeakyReLU", LeakyReLU{}},
                                                          {"ELU", ELU{}},
                                                          {"GELU", GELU{}},
                                                          {"SiLU", SiLU{}},
                                                          {"Mish", Mish{}},
                                                          {"Sigmoid", Sigmoid{}},
                                                          {"Tanh", Tanh{}},
                                                          {"Hardswish", HardSwish{}},
                                                          {"Hardsigmoid", HardSigmoid{}},
                                                          {"Softplus", Softplus{}}};

}  // namespace torch

/// The graph of a case's one op. Throws `flopwise::Error` if flopwise refuses it. Empty for attention, einsum,
/// embeddings and recurrent layers.
inline std::optional<flopwise::Graph> trace_basic_case(const TorchCase& c) {
  using namespace flopwise;
  const std::string op = c.op();
  if (op.find("Norm") != std::string::npos) return torch::trace_norm(c);
  const std::string family = op.substr(0, op.size() - 2);
  if (op.ends_with("1d")) return torch::trace_window_op<1>(c, family);
  if (op.ends_with("2d")) return torch::trace_window_op<2>(c, family);
  if (op.ends_with("3d")) return torch::trace_window_op<3>(c, family);
  if (op == "Linear") return trace(Linear(c.arg("out_features").get<Dim>(), {c.arg("bias", true)}), c.input());
  if (op == "matmul") return trace(MatMul{}, c.input(0), c.input(1));
  if (op == "Softmax") return trace(Softmax{c.arg("dim", -1)}, c.input());
  if (op == "LogSoftmax") return trace(LogSoftmax{c.arg("dim", -1)}, c.input());
  if (op == "PReLU") return trace(PReLU{.per_channel = c.arg("num_parameters", 1) > 1}, c.input());
  if (op == "Upsample") return torch::trace_upsample(c);
  if (!torch::activations.contains(op)) return std::nullopt;
  const bool tanh_form = c.arg<std::string>("approximate", "none") == "tanh";
  return trace(tanh_form ? Pointwise(GELUTanh{}) : torch::activations.at(op), c.input());
}

}  // namespace support
