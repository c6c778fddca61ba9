// What stored tensors, caches and scopes are found to be, by the rules of docs/reference/formats/README.md.
#include <gmock/gmock.h>

#include <string>

#include "flopwise/conventions.hpp"
#include "flopwise/model/fuse.hpp"
#include "flopwise/model/memory_profile.hpp"
#include "onnx/checks.hpp"
#include "onnx/writer.hpp"

namespace weight_tests {

using namespace flopwise;
using namespace onnx_writer;

constexpr int int16_type = 5, int32_type = 6;

Graph graph_of(const std::string& parts, const std::string& functions = "") {
  return checks::imported(model(parts + output("y"), 23, functions));
}
Total total_of(const std::string& parts) { return graph_of(parts).total(); }

/// A Constant node of zeros.
std::string literal(const std::string& name, const Integers& shape, int type = float_type) {
  const auto bytes = static_cast<std::size_t>(Shape<>(shape).elements()) * (type == float_type ? 4 : 1);
  const std::string value = tensor("", shape, type) + bytes_field(9, std::string(bytes, '\0'));
  return node("Constant", {}, {name}, bytes_field(5, bytes_field(1, "value") + bytes_field(5, value)));
}
std::string microsoft() { return in_domain("com.microsoft"); }

TEST(WeightRoles, AFrozenExportHasItsWeightsInConstantNodes) {
  const Total total = total_of(
      input("ids", {"3"}, int64_type) + literal("table", {11, 6}) + literal("w", {1, 6}) + literal("b", {1}) +
      literal("gain", {6}) + literal("half", {}) + literal("one", {1}) + node("Gather", {"table", "ids"}, {"a"}) +
      node("Mul", {"a", "gain"}, {"c"}) + node("Add", {"c", "one"}, {"d"}) + node("Transpose", {"w"}, {"t"}) +
      node("MatMul", {"d", "t"}, {"e"}) + node("Add", {"e", "b"}, {"f"}) + node("Mul", {"f", "half"}, {"y"}));
  EXPECT_EQ(total.params, 11 * 6 + 6 + 6 + 1);
  EXPECT_EQ(total.buffers, 0);
  EXPECT_EQ(total.weight_bytes, 4 * total.params);
}

TEST(WeightRoles, LiteralsAndSizesAreNoWeights) {
  const Total total = total_of(input("x", {"2", "6"}) + weight("epsilon", {}) + literal("shaped", {3, 4}) +
                               node("Shape", {"shaped"}, {"sizes"}) + node("Reshape", {"x", "sizes"}, {"a"}) +
                               node("Add", {"a", "epsilon"}, {"y"}));
  EXPECT_EQ(total.weight_bytes, 0);
}

TEST(WeightRoles, ANumberThatIsSpreadOverAnOperandIsNoWeight) {
  const Total total =
      total_of(input("x", {"2", "3"}) + input("keep", {"2", "3"}, bool_type) + weight("fill", {}) +
               literal("w", {3, 4}) + literal("half", {}) + node("Where", {"keep", "x", "fill"}, {"a"}) +
               node("Mul", {"w", "half"}, {"v"}) + node("MatMul", {"a", "v"}, {"y"}));
  EXPECT_EQ(total.params, 12);
}

TEST(WeightRoles, AMaskBesideInitializersIsABuffer) {
  const Total total = total_of(input("x", {"5", "3"}) + weight("w", {3, 5}) + literal("mask", {5, 5}) +
                               node("MatMul", {"x", "w"}, {"a"}) + node("Add", {"a", "mask"}, {"y"}));
  EXPECT_EQ(total.params, 15);
  EXPECT_EQ(total.buffers, 25);
}

TEST(WeightRoles, OneTokensMaskIsNoBias) {
  const auto params_with = [](const std::string& factor) {
    return total_of(input("q", {"1", "4"}) + factor + literal("last", {1}) + node("MatMul", {"q", "k"}, {"a"}) +
                    node("Add", {"a", "last"}, {"y"}))
        .params;
  };
  EXPECT_EQ(params_with(input("k", {"4", "1"})), 0);
  EXPECT_EQ(params_with(literal("k", {4, 1})), 4 + 1);
}

TEST(WeightRoles, UsesInsideAFunctionAreSeen) {
  const std::string layer =
      function("Layer", {"x", "w", "s"}, {"y"},
               {node("DequantizeLinear", {"w", "s"}, {"real"}), node("MatMul", {"x", "real"}, {"y"})});
  const Total total = graph_of(input("x", {"2", "4"}) + weight("w", {4, 4}, int8_type) + weight("s", {4}) +
                                   node("Layer", {"x", "w", "s"}, {"a"}, in_domain("local")) +
                                   node("Layer", {"a", "w", "s"}, {"y"}, in_domain("local")),
                               layer)
                          .total();
  EXPECT_EQ(total.params, 16);
  EXPECT_EQ(total.buffers, 4);
}

TEST(WeightRoles, PackedWeightsAreUnpackedInsideABranch) {
  const std::string branch = node("MatMulNBits", {"x", "w", "s"}, {"out"},
                                  microsoft() + number("K", 40) + number("N", 3) + number("block_size", 32)) +
                             output("out");
  const Total total = total_of(
      input("x", {"1", "40"}) + input("c", {}, bool_type) + weight("w", {3, 2, 16}, uint8_type) + weight("s", {6}) +
      node("If", {"c"}, {"y"}, subgraph("then_branch", branch) + subgraph("else_branch", branch)));
  EXPECT_EQ(total.params, 3 * 40);
  EXPECT_EQ(total.weight_bytes, 3 * 2 * 16 + 6 * 4);
}

TEST(WeightRoles, WideIntegersAreWeightsOnlyIfDequantized) {
  const Total total =
      total_of(input("ids", {"2"}, int64_type) + weight("map", {9}, int32_type) + weight("table", {7, 3}, int16_type) +
               weight("bias", {3}, int32_type) + weight("s", {}) + node("Gather", {"map", "ids"}, {"rows"}) +
               node("Gather", {"table", "rows"}, {"a"}) + node("DequantizeLinear", {"a", "s"}, {"b"}) +
               node("DequantizeLinear", {"bias", "s"}, {"c"}) + node("Add", {"b", "c"}, {"y"}));
  EXPECT_EQ(total.params, 21 + 3);
  EXPECT_EQ(total.weight_bytes, 21 * 2 + 3 * 4 + 4);
}

TEST(WeightRoles, ScalesThatAreSpelledOutAreBuffers) {
  const std::string x = input("x", {"2", "4"}), to_float = number("to", float_type);
  const Total dynamic =
      total_of(x + weight("w", {4, 5}, int8_type) + weight("s", {5}) + weight("b", {5}) +
               node("DynamicQuantizeLinear", {"x"}, {"q", "xs", "xz"}) +
               node("MatMulInteger", {"q", "w", "xz"}, {"sums"}) + node("Cast", {"sums"}, {"a"}, to_float) +
               node("Mul", {"xs", "s"}, {"both"}) + node("Mul", {"a", "both"}, {"c"}) + node("Add", {"c", "b"}, {"y"}));
  EXPECT_EQ(dynamic.params, 20 + 5);
  EXPECT_EQ(dynamic.buffers, 5);
  const std::string by_hand = node("Cast", {"w"}, {"a"}, to_float) + node("Sub", {"a", "z"}, {"b"}) +
                              node("Mul", {"b", "s"}, {"c"}) + node("MatMul", {"x", "c"}, {"y"});
  for (const std::string& stored : {weight("w", {4, 5}, int8_type) + weight("s", {5}) + weight("z", {5}),
                                    literal("w", {4, 5}, int8_type) + literal("s", {5}) + literal("z", {5})}) {
    const Total total = total_of(x + stored + by_hand);
    EXPECT_EQ(total.params, 20);
    EXPECT_EQ(total.buffers, 10);
  }
}

TEST(WeightRoles, ANormalizationThatIsSpelledOutHasStatistics) {
  const Total total =
      total_of(input("x", {"2", "12"}) + weight("mean", {12}) + weight("variance", {12}) + weight("gain", {12}) +
               weight("epsilon", {}) + node("Sub", {"x", "mean"}, {"a"}) + node("Add", {"variance", "epsilon"}, {"b"}) +
               node("Sqrt", {"b"}, {"c"}) + node("Div", {"gain", "c"}, {"d"}) + node("Mul", {"a", "d"}, {"y"}));
  EXPECT_EQ(total.params, 12);
  EXPECT_EQ(total.buffers, 24);
}

TEST(WeightRoles, RotaryTablesAreBuffers) {
  const std::string given = input("x", {"1", "2", "3", "8"}) + input("at", {"1", "3"}, int64_type);
  const auto tables = [](std::int64_t width) {
    return weight("cos", {20, width}) + weight("sin", {20, width}) + node("Gather", {"cos", "at"}, {"c"}) +
           node("Gather", {"sin", "at"}, {"s"});
  };
  const Total by_op = total_of(given + tables(4) + node("RotaryEmbedding", {"x", "c", "s"}, {"y"}));
  EXPECT_EQ(by_op.params, 0);
  EXPECT_EQ(by_op.buffers, 2 * 20 * 4);
  const Total spelled_out =
      total_of(given + tables(8) + node("Split", {"x"}, {"low", "high"}, number("axis", 3) + number("num_outputs", 2)) +
               node("Neg", {"high"}, {"n"}) + node("Concat", {"n", "low"}, {"turned"}, number("axis", 3)) +
               node("Mul", {"x", "c"}, {"a"}) + node("Mul", {"turned", "s"}, {"b"}) + node("Add", {"a", "b"}, {"y"}));
  EXPECT_EQ(spelled_out.params, 0);
  EXPECT_EQ(spelled_out.buffers, 2 * 20 * 8);
}

TEST(WeightRoles, FrequenciesAreBuffersButALayerBeforeASineIsNot) {
  const auto before_sine = [](int type) {
    return total_of(input("x", {"3", "1"}, type) + weight("w", {1, 16}) +
                    node("Cast", {"x"}, {"a"}, number("to", float_type)) + node("MatMul", {"a", "w"}, {"b"}) +
                    node("Sin", {"b"}, {"y"}));
  };
  EXPECT_EQ(before_sine(int64_type).buffers, 16);
  EXPECT_EQ(before_sine(float_type).params, 16);
}

TEST(WeightRoles, WhatOnlyAnUncountedNodeReadsAddsNothingButItsBytes) {
  const Total total = total_of(input("x", {"2", "4"}) + weight("codes", {4, 8}, uint8_type) + weight("scales", {16}) +
                               weight("w", {8, 3}) + node("Mystery", {"x", "codes", "scales"}, {"a"}) +
                               node("MatMul", {"a", "w"}, {"y"}));
  EXPECT_FALSE(total.complete);
  EXPECT_EQ(total.params, 24);
  EXPECT_EQ(total.buffers, 0);
  EXPECT_EQ(total.weight_bytes, 32 + 4 * (16 + 24));
}

TEST(PreparedAtLoad, IsNoActivation) {
  const std::string x = input("x", {"1", "64"});
  const Dim activations = (64 + 50) * Dim{4};
  for (const std::string& layer :
       {weight("w", {50, 64}) + node("Transpose", {"w"}, {"t"}) + node("MatMul", {"x", "t"}, {"y"}),
        weight("w", {64, 50}, int8_type) + weight("s", {}) + node("DequantizeLinear", {"w", "s"}, {"t"}) +
            node("MatMul", {"x", "t"}, {"y"}),
        weight("w", {50, 2, 16}, uint8_type) + weight("s", {100}) +
            node("MatMulNBits", {"x", "w", "s"}, {"y"},
                 microsoft() + number("K", 64) + number("N", 50) + number("block_size", 32))})
    EXPECT_EQ(memory_profile(graph_of(x + layer)).peak, activations);
}

TEST(PreparedAtLoad, IsNothingInAGraphWithoutInputs) {
  const Graph graph = graph_of(weight("w", {5, 5}) + node("Relu", {"w"}, {"a"}) + node("Exp", {"a"}, {"y"}));
  EXPECT_EQ(memory_profile(graph).peak, 2 * 25 * 4);
}

TEST(Caches, AreFoundByDataFlowWhateverTheirNames) {
  const auto extended = [](const std::string& name) {
    return input("old_" + name, {"1", "2", "30", "4"}) + output(name) +
           node("Concat", {"old_" + name, "x"}, {name}, number("axis", 2));
  };
  const Graph graph = graph_of(input("x", {"1", "2", "1", "4"}) + extended("k") + extended("v") +
                               node("Transpose", {"k"}, {"t"}, numbers("perm", {0, 1, 3, 2})) +
                               node("MatMul", {"x", "t"}, {"scores"}) + node("MatMul", {"scores", "v"}, {"y"}));
  EXPECT_EQ(graph.total().state_bytes, 2 * (2 * 31 * 4) * 4);
  EXPECT_EQ(memory_profile(graph).peak, (8 + 2 * 31 * 4 + 2 * 31) * 4);  // x, the transposed keys and the scores
  EXPECT_EQ(graph.tensor(graph.inputs()[1].tensor).role, Role::state);
}

TEST(Caches, MayHoldKeysAndValuesInOneTensor) {
  const Graph graph =
      graph_of(input("x", {"1", "1", "8"}) + input("old", {"2", "1", "2", "100", "4"}) + weight("w", {8, 24}) +
               weight("b", {24}) + output("all") +
               node("Attention", {"x", "w", "b", "", "old"}, {"y", "all"}, microsoft() + number("num_heads", 2)));
  EXPECT_EQ(graph.total().state_bytes, 2 * 2 * 101 * 4 * 4);
  EXPECT_LT(memory_profile(graph).peak, 2 * 100 * 4 * 4);  // less than the keys alone
}

TEST(Caches, ASharedBufferIsStateAtItsFullSize) {
  const Graph graph =
      graph_of(input("q", {"1", "1", "16"}) + input("k", {"1", "1", "8"}) + input("keys", {"1", "1", "50", "8"}) +
               input("values", {"1", "1", "50", "8"}) + integers("last", {1}, {6}, int32_type) +
               integers("total", {}, {7}, int32_type) + output("a") + output("b") +
               node("GroupQueryAttention", {"q", "k", "k", "keys", "values", "last", "total"}, {"y", "a", "b"},
                    microsoft() + number("num_heads", 2) + number("kv_num_heads", 1)));
  EXPECT_EQ(graph.total().macs, 2 * 7 * (8 + 8));
  EXPECT_EQ(graph.total().state_bytes, 2 * 50 * 8 * 4);
  EXPECT_EQ(checks::output_shapes(graph)[0], (std::vector<Dim>{1, 1, 50, 8}));
}

TEST(Caches, ThatAreOnlyReadAreKnownByName) {
  const auto attending_to = [](const std::string& name) {
    return total_of(input("q", {"1", "2", "1", "4"}) + input(name, {"1", "2", "9", "4"}) +
                    node("Attention", {"q", name, name}, {"y"}));
  };
  EXPECT_EQ(attending_to("past_key_values.0.encoder.key").state_bytes, 2 * 9 * 4 * 4);
  EXPECT_EQ(attending_to("memory").state_bytes, 0);
}

TEST(Caches, CountKeysThatNoNodeReads) {
  // As PyTorch exports a first step: the keys are transposed once for the product and once for the output.
  const Graph graph =
      graph_of(input("q", {"1", "2", "1", "4"}) + input("k", {"1", "9", "2", "4"}) + output("present.key") +
               node("Transpose", {"k"}, {"present.key"}, numbers("perm", {0, 2, 1, 3})) +
               node("Transpose", {"k"}, {"t"}, numbers("perm", {0, 2, 3, 1})) + node("MatMul", {"q", "t"}, {"y"}));
  EXPECT_EQ(graph.total().state_bytes, 2 * 9 * 4 * 4);
  EXPECT_EQ(fuse(graph).total().state_bytes, 2 * 9 * 4 * 4);
}

TEST(Caches, JoinedFeaturesAreNone) {
  const Total total = total_of(input("past_values", {"1", "3", "4"}) + input("b", {"1", "2", "4"}) +
                               weight("w", {4, 4}) + node("Concat", {"past_values", "b"}, {"all"}, number("axis", 1)) +
                               output("all") + node("MatMul", {"all", "w"}, {"y"}));
  EXPECT_EQ(total.state_bytes, 0);
}

TEST(ScopesFromWeights, JoinThoseThatTheFileHas) {
  const Graph graph = graph_of(
      input("x", {"1", "4"}) + weight("net.layers.0.fc.weight_quantized", {4, 3}, int8_type) + weight("s", {}) +
      weight("head.weight", {3, 2}) + weight("head.bias", {2}) + weight("tied.weight", {2, 2}) +
      node("DequantizeLinear", {"net.layers.0.fc.weight_quantized", "s"}, {"w"}) + node("MatMul", {"x", "w"}, {"a"}) +
      node("Relu", {"a"}, {"b"}, named("/net/layers.0/Relu")) + node("Gemm", {"b", "head.weight", "head.bias"}, {"c"}) +
      node("MatMul", {"c", "tied.weight"}, {"y"}, named("/MatMul")));
  EXPECT_EQ(graph.total("net/layers.0/fc").macs, 12);
  EXPECT_EQ(graph.total("head").flops(), 2 * 6 + 2);
  EXPECT_EQ(checks::scope_of(graph, graph.nodes().size() - 1), "");
}

TEST(Qonnx, IsReadInEachOfItsDomains) {
  for (const char* domain : {"qonnx.custom_op.general", "finn.custom_op.general", "onnx.brevitas"}) {
    const Total total = total_of(
        input("x", {"2", "6"}) + weight("w", {6, 5}) + weight("s", {5}) + integers("four", {}, {4}) +
        integers("three", {}, {3}) + integers("zero", {}, {0}) +
        node("Quant", {"w", "s", "zero", "three"}, {"q"}, in_domain(domain)) + node("MatMul", {"x", "q"}, {"a"}) +
        node("FloatQuant", {"a", "s", "four", "three", "four", "four"}, {"y"}, in_domain(domain)));
    EXPECT_TRUE(total.complete);
    EXPECT_EQ(total.macs, 2 * 6 * 5);
    EXPECT_EQ(total.params, 30);
    EXPECT_EQ(total.buffers, 5);
  }
}

TEST(Qonnx, ManyThresholdsTakeOneComparisonEachAndNoMemory) {
  const Graph graph = graph_of(input("x", {"1", "3", "4", "4"}) + weight("levels", {3, 255}) +
                               node("MultiThreshold", {"x", "levels"}, {"y"}, in_domain("qonnx.custom_op.general")));
  EXPECT_EQ(graph.total().compares, 48 * 255);
  EXPECT_LE(memory_profile(graph).peak, 4 * 48 * 4);
}

TEST(GridSample, CostsFourForEachResultUnderFvcore) {
  const Graph graph = graph_of(input("x", {"2", "3", "9", "9"}) + input("grid", {"2", "5", "7", "2"}) +
                               node("GridSample", {"x", "grid"}, {"y"}));
  EXPECT_EQ(count_as(Convention::fvcore, graph).flops, 4 * 2 * 3 * 5 * 7);
}

}  // namespace weight_tests
