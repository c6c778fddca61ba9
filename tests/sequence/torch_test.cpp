// Shapes, parameters, MACs and refusals against what PyTorch gave.
#include <gtest/gtest.h>

#include "support/torch_sequence_cases.hpp"

namespace {

using namespace flopwise;

// PyTorch counts masked pairs too.
Count macs_without_masks(const Graph& graph) {
  Count macs = 0;
  for (const Node& node : graph.nodes()) {
    const auto* attention = node.as<Attention<>>();
    macs += attention != nullptr ? attention->unmasked_macs<Count, Dim>(graph.specs(node.inputs)) : node.cost.macs;
  }
  return macs;
}

TEST(SequenceTorch, OpsAgree) {
  SKIP_WITHOUT_REFERENCE();
  int checked = 0;
  for (const support::TorchCase& c : support::torch_cases()) {
    SCOPED_TRACE(c.record.dump());
    std::optional<Graph> graph;
    try {
      graph = support::trace_sequence_case(c);
    } catch (const Error& error) {
      EXPECT_TRUE(c.refused()) << error.what();
      ++checked;
    }
    if (!graph) continue;
    ++checked;
    ASSERT_FALSE(c.refused());
    ASSERT_EQ(graph->outputs().size(), c.record.at("outputs").size());
    for (std::size_t i = 0; i < graph->outputs().size(); ++i)
      EXPECT_EQ(graph->tensor(graph->outputs()[i].tensor).spec.shape, c.output(i));
    EXPECT_EQ(graph->total().params, c.right("params"));
    EXPECT_EQ(macs_without_masks(*graph) * 2, c.right("torch_forward"));
  }
  EXPECT_GE(checked, 83);
}

TEST(SequenceTorch, NetworksAgree) {
  SKIP_WITHOUT_REFERENCE();
  std::ifstream file(support::reference_dir / "torch_networks.json");
  int checked = 0;
  for (const auto& network : nlohmann::json::parse(file)) {
    const auto graph = support::trace_transformer(network.at("name"));
    if (!graph) continue;
    SCOPED_TRACE(network.at("name").get<std::string>());
    ++checked;
    EXPECT_EQ(graph->total().params, network.at("params").get<Dim>());
    if (network.contains("expert_params")) {
      EXPECT_EQ(graph->statistic("expert_params"), Count(network.at("expert_params").get<Dim>()));
    } else {
      EXPECT_EQ(macs_without_masks(*graph) * 2,
                network.at("torch_forward").get<Dim>() - network.value("rotary_table_flops", 0));
    }
  }
  EXPECT_EQ(checked, 6);
}

}  // namespace
