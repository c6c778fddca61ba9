// Writes a small ONNX model layer by layer, each spelled as the frameworks' exporters and the quantizer spell it.
// Our own exporter cannot give those spellings, on which onnxruntime's fusions depend.
#pragma once

#include <cmath>
#include <cstddef>
#include <map>
#include <protozero/pbf_writer.hpp>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/export/builder.hpp"

namespace flopwise::cli::ort {

using detail::onnx_export::Dims;
using detail::onnx_export::Name;
using detail::onnx_export::Names;
using detail::onnx_export::product_of;
using detail::onnx_export::Settings;
using detail::onnx_export::Value;
using detail::onnx_export::with_size;

struct ConvolutionForm {
  Dim filters = 1, kernel = 1, stride = 1, groups = 1, dilation = 1;
  bool padded = true;
};

class ProbeFile {
 public:
  /// With it, convolutions, sums and pools lie between a dequantizer and a quantizer.
  bool quantized = false;

  Value input(const Dims& dims) {
    const Value x{file_.fresh("input"), dims};
    inputs_.push_back(value_info(x));
    return settled(x);
  }

  /// An op that keeps the shape of its first input.
  Value apply(const char* type, const Value& x, Names others = {}, Settings settings = {}) {
    others.insert(others.begin(), x.name);
    return {file_.op(type, std::move(others), std::move(settings)), x.dims};
  }
  Value with_number(const char* type, const Value& x, double number) { return apply(type, x, {file_.number(number)}); }
  Value add(const Value& x, const Value& y) { return settled(apply("Add", x, {y.name})); }
  Value clip(const Value& x) { return apply("Clip", x, {file_.number(0), file_.number(6)}); }
  Value rounded(const Value& x) {
    const Names grid{file_.number(scale), file_.number(zero_point_, ElementType::uint8)};
    return apply("DequantizeLinear", apply("QuantizeLinear", x, grid), grid);
  }
  Value silu(const Value& x) { return apply("Mul", x, {apply("Sigmoid", x).name}); }
  Value gelu(const Value& x) {
    const Value share = with_number("Add", apply("Erf", with_number("Div", x, std::sqrt(2.0))), 1);
    return with_number("Mul", apply("Mul", x, {share.name}), 0.5);
  }
  Value gelu_tanh(const Value& x) {
    const Value half = with_number("Mul", x, 0.5), cubic = with_number("Mul", with_number("Pow", x, 3), 0.044715);
    const Value inner = with_number("Mul", apply("Add", x, {cubic.name}), 0.7978845608028654);
    return apply("Mul", half, {with_number("Add", apply("Tanh", inner), 1).name});
  }
  Value layer_norm(const Value& x) {
    return apply("LayerNormalization", x, {weight({x.dim(-1)}), weight({x.dim(-1)})});
  }
  Value rms_norm(const Value& x) {
    const Value mean = reduce("ReduceMean", with_number("Pow", x, 2), {x.rank() - 1});
    return apply("Mul", apply("Div", x, {apply("Sqrt", with_number("Add", mean, 1e-6)).name}), {weight({x.dim(-1)})});
  }
  Value instance_norm(const Value& x) {
    return apply("InstanceNormalization", x, {weight({x.dim(1)}), weight({x.dim(1)})});
  }
  Value batch_norm(const Value& x) {
    const Dims each{x.dim(1)};
    return apply("BatchNormalization", x, {weight(each), weight(each), weight(each), file_.filled(each, 1)});
  }
  /// Takes `x` or a number, by a stored mask.
  Value select(const Value& x) {
    const Name mask = file_.op("Less", {weight({x.dim(-2), x.dim(-1)}), file_.number(0.5)});
    return {file_.op("Where", {mask, x.name, file_.number(-1)}), x.dims};
  }

