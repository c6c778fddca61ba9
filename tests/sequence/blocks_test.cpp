// Whole layers against the modules of transformers: parameters, FlopCounterMode's total and values. data/blocks.txt has
// the peer's figures and versions, and data/make.py the modules.
#include <gmock/gmock.h>

#include <cmath>
#include <flopwise/conventions.hpp>
#include <flopwise/eigen.hpp>
#include <flopwise/flopwise.hpp>
#include <fstream>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

namespace block_tests {

using namespace flopwise;
using Values = NdArray<double>;

constexpr Dim batch = 2, steps = 7, width = 4;

struct Recorded {
  Dim params = 0, flops = 0;
  std::vector<double> output;
};

Recorded recorded(const std::string& name) {
  std::ifstream file(FLOPWISE_TEST_DIR "/data/blocks.txt");
  Recorded peer;
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(name + ' ')) continue;
    std::istringstream fields(line.substr(name.size()));
    fields >> peer.params >> peer.flops;
    peer.output.assign(std::istream_iterator<double>(fields), {});
  }
  EXPECT_EQ(std::ssize(peer.output), batch * steps * width) << name;
  return peer;
}

Values wave(int number, const Shape<>& shape) {
  Values values(shape);
  for (Dim i = 0; i < values.size(); ++i) values[i] = std::sin(number + 0.7 * static_cast<double>(i * i));
  return values;
}

// The input is wave 1, and the weights are the later ones. The rates of a decay are exponentials, and so positive.
void set_weights(Executor<double>& executor) {
  int number = 1;
  for (const Node& node : executor.graph().nodes()) {
    for (const WeightSlot& slot : node.weights) {
      if (executor.graph().tensor(slot.tensor).role != Role::parameter) continue;
      Values values = wave(++number, slot.shape);
      if (node.name.find("decay") != std::string::npos) values.array() = values.array().abs();
      executor.set(slot.tensor, values);
    }
  }
}

// Runs the sequence in pieces. Each has its own graph, whose states start with the positions that the last one left.
template <class Make>
std::vector<double> output_in_pieces(const Make& layer_after, const std::vector<Dim>& pieces) {
  const Values x = wave(1, Shape{batch, steps, width});
  Values y(x.shape());
  std::vector<Values> states;
  Dim done = 0;
  for (const Dim count : pieces) {
    Values piece(Shape{batch, count, width});
    const auto in_whole = [&](Dim i) { return (i / (count * width) * steps + done) * width + i % (count * width); };
    for (Dim i = 0; i < piece.size(); ++i) piece[i] = x[in_whole(i)];
    const Graph graph = trace(layer_after(done), piece.shape());
    EXPECT_EQ(validate(graph).message(), "");
    Executor<double> executor(graph);
    set_weights(executor);
    std::vector<TensorId> ids;
    for (TensorId id = 0; id < graph.tensors().size(); ++id)
      if (graph.tensor(id).role == Role::state) ids.push_back(id);
    for (std::size_t i = 0; i < states.size(); ++i) {
      Values longer(graph.tensor(ids[i]).spec.shape);
      for (Dim line = 0; line < longer.lines(-2); ++line)
        longer.line(-2, line).head(states[i].size(-2)) = states[i].line(-2, line);
      executor.set(ids[i], longer);
    }
    const Values result = executor.run({piece}).at(0);
    for (Dim i = 0; i < result.size(); ++i) y[in_whole(i)] = result[i];
    states.clear();
    for (const TensorId id : ids) states.push_back(executor.get(id));
    done += count;
  }
  return {y.begin(), y.end()};
}

// `unseen_macs` is what the `pytorch` convention has beyond the peer's count.
template <class Layer>
void expect_as_recorded(const std::string& name, const Layer& layer, Dim unseen_macs = 0) {
  SCOPED_TRACE(name);
  const Recorded peer = recorded(name);
  const Graph graph = trace(layer, Shape{batch, steps, width});
  EXPECT_EQ(graph.total().params, peer.params);
  EXPECT_EQ(count_as(Convention::pytorch, graph).flops, peer.flops + 2 * unseen_macs);
  EXPECT_TRUE(backward_pass(graph).complete());
  EXPECT_THAT(output_in_pieces([&](Dim) { return layer; }, {steps}),
              testing::Pointwise(testing::DoubleNear(1e-4), peer.output));
}

template <class Make>
void expect_the_same_when_decoding(const std::string& name, const Make& layer_after) {
  EXPECT_THAT(output_in_pieces(layer_after, {2, 1, 1, 3}),
              testing::Pointwise(testing::DoubleNear(1e-4), recorded(name).output))
      << name;
}

