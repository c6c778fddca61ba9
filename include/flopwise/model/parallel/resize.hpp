// An op with the sizes that suit a part of its tensors.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "flopwise/model/graph_edit.hpp"

namespace flopwise::detail::parallel {

// Shapes on one device, beside the whole ones that `edit` still has.
class Resizer {
 public:
  Resizer(const GraphEdit& edit, const Node& node, Specs<Dim> in, Specs<Dim> out)
      : edit_(edit), node_(node), in_(in), out_(out) {}

  // Most ops take their sizes from their inputs, and stay as they are.
  [[nodiscard]] AnyOp op() const {
    using Sized = OpList<Linear<>, Embedding<>, Reshape<>, Expand<>, Zeros<>, Parameter<>, Buffer<>, Split<>, Slice<>,
                         RotaryEmbedding<>, Attention<>, SelectiveScan<>, LinearAttention<>>;
    AnyOp result = node_.op;
    visit_op(Sized{}, node_, [&](auto copy) {
      resize(copy);
      result = copy;
    });
    return result;
  }

 private:
  // How many are left of `count` equal pieces along an axis of an input.
  [[nodiscard]] Dim left_of(Dim count, std::size_t input, int axis = -1) const {
    const Dim whole = edit_.spec(node_.inputs[input]).shape[axis];
    return whole == 0 ? count : (Count(count) * in_[input].shape[axis] / whole).to_int64();
  }
  [[nodiscard]] const Shape<>& result() const { return out_[0].shape; }

  void resize(Linear<>& op) const { op.units = result()[-1]; }
  void resize(Embedding<>& op) const { op.width = result()[-1]; }
  void resize(Reshape<>& op) const { op = Reshape<>(result()); }
  void resize(Expand<>& op) const { op.target = result(); }
  void resize(Zeros<>& op) const { op.sizes = result(); }
  void resize(Parameter<>& op) const { op.sizes = result(); }
  void resize(Buffer<>& op) const { op.sizes = result(); }

  void resize(Split<>& op) const {
    std::vector<Dim> sizes;
    for (const TensorSpec<>& part : out_) sizes.push_back(part.shape[op.axis]);
    op = Split<>(sizes, op.axis);
  }
  void resize(Slice<>& op) const {
    for (int i = 0; i < op.axes.size(); ++i) {
      const int axis = axis_index(op.axes[i], result().rank());
      if (in_[0].shape[axis] == edit_.spec(node_.inputs[0]).shape[axis]) continue;
      Slice<>::Cut& cut = op.cuts.at(static_cast<std::size_t>(i));
      const Dim start = std::min(left_of(cut.start, 0, axis), in_[0].shape[axis] - result()[axis]);
      cut = {start, start + result()[axis]};
    }
  }

  void resize(RotaryEmbedding<>& op) const {
    if (op.options.heads) op.options.heads = left_of(*op.options.heads, 0);
  }
  void resize(Attention<>& op) const {
    if (!op.options.heads) return;
    op.options.kv_heads = left_of(op.options.kv_heads.value_or(*op.options.heads), 1);
    op.options.heads = left_of(*op.options.heads, 0);
  }
  void resize(SelectiveScan<>& op) const {
    if (op.options.heads) op.options.heads = left_of(*op.options.heads, 0);
    op.options.groups = left_of(op.options.groups, 2);
  }
  void resize(LinearAttention<>& op) const {
    const Size<Dim> keys = op.options.key_heads.value_or(op.heads);
    op.options.value_heads = left_of(op.options.value_heads.value_or(keys), 2);
    op.options.key_heads = left_of(keys, 1);
    op.heads = left_of(op.heads, 0);
  }

  const GraphEdit& edit_;
  const Node& node_;
  Specs<Dim> in_;
  Specs<Dim> out_;
};

}  // namespace flopwise::detail::parallel
