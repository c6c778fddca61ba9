// The pytorch and fvcore conventions, forward and backward, against what those tools gave.
#include <gtest/gtest.h>

#include <flopwise/conventions.hpp>

#include "support/torch_sequence_cases.hpp"

namespace {

using namespace flopwise;

void expect_peers_numbers(const support::TorchCase& c, const Graph& graph, const Graph& trained,
                          const BackwardOptions& options) {
  const Dim table = c.record.value("rotary_table_flops", Dim{0});
  const auto recorded = [&](const char* field) {
    return !c.record.at(field).is_null() ||
           (c.record.contains("corrected") && c.record.at("corrected").contains(field));
  };
  const ConventionCount pytorch = count_as(Convention::pytorch, graph);
  const ConventionCount fvcore = count_as(Convention::fvcore, graph);
  EXPECT_TRUE(pytorch.complete && fvcore.complete);
  EXPECT_EQ(pytorch.flops, c.right("torch_forward") - table);
  if (recorded("fvcore")) {
    EXPECT_EQ(fvcore.flops, c.right("fvcore") - table / 2);
  }
  if (!recorded("torch_backward")) return;
  const BackwardPass pass = backward_pass(trained, options);
  EXPECT_TRUE(pass.complete());
  EXPECT_EQ(backward_flops(Convention::pytorch, pass.total), c.right("torch_backward"));
  EXPECT_EQ(backward_flops(Convention::fvcore, pass.total) * 2, c.right("torch_backward"));
}

std::optional<Graph> trace_network(const std::string& name) {
  const Shape image{1, 3, 224, 224};
  if (name == "alexnet") return trace(zoo::alexnet(), image);
  if (name == "vgg16") return trace(zoo::vgg16(), image);
  if (name == "googlenet") return trace(zoo::googlenet(), image);
  if (name == "resnet18") return trace(zoo::resnet18(), image);
  if (name == "resnet50") return trace(zoo::resnet50(), image);
  if (name == "mobilenet_v2") return trace(zoo::mobilenet_v2(), image);
  if (name == "efficientnet_b0") return trace(zoo::efficientnet_b0(), image);
  if (name == "convnext_tiny") return trace(zoo::convnext_tiny(), image);
  return support::trace_transformer(name);
}

// PyTorch's backward pass started from the first output, and went on to the inputs.
TEST(TrainingPeers, OpsAgree) {
  SKIP_WITHOUT_REFERENCE();
  const std::vector<support::TorchCase> cases = support::torch_cases();
  ASSERT_FALSE(cases.empty());
  for (const support::TorchCase& c : cases) {
    if (c.refused()) continue;
    SCOPED_TRACE(c.record.dump());
    std::optional<Graph> graph = support::trace_basic_case(c);
    if (!graph) graph = support::trace_sequence_case(c);
    ASSERT_TRUE(graph);
    expect_peers_numbers(c, *graph, graph->pruned({graph->outputs()[0]}), {.input_gradients = true});
  }
}

TEST(TrainingPeers, NetworksAgree) {
  SKIP_WITHOUT_REFERENCE();
  int checked = 0;
  for (const auto& network : nlohmann::json::parse(std::ifstream(support::reference_dir / "torch_networks.json"))) {
    if (network.contains("expert_params")) continue;  // Mixtral has only parameter counts.
    SCOPED_TRACE(network.at("name").get<std::string>());
    const std::optional<Graph> graph = trace_network(network.at("name"));
    ASSERT_TRUE(graph);
    expect_peers_numbers({network}, *graph, *graph, {});
    ++checked;
  }
  EXPECT_EQ(checked, 13);
}

}  // namespace