TEST(Blocks, Mamba) {
  MambaMixer layer(8, {.state = 3, .kernel = 3, .step_rank = 2});
  expect_as_recorded("mamba", layer);
  layer.options.streaming = true;
  expect_the_same_when_decoding("mamba", [&](Dim) { return layer; });
}

// transformers writes this scan with elementwise products and sums, which its counter does not see.
TEST(Blocks, Mamba2) {
  Mamba2Mixer layer(4, {.head_size = 2, .state = 3, .groups = 2, .kernel = 3});
  expect_as_recorded("mamba2", layer, batch * steps * 8 * 3);
  layer.options.streaming = true;
  expect_the_same_when_decoding("mamba2", [&](Dim) { return layer; });
}

TEST(Blocks, GatedDeltaNet) {
  GatedDeltaNet layer(2, {.value_heads = 4, .key_size = 3, .value_size = 2, .kernel = 3});
  expect_as_recorded("gated_delta_net", layer);
  layer.options.streaming = true;
  expect_the_same_when_decoding("gated_delta_net", [&](Dim) { return layer; });

  // For each token: projections to 6 + 6 + 8 + 4 + 4 + 8 and from 8, 20 channels of 3 taps, and k S and q S.
  const Dim each = width * 36 + 8 * width + 20 * 3 + 2 * (4 * 3 * 2);
  const Graph step = trace(layer, Shape{batch, 1, width});
  EXPECT_EQ(cost(layer, Shape{batch, steps, width}).macs, batch * steps * each);
  EXPECT_EQ(count_as(Convention::pytorch, step).flops, 2 * batch * each);
  EXPECT_EQ(step.total().state_bytes, 4 * batch * (20 * 2 + 4 * 3 * 2));
}

TEST(Blocks, LatentAttentionInBothForms) {
  for (const bool low_rank : {false, true}) {
    const std::string name = low_rank ? "latent_query_rank" : "latent";
    LatentAttention layer(2, {.kv_rank = 5, .head_size = 3, .rotary_size = 4, .value_size = 2, .bias = low_rank});
    if (low_rank) layer.options.query_rank = 3;
    for (const bool absorbed : {false, true}) {
      layer.options.absorbed = absorbed;
      // A pair takes (5 + 4) + 5 MACs in the absorbed form, and (3 + 4) + 2 in the other.
      expect_as_recorded(name, layer, absorbed ? batch * 2 * steps * steps * (14 - 9) : 0);
      expect_the_same_when_decoding(name, [&](Dim cached) {
        auto later = layer;
        later.options.cached = cached;
        return later;
      });
    }
  }
}

void expect_attention(const std::string& name, MultiHeadOptions<> options) {
  options.kv_heads = options.head_size = 2;
  options.causal = Causal::bottom_right;
  options.rotary_base = 10000;
  expect_as_recorded(name, MultiHeadAttention(4, options));
  expect_the_same_when_decoding(name, [&](Dim cached) {
    options.cached = cached;
    return MultiHeadAttention(4, options);
  });
}

TEST(Blocks, AttentionSinks) { expect_attention("sinks", {.window = 3, .sink = AttentionSink::learned}); }

TEST(Blocks, ChunkedAttention) { expect_attention("chunks", {.bias = false, .chunk = 3}); }

TEST(Blocks, SharedExperts) {
  expect_as_recorded("qwen2_experts",
                     MixtureOfExperts(3, {.experts = 4, .active = 2, .shared_hidden = 5, .shared_gate = true}));
  expect_as_recorded("deepseek_experts", MixtureOfExperts(3, {.experts = 4, .active = 1, .shared_hidden = 2 * 3}));
}

// With A = -1 and a step size of ln 2, the state halves. It is 8 / 2 + ln 2 * 1 * 2, and then half that.
TEST(Blocks, AScanStartsFromAGivenStateAndGivesItsLast) {
  const double ln2 = std::log(2.0), first = 4 + 2 * ln2;
  const Shape sequence{1, 2, 1};
  const SelectiveScan scan(1, {.skip = false, .final_state = true});
  const auto model = [&](auto... x) { return call(scan, x...); };
  Executor<double> executor(trace(model, sequence, sequence, sequence, sequence, Shape{1, 1, 1}));
  executor.set(executor.graph().nodes()[0].weights.at(0).tensor, Values(Shape{1, 1}));
  const auto out = executor.run({Values(sequence, {1, 0}), Values(sequence, {ln2, ln2}), Values(sequence, {2, 5}),
                                 Values(sequence, {3, 10}), Values(Shape{1, 1, 1}, {8})});
  EXPECT_NEAR(out.at(0)[0], 3 * first, 1e-12);
  EXPECT_NEAR(out.at(0)[1], 10 * first / 2, 1e-12);
  EXPECT_NEAR(out.at(1)[0], first / 2, 1e-12);
}

}  // namespace block_tests
