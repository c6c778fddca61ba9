#pragma once
// Writes a network whose structure is decided at run time, with one short call for each layer.

#include "flopwise/model/graph_builder.hpp"
#include "flopwise/ops/builtin.hpp"

namespace flopwise::detail::calibration {

class NetworkBuilder {
 public:
  using Id = TensorId;

  [[nodiscard]] Shape<> shape(Id x) const { return builder_.graph().tensor(x).spec.shape; }
  Id input(const Shape<>& sizes, ElementType type = ElementType::float32) {
    return builder_.add_input("input", TensorSpec<>(sizes, type));
  }
  Id weight(const Shape<>& sizes) { return apply(Parameter<>(sizes), {}); }

  Id apply(const AnyOp& op, std::vector<Id> inputs) {
    const auto added = builder_.add(op, std::move(inputs));
    if (!added) fail(added.error().message());
    return builder_.graph().nodes()[*added].outputs[0];
  }

  Graph finish(Id output) {
    builder_.add_output("output", output);
    return std::move(builder_).finish();
  }

  /// Windows are padded to keep the size, unless they tile the image.
  Id conv(Id x, Dim filters, Dim kernel, Dim stride = 1, Dim groups = 1) {
    return apply(Conv2D(filters, kernel, {.stride = stride, .padding = margin(kernel, stride), .groups = groups}), {x});
  }
  Id pool(Id x, Pooling kind, Dim kernel, Dim stride) {
    return apply(Pool<2>{kind, kernel, {.stride = stride, .padding = margin(kernel, stride)}}, {x});
  }
  Id upconv(Id x, Dim filters) { return apply(ConvTranspose2D(filters, 2, {.stride = 2}), {x}); }
  Id global_pool(Id x) { return apply(GlobalAvgPool{}, {x}); }
  Id linear(Id x, Dim units) { return apply(Linear(units), {x}); }
  Id matmul(Id a, Id b, bool transpose_b) { return apply(MatMul{.transpose_b = transpose_b}, {a, b}); }
  Id attention(Id query, Id keys, Id values) { return apply(Attention<>(), {query, keys, values}); }
  Id batch_norm(Id x) { return apply(BatchNorm{}, {x}); }
  Id group_norm(Id x, Dim groups) { return apply(GroupNorm(groups), {x}); }
  Id layer_norm(Id x) { return apply(LayerNorm{}, {x}); }
  Id softmax(Id x) { return apply(Softmax{}, {x}); }
  Id activate(Id x, Unary function) { return apply(with_defaults(function), {x}); }
  Id add(Id a, Id b) { return apply(Elementwise{Binary::add}, {a, b}); }
  Id multiply(Id a, Id b) { return apply(Elementwise{Binary::multiply}, {a, b}); }
  Id subtract(Id a, Id b) { return apply(Elementwise{Binary::subtract}, {a, b}); }
  Id divide(Id a, Id b) { return apply(Elementwise{Binary::divide}, {a, b}); }
  Id concat(std::vector<Id> parts) { return apply(Concat{}, std::move(parts)); }
  Id reshape(Id x, const Shape<>& sizes) { return apply(Reshape(sizes), {x}); }
  Id permute(Id x, const Axes& order) { return apply(Permute(order), {x}); }

 private:
  static Dim margin(Dim kernel, Dim stride) { return kernel == stride ? 0 : kernel / 2; }

  GraphBuilder builder_;
};

}  // namespace flopwise::detail::calibration
