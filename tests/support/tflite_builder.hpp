#pragma once
// Writes small TensorFlow Lite files, by the numbers of the schema's fields.
//
//   tflite_builder::Model model;
//   auto& main = model.subgraph();
//   const int x = main.input("x", {1, 8}), y = main.tensor("y", {1, 4});
//   main.op("FULLY_CONNECTED", {x, model.zeros(main, "w", {4, 8}), -1}, {y});
//   main.outputs = {y};
//   const std::string bytes = model.bytes();

#include <flatbuffers/flatbuffers.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <numeric>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "flopwise/import/tflite/schema.hpp"

namespace tflite_builder {

using Type = flopwise::detail::tflite::TensorType;
using Ints = std::vector<std::int32_t>;
using Longs = std::vector<std::int64_t>;
/// By field. A number serves for a flag or an enum too, as those read its first byte.
using Options = std::map<int, std::variant<std::int32_t, std::int64_t, float, std::string, Ints, Longs>>;

struct Tensor {
  std::string name{};
  Ints shape{};
  Type type = Type::float32;
  std::uint32_t buffer = 0;
  Ints signature{};
  bool variable = false;
  float scale = 0;  ///< If it is not 0, the tensor is quantized.
  std::uint32_t external_buffer = 0;
};

struct Op {
  std::string name;  ///< Of a builtin op; any other is that of a custom op.
  Ints inputs, outputs;
  Options options{};
  std::string custom_options{};
};

struct Subgraph {
  std::vector<Tensor> tensors;
  Ints inputs, outputs;
  std::vector<Op> ops;

  int add(Tensor entry) {
    tensors.push_back(std::move(entry));
    return static_cast<int>(tensors.size()) - 1;
  }
  int tensor(std::string name, Ints shape = {}, Type type = Type::float32) {
    return add({std::move(name), std::move(shape), type});
  }
  int input(std::string name, Ints shape, Type type = Type::float32) {
    return inputs.emplace_back(tensor(std::move(name), std::move(shape), type));
  }
  int variable(std::string name, Ints shape, Type type = Type::float32) {
    return add({.name = std::move(name), .shape = std::move(shape), .type = type, .variable = true});
  }
  Tensor& at(int index) { return tensors.at(static_cast<std::size_t>(index)); }

  void op(std::string name, Ints in, Ints out, Options options = {}) {
    ops.push_back({std::move(name), std::move(in), std::move(out), std::move(options)});
  }
  /// An op with one new result, which is stored without a shape.
  int apply(const std::string& name, Ints in, Options options = {}, Type type = Type::float32) {
    const int result = tensor(name + std::to_string(tensors.size()), {}, type);
    op(name, std::move(in), {result}, std::move(options));
    return result;
  }
};

struct Signature {
  std::string key;
  std::uint32_t subgraph = 0;
  std::map<std::string, int> inputs{}, outputs{};
};

class Model {
 public:
  std::deque<Subgraph> subgraphs;
  std::vector<std::string> buffers{""};
  /// The offset and size of the buffers whose bytes lie past the FlatBuffer, by index. The caller appends those bytes.
  std::map<std::size_t, std::pair<std::uint64_t, std::uint64_t>> buffers_past;
  std::vector<Signature> signatures;
  std::map<std::string, std::uint32_t> metadata;  ///< The buffer of each name.

  Subgraph& subgraph() { return subgraphs.emplace_back(); }

  std::uint32_t buffer(std::string contents) {
    buffers.push_back(std::move(contents));
    return static_cast<std::uint32_t>(buffers.size()) - 1;
  }
  template <class T>
  int constant(Subgraph& in, std::string name, Ints shape, const std::vector<T>& values, Type type) {
    const auto* start = reinterpret_cast<const char*>(values.data());
    return in.add({std::move(name), std::move(shape), type, buffer({start, start + values.size() * sizeof(T)})});
  }
  int integers(Subgraph& in, const Ints& values) {
    return constant(in, "list", {static_cast<int>(values.size())}, values, Type::int32);
  }
  int integer(Subgraph& in, std::int32_t value) { return constant(in, "number", {}, Ints{value}, Type::int32); }
  int zeros(Subgraph& in, std::string name, const Ints& shape, Type type = Type::float32) {
    const int bits = flopwise::bit_size(element_type(type).value_or(flopwise::ElementType::int8));
    const int size = (std::accumulate(shape.begin(), shape.end(), bits, std::multiplies()) + 7) / 8;
    return in.add({std::move(name), shape, type, buffer(std::string(static_cast<std::size_t>(size), '\0'))});
  }

