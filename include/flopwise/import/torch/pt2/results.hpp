// The tensors that a node gives: their shapes, bounds for those that depend on data, and whose storage they share.
#pragma once

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "flopwise/import/lower/layout_steps.hpp"
#include "flopwise/import/torch/pt2/aliasing.hpp"
#include "flopwise/import/torch/pt2/frame.hpp"

namespace flopwise::detail::aten::pt2 {

class Results {
 public:
  Results(Plan& plan, SymbolTable& symbols) : plan_(plan), symbols_(symbols) {}

  /// Throws `Uncountable` if its shape is not known.
  TracedTensor described(const Json& meta) {
    const ScalarType scalar = scalar_type(field(meta, "dtype"));
    return {.shape = symbols_.shape(meta),
            .type = scalar.type,
            .complex = scalar.complex,
            .memory = plan_.trace.tensors.size()};
  }

  /// Tells what the file says of a tensor that is in the trace.
  void keep(TensorIndex index, const Json& meta) {
    metas_.resize(plan_.trace.tensors.size());
    plan_.shape_unknown.resize(metas_.size());
    metas_[index] = &meta;
  }

  /// Adds a tensor with a storage of its own. One whose shape is not known sets `obstacle`.
  TensorIndex add(const Json& meta, std::string& obstacle) {
    const TensorIndex index = plan_.trace.tensors.size();
    bool known = true;
    try {
      plan_.trace.tensors.push_back(described(meta));
    } catch (const Uncountable& unknown) {
      plan_.trace.tensors.push_back({.memory = index});
      if (obstacle.empty()) obstacle = unknown.message();
      known = false;
    }
    keep(index, meta);
    plan_.shape_unknown[index] = !known;
    return index;
  }

  /// A symbol that first appears in a call's result depends on data. It is taken at the most that the op can give or
  /// that the file allows, if there is such a number.
  void bound_new_symbol(const Json& scalar, const TracedCall& call) {
    const std::string symbol = symbol_of(scalar);
    if (symbol.empty() || symbols_.knows(symbol) || !seen_.insert(symbol).second) return;
    std::optional<Length> most = most_selected(call);
    if (const std::optional<std::int64_t> limit = symbols_.range(symbol).most)
      most = most ? smaller(*most, *limit) : *limit;
    if (most) symbols_.guess(symbol, *most);
  }

  /// Gives each result that is a view, or an operand changed in place, the storage of that operand.
  void share_storage(const TracedCall& call) {
    const Sharing sharing = sharing_of(call.op);
    const Argument* out = argument_named(call, "out");
    if (call.arguments.empty() || (sharing == Sharing::none && (out == nullptr || !call.op.starts_with("aten."))))
      return;
    const Indices sources = tensors_in({out != nullptr ? *out : call.arguments[0]});
    for (std::size_t i = 0; i < call.results.size(); ++i) {
      const std::size_t place = sharing == Sharing::first ? 0 : i;
      if (!call.results[i] || place >= sources.size() || !shares(sharing, call, sources[place], *call.results[i]))
        continue;
      plan_.trace.tensors[*call.results[i]].memory = plan_.trace.tensors[sources[place]].memory;
    }
  }

 private:
  /// How many elements or slices an op that selects by their values can give.
  [[nodiscard]] std::optional<Length> most_selected(const TracedCall& call) const {
    const Indices operands = tensors_in(call.arguments);
    if (operands.empty() || std::ranges::any_of(operands, [&](TensorIndex i) { return plan_.shape_unknown[i]; }))
      return std::nullopt;
    const std::string& op = call.op;
    const Lengths& shape = plan_.trace.tensors[operands[0]].shape;
    if (op == "aten.index") {
      std::optional<Length> most;
      for (std::size_t i = 1; i < operands.size(); ++i)
        if (const TracedTensor& mask = plan_.trace.tensors[operands[i]];
            mask.type == ElementType::boolean || mask.type == ElementType::uint8)
          most = most ? smaller(*most, mask.shape.elements()) : mask.shape.elements();
      return most;
    }
    if (op == "aten.masked_select" && operands.size() == 2)
      return steps::broadcast_lengths(shape, plan_.trace.tensors[operands[1]].shape).elements();
    if (op == "torchvision.nms" && !shape.empty()) return shape[0];
    if (op.starts_with("aten.unique") || op.starts_with("aten._unique")) {
      const Argument* axis = argument_named(call, "dim");
      const bool by_slices = axis != nullptr && axis->kind == Argument::Kind::integer;
      return by_slices ? shape[normal_axis(axis->integer.fixed(), shape.size())] : shape.elements();
    }
    if (op == "aten.nonzero" || op == "aten.nonzero_numpy" || op == "aten.argwhere" || op == "aten.where")
      return shape.elements();
    return std::nullopt;
  }

  bool shares(Sharing sharing, const TracedCall& call, TensorIndex source, TensorIndex result) {
    const auto is_set = [&](std::string_view name) {
      const Argument* flag = argument_named(call, name);
      return flag != nullptr && (flag->integer.sample() != 0 || flag->real != 0);
    };
    if (sharing == Sharing::if_idle) return !is_set("train") || !is_set("p");
    if (sharing != Sharing::if_reshapable && sharing != Sharing::if_unchanged) return true;
    const std::optional<Strided> from = strided(source), to = strided(result);
    if (!from || !to) return false;
    if (sharing == Sharing::if_reshapable) return is_reshapable(*from, to->sizes);
    const auto is_kept = [&](const char* name) {
      return json_member(*metas_[source], name) == json_member(*metas_[result], name);
    };
    return !is_set("copy") && is_kept("dtype") && is_kept("device") && same_places(*from, *to);
  }

  std::optional<Strided> strided(TensorIndex index) {
    try {
      Strided places{symbols_.samples(field(*metas_[index], "sizes")),
                     symbols_.samples(field(*metas_[index], "strides"))};
      return places.sizes.size() == places.strides.size() ? std::optional(places) : std::nullopt;
    } catch (const Uncountable&) {
      return std::nullopt;
    }
  }

  Plan& plan_;
  SymbolTable& symbols_;
  std::vector<const Json*> metas_;
  std::set<std::string> seen_;
};

}  // namespace flopwise::detail::aten::pt2
