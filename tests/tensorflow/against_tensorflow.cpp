// Files that TensorFlow wrote, against what TensorFlow says of them.
#include <fstream>
#include <nlohmann/json.hpp>

#include "graph_text.hpp"
#include "support/paths.hpp"

namespace tf_test {
namespace {

using Json = nlohmann::json;

Json load_json(const std::filesystem::path& path) { return Json::parse(std::ifstream(path)); }
Count figure(const Json& entry, const char* key) { return entry.at(key).get<Dim>(); }

void check_reference_entry(const std::filesystem::path& file, const Json& entry) {
  ImportOptions options;
  for (const auto& [name, shape] : entry["inputs"].items()) options.inputs.push_back({name, shape.get<Sizes>()});
  const bool has_loop = entry["source"].get<std::string>().ends_with("lstm"), saved = entry["format"] == "savedmodel";
  const Graph whole = import_tensorflow(saved ? file.parent_path() : file, options);
  EXPECT_EQ(first_uncounted(whole), "");
  if (!has_loop) {
    EXPECT_EQ(profiler_total(whole), figure(entry, "tf_flops"));
  }

  std::vector<Sizes> shapes;
  for (const auto& [name, shape] : entry["outputs"].items()) {
    options.outputs.push_back(name);
    shapes.push_back(shape.get<Sizes>());
  }
  const Graph graph = has_loop || entry["format"] == "metagraph" ? import_tensorflow(file, options) : whole;
  EXPECT_TRUE(graph.total().complete);
  EXPECT_EQ(graph.total().macs, figure(entry, "macs"));
  EXPECT_EQ(output_shapes(graph), shapes);
  if (saved || entry["format"] == "metagraph") {
    EXPECT_EQ(graph.total().params, figure(entry, "trainable_params"));
    EXPECT_EQ(graph.total().params + graph.total().buffers, figure(entry, "params"));
  }
  if (entry["format"] == "metagraph") {
    EXPECT_EQ(profiler_total(graph), figure(entry, "tf_flops_inference"));
    EXPECT_EQ(whole.total().params + whole.total().buffers, figure(entry, "variable_elements"));
  }
  if (entry.contains("train_op")) {
    options.outputs = {entry["train_op"]};
    EXPECT_EQ(import_tensorflow(file, options).total().macs, figure(entry, "macs_train"));
  }
}

TEST(TensorFlowReference, Files) {
  SKIP_WITHOUT_REFERENCE();
  const std::filesystem::path folder = support::reference_dir / "tensorflow";
  int checked = 0;
  for (const Json& entry : load_json(folder / "expected.json")) {
    if (entry["format"].get<std::string>().starts_with("keras")) continue;
    SCOPED_TRACE(entry["file"].dump() + entry["inputs"].dump());
    check_reference_entry(folder / entry["file"].get<std::string>(), entry);
    ++checked;
  }
  EXPECT_GT(checked, 40);
}

TEST(TensorFlowReference, InitializersAreApartFromTheStep) {
  SKIP_WITHOUT_REFERENCE();
  const Graph graph = import_tensorflow(support::reference_dir / "tensorflow/efficientnet_v2b0_tfkeras_unfrozen.meta");
  Count initializers = 0;
  for (const Node& entry : graph.nodes())
    if (entry.setup) initializers += detail::tensorflow_reading(graph, entry).flops.value();
  // Each random weight is scaled and shifted; one uniform initializer also works out its range.
  EXPECT_EQ(initializers, 2 * 7'064'576 + 1);
}

std::string attribute_text(const Json& value) {
  if (value.is_boolean()) return "b: " + value.dump();
  if (value.is_number()) return (value.is_number_integer() ? "i: " : "f: ") + value.dump();
  if (value.is_array()) return value.empty() || value[0].is_number() ? "list { i: " + value.dump() + " }" : "";
  if (value == "float32") return "type: DT_FLOAT";
  if (value == "int32" || value == "int64") return value == "int32" ? "type: DT_INT32" : "type: DT_INT64";
  return "s: " + value.dump();
}

std::string single_op_graph(const Json& entry) {
  std::string text, inputs, attributes;
  for (std::size_t i = 0; i < entry["inputs"].size(); ++i) {
    const std::string name = std::to_string(i);
    std::string values = entry.value("const_inputs", Json::object()).value(name, Json()).dump();
    std::erase_if(values, [](char c) { return c == '[' || c == ']'; });
    text += values == "null" ? input(name, entry["inputs"][i]) : ints(name, values, entry["inputs"][i]);
    inputs += name + " ";
  }
  for (const auto& [key, value] : entry["attrs"].items()) attributes += attr(key, attribute_text(value));
  return text + node("op", entry["op"], inputs, attributes);
}

TEST(TensorFlowReference, SingleOps) {
  SKIP_WITHOUT_REFERENCE();
  std::ifstream lines(support::reference_dir / "tensorflow_ops.jsonl");
  int checked = 0;
  for (std::string line; std::getline(lines, line);) {
    const Json entry = Json::parse(line);
    const std::string given = entry["inputs"].dump();
    if (given.find("-1") != std::string::npos || given.find("null") != std::string::npos) continue;
    SCOPED_TRACE(line);
    const Graph graph = read(single_op_graph(entry), {.outputs = {"op"}});
    ASSERT_EQ(first_uncounted(graph), "");
    EXPECT_EQ(output_shapes(graph), std::vector<Sizes>{entry["outputs"][0].get<Sizes>()});
    EXPECT_EQ(profiler_total(graph), figure(entry, "profiler_flops"));
    ++checked;
  }
  EXPECT_GT(checked, 240);
}

// See fixtures/make.py.
TEST(TensorFlowFixtures, AgreeWithTensorFlow) {
  const auto folder = std::filesystem::path(FLOPWISE_TEST_DIR) / "fixtures";
  for (const Json& entry : load_json(folder / "expected.json")) {
    SCOPED_TRACE(entry["file"].dump());
    const std::filesystem::path file = folder / entry["file"].get<std::string>();
    ImportOptions options;
    if (entry.contains("batch")) options.batch = entry["batch"].get<Dim>();
    if (entry.contains("tf_flops")) {
      EXPECT_EQ(profiler_total(import_tensorflow(file, options)), figure(entry, "tf_flops"));
    }
    options.outputs = entry.value("outputs", std::vector<std::string>{});
    const Graph graph = import_tensorflow(file, options);
    EXPECT_EQ(first_uncounted(graph), "");
    EXPECT_EQ(graph.total().macs, figure(entry, "macs"));
    EXPECT_EQ(output_shapes(graph), entry["shapes"].get<std::vector<Sizes>>());
    if (entry.contains("params")) {
      EXPECT_EQ(graph.total().params, figure(entry, "params"));
    }
    if (entry.contains("buffers")) {
      EXPECT_EQ(graph.total().buffers, figure(entry, "buffers"));
    }
  }
}

}  // namespace
}  // namespace tf_test
