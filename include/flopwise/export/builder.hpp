// Puts ONNX nodes together: unique names, constants, and the steps that many ops are spelled out with.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/core/error.hpp"
#include "flopwise/export/messages.hpp"

namespace flopwise::detail::onnx_export {

/// Why a node cannot be written. Whoever catches it names the node.
class Unwritable : public Error {
 public:
  using Error::Error;
};

/// The sizes from axis `first` up to, but without, axis `last`.
inline Dims part_of(const Dims& dims, int first, int last) { return {dims.begin() + first, dims.begin() + last}; }
inline Dim product_of(const Dims& dims) { return std::accumulate(dims.begin(), dims.end(), Dim{1}, std::multiplies{}); }
inline Dims operator+(Dims first, const Dims& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}
/// The numbers from `first` up to, but without, `last`.
inline Dims counting(Dim first, Dim last) {
  Dims numbers(static_cast<std::size_t>(std::max<Dim>(last - first, 0)));
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}
inline Dims with_size(Dims dims, int axis, Dim size) {
  dims.at(static_cast<std::size_t>(axis)) = size;
  return dims;
}

/// The nodes of a file so far.
class Builder {
 public:
  /// Ops are written as this version has them, unless one asks for a later one. None of them changes after it.
  static constexpr int usual_opset = 20;

  std::vector<FileNode> constants;  ///< They come first, where the bodies of loops see them too.
  std::vector<FileNode> nodes;
  int opset = usual_opset;
  Name stem;         ///< What the next nodes are named after.
  Name batch_input;  ///< The input whose first axis is the open batch.

  void needs_opset(int version) { opset = std::max(opset, version); }

  /// The name, with a number added if a tensor has it already.
  Name fresh(const Name& wanted) { return values_.fresh(wanted); }
  /// The same among the nodes.
  Name fresh_node(const Name& wanted) { return node_names_.fresh(wanted); }

  Names op_with_outputs(std::size_t count, const char* type, Names inputs, Settings settings = {}) {
    while (!inputs.empty() && inputs.back().empty()) inputs.pop_back();
    Names outputs;
    for (std::size_t i = 0; i < count; ++i) outputs.push_back(fresh(stem + '_' + type));
    nodes.push_back({fresh_node(stem + '_' + type), type, std::move(inputs), outputs, std::move(settings)});
    return outputs;
  }
  Name op(const char* type, Names inputs, Settings settings = {}) {
    return op_with_outputs(1, type, std::move(inputs), std::move(settings))[0];
  }

  /// A `Constant` node, so that only weights are initializers. Equal ones are written once.
  Name constant(const Dims& dims, ElementType type, const std::string& raw) {
    const auto [entry, added] = known_constants_.try_emplace(tensor_message(dims, type, raw));
    if (!added) return entry->second;
    entry->second = fresh("Constant");
    constants.push_back({fresh_node(entry->second),
                         "Constant",
                         {},
                         {entry->second},
                         {{"value", Setting::Message::tensor, entry->first}}});
    return entry->second;
  }
  Name integers(const Dims& values, const Dims& dims) {
    return constant(dims, ElementType::int64,
                    {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Dim)});
  }
  Name integers(const Dims& values) { return integers(values, {std::ssize(values)}); }
  Name integer(Dim value) { return integers({value}, {}); }
  Name number(double value, ElementType type = real_type) { return constant({}, type, raw_data({&value, 1}, type)); }

  Name cast(const Name& x, ElementType from, ElementType to) {
    return from == to ? x : op("Cast", {x}, {{"to", type_code(to)}});
  }
  Name cast(const Value& x, ElementType to) { return cast(x.name, x.type, to); }

  /// Sizes as a tensor, with the open batch read from the input.
  Name shape(const Dims& dims) {
    const auto open = std::ranges::find_if(dims, [](Dim size) { return size < 0; });
    if (open == dims.end()) return integers(dims);
    Name size = op("Shape", {batch_input}, {{"end", 1}});
    if (*open != -1) size = op("Mul", {size, integer(-*open)});
    Names parts{size};
    if (open != dims.begin()) parts.insert(parts.begin(), integers(Dims(dims.begin(), open)));
    if (open + 1 != dims.end()) parts.push_back(integers(Dims(open + 1, dims.end())));
    return concat(parts, 0);
  }

  Name reshape(const Name& x, Dims dims) {
    for (Dim& size : dims) size = std::max<Dim>(size, -1);
    return op("Reshape", {x, integers(dims)});
  }
  Name reshape(const Value& x, const Dims& dims) { return x.dims == dims ? x.name : reshape(x.name, dims); }
  Name unsqueeze(const Name& x, const Dims& axes) { return axes.empty() ? x : op("Unsqueeze", {x, integers(axes)}); }
  Name squeeze(const Name& x, const Dims& axes) { return axes.empty() ? x : op("Squeeze", {x, integers(axes)}); }
  Name expand(const Name& x, const Dims& dims) { return op("Expand", {x, shape(dims)}); }
  Name expand(const Value& x, const Dims& dims) { return x.dims == dims ? x.name : expand(x.name, dims); }

