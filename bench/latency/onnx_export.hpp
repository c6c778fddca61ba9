#pragma once
// Writes a network as an ONNX model with made-up weights, so that onnxruntime can run what flopwise runs.
// It covers the layers of the benchmarks. Field numbers are those of onnx.proto.

#include <protozero/pbf_writer.hpp>
#include <string>
#include <vector>

#include "flopwise/eigen/engine/prepare.hpp"

namespace study {

using namespace flopwise;
using namespace flopwise::detail::cpu;
using namespace flopwise::detail::cpu::engine;

class OnnxExport {
 public:
  static std::string value_name(std::size_t value) { return "v" + std::to_string(value); }

  static std::string model(const Graph& graph) {
    OnnxExport writer(graph);
    const Outline& outline = writer.outline_;
    for (const std::size_t value : outline.inputs) writer.declare(11, value);
    for (const std::size_t value : outline.outputs) writer.declare(12, value);
    for (const Layer& layer : outline.layers) writer.write(layer);
    writer.graph_.add_string(2, "network");
    std::string bytes;
    protozero::pbf_writer model(bytes);
    model.add_int64(1, 9);
    model.add_message(7, writer.bytes_);
    protozero::pbf_writer(model, 8).add_int64(2, 20);
    return bytes;
  }

 private:
  using Ints = std::vector<Dim>;
  using Names = std::vector<std::string>;
  struct Attribute {
    std::string name;
    Ints values;
    bool list = true;
  };

  explicit OnnxExport(const Graph& graph) : source_(graph), outline_(outline_of(graph)) {}

  [[nodiscard]] const Shape<>& shape(std::size_t value) const { return outline_.values[value].shape; }

  void declare(protozero::pbf_tag_type field, std::size_t value) {
    protozero::pbf_writer info(graph_, field);
    info.add_string(1, value_name(value));
    protozero::pbf_writer type(info, 2);
    protozero::pbf_writer tensor(type, 1);
    tensor.add_int32(1, is_float(source_.tensor(value).spec.type) ? 1 : 7);
    protozero::pbf_writer sizes(tensor, 2);
    for (const Dim size : shape(value)) protozero::pbf_writer(sizes, 1).add_int64(1, size);
  }

