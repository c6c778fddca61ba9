// The values of the sequence kernels: against arithmetic written out here, and against the same result made of other
// ops.
#include <gmock/gmock.h>

#include <cmath>
#include <flopwise/eigen/executor.hpp>
#include <flopwise/zoo/llama.hpp>

namespace sequence_values {

using namespace flopwise;
using Values = std::vector<double>;
using Array = NdArray<double>;

Values listed(const Array& x) { return {x.begin(), x.end()}; }

void expect_values(const Array& actual, const Values& wanted) {
  EXPECT_THAT(listed(actual), testing::Pointwise(testing::DoubleNear(1e-9), wanted));
}

Array wave(const Shape<>& shape) {
  Array x(shape);
  for (Dim i = 0; i < x.size(); ++i) x[i] = std::sin(1.7 * static_cast<double>(i + 1));
  return x;
}

// Positions `first` up to `stop` of one sequence, whose time axis comes after the batch.
Array frames(const Array& x, Dim first, Dim stop) {
  const Dim each = x.size() / x.size(1);
  return {x.shape().with(1, stop - first), Values(x.begin() + first * each, x.begin() + stop * each)};
}

// Both graphs must have their weights in the same order.
void copy_weights(Executor<double>& from, Executor<double>& to) {
  TensorId target = 0;
  for (TensorId id = 0; id < from.graph().tensors().size(); ++id) {
    if (!from.graph().tensor(id).is_weight()) continue;
    while (!to.graph().tensor(target).is_weight()) ++target;
    to.set(target++, from.get(id));
  }
}

template <class Model, class... Arrays>
Array result_of(const Model& model, const Arrays&... inputs) {
  return Executor<double>(trace(model, inputs.spec()...)).run({inputs...}).at(0);
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

TEST(SequenceValues, AttentionWeighsTheVisibleValues) {
  const Array q(Shape{2, 1}, {1, 2});
  const Array k(Shape{3, 1}, {0, std::log(2.0), std::log(3.0)});
  const Array v(Shape{3, 1}, {6, 12, 18});
  const double all = (6 + 4 * 12 + 9 * 18) / 14.0;
  expect_values(result_of(Attention(), q, k, v), {(6 + 2 * 12 + 3 * 18) / 6.0, all});
  expect_values(result_of(Attention({Causal::top_left}), q, k, v), {6, (6 + 4 * 12) / 5.0});
  expect_values(result_of(Attention({Causal::bottom_right}), q, k, v), {(6 + 2 * 12) / 3.0, all});
  expect_values(result_of(Attention({Causal::bottom_right, 1}), q, k, v), {12, 18});
  const Array mask(TensorSpec(Shape{2, 3}, ElementType::boolean), {0, 0, 0, 1, 0, 1});
  expect_values(result_of(Attention(), q, k, v, mask), {0, (6 + 9 * 18) / 10.0});
}

TEST(SequenceValues, FusedAttentionEqualsItsParts) {
  const MultiHeadAttention layer(2, {.batch_first = false});
  const Array x = wave(Shape{3, 2, 4});
  Executor<double> fused(trace(layer, x.shape()));
  Executor<double> parts(trace([&](auto y) { return layer.with_weights(y, y, y); }, x.shape()));
  copy_weights(fused, parts);
  expect_values(fused.run({x})[0], listed(parts.run({x})[0]));
}

TEST(SequenceValues, ADecodeStepContinuesThePrompt) {
  for (const Dim window : {3, 100}) {
    const auto llama = [&](Dim cached, Dim tokens) {
      return Executor<double>(trace(zoo::llama3_8b({1, 8, 2, 1, 4, 5, {}, window, false, cached, true}),
                                    TensorSpec(Shape{1, tokens}, ElementType::int64)));
    };
    const Array text(TensorSpec(Shape{1, 5}, ElementType::int64), {3, 1, 4, 1, 2});
    auto whole = llama(0, 5);
    auto prompt = llama(0, 4);
    auto step = llama(4, 1);
    copy_weights(whole, prompt);
    copy_weights(whole, step);
    prompt.run({frames(text, 0, 4)});
    for (const std::string name : {"key_cache", "value_cache"}) {
      const std::string path = "block1/attention/Attention." + name;
      Array cache = step.get(path);
      std::copy(prompt.get(path).begin(), prompt.get(path).end(), cache.begin());
      step.set(path, cache);
    }
    expect_values(step.run({frames(text, 4, 5)})[0], listed(whole.run({text})[0]));
  }
}

TEST(SequenceValues, RotaryTurnsEachPairByItsOwnAngle) {
  const Array x(Shape{1, 4}, {1, 0, 0, 1});
  expect_values(result_of(RotaryEmbedding({.first_position = 2, .base = 100}), x),
                {std::cos(2), -std::sin(0.2), std::sin(2), std::cos(0.2)});
  expect_values(result_of(RotaryEmbedding({.rotated = 2, .interleaved = true, .first_position = 2}), x),
                {std::cos(2), std::sin(2), 0, 1});
}

TEST(SequenceValues, TheBestExpertsShareTheResult) {
  Executor<double> run(trace(Experts(1, {3, 2, ReLU{}}), Shape{1}, Shape{3}));
  run.set("Experts.gate", Array(Shape{3, 1, 1}, {1, 2, 3}));
  run.set("Experts.up", Array(Shape{3, 1, 1}, {4, 5, 6}));
  run.set("Experts.down", Array(Shape{3, 1, 1}, {7, 8, 9}));
  expect_values(run.run({Array(Shape{1}, {2}), Array(Shape{3}, {0, -1, std::log(3.0)})})[0],
                {0.25 * (2 * 8 * 7) + 0.75 * (6 * 12 * 9)});
}

TEST(SequenceValues, CellsFollowPyTorchsEquations) {
  const Array x(Shape{1, 1}, {1});
  const Array h(Shape{1, 1}, {0.5});
  Executor<double> gru(trace(Recurrent(Cell::gru, 1), x.shape(), h.shape()));
  gru.set("GRU.weight_ih", Array(Shape{1, 3, 1}, {0.1, 0.2, 0.3}));
  gru.set("GRU.weight_hh", Array(Shape{1, 3, 1}, {1, 2, 3}));
  gru.set("GRU.bias", Array(Shape{1, 2, 3}, {0, 0, -1, 0, 0, 0.25}));
  const double n = std::tanh(0.3 - 1 + sigmoid(0.6) * (1.5 + 0.25));
  expect_values(gru.run({x, h})[0], {(1 - sigmoid(1.2)) * n + sigmoid(1.2) * 0.5});

  Executor<double> lstm(
      trace(Recurrent(Cell::lstm, 1, {.biases = 0, .projection = 1}), x.shape(), h.shape(), h.shape()));
  lstm.set("LSTM.weight_ih", Array(Shape{1, 4, 1}, {0.1, 0.2, 0.3, 0.4}));
  lstm.set("LSTM.weight_hh", Array(Shape{1, 4, 1}, {1, 2, 3, 4}));
  lstm.set("LSTM.weight_hr", Array(Shape{1, 1, 1}, {7}));
  const double c = sigmoid(1.2) * 0.5 + sigmoid(0.6) * std::tanh(1.8);
  const auto out = lstm.run({x, h, h});
  expect_values(out[0], {7 * sigmoid(2.4) * std::tanh(c)});
  expect_values(out[2], {c});
}

TEST(SequenceValues, AStreamInStepsEqualsTheWholeSequence) {
  const Array x = wave(Shape{1, 8, 2});
  ConvOptions<1> options{.dilation = 2, .layout = Layout::channels_last};
  Executor<double> stream(
      trace(Sequential{StreamingConv1D(2, 3, options), LSTM(2, {.streaming = true})}, Shape{1, 2, 2}));
  options.padding = causal;
  Executor<double> whole(trace(Sequential{Conv1D(2, 3, options), LSTM(2)}, x.shape()));
  copy_weights(whole, stream);
  const Array y = whole.run({x})[0];
  for (Dim at = 0; at < 8; at += 2)
    expect_values(stream.run({frames(x, at, at + 2)})[0], listed(frames(y, at, at + 2)));
}

TEST(SequenceValues, Einsum) {
  const Array a(Shape{2, 2}, {1, 2, 3, 4});
  const Array v(Shape{2}, {10, 100});
  expect_values(result_of(Einsum("ii"), a), {5});
  expect_values(result_of(Einsum("ij->ji"), a), {1, 3, 2, 4});
  expect_values(result_of(Einsum("ij,jk->ki"), a, a), {7, 15, 10, 22});
  expect_values(result_of(Einsum("i,ij,j"), v, a, v), {10 * 210 + 100 * 430});
  expect_values(result_of(Einsum("ii,k->ik"), a, v), {10, 100, 40, 400});
  expect_values(result_of(Einsum("...j,...j->..."), a, Array(Shape{1}, {2})), {6, 14});
}

TEST(SequenceValues, QuantizationRoundsToEvenAndSaturates) {
  const Array x(Shape{1, 4}, {1, 3, -400, 1000});
  expect_values(result_of(Quantize{ElementType::int8, {2, 1}}, x), {1, 3, -128, 127});
  expect_values(result_of(Quantize{ElementType::uint4}, x), {1, 3, 0, 15});
  expect_values(result_of(Quantize{ElementType::float8}, x), {1, 3, -384, 448});
  expect_values(result_of(Dequantize{{.block = 2}}, x, Array(Shape{1, 2}, {2, 0.5}), Array(Shape{1, 2}, {1, 0})),
                {0, 4, -200, 500});
}

TEST(SequenceValues, LossesAndLookups) {
  const Array logits(Shape{2, 2}, {0, std::log(3.0), 5, 5});
  const Array labels(TensorSpec(Shape{2}, ElementType::int64), {1, 0});
  expect_values(result_of(CrossEntropy{}, logits, labels), {-(std::log(0.75) + std::log(0.5)) / 2});
  expect_values(result_of(CrossEntropy{-1, LossReduction::none}, logits, Array(Shape{2, 2}, {0.5, 0.5, 1, 0})),
                {-(std::log(0.25) + std::log(0.75)) / 2, -std::log(0.5)});
  expect_values(result_of(SquaredError{}, Array(Shape{2}, {1, 5}), Array(Shape{2}, {2, 2})), {(1 + 9) / 2.0});
  Executor<double> lookup(trace(Embedding(2, 2), labels.spec()));
  lookup.set("Embedding.weight", Array(Shape{2, 2}, {1, 2, 3, 4}));
  expect_values(lookup.run({labels})[0], {3, 4, 1, 2});
}

}  // namespace sequence_values
