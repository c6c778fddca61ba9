// What can be told of a subgraph before it is walked: where its tensors come from, and what its ops are called.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "flopwise/import/tflite/file.hpp"

namespace flopwise::detail::tflite {

/// The converter names a result after all ops that it has merged, with `;` between them. This is the most telling one.
inline std::string_view leading_name(std::string_view names) {
  std::string_view first, product;
  while (!names.empty()) {
    const std::string_view name = names.substr(0, names.find(';')), leaf = name.substr(name.rfind('/') + 1);
    names.remove_prefix(std::min(names.size(), name.size() + 1));
    // A bias of zeros is shared between layers and brings the first one's name along, so the last product is ours.
    if (leaf == "BiasAdd") return name;
    for (const std::string_view start : {"Conv", "conv", "depthwise", "MatMul"})
      if (leaf.starts_with(start)) product = name;
    if (first.empty()) first = name;
  }
  return product.empty() ? first : product;
}

class Outline {
 public:
  /// `taken` counts the names of the other subgraphs' ops, so that each op of the file gets its own.
  Outline(const Subgraph& subgraph, std::unordered_map<std::string, int>& taken)
      : subgraph_(&subgraph), producers_(subgraph.tensors.size()) {
    for (const Operator& op : subgraph.operators) {
      for (const std::int64_t output : op.outputs)
        if (output != absent) producers_[static_cast<std::size_t>(output)] = &op;
      const bool has_result = !op.outputs.empty() && op.outputs[0] != absent;
      std::string name(has_result ? leading_name(subgraph.tensor(op.outputs[0]).name) : "");
      if (name.empty() || name.starts_with('#')) name = op.name;
      if (const int earlier = taken[name]++; earlier > 0) name += '_' + std::to_string(earlier + 1);
      names_.push_back(std::move(name));
    }
    std::vector<int> readers(subgraph.tensors.size());
    const auto read = [&](const Dims& tensors) {
      for (const std::int64_t tensor : tensors)
        if (tensor != absent) ++readers[static_cast<std::size_t>(tensor)];
    };
    read(subgraph.outputs);
    for (const Operator& op : subgraph.operators) read(op.inputs);
    const auto has_one_reader = [&](std::int64_t at) {
      return at != absent && readers[static_cast<std::size_t>(at)] == 1;
    };
    // Another reader of the slices would do work that differs from trip to trip.
    for (const Operator& op : subgraph.operators)
      if (op.name == "CONCATENATION" && op.inputs.size() == 3 && op.options.integer(0) == 0 &&
          has_one_reader(op.inputs[0]) && has_one_reader(op.inputs[2]))
        find_list_write(op);
  }

  [[nodiscard]] const std::string& name(std::size_t op) const { return names_[op]; }

  /// The op that makes a tensor, or null. Given `kinds`, it is one of those, with an input.
  [[nodiscard]] const Operator* producer(std::int64_t tensor, std::string_view kinds = {}) const {
    const Operator* op = tensor == absent ? nullptr : producers_[static_cast<std::size_t>(tensor)];
    return op == nullptr || kinds.empty() || (has_word(kinds, op->name) && !op->inputs.empty()) ? op : nullptr;
  }

  /// For each op, whether it feeds the `wanted` tensors other than through the `cut` ones.
  [[nodiscard]] std::vector<bool> feeding(const Dims& wanted, const Dims& cut = {}) const {
    std::vector<bool> read(producers_.size()), is_cut(read.size()), needed(names_.size());
    for (const std::int64_t tensor : cut) is_cut[static_cast<std::size_t>(tensor)] = true;
    const auto want = [&](std::int64_t tensor) {
      if (const auto at = static_cast<std::size_t>(tensor); tensor != absent) read[at] = !is_cut[at];
    };
    const auto is_read = [&](std::int64_t at) { return at != absent && read[static_cast<std::size_t>(at)]; };
    std::ranges::for_each(wanted, want);
    for (std::size_t i = needed.size(); i-- > 0;) {
      needed[i] = std::ranges::any_of(subgraph_->operators[i].outputs, is_read);
      if (needed[i]) std::ranges::for_each(subgraph_->operators[i].inputs, want);
    }
    return needed;
  }

  /// A loop writes row i of a list by joining the rows before it, the new row, and the rows after it. For the SLICE of
  /// the rows before this is true, for that of the rows after false, and for any other op nothing.
  [[nodiscard]] std::optional<bool> takes_earlier_rows(const Operator& op) const {
    const auto found = list_slices_.find(&op);
    return found == list_slices_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  void find_list_write(const Operator& join) {
    const Operator *before = producer(join.inputs[0], "SLICE"), *after = producer(join.inputs[2], "SLICE");
    if (before == nullptr || after == nullptr || before->inputs.size() != 3 || after->inputs.size() != 3 ||
        before->inputs[0] != after->inputs[0] || !is_filled(before->inputs[1], '\0') ||
        !is_filled(after->inputs[2], '\xff'))
      return;
    const std::int64_t row = first_entry(before->inputs[2], '\xff');
    const Operator* next = producer(first_entry(after->inputs[1], '\0'), "ADD");
    if (row == absent || next == nullptr || next->inputs.size() != 2 || next->inputs[0] != row ||
        bytes_of(next->inputs[1]) != std::string_view("\1\0\0\0", 4))
      return;
    list_slices_[before] = true;
    list_slices_[after] = false;
  }

  /// The scalar that opens a list whose other entries are all 0 or all -1, or else `absent`.
  [[nodiscard]] std::int64_t first_entry(std::int64_t list, char others) const {
    const Operator* join = producer(list, "CONCATENATION");
    if (join != nullptr && (join->inputs.size() != 2 || !is_filled(join->inputs[1], others))) return absent;
    const Operator* single = producer(join != nullptr ? join->inputs[0] : list, "RESHAPE EXPAND_DIMS");
    return single != nullptr ? single->inputs[0] : absent;
  }

  [[nodiscard]] std::string_view bytes_of(std::int64_t tensor) const {
    return tensor == absent ? std::string_view() : subgraph_->tensor(tensor).data;
  }
  [[nodiscard]] bool is_filled(std::int64_t tensor, char byte) const {
    const std::string_view bytes = bytes_of(tensor);
    return !bytes.empty() && bytes.size() <= 64 && bytes.find_first_not_of(byte) == std::string_view::npos;
  }

  const Subgraph* subgraph_;
  std::vector<const Operator*> producers_;
  std::vector<std::string> names_;
  std::unordered_map<const Operator*, bool> list_slices_;
};

inline std::vector<Outline> outlines_of(const File& file) {
  std::unordered_map<std::string, int> taken;
  std::vector<Outline> outlines;
  outlines.reserve(file.subgraphs.size());
  for (const Subgraph& subgraph : file.subgraphs) outlines.emplace_back(subgraph, taken);
  return outlines;
}

}  // namespace flopwise::detail::tflite
