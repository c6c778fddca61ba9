// Nested models, attention, arguments of operations, quantized layers and signals.
#include <gmock/gmock.h>

#include "configs.hpp"
#include "flopwise/model/retype.hpp"

namespace keras_layers_test {

using namespace flopwise;
using namespace keras_configs;
using testing::Contains;
using testing::HasSubstr;

Json dense(const std::string& name, int units) {
  Json entry = layer("Dense", name);
  entry["config"]["units"] = units;
  return entry;
}

// Each entry is the only layer of a nested model.
Graph in_towers(const std::vector<Json>& entries) {
  std::vector<Json> towers{input("x", {1, 3, 4})};
  for (const Json& entry : entries) {
    towers.push_back(sequential({entry}));
    towers.back()["config"]["name"] = "tower" + std::to_string(towers.size());
  }
  return graph_of(sequential(towers));
}
Json marked(Json entry) {
  entry["shared_object_id"] = 7;
  return entry;
}

TEST(KerasSharing, TheFirstCopyNeedsNoMark) {
  const Json one = dense("d", 4);
  EXPECT_EQ(in_towers({one, marked(one), marked(one)}).total().params, 4 * 4 + 4);
  EXPECT_EQ(in_towers({marked(one), marked(one)}).total().params, 4 * 4 + 4);
  EXPECT_EQ(in_towers({one, one}).total().params, 2 * (4 * 4 + 4));
  EXPECT_THAT(in_towers({one, one, marked(one)}).notes(), Contains(HasSubstr("'d' is shared")));

  Json wrapper = layer("TimeDistributed", "each");
  wrapper["config"]["layer"] = one;
  EXPECT_EQ(in_towers({wrapper, marked(one)}).total().params, 4 * 4 + 4);
}

TEST(KerasSharing, ACellIsSharedByItsLayers) {
  const auto over = [](const Json& cell) {
    Json entry = layer("RNN", "r", R"({"return_sequences": true})");
    entry["config"]["cell"] = cell;
    return entry;
  };
  const Json cell = layer("SimpleRNNCell", "c", R"({"units": 4})");
  EXPECT_EQ(in_towers({over(cell), over(marked(cell))}).total().params, 4 * (4 + 4 + 1));
}

TEST(KerasAugmentation, TheKindOfGeneratorIsHarmless) {
  const Json flip = layer("RandomFlip", "f", R"({"mode": "horizontal", "seed": null, "rng_type": "stateful"})");
  EXPECT_EQ(first_reason(on_input({1, 8, 8, 3}, flip)), "");
}

TEST(KerasNesting, InputsGoByNameKeywordOrPosition) {
  const Json inner = functional({input("z", {1, 4}), input("a", {1, 7}), called(dense("d", 2), {tensor("z")})});
  const auto macs = [&](const std::vector<Json>& args, const Json& kwargs) {
    return graph_of(functional({input("four", {1, 4}), input("seven", {1, 7}), called(inner, args, kwargs)}))
        .total()
        .macs;
  };
  const Json by_name{{"a", tensor("seven")}, {"z", tensor("four")}};
  EXPECT_EQ(macs({by_name}, {}), 4 * 2);
  EXPECT_EQ(macs({}, {{"inputs", by_name}}), 4 * 2);
  EXPECT_EQ(macs({Json::array({tensor("four"), tensor("seven")})}, {}), 4 * 2);
}

TEST(KerasNesting, ALastAxisOfOneIsDroppedOrAdded) {
  EXPECT_EQ(output_sizes(on_input({2, 4, 1}, sequential({input("i", {2, 4}), dense("d", 3)}))), (Sizes{2, 3}));
  EXPECT_EQ(output_sizes(on_input({2, 4}, sequential({input("i", {2, 4, 1}), dense("d", 3)}))), (Sizes{2, 4, 3}));
}

TEST(KerasNesting, TrainingReachesTheLayersInside) {
  const Json inner = sequential({layer("Dropout", "d", R"({"rate": 0.5})")});
  const auto flops = [&](bool training) {
    return graph_of(functional({input("x", {1, 4}), called(inner, {tensor("x")}, {{"training", training}})}))
        .total()
        .flops();
  };
  EXPECT_EQ(flops(false), 0);
  EXPECT_GE(flops(true), 4);
}

TEST(KerasRecords, CountingGoesOnAfterWhatIsNotCounted) {
  const Json custom = layer("Mine", "mine");
  Json wrapper = layer("TimeDistributed", "inner"), nested = sequential({custom});
  wrapper["config"]["layer"] = custom;
  nested["config"]["name"] = "inner";
  for (const Json& inner : {wrapper, nested}) {
    const Json model = functional({input("x", {-1, 5, 4}), called(inner, {tensor("x")}),
                                   called(dense("d", 3), {tensor("inner", json("[null, 5, 6]"))})});
    EXPECT_EQ(graph_of(model, {.batch = 2}).total().macs, 2 * 5 * 6 * 3);
    // The recorded shapes say nothing about other sizes.
    EXPECT_EQ(graph_of(model, {.inputs = {{"x", {2, 1, 4}}}}).total().macs, 0);
  }
  Json reader = dense("d", 3);
  reader.update(json(R"({"inbound_nodes": [[["op", 0, 0, {}]]], "build_config": {"input_shape": [null, 6]}})"));
  const auto macs_after = [&](const char* path) {
    return graph_of(functional({input("x", {-1, 6}), tensorflow_call(path, "{}"), reader}), {.batch = 2}).total().macs;
  };
  EXPECT_EQ(macs_after("sort"), 2 * 6 * 3);
  // A mask may keep no row at all.
  EXPECT_EQ(macs_after("compat.v1.boolean_mask"), 0);
  for (const Json& first :
       {layer("Lambda", "l", R"({"output_shape": [4]})"), layer("Activation", "a", R"({"activation": "mine"})")})
    EXPECT_EQ(graph_of(sequential({input("x", {2, 4}), first, dense("d", 3)})).total().macs, 2 * 4 * 3);
}

TEST(KerasRecords, EveryMissingShapeIsNamedAndCanBeGiven) {
  const Json model = sequential({input("x", {1, 4}), dense("a", 2), layer("Mine", "first"), dense("b", 3),
                                 layer("Mine", "second"), dense("c", 5)});
  EXPECT_THAT(graph_of(model).notes(), Contains(HasSubstr("--input first=SHAPE --input second=SHAPE")));
  const Graph graph = graph_of(model, {.inputs = {{"first", {1, 7}}, {"second", {1, 6}}}});
  EXPECT_EQ(graph.total().macs, 4 * 2 + 7 * 3 + 6 * 5);
  EXPECT_EQ(graph.uncounted().size(), 2U);
}

TEST(KerasInputs, AGivenValueDecidesASize) {
  Json times = input("times", {2});
  times["config"]["dtype"] = "int32";
  const Json model =
      functional({input("x", {2, 3}), times, tensorflow_call("tile", R"({"multiples": ["times", 0, 0]})")});
  EXPECT_THAT(first_reason(graph_of(model)), HasSubstr("'times'"));
  EXPECT_EQ(output_sizes(graph_of(model, {.values = {{"times", {1, 4}}}})), (Sizes{2, 12}));
}

TEST(KerasInputs, ABatchThatAReshapeHasBuiltInIsReplaced) {
  for (const Json& reshape : {called(operation("Reshape", R"({"newshape": [1, -1]})"), {tensor("x")}),
                              tensorflow_call("reshape", R"({"shape": [1, -1]})")}) {
    const Json model = functional({input("x", {1, 2, 3}), reshape, called(dense("d", 5), {tensor("op")})});
    const Graph graph = graph_of(model, {.batch = 4});
    EXPECT_EQ(output_sizes(graph), (Sizes{4, 5}));
    EXPECT_EQ(graph.total().params, 6 * 5 + 5);
  }
}

TEST(KerasAttention, RunsOverAnyAxes) {
  const auto attend = [](const char* axes) {
    Json entry = layer("MultiHeadAttention", "a", R"({"num_heads": 2, "key_dim": 3})");
    entry["config"]["attention_axes"] = json(axes);
    const Json call = called(entry, {tensor("x"), tensor("x")}, {{"return_attention_scores", true}});
    return graph_of(functional({input("x", {1, 4, 5, 7}), call}, 2));
  };
  const Dim projections = Dim{4} * 20 * 7 * 6;
  EXPECT_EQ(output_sizes(attend("null"), 1), (Sizes{1, 2, 4, 5, 4, 5}));
  EXPECT_EQ(attend("null").total().macs, projections + Dim{2} * 20 * 20 * 6);
  EXPECT_EQ(output_sizes(attend("[1]"), 0), (Sizes{1, 4, 5, 7}));
  EXPECT_EQ(output_sizes(attend("[1]"), 1), (Sizes{1, 5, 2, 4, 4}));
  EXPECT_EQ(attend("[1]").total().macs, projections + Dim{2} * 5 * 4 * 4 * 6);

  const Json additive = called(layer("AdditiveAttention", "a"), {Json::array({tensor("q"), tensor("v")})});
  EXPECT_EQ(graph_of(functional({input("q", {2, 3, 4, 5}), input("v", {2, 3, 6, 5}), additive})).total().macs,
            2 * 3 * 4 * 6 * 5);
}

// The shapes are those that NumPy and TensorFlow give.
TEST(KerasOperations, HonourTheirArguments) {
  const auto shape = [](const Json& call) {
    return output_sizes(graph_of(functional({input("x", {2, 6, 4}), input("i", {2, 3}), call})));
  };
  EXPECT_EQ(shape(tensorflow_call("gather", R"({"indices": ["i", 0, 0], "batch_dims": 1})")), (Sizes{2, 3, 4}));
  EXPECT_EQ(shape(tensorflow_call("gather", R"({"indices": ["i", 0, 0]})")), (Sizes{2, 3, 6, 4}));
  EXPECT_EQ(shape(tensorflow_call("linalg.matmul", R"({"b": ["x", 0, 0], "adjoint_a": true})")), (Sizes{2, 4, 4}));
  EXPECT_EQ(shape(tensorflow_call("math.argmax", "{}")), (Sizes{6, 4}));
  EXPECT_EQ(shape(tensorflow_call("math.reduce_sum", R"({"axis": []})")), (Sizes{2, 6, 4}));
  EXPECT_EQ(shape(tensorflow_call("split", R"({"num_or_size_splits": [-1, 2], "axis": 1})")), (Sizes{2, 4, 4}));
  EXPECT_EQ(shape(called(operation("Take", R"({"axis": null})"), {tensor("x"), tensor("i")})), (Sizes{2, 3}));
  EXPECT_EQ(shape(called(operation("Cumsum", R"({"axis": null})"), {tensor("x")})), (Sizes{48}));
  EXPECT_EQ(shape(called(operation("RFFT", R"({"fft_length": 10})"), {tensor("x")})), (Sizes{2, 6, 6}));
}

TEST(KerasOperations, FollowSizesThatComeFromAShape) {
  Json reshape = tensorflow_call("reshape", R"({"shape": ["op", 0, 0]})");
  reshape["config"]["name"] = "y";
  reshape["inbound_nodes"][0][0] = "flat";
  const Json model = functional({input("x", {2, 3}), input("flat", {6}), tensorflow_call("shape", "{}"), reshape});
  EXPECT_EQ(output_sizes(graph_of(model)), (Sizes{2, 3}));
}

TEST(KerasSignals, SpectrogramsHaveTheirProducts) {
  // Centred frames of 16 samples, 4 apart: 1 + 64 / 4 of them, with 9 bins.
  const Graph mel =
      on_input({1, 64}, layer("MelSpectrogram", "m", R"({"fft_length": 16, "sequence_stride": 4, "num_mel_bins": 5})"));
  EXPECT_EQ(output_sizes(mel), (Sizes{1, 5, 17}));
  EXPECT_EQ(mel.total().macs, 17 * 9 * 5);
  // Two convolutions of 12 taps and 9 filters, at 1 + (64 - 12) / 4 places of 2 channels.
  const Graph convolved =
      on_input({1, 64, 2}, layer("STFTSpectrogram", "s", R"({"mode": "log", "frame_length": 12, "frame_step": 4})"));
  EXPECT_EQ(output_sizes(convolved), (Sizes{1, 14, 18}));
  EXPECT_EQ(convolved.total().macs, 2 * 12 * 9 * 14 * 2);
  EXPECT_EQ(convolved.total().params, 2 * 12 * 9);
}

Json with_policy(Json entry, const std::string& mode) {
  entry["config"]["dtype"] = {{"class_name", "QuantizedDTypePolicy"},
                              {"config", {{"mode", mode}, {"source_name", "float32"}}}};
  return entry;
}

// Beside the bias, Keras stores: codes and scales; with blocks also zero points and a group for each row; for float8 a
// float kernel, three scales and three histories.
TEST(KerasQuantized, DenseHasItsStoredBytes) {
  const std::pair<const char*, Dim> cases[] = {{"int8", 7 * 5 + 5 * 4},
                                               {"int4/-1", 7 * 3 + 5 * 4},
                                               {"int4/4", 7 * 3 + 2 * 5 * (4 + 1) + 7 * 4},
                                               {"gptq/8/-1", 7 * 5 + 5 * (4 + 1) + 7 * 4},
                                               {"awq/4/4", 7 * 3 + 2 * 5 * (4 + 1) + 2 * 7 * 4},
                                               {"float8", (7 * 5 + 3 + 3 * 1024) * 4}};
  for (const auto& [mode, bytes] : cases) {
    const Total total = on_input({2, 7}, with_policy(dense("d", 5), mode)).total();
    EXPECT_EQ(total.weight_bytes, bytes + Dim{5} * 4) << mode;
    EXPECT_EQ(total.params, 7 * 5 + 5) << mode;
    EXPECT_EQ(total.macs, 2 * 7 * 5) << mode;
  }
  EXPECT_THAT(first_reason(on_input({2, 7}, with_policy(dense("d", 5), "int3"))), HasSubstr("'int3'"));
}

TEST(KerasQuantized, SoHaveTablesEinsumsAndAttention) {
  const auto bytes = [](const Json& entry, const std::vector<Json>& args) {
    return graph_of(functional({input("x", {1, 3, 4}), called(with_policy(entry, "int8"), args)})).total().weight_bytes;
  };
  EXPECT_EQ(bytes(layer("Embedding", "e", R"({"input_dim": 9, "output_dim": 6})"), {tensor("x")}), 9 * 6 + 9 * 4);
  EXPECT_EQ(
      bytes(layer("EinsumDense", "e", R"({"equation": "abc,cde->abde", "output_shape": [null, 2, 5]})"), {tensor("x")}),
      4 * 10 + 10 * 4);
  EXPECT_EQ(bytes(layer("MultiHeadAttention", "a", R"({"num_heads": 2, "key_dim": 3, "use_bias": false})"),
                  {tensor("x"), tensor("x")}),
            4 * 4 * 6 + (3 * 6 + 4) * 4);
}

TEST(KerasQuantized, ScalesKeepTheirTypeWhenRetyped) {
  const auto bytes = [](const Json& entry, const char* mode) {
    const Graph graph = on_input({1, 3, 4}, with_policy(entry, mode));
    return retyped(graph, {.weights = ElementType::float16, .biases = ElementType::float64}).total().weight_bytes;
  };
  EXPECT_EQ(bytes(dense("d", 6), "int8"), 4 * 6 * 2 + 6 * 4 + 6 * 8);
  EXPECT_EQ(bytes(dense("d", 6), "int4/-1"), 4 * 6 * 2 + 6 * 4 + 6 * 8);
  EXPECT_EQ(bytes(layer("Embedding", "e", R"({"input_dim": 9, "output_dim": 6})"), "int8"), 9 * 6 * 2 + 9 * 4);
  const char* einsum = R"({"equation": "abc,cde->abde", "output_shape": [null, 2, 5], "bias_axes": "de"})";
  EXPECT_EQ(bytes(layer("EinsumDense", "e", einsum), "int8"), 4 * 10 * 2 + 10 * 4 + 10 * 8);
}

TEST(KerasQuantized, QKerasLayersAreTheirFloatTwins) {
  Json entry = layer("QDense", "d",
                     R"json({"units": 6, "activation": "quantized_relu(4)", "bias_quantizer": "quantized_bits(12,0)",
      "kernel_quantizer": {"class_name": "quantized_bits", "config": {"bits": 3}}})json");
  entry["module"] = "qkeras.qlayers";
  const Graph graph = on_input({1, 10}, entry);
  EXPECT_EQ(first_reason(graph), "");
  EXPECT_EQ(graph.total().macs, 10 * 6);
  EXPECT_EQ(graph.total().weight_bytes, 10 * 6 / 2 + 6 * 2);
  EXPECT_THAT(graph.notes(), Contains(HasSubstr("QKeras")));
  entry["module"] = "my_layers";
  EXPECT_THAT(first_reason(on_input({1, 10}, entry)), HasSubstr("custom"));
}

}  // namespace keras_layers_test
