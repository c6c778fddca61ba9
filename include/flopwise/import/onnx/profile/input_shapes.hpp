// The sizes that a model's open axes had in a profile, which does not name its inputs.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "flopwise/import/onnx/file.hpp"
#include "flopwise/import/onnx/profile/kernels.hpp"
#include "flopwise/import/options.hpp"

namespace flopwise::detail::onnx::profile {

/// `named` has the sizes of the axes that earlier inputs settled.
inline bool could_be(const Operand& operand, const ValueInfo& input,
                     const std::map<std::string, Dims::value_type>& named) {
  static const std::vector<std::string_view> types =
      words_of("- float uint8 int8 uint16 int16 int32 int64 string bool float16 double uint32 uint64 - - bfloat16");
  const auto code = static_cast<std::size_t>(input.type);
  if (!input.axes || code >= types.size() || operand.type != types[code]) return false;
  return std::ranges::equal(operand.shape, *input.axes, [&](Dims::value_type size, const DeclaredAxis& axis) {
    const auto settled = named.find(axis.name);
    return axis.size >= 0 ? size == axis.size : settled == named.end() || size == settled->second;
  });
}

/// An input with open axes has the first shape that fits: of a node that reads it, or else of any. The join then checks
/// every layer against these.
inline std::vector<InputShape> input_shapes(const Profile& profile, const FileGraph& graph) {
  std::unordered_map<std::string_view, std::unordered_set<std::string_view>> readers;
  for (const FileNode& node : graph.nodes)
    for (const std::string_view name : node.inputs) readers[name].insert(node.name);
  for (const StoredTensor& stored : graph.initializers) readers.erase(stored.name);
  std::vector<InputShape> shapes;
  std::map<std::string, Dims::value_type> named;
  for (const ValueInfo& input : graph.inputs) {
    const auto own = readers.find(input.name);
    const auto is_open = [](const DeclaredAxis& axis) { return axis.size < 0; };
    if (own == readers.end() || !input.axes || std::ranges::none_of(*input.axes, is_open)) continue;
    const auto first_fit = [&](bool among_readers) -> const Operand* {
      for (const Kernel& kernel : profile.kernels)
        for (const Operand& operand : kernel.inputs)
          if (could_be(operand, input, named) && (!among_readers || own->second.contains(kernel.name))) return &operand;
      return nullptr;
    };
    const Operand* found = first_fit(true);
    if (found == nullptr) found = first_fit(false);
    if (found == nullptr) continue;
    for (std::size_t axis = 0; axis < found->shape.size(); ++axis)
      if (const std::string& name = (*input.axes)[axis].name; !name.empty()) named.emplace(name, found->shape[axis]);
    shapes.push_back({std::string(input.name), found->shape});
  }
  return shapes;
}

}  // namespace flopwise::detail::onnx::profile
