// Whether the result of an op shares the storage of an operand. A file does not say, so it follows from the op and,
// for those that copy only when they must, from the strides.
#pragma once

#include <algorithm>
#include <cstdint>
#include <set>
#include <string_view>

#include "flopwise/import/lower/sizes.hpp"

namespace flopwise::detail::aten::pt2 {

enum class Sharing : std::uint8_t {
  none,
  first,          ///< Each result is a view of the first operand.
  each,           ///< Each result is a view of the operand in its place, or that operand changed.
  if_reshapable,  ///< Unless the strides do not allow the new shape.
  if_unchanged,   ///< Unless the type, the device or the strides change, or a copy is asked for.
  if_idle,        ///< Unless it is training.
};

inline Sharing sharing_of(std::string_view op) {
  using Names = std::set<std::string_view>;
  static const Names views{"_conj",
                           "_neg_view",
                           "_reshape_alias",
                           "_unsafe_view",
                           "adjoint",
                           "alias",
                           "as_strided",
                           "broadcast_to",
                           "chunk",
                           "conj",
                           "detach",
                           "diagonal",
                           "dsplit",
                           "expand",
                           "expand_as",
                           "hsplit",
                           "imag",
                           "lift_fresh",
                           "linalg_diagonal",
                           "mH",
                           "mT",
                           "matrix_H",
                           "moveaxis",
                           "movedim",
                           "narrow",
                           "numpy_T",
                           "permute",
                           "positive",
                           "real",
                           "resolve_conj",
                           "resolve_neg",
                           "select",
                           "slice",
                           "split",
                           "split_with_sizes",
                           "squeeze",
                           "swapaxes",
                           "swapdims",
                           "t",
                           "tensor_split",
                           "transpose",
                           "unbind",
                           "unflatten",
                           "unfold",
                           "unsafe_chunk",
                           "unsafe_split",
                           "unsafe_split_with_sizes",
                           "unsqueeze",
                           "view",
                           "view_as",
                           "view_as_complex",
                           "view_as_real",
                           "vsplit"};
  static const Names lists{"atleast_1d", "atleast_2d", "atleast_3d", "broadcast_tensors", "meshgrid"};
  static const Names reshapes{"flatten", "ravel", "reshape", "reshape_as"};
  static const Names conversions{"contiguous", "to", "type_as"};
  static const Names dropouts{"alpha_dropout", "dropout", "feature_alpha_dropout", "feature_dropout"};
  static const Names assignments{"__iand__", "__ilshift__", "__ior__", "__irshift__", "__ixor__"};
  if (op == "prims.broadcast_in_dim") return Sharing::first;
  if (!op.starts_with("aten.")) return Sharing::none;
  op.remove_prefix(op.find('.') + 1);
  if (views.contains(op)) return Sharing::first;
  if (reshapes.contains(op)) return Sharing::if_reshapable;
  if (conversions.contains(op)) return Sharing::if_unchanged;
  if (dropouts.contains(op)) return Sharing::if_idle;
  const bool in_place = op.ends_with("__") ? assignments.contains(op) : op.ends_with('_');
  return in_place || lists.contains(op) ? Sharing::each : Sharing::none;
}

/// Where the elements of a tensor lie.
struct Strided {
  Dims sizes, strides;
};

/// The lengths of the runs of evenly spaced elements that a tensor's axes merge into, outermost first.
inline Dims even_runs(const Strided& tensor) {
  Dims runs;
  Dim outer_stride = 0;
  for (std::size_t i = 0; i < tensor.sizes.size(); ++i) {
    if (tensor.sizes[i] == 1) continue;
    if (!runs.empty() && outer_stride == product(tensor.sizes[i], tensor.strides[i]))
      runs.back() = product(runs.back(), tensor.sizes[i]);
    else
      runs.push_back(tensor.sizes[i]);
    outer_stride = tensor.strides[i];
  }
  return runs;
}

/// A view may split and merge axes within a run, but no axis of it may span two.
inline bool is_reshapable(const Strided& tensor, const Dims& shape) {
  if (element_count(tensor.sizes) == 0) return true;
  auto next = shape.begin();
  for (const Dim run : even_runs(tensor)) {
    Dim covered = 1;
    while (covered < run && next != shape.end()) covered = product(covered, *next++);
    if (covered != run) return false;
  }
  return true;
}

/// The stride of an axis of one element means nothing.
inline bool same_places(const Strided& a, const Strided& b) {
  if (a.sizes != b.sizes) return false;
  for (std::size_t i = 0; i < a.sizes.size(); ++i)
    if (a.sizes[i] > 1 && a.strides[i] != b.strides[i]) return false;
  return true;
}

}  // namespace flopwise::detail::aten::pt2