  Value reshape(const Value& x, const Dims& dims) { return {file_.reshape(x.name, dims), dims}; }
  Value transpose(const Value& x, const Dims& order) {
    Dims dims;
    for (const Dim axis : order) dims.push_back(x.dim(axis));
    return {file_.transpose(x.name, order), dims};
  }
  Value concat(const Value& x, const Value& y, int axis) {
    return {file_.concat({x.name, y.name}, axis), with_size(x.dims, axis, x.dim(axis) + y.dim(axis))};
  }
  Value slice(const Value& x, int axis, Dim start, Dim stop) {
    return {file_.slice(x.name, axis, start, stop), with_size(x.dims, axis, stop - start)};
  }
  Value pad(const Value& x, int axis, Dim after) {
    return {file_.pad(x.name, x.rank(), {axis}, {0, after}), with_size(x.dims, axis, x.dim(axis) + after)};
  }
  Value reduce(const char* type, const Value& x, const Dims& axes) {
    Value y = apply(type, x, {}, {{"axes", axes}});
    for (const Dim axis : axes) y.dims.at(static_cast<std::size_t>(axis)) = 1;
    return y;
  }
  Value resize(const Value& x, const char* mode, Dim side) {
    const Dims dims{x.dim(0), x.dim(1), side, side};
    Settings settings{{"mode", mode}};
    if (mode == std::string("nearest"))
      settings.insert(settings.end(), {{"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}});
    return {apply("Resize", x, {"", "", file_.integers(dims)}, settings).name, dims};
  }

  Value pool(const char* type, const Value& x, Dim kernel, Dim stride) {
    const Dim margin = (kernel - 1) / 2, side = (x.dim(2) + 2 * margin - kernel) / stride + 1;
    const Settings window{{"kernel_shape", Dims(2, kernel)}, {"strides", Dims(2, stride)}, {"pads", Dims(4, margin)}};
    return settled({apply(type, x, {}, window).name, {x.dim(0), x.dim(1), side, side}}, false);
  }
  Value global_pool(const Value& x) {
    return settled({apply("GlobalAveragePool", x).name, {x.dim(0), x.dim(1), 1, 1}});
  }

  /// Of one or two axes.
  Value convolution(const Value& x, const ConvolutionForm& form) {
    const auto axes = static_cast<std::size_t>(x.rank() - 2);
    const Dim reach = (form.kernel - 1) * form.dilation, margin = form.padded ? reach / 2 : 0;
    Dims filter{form.filters, x.dim(1) / form.groups}, dims{x.dim(0), form.filters};
    filter.resize(2 + axes, form.kernel);
    dims.resize(2 + axes, (x.dim(2) + 2 * margin - reach - 1) / form.stride + 1);
    const Names weights = quantized ? Names{dequantized(filter, ElementType::int8, weight_scale),
                                            dequantized({form.filters}, ElementType::int32, weight_scale * scale)}
                                    : Names{weight(filter, product_of(filter) / form.filters), weight({form.filters})};
    const Settings window{{"group", form.groups},
                          {"strides", Dims(axes, form.stride)},
                          {"dilations", Dims(axes, form.dilation)},
                          {"pads", Dims(2 * axes, margin)}};
    return settled({apply("Conv", x, weights, window).name, dims});
  }

  Value matmul(const Value& a, const Value& b) {
    return {apply("MatMul", a, {b.name}).name, with_size(a.dims, a.rank() - 1, b.dim(-1))};
  }
  Value linear(const Value& x, Dim units) {
    const Dims matrix{x.dim(-1), units};
    return apply("Add", matmul(x, {weight(matrix, x.dim(-1)), matrix}), {weight({units})});
  }
  /// A linear layer after dynamic quantization.
  Value integer_linear(const Value& x, Dim units) {
    const Names parts = file_.op_with_outputs(3, "DynamicQuantizeLinear", {x.name});
    const Name matrix = stored({x.dim(-1), units}, ElementType::int8, random_bytes());
    const Name sums = file_.op("MatMulInteger", {parts[0], matrix, parts[2], file_.number(0, ElementType::int8)});
    const Value real{file_.cast(sums, ElementType::int32, ElementType::float32),
                     with_size(x.dims, x.rank() - 1, units)};
    const Name factor = file_.op("Mul", {parts[1], file_.number(0.02 / std::sqrt(static_cast<double>(x.dim(-1))))});
    return apply("Add", apply("Mul", real, {factor}), {weight({units})});
  }
  /// On steps x batch x features.
  Value recurrent(const Value& x, bool lstm, Dim hidden, Dim directions) {
    const Dim rows = (lstm ? 4 : 3) * hidden;
    Settings settings{{"hidden_size", hidden}, {"direction", directions == 2 ? "bidirectional" : "forward"}};
    if (!lstm) settings.emplace_back("linear_before_reset", 1);
    const Names weights{weight({directions, rows, x.dim(2)}, x.dim(2)), weight({directions, rows, hidden}, hidden),
                        weight({directions, 2 * rows})};
    const Value y{apply(lstm ? "LSTM" : "GRU", x, weights, settings).name, {x.dim(0), directions, x.dim(1), hidden}};
    return reshape(transpose(y, {0, 2, 1, 3}), {x.dim(0), x.dim(1), directions * hidden});
  }

  /// Random numbers that keep the size of a sum of `terms` products about that of their factors.
  Name weight(const Dims& dims, Dim terms = 3) {
    const int halvings = static_cast<int>(std::lround(std::log2(static_cast<double>(terms) / 3) / 2));
    std::string& pattern = patterns_[halvings];
    for (std::size_t i = pattern.size(); i < pattern_bytes; i += sizeof(float)) {
      const float value = std::ldexp(static_cast<float>(random_() % 2001) / 1000 - 1, -halvings);
      pattern.append(reinterpret_cast<const char*>(&value), sizeof value);
    }
    return stored(dims, ElementType::float32, pattern);
  }

  [[nodiscard]] std::string finish(const Value& result) && {
    constexpr int ir_version = 8, opset = 17;
    file_.constants.insert(file_.constants.end(), file_.nodes.begin(), file_.nodes.end());
    const std::string graph = graph_message("probe", file_.constants, inputs_, {value_info(result)});
    std::string model, operators;
    protozero::pbf_writer(operators).add_int64(2, opset);
    protozero::pbf_writer(model).add_int64(1, ir_version);
    protozero::pbf_writer(model).add_message(8, operators);
    model += detail::onnx_export::field_head(7, graph.size() + weight_bytes_) + graph;
    model.reserve(model.size() + weight_bytes_);
    std::size_t start = 0;
    for (const Stored& tensor : weights_) {
      // onnxruntime keeps one packed copy of equal weights, which would stay in a cache. So each starts elsewhere.
      start = (start + sizeof(float)) % pattern_bytes;
      const std::string turned = tensor.pattern->substr(start) + tensor.pattern->substr(0, start);
      model += tensor.head;
      for (std::size_t done = 0; done < tensor.bytes; done += turned.size())
        model.append(turned, 0, tensor.bytes - done);
    }
    return model;
  }

 private:
  // The values repeat a short pattern, so that a large model is written at the speed of a copy.
  struct Stored {
    std::string head;
    std::size_t bytes;
    const std::string* pattern;
  };
  static constexpr std::size_t pattern_bytes = 4 * 1021;
  static constexpr double scale = 0.05, weight_scale = 0.001;

  Name stored(const Dims& dims, ElementType type, const std::string& pattern) {
    using detail::onnx_export::field_head;
    const Value value{file_.fresh("weight"), dims, type};
    const auto bytes = static_cast<std::size_t>(product_of(dims) * bit_size(type) / 8);
    const std::string head = tensor_head(value) + field_head(detail::onnx_export::raw_data_field, bytes);
    weights_.push_back({field_head(5, head.size() + bytes) + head, bytes, &pattern});
    weight_bytes_ += weights_.back().head.size() + bytes;
    return value.name;
  }

  const std::string& random_bytes() {
    while (bytes_.size() < pattern_bytes) bytes_ += static_cast<char>(static_cast<int>(random_() % 127) - 63);
    return bytes_;
  }

  Name dequantized(const Dims& dims, ElementType type, double step) {
    const Name integers = stored(dims, type, type == ElementType::int8 ? random_bytes() : zeros_);
    return file_.op("DequantizeLinear", {integers, file_.number(step), file_.number(0, type)});
  }

  // Rounds a result of a quantized model. A pool keeps the grid of its input.
  Value settled(const Value& x, bool new_grid = true) {
    zero_point_ = new_grid ? 100 + (zero_point_ + 1) % 50 : zero_point_;
    return quantized ? rounded(x) : x;
  }

  detail::onnx_export::Builder file_;
  std::vector<std::string> inputs_;
  std::vector<Stored> weights_;
  std::size_t weight_bytes_ = 0;
  std::minstd_rand random_;
  std::map<int, std::string> patterns_;
  std::string bytes_, zeros_ = std::string(pattern_bytes, '\0');
  int zero_point_ = 0;
};

}  // namespace flopwise::cli::ort
