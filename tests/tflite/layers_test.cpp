// Layers, against arithmetic on their sizes.
#include <flopwise/eigen/executor.hpp>
#include <flopwise/model/fuse.hpp>

#include "tflite/counting.hpp"

namespace tflite_layers {

using namespace tflite_counting;
using TfliteLayer = TfliteModel;
constexpr int padded = 0, unpadded = 1, relu_code = 1;

TEST_F(TfliteLayer, ConvolutionHasGroupsAndAStrideForEachAxis) {
  const Graph graph = ending_in("CONV_2D", {main.input("x", {2, 9, 12, 6}), weight({4, 3, 2, 3}), weight({4})},
                                {{0, unpadded}, {1, 3}, {2, 1}, {3, relu_code}, {5, 2}});
  EXPECT_EQ(result_shape(graph), (Dims{2, 5, 4, 4}));
  EXPECT_EQ(graph.total().macs, (2 * 5 * 4 * 4) * (3 * 2 * 3));
  // The activation makes no tensor of its own.
  EXPECT_EQ(memory_profile(graph).peak, 4 * (2 * 9 * 12 * 6 + 2 * 5 * 4 * 4));
  EXPECT_EQ(graph.total().bytes_written, 4 * (2 * 5 * 4 * 4));
}

TEST_F(TfliteLayer, FusingKeepsTheWriteOfAFusedActivation) {
  const int sums = main.apply("FULLY_CONNECTED", {main.input("x", {2, 5}), weight({3, 5})});
  const int hidden = main.apply("ADD", {sums, weight({3})}, {{0, relu_code}});
  const Graph graph = ending_in("FULLY_CONNECTED", {hidden, weight({4, 3})}, {{0, relu_code}});
  EXPECT_EQ(graph.total().bytes_written, 4 * (6 + 6 + 8));
  EXPECT_EQ(fuse(graph).total().bytes_written, 4 * (6 + 8));
  EXPECT_EQ(fuse(graph).total().bytes_read, 4 * ((10 + 15 + 3) + (6 + 12)));
  EXPECT_EQ(memory_profile(fuse(graph)).peak, 4 * (10 + 6));
}

TEST_F(TfliteLayer, ConvolutionRunsWithTheFilesFilter) {
  const int filter = model.constant(main, "w", {1, 1, 2, 2}, std::vector<float>{1, 10, 100, 1000}, Type::float32);
  main.outputs = {main.apply("CONV_2D", {main.input("x", {1, 1, 2, 2}), filter, -1}, {{0, unpadded}, {1, 1}, {2, 1}})};
  // An odd address makes the importer copy the bytes.
  const std::string bytes = ' ' + model.bytes();
  NdArray<double> x(Shape{1, 1, 2, 2});
  std::iota(x.data(), x.data() + 4, 1.0);
  EXPECT_EQ(Executor<double>(import_tflite(std::as_bytes(std::span(bytes)).subspan(1))).run({x})[0].data()[0], 4321);
}

TEST_F(TfliteLayer, DepthwiseTakesItsMultiplierFromTheFilter) {
  const Graph graph = ending_in("DEPTHWISE_CONV_2D", {main.input("x", {1, 7, 7, 3}), weight({1, 3, 3, 6}), -1},
                                {{0, padded}, {1, 2}, {2, 2}, {3, 5}});
  EXPECT_EQ(graph.total().macs, (4 * 4 * 6) * 9);
}

TEST_F(TfliteLayer, TransposedConvolutionHasTheShapeThatItIsGiven) {
  const Graph graph = ending_in(
      "TRANSPOSE_CONV", {model.integers(main, {1, 7, 8, 5}), weight({5, 3, 3, 2}), main.input("x", {1, 4, 4, 2})},
      {{0, padded}, {1, 2}, {2, 2}});
  EXPECT_EQ(result_shape(graph), (Dims{1, 7, 8, 5}));
  EXPECT_EQ(graph.total().macs, (4 * 4 * 2) * (5 * 3 * 3));
}

TEST_F(TfliteLayer, VolumesGoDownAndUp) {
  const Options window{{0, unpadded}, {1, 1}, {2, 3}, {3, 2}};
  const int small = main.apply("CONV_3D", {main.input("x", {1, 4, 6, 9, 2}), weight({1, 2, 3, 2, 5}), -1}, window);
  const Graph graph =
      ending_in("CONV_3D_TRANSPOSE", {model.integers(main, {1, 4, 6, 9, 7}), weight({1, 2, 3, 7, 5}), small}, window);
  EXPECT_EQ(result_shape(graph), (Dims{1, 4, 6, 9, 7}));
  EXPECT_EQ(graph.total().macs, (4 * 3 * 3 * 5) * 6 * (2 + 7));
}

TEST_F(TfliteLayer, PoolsHaveAWidthAndAHeight) {
  const Options window{{0, unpadded}, {1, 3}, {2, 2}, {3, 3}, {4, 2}};
  const int x = main.input("x", {1, 8, 9, 2});
  for (const char* op : {"MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D"})
    EXPECT_EQ(result_shape(ending_in(op, {x}, window)), (Dims{1, 4, 3, 2})) << op;
}

TEST_F(TfliteLayer, FullyConnectedReadsRows) {
  const int x = main.input("x", {2, 3, 8});
  EXPECT_EQ(result_shape(ending_in("FULLY_CONNECTED", {x, weight({5, 12}), -1})), (Dims{4, 5}));
  EXPECT_EQ(result_shape(ending_in("FULLY_CONNECTED", {x, weight({5, 8}), -1})), (Dims{6, 5}));
  EXPECT_EQ(result_shape(ending_in("FULLY_CONNECTED", {x, weight({5, 8}), -1}, {{2, 1}})), (Dims{2, 3, 5}));
}

TEST_F(TfliteLayer, BatchMatMulTransposes) {
  const Graph graph = ending_in("BATCH_MATMUL", {main.input("x", {2, 4, 3}), weight({5, 4})}, {{0, 1}, {1, 1}});
  EXPECT_EQ(result_shape(graph), (Dims{2, 3, 5}));
  EXPECT_EQ(graph.total().params, 5 * 4);
}

TEST(TfliteQuantized, MultipliesIntegersUnlessTheWeightsAreFloats) {
  using enum flopwise::detail::tflite::TensorType;
  struct Form {
    Type x, weights, bias;
    Dim weight_bytes, activation_bytes;
    bool integer;
  };
  for (const Form& form : {Form{int8, int8, int32, 15 + 12, 1, true},
                           {uint8, uint8, int32, 15 + 12, 1, true},
                           {int16, int8, int64, 15 + 24, 2, true},
                           {int8, int4, int32, 8 + 12, 1, true},
                           {float32, int8, float32, 15 + 12, 4, true},
                           {float32, float16, float32, 30 + 12, 4, false}}) {
    Model model;
    Subgraph& main = model.subgraph();
    int matrix = model.zeros(main, "w", {3, 5}, form.weights);
    if (form.weights == float16) matrix = main.apply("DEQUANTIZE", {matrix});
    const Ints inputs{main.input("x", {1, 5}, form.x), matrix, model.zeros(main, "b", {3}, form.bias)};
    main.outputs = {main.apply("FULLY_CONNECTED", inputs, {{0, relu_code}}, form.x)};
    const Graph graph = counted(model);
    EXPECT_EQ(graph.statistic("integer_macs").value_or(0), form.integer ? 15 : 0);
    EXPECT_EQ(graph.total().params, 15 + 3);
    EXPECT_EQ(graph.total().weight_bytes, form.weight_bytes);
    EXPECT_EQ(memory_profile(graph).peak, (5 + 3) * form.activation_bytes);
  }
}

TEST_F(TfliteLayer, EmbeddingIsDequantizedRowByRow) {
  const Graph graph = ending_in("EMBEDDING_LOOKUP", {main.input("ids", {3}, Type::int32), weight({50, 4}, Type::int8)});
  EXPECT_EQ(graph.total().params, 50 * 4);
  EXPECT_EQ(graph.total().multiplies, 3 * 4);
  EXPECT_EQ(memory_profile(graph).peak, 4 * (3 + 3 * 4));
}

TEST_F(TfliteLayer, TensorsThatShareABufferAreOneWeight) {
  const int first = weight({6, 4}), second = main.add({"other", {4, 6}, Type::float32, main.at(first).buffer});
  const int hidden = main.apply("FULLY_CONNECTED", {main.input("x", {1, 4}), first, -1});
  EXPECT_EQ(ending_in("FULLY_CONNECTED", {hidden, second, -1}).total().weight_bytes, 4 * 24);
}

TEST_F(TfliteLayer, BytesThatAreReadAsTwoTypesCountOnce) {
  const int whole = weight({12}, Type::int32), real = main.add({"b", {12}, Type::float32, main.at(whole).buffer});
  main.apply("FULLY_CONNECTED", {main.input("q", {1, 2}, Type::int8), weight({12, 2}, Type::int8), whole}, {},
             Type::int8);
  const Total total = ending_in("FULLY_CONNECTED", {main.input("x", {1, 2}), weight({12, 2}), real}).total();
  EXPECT_EQ(total.params, 24 + 24 + 12);
  EXPECT_EQ(total.weight_bytes, 24 + 4 * 24 + 4 * 12);
}

TEST_F(TfliteLayer, QuantizedOperandOf16BitsIsAParameter) {
  const int gain = weight({6}, Type::int16);
  main.at(gain).scale = 0.5F;
  const int scaled = main.apply("MUL", {main.input("x", {1, 6}, Type::int16), gain}, {}, Type::int16);
  const Total total = ending_in("ADD", {scaled, weight({6}, Type::int16)}, {}, Type::int16).total();
  EXPECT_EQ(total.params, 6);
  EXPECT_EQ(total.weight_bytes, 2 * 6);
}

TEST_F(TfliteLayer, WeightsOfTwoBitsLieFourToAByte) {
  const int matrix = main.add({"w", {3, 7}, Type::int2, model.buffer(std::string(6, '\0'))});
  const Graph graph = ending_in("FULLY_CONNECTED", {main.input("x", {1, 7}), matrix});
  EXPECT_EQ(graph.statistic("integer_macs"), 21);
  EXPECT_EQ(graph.total().params, 21);
  EXPECT_EQ(graph.total().weight_bytes, 6);
  model.buffers.back().pop_back();
  EXPECT_THAT(error_of(model), HasSubstr("has a buffer of only 5 bytes"));
}

struct TfliteRecurrent : TfliteModel {
  static constexpr int batch = 2, steps = 7, width = 3, units = 5;

