// The ops that are put together from several steps, or read through tables, against their reference kernels.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "against_reference.hpp"
#include "flopwise/eigen/calibration/probes.hpp"
#include "flopwise/flopwise.hpp"
#include "flopwise/latency.hpp"

namespace lowered_ops_test {
namespace {

using namespace flopwise;
using namespace against_reference;
using detail::cpu::Kernel;
using detail::cpu::Term;

class Numbers final : public TensorData {
 public:
  explicit Numbers(std::vector<double> values) : values_(std::move(values)) {}

  /// They repeat to fill the tensor.
  [[nodiscard]] bool read(std::span<double> values) const override {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = values_[i % values_.size()];
    return true;
  }

 private:
  std::vector<double> values_;
};

/// An operand with made-up values, or with the given ones stored in the graph.
struct Operand {
  Shape<> shape;
  std::vector<double> values{};
  ElementType type = ElementType::float32;
};

/// With `reversed`, the made-up operands lie in memory with their axes in the opposite order.
Graph graph_of(const AnyOp& op, const std::vector<Operand>& operands, bool reversed = false) {
  GraphBuilder builder;
  const auto apply = [&](const AnyOp& next, const std::vector<TensorId>& in) {
    const NodeId node = builder.add(next, in).value();
    return builder.graph().nodes()[node].outputs;
  };
  std::vector<TensorId> in;
  for (const Operand& x : operands) {
    const int rank = x.shape.rank();
    Axes order;
    for (int axis = 0; axis < rank; ++axis) order.push_back(reversed ? rank - 1 - axis : axis);
    const auto stored = Shape<>::generate(rank, [&](int axis) { return x.shape[order[axis]]; });
    if (x.values.empty())
      in.push_back(apply(Permute(order), {builder.add_input("x", TensorSpec<>(stored, x.type))})[0]);
    else
      in.push_back(builder.add_tensor("stored", TensorSpec<>(x.shape, x.type), Role::constant,
                                      SharedRef<TensorData>::make<Numbers>(x.values)));
  }
  for (const TensorId output : apply(op, in)) builder.add_output("y", output);
  return std::move(builder).finish();
}

void expect_fast(const AnyOp& op, const std::vector<Operand>& operands) {
  for (const bool reversed : {false, true}) {
    SCOPED_TRACE(std::string(op.name()) + " on " + to_string(operands[0].shape) + (reversed ? ", reversed" : ""));
    expect_reference_results(graph_of(op, operands, reversed));
  }
}

Operand indices(const Shape<>& shape) { return {shape, {2, -1, 0, 1, -3}, ElementType::int64}; }
Operand truths(const Shape<>& shape) { return {shape, {1, 0, 1, 1, 0, 1, 0}, ElementType::boolean}; }

TEST(LoweredOps, Gathers) {
  const Shape data{3, 4, 19};
  for (const int axis : {0, 1, -1}) {
    for (const Shape<>& listed : {Shape<>{}, Shape{1}, Shape{5}, Shape{2, 3}})
      expect_fast(Gather{axis}, {{data}, indices(listed)});
    expect_fast(Gather{axis, Indexing::elements}, {{data}, indices(data.with(axis, 2))});
  }
  expect_fast(Embedding(5, 18), {indices({2, 3})});
  // One index that is known makes a view, and one that is not a copy.
  const auto steps = [&](const Operand& index) {
    return detail::cpu::Planner::make(detail::cpu::outline_of(graph_of(Gather{1}, {{data}, index}))).steps.size();
  };
  EXPECT_EQ(steps(indices({})), 0U);
  EXPECT_EQ(steps({{}, {}, ElementType::int64}), 1U);
  expect_fast(Gather{1}, {{data}, {{}, {}, ElementType::int64}});
}

TEST(LoweredOps, ResizingAndPadding) {
  for (const Interpolation mode : {Interpolation::nearest, Interpolation::linear, Interpolation::cubic}) {
    expect_fast(Resize(Shape{7, 2}, {mode}), {{{2, 17, 3, 5}}});
    expect_fast(Resize(Shape{4, 5}, {mode, Alignment::align_corners, {}, Layout::channels_last}), {{{1, 4, 2, 3}}});
    expect_fast(Upsample(2.5, {mode, Alignment::asymmetric, NearestRounding::down}), {{{2, 1, 4}}});
  }
  for (const PadMode mode : {PadMode::edge, PadMode::reflect, PadMode::symmetric, PadMode::wrap})
    expect_fast(Pad(1, 2, 1, mode).also(2, 0, 3), {{{2, 3, 17}}});
  expect_fast(Expand(Shape{2, 3, 4, 17}), {{{3, 1, 17}}});
  expect_fast(Tile(Shape{2, 1, 3}), {{{3, 2, 5}}});
}

TEST(LoweredOps, Reductions) {
  using enum Reduction;
  for (const Reduction kind : {sum, max, min, sum_of_squares, l1, l2})
    for (const Axes& axes : {Axes{}, Axes{1}, Axes{0, 2}}) expect_fast(Reduce{kind, axes}, {{{3, 10, 18}}});
  for (const Reduction kind : {any, all}) expect_fast(Reduce{kind, 1}, {truths({7, 2})});
  expect_fast(Reduce{log_sum, 0}, {{{3, 2}, {1, 2, 4, 8}}});
  expect_fast(GlobalMaxPool{}, {{{2, 17, 3, 3}}});
  for (const int axis : {0, -1}) expect_fast(LogSoftmax{axis}, {{{3, 18}}});
}

TEST(LoweredOps, ComparisonsAndChoices) {
  using enum Binary;
  const Operand a{{3, 19}, {1, -2, 3, 0}}, b{Shape{19}, {1, 3, -2}};
  for (const Binary how :
       {maximum, minimum, leaky, squared_difference, equal, not_equal, less, less_equal, greater, greater_equal})
    expect_fast(Elementwise{how}, {a, b});
  for (const Binary how : {logical_and, logical_or, logical_xor})
    expect_fast(Elementwise{how}, {truths({3, 19}), truths({3, 1})});
  expect_fast(Elementwise{pow}, {{Shape{19}}, {{}, {3}}});
  expect_fast(Where{}, {truths({2, 1, 19}), {{3, 19}}, {{3, 1}}});
  expect_fast(PReLU{true}, {{{2, 19, 3}}});
  expect_fast(PReLU{}, {{Shape{5}}});
  expect_fast(Cast{ElementType::boolean}, {a});
  expect_fast(Cast{}, {indices(Shape{4})});
  expect_fast(Attention<>(), {{{1, 2, 3, 4}}, {{1, 2, 5, 4}}, {{1, 2, 5, 4}}, truths({3, 5})});
  expect_fast(Cast{ElementType::int8}, {{Shape{3}, {-1.5, 2.75, 100}}});
  expect_reference_results(graph_of(Cast{ElementType::uint8}, {indices(Shape{4})}), false);  // it wraps
}

TEST(LoweredOps, Quantizing) {
  const Operand x{{2, 3, 19}}, scales{Shape{3}, {0.002, 0.01, 0.25}}, zeros{Shape{3}, {1, 7, 100}, ElementType::uint8};
  expect_fast(Quantize{ElementType::uint8}, {x, scales, zeros});
  expect_fast(Quantize{ElementType::int32}, {x, scales});
  expect_fast(Quantize{ElementType::int4}, {x, {{}, {0.0625}}});
  expect_fast(Quantize{ElementType::int8, {1, 3}, -2, 5},
              {{Shape{19}, {0.5, 1.5, -2.5, 2.5, 9, -9}}});  // ties and bounds
  expect_fast(Dequantize{}, {x, scales, zeros});
  expect_fast(Dequantize{{.axis = -1}}, {x, {Shape{19}}});
  expect_fast(Dequantize{{0.5, 3}}, {x});
}

TEST(LoweredOps, Einsums) {
  const auto expect_einsum = [](const char* equation, const std::vector<Operand>& operands) {
    SCOPED_TRACE(equation);
    expect_fast(Einsum(equation), operands);
  };
  expect_einsum("bqhd,bkhd->bhqk", {{{2, 5, 3, 4}}, {{2, 17, 3, 4}}});
  expect_einsum("bsd,dhe->bhse", {{{2, 3, 5}}, {{5, 2, 9}, {1, -2, 0.5, 3, 0, 1, 4}}});
  expect_einsum("...ij,...jk", {{{2, 1, 3, 4}}, {{5, 4, 2}}});
  expect_einsum("ab,bc,cd->da", {{{2, 3}}, {{3, 4}}, {{4, 5}}});
  expect_einsum("abc,cb->", {{{2, 3, 4}}, {{4, 3}}});
  expect_einsum("ij,jk->ik", {{{2, 1}}, {{3, 4}}});
  expect_einsum("bi,bj->jbi", {{{2, 3}}, {{2, 4}}});
  expect_einsum("abc->ca", {{{2, 3, 4}}});
  expect_reference_results(graph_of(Einsum("ii,ij->j"), {{{3, 3}}, {{3, 2}}}), false);
}

TEST(LoweredOps, Rotations) {
  expect_fast(RotaryEmbedding<>({.first_position = 3}), {{{2, 3, 4, 34}}});
  expect_fast(RotaryEmbedding<>({.heads = 2, .rotated = 4, .interleaved = true}), {{{3, 12}}});
  expect_fast(RotaryEmbedding<>(), {{{2, 3, 4, 6}}, {{2, 4, 3}}, {{4, 3}}});
}

TEST(LoweredOps, RecurrentLayers) {
  const Operand x{{2, 3, 5}}, state{{2, 2, 17}};
  for (const Cell cell : {Cell::rnn, Cell::lstm, Cell::gru}) {
    expect_fast(Recurrent(cell, 17, {.direction = TimeDirection::both}), {x, state});
    expect_fast(Recurrent(cell, 3,
                          {.direction = TimeDirection::reverse,
                           .biases = 1,
                           .batch_first = false,
                           .reset_after = false,
                           .activation = Pointwise{Unary::relu},
                           .gate_order = GateOrder::onnx}),
                {x});
    expect_fast(Recurrent(cell, 4, {.biases = 0, .final_states = false, .gate_order = GateOrder::keras}), {{{3, 5}}});
  }
  expect_fast(Recurrent(Cell::lstm, 17, {.direction = TimeDirection::both, .projection = 4}), {x, {{2, 2, 4}}, state});
  expect_reference_results(graph_of(Recurrent(Cell::lstm, 3, {.peepholes = true}), {x}), false);
}

Device device_with(std::size_t rates, Term term) {
  Device device{"test", {1, 1}, DeviceMethod::kernels, {16, 4}, std::vector<double>(rates)};
  device.rates[static_cast<std::size_t>(term)] = 1;
  return device;
}

TEST(LoweredOps, ARecurrentLayerIsPricedAsProductsButInAFileOfVersion1) {
  const Graph graph = graph_of(Recurrent(Cell::gru, 32), {{{1, 12, 8}}});
  const auto amount = [&](std::size_t rates, Term term) { return predict(graph, device_with(rates, term)); };
  // 3 gates of 2 registers each. The inputs are two tiles of depth 8, and each of 12 steps is one row of depth 32.
  EXPECT_EQ(amount(detail::cpu::kernel_terms, Term::product).seconds, 3 * 2 * 2 * 8);
  const Latency current = amount(detail::cpu::kernel_terms, Term::product_of_one_row);
  EXPECT_EQ(current.seconds, 3 * 2 * 12 * 32);
  EXPECT_EQ(current.guessed_seconds, 0);
  const Latency released = amount(detail::cpu::version_1_kernel_terms, Term::reference_mac);
  EXPECT_EQ(released.seconds, 12 * 3 * 32 * (8 + 32));
  EXPECT_EQ(released.guessed_seconds, released.seconds);
}

TEST(LoweredOps, WhatIsPreparedFromWeightsDoesNotRun) {
  detail::cpu::Outline outline = detail::cpu::outline_of(graph_of(Dequantize{}, {{{4, 4}, {1}}}));
  outline.layers.back().prepared = true;
  EXPECT_THAT(detail::cpu::Planner::make(outline).steps, testing::IsEmpty());
  EXPECT_EQ(detail::cpu::Planner::make(detail::cpu::as_in_version_1(outline)).steps.at(0).kernel, Kernel::reference);
}

// A kind of work that no probe does would be free in every prediction.
TEST(Calibrate, ItsProbesDoEveryKindOfWork) {
  std::vector<double> done(detail::cpu::kernel_terms);
  for (std::uint32_t index = 0; index < 60; ++index) {
    const auto plan = detail::cpu::Planner::make(detail::cpu::outline_of(detail::calibration::probe_network(index, 1)));
    detail::cpu::KernelWork(plan, VectorUnit{}, [&](std::size_t, Term term, double amount) {
      done[static_cast<std::size_t>(term)] += amount;
    }).count();
  }
  for (std::size_t term = 0; term < done.size(); ++term)
    EXPECT_GT(done[term], 0) << detail::cpu::kernel_term_name(term);
}

}  // namespace
}  // namespace lowered_ops_test
