// No attribute of a node is ignored in silence.
#include <gmock/gmock.h>

#include <span>
#include <string>

#include "onnx/checks.hpp"
#include "onnx/writer.hpp"

namespace attribute_tests {

using namespace flopwise;
using namespace onnx_writer;
using checks::imported;
using checks::reasons;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string product_with(const std::string& attribute, const std::string& rest = "") {
  return model(input("x", {"2", "4"}) + weight("w", {4, 3}) + node("MatMul", {"x", "w"}, {"h"}, attribute) +
               node("Relu", {"h"}, {"y"}) + output("y") + rest);
}

TEST(OnnxAttributes, OneThatNoRuleReadsLeavesItsNodeUncounted) {
  const Graph graph = imported(product_with(number("sparsity", 2)));
  EXPECT_THAT(reasons(graph), ElementsAre(HasSubstr("attribute 'sparsity'"), HasSubstr("'h'")));
  EXPECT_EQ(graph.total().flops(), 0);
  EXPECT_EQ(imported(product_with(number("sparsity", 2), declared("h", {"2", "5"}))).total().flops(), 2 * 5);
}

TEST(OnnxAttributes, AreTheCauseOfAMisfitThatFollowsFromIgnoringThem) {
  const Graph graph =
      imported(product_with(number("repeat", 2), weight("v", {6, 1}) + node("MatMul", {"y", "v"}, {"z"})));
  EXPECT_THAT(reasons(graph).front(), HasSubstr("attribute 'repeat'"));
}

TEST(OnnxAttributes, AreHarmlessOnlyOnTheirOpAndAtTheirValue) {
  const auto with = [](const std::string& op, const std::string& attribute) {
    return reasons(imported(model(input("x", {"2", "3", "4", "4"}) + node(op, {"x"}, {"y"}, attribute) + output("y"))));
  };
  EXPECT_THAT(with("Dropout", number("seed", 7)), IsEmpty());
  EXPECT_THAT(with("Relu", number("seed", 7)), ElementsAre(HasSubstr("'seed'")));
  EXPECT_THAT(with("LeakyRelu", number("beta", 2)), ElementsAre(HasSubstr("'beta'")));
  EXPECT_THAT(with("Relu", number("alpha", 2)), ElementsAre(HasSubstr("'alpha'")));
  EXPECT_THAT(with("Relu", text("__origin", "tool")), IsEmpty());
  EXPECT_THAT(with("MeanVarianceNormalization", number("across_channels", 0)), IsEmpty());
  EXPECT_THAT(with("MeanVarianceNormalization", number("across_channels", 1)), ElementsAre(HasSubstr("across")));
}

TEST(OnnxAttributes, AreLeftToAUsersMapping) {
  const std::string file = product_with(number("sparsity", 2));
  const OnnxMappings own{{"MatMul", [](OnnxNode& node) { node.output(node.apply(MatMul{}, node.inputs())); }}};
  EXPECT_EQ(import_onnx(std::as_bytes(std::span(file)), {}, own).total().macs, 2 * 4 * 3);
}

}  // namespace attribute_tests