  template <class T>
  std::string constant(const Ints& sizes, const std::vector<T>& values) {
    std::string name = "c" + std::to_string(names_++);
    protozero::pbf_writer tensor(graph_, 5);
    for (const Dim size : sizes) tensor.add_int64(1, size);
    tensor.add_int32(2, std::is_same_v<T, float> ? 1 : 7);
    tensor.add_string(8, name);
    tensor.add_bytes(9, reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
    return name;
  }
  std::string list(const Ints& values) { return constant({std::ssize(values)}, values); }
  std::string scalar(float value) { return constant({}, std::vector{value}); }
  std::string filled(Dim size, float value) {
    return constant({size}, std::vector(static_cast<std::size_t>(size), value));
  }
  /// BERT's token types.
  std::string zeros(const Shape<>& sizes) {
    return constant({sizes.begin(), sizes.end()}, Ints(static_cast<std::size_t>(sizes.elements())));
  }
  std::string weight(const Ints& sizes, Dim fan_in) {
    return constant(
        sizes, noise(static_cast<std::size_t>(Shape<>(sizes).elements()), std::sqrt(3 / static_cast<float>(fan_in))));
  }

  std::string node(const char* type, const Names& in, const std::vector<Attribute>& attributes = {}) {
    std::string out = "t" + std::to_string(names_++);
    protozero::pbf_writer node(graph_, 1);
    for (const std::string& name : in) node.add_string(1, name);
    node.add_string(2, out);
    node.add_string(4, type);
    for (const Attribute& attribute : attributes) {
      protozero::pbf_writer field(node, 5);
      field.add_string(1, attribute.name);
      for (const Dim value : attribute.values) field.add_int64(attribute.list ? 8 : 3, value);
      field.add_int32(20, attribute.list ? 7 : 2);
    }
    return out;
  }

  void write(const Layer& layer) {
    Names in;
    for (const std::size_t value : layer.in) {
      const Ints sizes(shape(value).begin(), shape(value).end());
      in.push_back(outline_.values[value].fixed ? weight(sizes, 1) : value_name(value));
    }
    if (layer.kind == LayerKind::constant) {
      outline_.values[layer.out[0]].fixed = true;
      return;
    }
    // onnxruntime removes the Identity, which gives the result its name.
    const std::string result = in.empty() ? zeros(shape(layer.out[0])) : translate(layer, in);
    protozero::pbf_writer node(graph_, 1);
    node.add_string(1, result);
    node.add_string(2, value_name(layer.out[0]));
    node.add_string(4, "Identity");
  }

  std::string translate(const Layer& layer, const Names& in) {
    const Shape<>&from = shape(layer.in[0]), &to = shape(layer.out[0]);
    const auto& [h, w, unused] = layer.window;
    std::vector<Attribute> window{{"kernel_shape", {h.size, w.size}},
                                  {"strides", {h.stride, w.stride}},
                                  {"pads", {h.before, w.before, h.after, w.after}}};
    const Attribute axis{"axis", {layer.axis}, false};
    switch (layer.kind) {
      case LayerKind::convolution: {
        const Dim depth = from[1] / layer.groups;
        window.push_back({"group", {layer.groups}, false});
        return node("Conv",
                    {in[0], weight({to[1], depth, h.size, w.size}, depth * h.size * w.size), filled(to[1], 0.1F)},
                    window);
      }
      case LayerKind::transposed_convolution:
        return node("ConvTranspose", {in[0], weight({from[1], to[1], h.size, w.size}, from[1])}, window);
      case LayerKind::max_pool: return node("MaxPool", in, window);
      case LayerKind::average_pool: return node("AveragePool", in, window);
      case LayerKind::mean: return node("Reshape", {node("GlobalAveragePool", in), list({to.begin(), to.end()})});
      case LayerKind::linear:
        return node("Add", {node("MatMul", {in[0], weight({from[-1], to[-1]}, from[-1])}), filled(to[-1], 0.1F)});
      case LayerKind::batch_norm:
        return node("BatchNormalization",
                    {in[0], filled(to[1], 1), filled(to[1], 0.1F), filled(to[1], 0), filled(to[1], 1)});
      case LayerKind::layer_norm: return node("LayerNormalization", {in[0], filled(to[-1], 1), filled(to[-1], 0.1F)});
      case LayerKind::activation: return activation(layer.function, in[0]);
      case LayerKind::arithmetic:
        return node(std::array{"Add", "Sub", "Mul", "Div"}[static_cast<std::size_t>(layer.arithmetic)], in);
      case LayerKind::concat: return node("Concat", in, {axis});
      case LayerKind::reshape: return node("Reshape", {in[0], list({to.begin(), to.end()})});
      case LayerKind::permute:
        return node("Transpose", in,
                    {{"perm", {layer.permutation.axes.begin(), layer.permutation.axes.begin() + to.rank()}}});
      case LayerKind::attention: return attention(layer, in);
      case LayerKind::slice: {
        Ints starts, ends;
        for (int i = 0; i < to.rank(); ++i) ends.push_back(starts.emplace_back(layer.start[i]) + to[i]);
        return node("Slice", {in[0], list(starts), list(ends)});
      }
      default: break;
    }
    const Node& source = source_.nodes()[layer.node];
    if (source.op_name() == "Cast") return in[0];
    if (source.op_name() != "Embedding") throw Error("the benchmark cannot export " + source.name);
    return node("Gather", {weight({source.weights[0].shape[0], to[-1]}, to[-1]), in[0]});
  }

  /// Spelled out, as PyTorch exports it.
  std::string attention(const Layer& layer, const Names& in) {
    const auto heads = [&](std::size_t input, const Ints& order) {
      if (!layer.heads.packed) return input == 1 ? node("Transpose", {in[1]}, {{"perm", {0, 1, 3, 2}}}) : in[input];
      return node("Transpose", {node("Reshape", {in[input], list({0, 0, layer.heads.queries, -1})})},
                  {{"perm", order}});
    };
    const std::string scores = node("MatMul", {heads(0, {0, 2, 1, 3}), heads(1, {0, 2, 3, 1})});
    const std::string mixed =
        node("MatMul", {node("Softmax", {node("Mul", {scores, scalar(layer.number)})}), heads(2, {0, 2, 1, 3})});
    return layer.heads.packed
               ? node("Reshape", {node("Transpose", {mixed}, {{"perm", {0, 2, 1, 3}}}), list({0, 0, -1})})
               : mixed;
  }

  std::string activation(const UnaryFunction& f, const std::string& x) {
    switch (f.curve) {
      case Curve::clamp:
        return f.low == 0 && f.high == unbounded ? node("Relu", {x}) : node("Clip", {x, scalar(f.low), scalar(f.high)});
      case Curve::hard_swish: return node("HardSwish", {x});
      case Curve::sigmoid: return node("Sigmoid", {x});
      case Curve::silu: return node("Mul", {x, node("Sigmoid", {x})});
      case Curve::tanh: return node("Tanh", {x});
      case Curve::gelu: return node("Gelu", {x});
      default: throw Error("the benchmark cannot export this activation");
    }
  }

  const Graph& source_;
  Outline outline_;
  std::string bytes_;
  protozero::pbf_writer graph_{bytes_};
  std::size_t names_ = 0;
};

}  // namespace study
