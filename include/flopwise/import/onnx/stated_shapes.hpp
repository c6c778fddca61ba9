// The shapes that the user and the file state for the tensors of one graph, for where inference does not reach.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "flopwise/import/onnx/reader.hpp"
#include "flopwise/import/onnx/session.hpp"
#include "flopwise/import/onnx/types.hpp"

namespace flopwise::detail::onnx {

class StatedShapes {
 public:
  StatedShapes(Session& session, Lowering& lowering, const FileGraph& graph)
      : session_(session), lowering_(lowering), graph_(graph) {}

  /// The names in a function stand for other tensors in each call, so no flag can mean them.
  bool in_function = false;

  /// The type and shape that the file declares for a tensor of this graph.
  const ValueInfo* declaration(std::string_view name) {
    if (!declarations_) {
      declarations_.emplace();
      for (const std::string_view message : graph_.value_infos) {
        lowering_.spend_bytes(message.size());
        const ValueInfo info = reading_protobuf("ONNX file", [&] { return read_value_info(message); });
        declarations_->emplace(info.name, info);
      }
      for (const ValueInfo& info : graph_.outputs) declarations_->emplace(info.name, info);
    }
    const auto found = declarations_->find(name);
    return found == declarations_->end() || name.empty() ? nullptr : &found->second;
  }

  /// The shape that `--input` gives, or null.
  [[nodiscard]] const Dims* supply(std::string_view name) const {
    const auto found = session_.supplied.find(name);
    return !in_function && found != session_.supplied.end() ? &found->second : nullptr;
  }

  /// The sizes that the user gives with `--input`, or with `--dim` for an axis that no input has. The others are -1.
  std::optional<Dims> given(std::string_view name) {
    if (const Dims* shape = supply(name)) {
      session_.used_supplies.insert(name);
      return *shape;
    }
    const ValueInfo* info = session_.interior_axes.empty() ? nullptr : declaration(name);
    if (info == nullptr || !info->axes) return std::nullopt;
    Dims shape;
    for (const DeclaredAxis& axis : *info->axes)
      shape.push_back(session_.interior_axes.contains(axis.name) ? session_.options.dims.at(axis.name) : -1);
    if (std::ranges::count(shape, -1) == std::ssize(shape)) return std::nullopt;
    return shape;
  }

  /// The sizes that the file declares, if they still hold, with -1 for those that are open.
  std::optional<Dims> declared(std::string_view name) {
    const ValueInfo* info = declaration(name);
    if (info == nullptr || !info->axes) return std::nullopt;
    Dims shape(info->axes->size(), -1);
    for (std::size_t i = 0; i < shape.size() && session_.trust_declarations; ++i) {
      const DeclaredAxis& axis = (*info->axes)[i];
      const auto named = session_.named_axes.find(axis.name);
      shape[i] = axis.size >= 0 ? axis.size : named != session_.named_axes.end() ? named->second : -1;
    }
    return shape;
  }

  /// Nothing for a type that is not supported.
  std::optional<ElementType> type_of(std::string_view name, ElementType usual = ElementType::float32) {
    const ValueInfo* info = declaration(name);
    if (info != nullptr && !info->is_tensor) return std::nullopt;
    return info != nullptr && info->type != DataType::undefined ? element_type(info->type) : usual;
  }

  /// The shape that the user supplies, or else the file declares in full.
  std::optional<TensorSpec<>> spec(std::string_view name, ElementType usual = ElementType::float32) {
    const auto type = type_of(name, usual);
    if (const Dims* shape = supply(name)) {
      session_.used_supplies.insert(name);
      return spec_of(*shape, type.value_or(usual));
    }
    const std::optional<Dims> shape = type && session_.trust_declarations ? declared(name) : std::nullopt;
    if (!shape || !type || !Shape<>(*shape).possible()) return std::nullopt;
    return spec_of(*shape, *type);
  }

 private:
  Session& session_;
  Lowering& lowering_;
  const FileGraph& graph_;
  std::optional<std::unordered_map<std::string_view, ValueInfo>> declarations_;
};

}  // namespace flopwise::detail::onnx
