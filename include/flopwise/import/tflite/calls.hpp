// The ops that run other subgraphs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "flopwise/import/tflite/file.hpp"

namespace flopwise::detail::tflite {

inline bool is_loop(const Operator& op) { return op.name == "WHILE" || op.name == "STABLEHLO_WHILE"; }
/// It runs one of its subgraphs, with its inputs but the first.
inline bool is_branch(const Operator& op) { return op.name == "IF" || op.name == "STABLEHLO_CASE"; }
inline bool is_call(const Operator& op) {
  return is_loop(op) || is_branch(op) || op.name == "CALL_ONCE" || op.name == "STABLEHLO_COMPOSITE";
}

/// The subgraphs that an op names: a loop's condition and then its body, or the branches in order.
inline Dims called_by(const Operator& op) {
  if (is_loop(op) || op.name == "IF") return {op.options.integer(0), op.options.integer(1)};
  if (op.name == "STABLEHLO_CASE") return op.options.integers(0);
  if (op.name == "CALL_ONCE") return {op.options.integer(0)};
  return op.name == "STABLEHLO_COMPOSITE" ? Dims{op.options.integer(1)} : Dims{};
}

/// Refuses recursion, and calls that multiply past the limit of nodes. Each subgraph is looked at once, so that takes
/// no walk up to the limit.
class CallCheck {
 public:
  CallCheck(const File& file, const ImportLimits& limits)
      : file_(file), limits_(limits), sizes_(file.subgraphs.size()), open_(sizes_.size()) {}

  /// The steps of a subgraph, with one run of each subgraph that an op of it names.
  std::size_t expanded_size(std::size_t index, int depth = 0) {
    if (sizes_[index] != 0) return sizes_[index];
    if (open_[index]) refuse_file("subgraph " + std::to_string(index) + " calls itself");
    check_nesting(depth, limits_);
    open_[index] = true;
    std::size_t size = 1 + file_.subgraphs[index].operators.size();
    for (const Operator& op : file_.subgraphs[index].operators)
      for (const std::int64_t called : called_by(op))
        check_node_count(size += expanded_size(file_.subgraph_index(called), depth + 1), limits_);
    return sizes_[index] = size;
  }

 private:
  const File& file_;
  const ImportLimits& limits_;
  std::vector<std::size_t> sizes_;
  std::vector<bool> open_;
};

}  // namespace flopwise::detail::tflite
