#pragma once
// Small graphs whose counts can be worked out by eye.

#include <gmock/gmock.h>

#include <flopwise/report.hpp>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace report_test {

using namespace flopwise;
using Json = nlohmann::json;
using Names = std::vector<std::string>;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

// For one sample:                     FLOPs   MACs   params
//   stem/Linear       10 -> 20          400    200      200
//   body/inner/Linear 20 -> 30         1230    600      630   (with a bias)
//   body/ReLU                            30
//   Linear            30 -> `classes`   300    150      150   (for 5)
inline Graph small_graph(Dim batch = 1, Dim classes = 5) {
  const auto model = [=](auto x) {
    x = x | scope("stem", Linear(20, {.bias = false}));
    x = x | scope("body", Sequential{scope("inner", Linear(30)), ReLU{}});
    return x | Linear(classes, {.bias = false});
  };
  return trace(model, Shape{batch, 10});
}

inline TensorId add_node(GraphBuilder& builder, const AnyOp& op, std::vector<TensorId> inputs, NodeInfo info = {}) {
  const NodeId id = *builder.add(op, std::move(inputs), std::move(info));
  return builder.graph().nodes()[id].outputs[0];
}

// As an importer writes it: 7 FLOPs of setup, a folded node, 24 FLOPs of work, and a node that is not counted.
// `name` names all that can be named.
inline Graph imported_graph(const std::string& name = "dense") {
  GraphBuilder builder;
  const TensorId input = builder.add_input(name, Shape{1, 4});
  add_node(builder, ReLU{}, {builder.add_tensor("seed", Shape{7}, Role::constant)}, {.name = "init", .setup = true});
  builder.add_folded({input}, {TensorSpec<>(Shape{2}, ElementType::int64)}, {.name = "sizes", .source_op = "Shape"});
  const TensorId y =
      add_node(builder, Linear(3, {.bias = false}), {input}, {.name = name, .scope = builder.scope(name)});
  const NodeId last = builder.add_uncounted("nobody knows " + name, {y}, {std::nullopt},
                                            {.name = "last", .source_op = "Mystery" + name});
  builder.add_output(name, builder.graph().nodes()[last].outputs[0]);
  builder.add_note("about " + name);
  Graph graph = std::move(builder).finish();
  graph.set_name(name);
  return graph;
}

inline const std::string awkward_name =
    "=1+1,\"a|b\" <img src=x id=injected><!--<script></script>&amp;\\N\n\x1b[2J\xff";
// As it must be shown.
inline const std::string awkward_shown =
    R"(=1+1,"a|b" <img src=x id=injected><!--<script></script>&amp;\N\x0a\x1b[2J\xff)";

inline std::string text_of(const Graph& graph, const ReportOptions& options = {}) {
  return to_string(report(graph, options));
}

inline Json json_of(const Graph& graph, ReportOptions options = {}) {
  options.format = Format::json;
  return Json::parse(text_of(graph, options));
}

// One key of every row.
inline Json column(const Json& rows, const char* key) {
  Json values = Json::array();
  for (const Json& row : rows) values.push_back(row.at(key));
  return values;
}

}  // namespace report_test