  /// It is made when the model is loaded, so it is no weight.
  Name filled(const Dims& dims, double value, ElementType type = real_type) {
    return op("ConstantOfShape", {shape(dims)},
              {{"value", Setting::Message::tensor, tensor_message({1}, type, raw_data({&value, 1}, type))}});
  }

  Name transpose(const Name& x, const Dims& order) {
    return std::ranges::is_sorted(order) ? x : op("Transpose", {x}, {{"perm", order}});
  }
  Name move_axis(const Name& x, int rank, int from, int to) {
    Dims order = counting(0, from) + counting(from + 1, rank);
    order.insert(order.begin() + to, from);
    return transpose(x, order);
  }

  Name slice(const Name& x, Dim axis, Dim start, Dim stop) {
    return op("Slice", {x, integers({start}), integers({stop}), integers({axis})});
  }
  Name gather(const Name& x, Dim axis, const Dims& positions) {
    return op("Gather", {x, integers(positions)}, {{"axis", axis}});
  }
  Name concat(Names parts, Dim axis) {
    return parts.size() == 1 ? parts[0] : op("Concat", std::move(parts), {{"axis", axis}});
  }
  Names split(const Name& x, Dim axis, const Dims& sizes) {
    return op_with_outputs(sizes.size(), "Split", {x, integers(sizes)}, {{"axis", axis}});
  }
  /// Pads a tensor of that rank. `margins` has all those before the axes, and then all those after. The file lists
  /// them for every axis, as onnxruntime overlooks the input `axes` when it moves a transpose past a pad.
  Name pad(const Name& x, int rank, const Dims& axes, const Dims& margins, const Name& value = {},
           Settings settings = {}) {
    if (std::ranges::count(margins, 0) == std::ssize(margins)) return x;
    Dims all(2 * static_cast<std::size_t>(rank));
    for (std::size_t i = 0; i < axes.size(); ++i) {
      all.at(static_cast<std::size_t>(axes[i])) = margins[i];
      all.at(static_cast<std::size_t>(axes[i] + rank)) = margins[axes.size() + i];
    }
    return op("Pad", {x, integers(all), value}, std::move(settings));
  }
  Name reduce(const char* type, const Name& x, const Dims& axes, bool keep_dims) {
    return op(type, {x, axes.empty() ? Name{} : integers(axes)}, {{"keepdims", keep_dims}});
  }

  /// Repeats each of the `have` entries of an axis until there are `want`.
  Name repeat_each(const Name& x, Dim axis, Dim have, Dim want) {
    Dims positions = counting(0, want);
    for (Dim& position : positions) position /= want / have;
    return have == want ? x : gather(x, axis, positions);
  }

  /// A loop over axis 1 of the `sequences`, all of real numbers. `step` takes the states and one entry of each
  /// sequence, and gives the next states and then what is stacked along axis 1. The loop gives the same.
  Names scan(const Names& states, const Names& sequences, bool backwards,
             const std::function<Names(const Names&)>& step) {
    Names arguments;
    std::vector<std::string> inputs, outputs;
    for (std::size_t i = 0; i < states.size() + sequences.size(); ++i)
      inputs.push_back(value_info({arguments.emplace_back(fresh(stem + "_step"))}, false));
    std::vector<FileNode> outer = std::exchange(nodes, {});
    for (const Name& result : step(arguments)) outputs.push_back(value_info({op("Identity", {result})}, false));
    const std::string body =
        graph_message(fresh(stem + "_body"), std::exchange(nodes, std::move(outer)), inputs, outputs);
    Names all = states;
    all.insert(all.end(), sequences.begin(), sequences.end());
    const std::size_t stacked = outputs.size() - states.size();
    return op_with_outputs(outputs.size(), "Scan", all,
                           {{"body", Setting::Message::graph, body},
                            {"num_scan_inputs", Dim{std::ssize(sequences)}},
                            {"scan_input_axes", Dims(sequences.size(), 1)},
                            {"scan_output_axes", Dims(stacked, 1)},
                            {"scan_input_directions", Dims(sequences.size(), backwards ? 1 : 0)},
                            {"scan_output_directions", Dims(stacked, backwards ? 1 : 0)}});
  }

 private:
  class NamePool {
   public:
    Name fresh(const Name& wanted) {
      Name name = wanted.empty() ? "unnamed" : wanted;
      for (std::size_t& last = suffixes_[name]; !taken_.insert(name).second;)
        name = wanted + '_' + std::to_string(++last);
      return name;
    }

   private:
    std::set<Name> taken_;
    std::map<Name, std::size_t> suffixes_;
  };

  NamePool values_, node_names_;
  std::map<std::string, Name> known_constants_;
};

}  // namespace flopwise::detail::onnx_export
