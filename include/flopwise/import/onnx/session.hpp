// What the frames of one walk over a file share, and what one walk leaves to the next.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "flopwise/import/lower/fixed_batch.hpp"
#include "flopwise/import/lower/missing_sizes.hpp"
#include "flopwise/import/onnx/mapping.hpp"
#include "flopwise/import/onnx/weights.hpp"

namespace flopwise::detail::onnx {

using RuleTable = std::unordered_map<std::string_view, void (*)(OnnxNode&)>;

/// What a walk found out too late to act on. If there is anything new, the file is walked again.
struct Findings {
  std::map<const FileNode*, std::string_view> ignored_attributes{};
  /// For a tensor whose size depends on data: the size that the user gave to one that follows from it.
  std::map<std::string_view, Dim> sizes{};
  std::set<std::string_view> sizing{};  ///< The tensors that those sizes were given to. They are no cuts.
  int walks = 0;

  [[nodiscard]] std::size_t count() const { return ignored_attributes.size() + sizes.size(); }
};

/// A size that the data decides, and that the walk went on with all the same.
struct AssumedSize {
  std::string_view tensor;
  Dim size = 0;
};

/// One more than a position in `Session::assumed`, or 0 for none. A later one is greater.
using Assumption = std::size_t;

/// The tensors at which shapes are lost, in the order in which they were met.
class MissingShapes {
 public:
  void add(std::string_view name, MissingShape shape) {
    ++additions_;
    if (positions_.add(name, entries_.size())) entries_.push_back({std::move(shape), false});
  }
  void mark_read(std::string_view name) {
    if (const std::size_t* position = positions_.find(name)) entries_[*position].second = true;
  }
  /// A tensor that is added again counts again.
  [[nodiscard]] std::size_t additions() const { return additions_; }

  /// Those that are worth giving: others wait for them, or their own node does.
  [[nodiscard]] std::vector<MissingShape> wanted() const {
    std::vector<MissingShape> shapes;
    for (const auto& [shape, read] : entries_)
      if (read || shape.ranked) shapes.push_back(shape);
    return shapes;
  }

 private:
  NameMap<std::size_t> positions_;
  std::vector<std::pair<MissingShape, bool>> entries_;
  std::size_t additions_ = 0;
};

struct Session {
  const FileModel& model;
  const ImportOptions& options;
  const OnnxMappings& mappings;
  const RuleTable& rules;
  std::shared_ptr<const Storage> storage;
  BatchCheck& batch;
  Findings& findings;
  std::map<std::string_view, Dims> supplied{};  ///< `--input` shapes of interior tensors, for where inference fails.
  std::set<std::string_view> used_supplies{};
  std::map<std::string, Dim> named_axes{};
  std::set<std::string> interior_axes{};  ///< The names that `--dim` sets, and that no input has.
  bool trust_declarations = true;         ///< False once an input has another shape than the file declares.
  /// In such a walk any size stands in for a missing one, only in order to find those that are missing after it.
  bool probing = false;
  std::vector<AssumedSize> assumed{};
  MissingShapes missing{};
  std::map<const FileFunction*, std::size_t> function_sizes{};

  /// The function that a node calls, unless a mapping takes its place.
  [[nodiscard]] const FileFunction* function_of(const FileNode& node) const {
    const auto found = model.functions.find({node.domain, node.op, node.overload});
    if (found == model.functions.end()) return nullptr;
    const std::string key = node.qualified_op();
    return mappings.contains(key) || rules.contains(key) ? nullptr : &found->second;
  }

  /// The nodes that a call is sure to walk. Refuses a function that is past the limits before any is walked.
  std::size_t expanded_size(const FileFunction& function, int depth = 0) {
    if (const auto known = function_sizes.find(&function); known != function_sizes.end()) return known->second;
    check_nesting(depth, options.limits);
    std::size_t size = 1;
    for (const FileNode& node : function.body.nodes) {
      const FileFunction* callee = function_of(node);
      size += 1 + (callee != nullptr ? expanded_size(*callee, depth + 1) : 0);
      check_node_count(size, options.limits);
    }
    return function_sizes[&function] = size;
  }
};

}  // namespace flopwise::detail::onnx