  /// The 17 weights of one direction.
  Ints lstm_weights(int inputs, bool coupled, bool peepholes, int projection) {
    Ints all;
    const auto gates = [&](const Ints& shape, int count, bool present = true) {
      for (int gate = 0; gate < count; ++gate) all.push_back(!present || (coupled && gate == 0) ? -1 : weight(shape));
    };
    gates({units, inputs}, 4);
    gates({units, projection > 0 ? projection : units}, 4);
    gates({units}, 3, peepholes);
    gates({units}, 4);
    return joined({all, {projection > 0 ? weight({projection, units}) : -1, -1}});
  }
  Ints states(int outputs = units) {
    return {main.variable("h", {batch, outputs}), main.variable("c", {batch, units})};
  }
  Ints rnn_inputs() { return {weight({units, width}), weight({units, units}), weight({units}), states()[0]}; }
  static Ints joined(std::initializer_list<Ints> parts) {
    Ints all;
    for (const Ints& part : parts) all.insert(all.end(), part.begin(), part.end());
    return all;
  }
};

TEST_F(TfliteRecurrent, LstmWithEveryOption) {
  const Ints norms{-1, weight({units}), weight({units}), weight({units})};
  const Graph graph = ending_in(
      "UNIDIRECTIONAL_SEQUENCE_LSTM",
      joined({{main.input("x", {steps, batch, width})}, lstm_weights(width, true, true, 4), states(4), norms}),
      {{0, 4}, {1, 10.0F}, {3, 1}});
  constexpr int matrices = 3 * units * (width + 4) + 4 * units;
  EXPECT_EQ(result_shape(graph), (Dims{steps, batch, 4}));
  EXPECT_EQ(graph.total().macs, batch * steps * matrices);
  EXPECT_EQ(graph.total().params, matrices + (2 + 3 + 3) * units);
  EXPECT_EQ(graph.total().state_bytes, 4 * batch * (4 + units));
  EXPECT_EQ(memory_profile(graph).peak, 4 * steps * batch * (width + 4));
  EXPECT_THAT(error_of(model, {.inputs = {{"x", {steps, 3, width}}}}), HasSubstr("its state (2x4) does not hold 3x4"));
}

TEST_F(TfliteRecurrent, OneStepOfEitherLstmKernel) {
  const int x = main.input("x", {batch, width});
  constexpr int macs = batch * 4 * units * (width + units);
  EXPECT_EQ(ending_in("LSTM", joined({{x}, lstm_weights(width, false, false, 0), states()})).total().macs, macs);
  main.op(
      "LSTM",
      {x, main.outputs[0], weight({4 * units, width + units}), weight({4 * units}), main.input("c", {batch, units})},
      {main.tensor("h"), main.tensor("c2"), main.tensor("both"), main.tensor("sums")}, {{3, 1}});
  EXPECT_EQ(counted(model).total().macs, 2 * macs);
}

TEST_F(TfliteRecurrent, BidirectionalLstmWithAnAuxiliaryInput) {
  Ints inputs = joined({{main.input("x", {batch, steps, width})},
                        lstm_weights(width, false, false, 0),
                        lstm_weights(width, false, false, 0),
                        states(),
                        states(),
                        {main.input("more", {batch, steps, 6})}});
  while (inputs.size() < 48) inputs.push_back(weight({units, 6}));
  const Graph graph = ending_in("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, {{3, 1}, {4, 0}});
  EXPECT_EQ(result_shape(graph), (Dims{batch, steps, 2 * units}));
  EXPECT_EQ(graph.total().macs, 2 * batch * steps * 4 * units * (width + 6 + units));
}

TEST_F(TfliteRecurrent, RnnInOneAndTwoDirections) {
  const int x = main.input("x", {batch, steps, width});
  constexpr int macs = batch * steps * units * (width + units);
  EXPECT_EQ(ending_in("UNIDIRECTIONAL_SEQUENCE_RNN", joined({{x}, rnn_inputs()})).total().macs, macs);
  main.outputs = {main.tensor("forward"), main.tensor("backward")};
  main.op("BIDIRECTIONAL_SEQUENCE_RNN", joined({{x}, rnn_inputs(), rnn_inputs(), {-1, -1, -1}}), main.outputs);
  EXPECT_EQ(counted(model).total().macs, 3 * macs);
  EXPECT_EQ(result_shape(counted(model), 1), (Dims{batch, steps, units}));
}

TEST_F(TfliteRecurrent, DynamicRangeSvdfHasFloatTimeWeights) {
  const Graph graph = ending_in("SVDF",
                                {main.input("x", {batch, width}), weight({6, width}, Type::int8),
                                 weight({6, 4}, Type::int8), weight({3}), main.variable("memory", {batch, 6 * 4})},
                                {{0, 2}});
  EXPECT_EQ(result_shape(graph), (Dims{batch, 3}));
  EXPECT_EQ(graph.total().macs, batch * 6 * (width + 4));
  EXPECT_EQ(graph.statistic("integer_macs"), batch * 6 * width);
  EXPECT_EQ(graph.total().state_bytes, 4 * batch * 6 * 4);
}

}  // namespace tflite_layers