  [[nodiscard]] std::string bytes() const {
    flatbuffers::FlatBufferBuilder out;
    out.ForceDefaults(true);
    Writer w{out};
    Offsets codes, graphs, data, entries, ports;
    for (const Subgraph& graph : subgraphs) graphs.push_back(w.subgraph(graph, codes));
    for (std::size_t i = 0; i < buffers.size(); ++i) {
      const auto past = buffers_past.find(i);
      data.push_back(past == buffers_past.end() ? w.table({{0, w.text(buffers[i])}})
                                                : w.table({{1, past->second.first}, {2, past->second.second}}));
    }
    for (const auto& [name, index] : metadata) entries.push_back(w.table({{0, w.text(name)}, {1, Writer::id(index)}}));
    for (const Signature& each : signatures)
      ports.push_back(w.table({{0, w.ports(each.inputs)},
                               {1, w.ports(each.outputs)},
                               {2, w.text(each.key)},
                               {4, Writer::id(each.subgraph)}}));
    out.Finish(w.table({{0, 3},
                        {1, w.list(codes)},
                        {2, w.list(graphs)},
                        {4, w.list(data)},
                        {6, w.list(entries)},
                        {7, w.list(ports)}}),
               "TFL3");
    return {reinterpret_cast<const char*>(out.GetBufferPointer()), out.GetSize()};
  }

 private:
  using Offset = flatbuffers::Offset<void>;
  using Offsets = std::vector<Offset>;

  struct Writer {
    using Field = std::variant<std::int32_t, std::uint64_t, float, Offset>;
    using Fields = std::vector<std::pair<int, Field>>;
    flatbuffers::FlatBufferBuilder& out;

    static std::int32_t id(std::size_t index) { return static_cast<std::int32_t>(index); }
    Offset text(const std::string& contents) { return out.CreateString(contents).Union(); }
    template <class T>
    Offset list(const std::vector<T>& items) {
      return out.CreateVector(items).Union();
    }
    Offset table(const Fields& fields) {
      const auto start = out.StartTable();
      for (const auto& [field, value] : fields) {
        const auto slot = static_cast<flatbuffers::voffset_t>(4 + 2 * field);
        if (const auto* number = std::get_if<std::int32_t>(&value)) out.AddElement(slot, *number, 0);
        if (const auto* wide = std::get_if<std::uint64_t>(&value)) out.AddElement(slot, *wide, std::uint64_t{0});
        if (const auto* real = std::get_if<float>(&value)) out.AddElement(slot, *real, 0.0F);
        if (const auto* offset = std::get_if<Offset>(&value)) out.AddOffset(slot, *offset);
      }
      return {out.EndTable(start)};
    }

    Offset ports(const std::map<std::string, int>& named) {
      Offsets all;
      for (const auto& [name, index] : named) all.push_back(table({{0, text(name)}, {1, index}}));
      return list(all);
    }
    Offset options(const Options& given) {
      Fields fields;
      for (const auto& [field, value] : given) {
        if (const auto* number = std::get_if<std::int32_t>(&value)) fields.emplace_back(field, *number);
        if (const auto* wide = std::get_if<std::int64_t>(&value))
          fields.emplace_back(field, static_cast<std::uint64_t>(*wide));
        if (const auto* numbers = std::get_if<Longs>(&value)) fields.emplace_back(field, list(*numbers));
        if (const auto* real = std::get_if<float>(&value)) fields.emplace_back(field, *real);
        if (const auto* words = std::get_if<std::string>(&value)) fields.emplace_back(field, text(*words));
        if (const auto* numbers = std::get_if<Ints>(&value)) fields.emplace_back(field, list(*numbers));
      }
      return table(fields);
    }
    Offset code(const std::string& name) {
      constexpr std::int32_t custom = 32;
      for (std::int32_t number = 0; number < 256; ++number)
        if (flopwise::detail::tflite::builtin_name(number) == name) return table({{3, number}});
      return table({{1, text(name)}, {3, custom}});
    }
    Offset subgraph(const Subgraph& graph, Offsets& codes) {
      Offsets tensors, ops;
      for (const Tensor& t : graph.tensors)
        tensors.push_back(table({{0, list(t.shape)},
                                 {1, static_cast<std::int32_t>(t.type)},
                                 {2, id(t.buffer)},
                                 {3, text(t.name)},
                                 {4, t.scale != 0 ? table({{2, list(std::vector{t.scale})}}) : Offset()},
                                 {5, std::int32_t{t.variable}},
                                 {7, list(t.signature)},
                                 {10, id(t.external_buffer)}}));
      for (const Op& op : graph.ops) {
        codes.push_back(code(op.name));
        ops.push_back(table({{0, id(codes.size() - 1)},
                             {1, list(op.inputs)},
                             {2, list(op.outputs)},
                             {4, options(op.options)},
                             {5, text(op.custom_options)}}));
      }
      return table({{0, list(tensors)}, {1, list(graph.inputs)}, {2, list(graph.outputs)}, {3, list(ops)}});
    }
  };
};

}  // namespace tflite_builder
