// Keras configs against what Keras and TensorFlow gave for the same models.
#include <gmock/gmock.h>

#include <flopwise/import/keras.hpp>
#include <fstream>
#include <nlohmann/json.hpp>
#include <random>

#include "support/paths.hpp"

namespace {

using namespace flopwise;
using Json = nlohmann::json;
using testing::HasSubstr;

const std::filesystem::path fixtures = std::filesystem::path(FLOPWISE_TEST_DIR) / "fixtures";

const Json& models() {
  static const Json all = Json::parse(std::ifstream(fixtures / "models.json"));
  return all;
}

Json config_of(const std::string& name) {
  for (const Json& model : models())
    if (model["name"] == name) return model["config"];
  return {};
}

std::string error_of(const std::function<Graph()>& attempt) {
  try {
    attempt();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

Shape<> port_shape(const Graph& graph, const Port& port) { return graph.tensor(port.tensor).spec.shape; }

TEST(Keras, AgreesWithBothVersionsOfKeras) {
  for (const Json& model : models()) {
    SCOPED_TRACE(model["name"]);
    const Graph graph = import_keras_json(model["config"].dump(), {.batch = 2});
    for (const Node* node : graph.uncounted()) ADD_FAILURE() << node->name << ": " << node->uncounted;
    const Total total = graph.total();
    EXPECT_EQ(total.params, model["params"].get<Dim>());
    EXPECT_EQ(total.params + total.buffers, model["weights"].get<Dim>());
    // For each sample and step: two GRUs, two LSTMs, a plain cell, a GRU cell; then the ConvLSTM at 4x4 positions.
    const Dim recurrent = 2 * 5 * (2 * 3 * 3 * (4 + 3) + 2 * 4 * 4 * (6 + 4) + 2 * (4 + 2) + 3 * 3 * (2 + 3)) +
                          2 * 3 * 16 * 12 * 9 * (2 + 3);
    EXPECT_EQ(total.macs, model["macs"].is_null() ? recurrent : model["macs"].get<Dim>());
    ASSERT_EQ(graph.outputs().size(), model["outputs"].size());
    for (std::size_t i = 0; i < graph.outputs().size(); ++i)
      EXPECT_EQ(port_shape(graph, graph.outputs()[i]), Shape<>(model["outputs"][i].get<std::vector<Dim>>()));
  }
  EXPECT_EQ(models().size(), 15U);
}

// What an .h5 file holds.
void drop_modules(Json& value) {
  if (value.is_object()) value.erase("module");
  if (value.is_structured())
    for (Json& item : value) drop_modules(item);
}

TEST(Keras, TellsOperationsFromLayersWithoutTheirModules) {
  for (const Json& model : models()) {
    Json bare = model["config"];
    drop_modules(bare);
    const Total total = import_keras_json(bare.dump(), {.batch = 2}).total();
    EXPECT_TRUE(total.complete) << model["name"];
    EXPECT_EQ(total.flops(), import_keras_json(model["config"].dump(), {.batch = 2}).total().flops()) << model["name"];
  }
}

TEST(Keras, KnowsTheApplicationsOwnLayersByTheirRegisteredNames) {
  const Graph graph = import_keras_json(R"({"class_name": "Sequential", "config": {"layers": [
      {"class_name": "InputLayer", "config": {"name": "x", "batch_input_shape": [2, 3]}},
      {"class_name": "Custom>LayerScale", "config": {"name": "scale", "projection_dim": 3}}]}})");
  EXPECT_EQ(graph.total().multiplies, 2 * 3);
}

TEST(Keras, AgreesWithTheReferenceFiles) {
  SKIP_WITHOUT_REFERENCE();
  int checked = 0;
  for (const Json& entry : Json::parse(std::ifstream(support::reference_dir / "tensorflow/expected.json"))) {
    if (!entry["format"].get<std::string>().starts_with("keras")) continue;
    SCOPED_TRACE(entry["file"]);
    ImportOptions options;
    for (const auto& [name, shape] : entry["inputs"].items()) options.inputs.push_back({name, shape});
    const Graph graph = import_keras(support::reference_dir / "tensorflow" / entry["file"].get<std::string>(), options);
    const Total total = graph.total();
    EXPECT_TRUE(total.complete);
    EXPECT_EQ(total.macs, entry["macs"].get<Dim>());
    EXPECT_EQ(total.params, entry["trainable_params"].get<Dim>());
    EXPECT_EQ(total.params + total.buffers, entry["params"].get<Dim>());
    for (const Port& port : graph.outputs())
      EXPECT_EQ(port_shape(graph, port), Shape<>(entry["outputs"].at(port.name).get<std::vector<Dim>>()));
    ++checked;
  }
  EXPECT_GE(checked, 22);
}

TEST(Keras, OpensItsContainersOrSaysWhatIsMissing) {
  for (const std::string name : {"tiny.keras", "tiny.h5"}) {
    const std::string error = error_of([&] { return import_keras(fixtures / name); });
    if (error.starts_with("this build lacks")) GTEST_SKIP() << error;
    EXPECT_EQ(import_keras(fixtures / name, {.batch = 5}).total().macs, 5 * 4 * 3);
    std::filesystem::copy_file(fixtures / name, name, std::filesystem::copy_options::overwrite_existing);
    std::filesystem::resize_file(name, 700);
    EXPECT_THAT(error_of([&] { return import_keras(name); }), HasSubstr("truncated or damaged"));
  }
}

TEST(Keras, ListsCustomLayersAndCountsOn) {
  for (const auto& [key, value] : {std::pair{"class_name", "Lambda"}, {"module", "my_layers"}}) {
    Json config = config_of("shared_keras");
    for (Json& layer : config["config"]["layers"])
      if (layer["class_name"] == "Average") layer[key] = value;
    const Graph graph = import_keras_json(config.dump());
    ASSERT_EQ(graph.uncounted().size(), 1U);
    EXPECT_THAT(graph.uncounted()[0]->uncounted, HasSubstr("SavedModel"));
    EXPECT_FALSE(graph.total().complete);
    EXPECT_EQ(graph.total().macs, 6 * 4 * 4 + 4 + 2 * 4 * 3);
  }
}

TEST(Keras, CountsOnAfterALambdaInASequential) {
  const Graph graph = import_keras_json(R"({"class_name": "Sequential", "config": {"layers": [
      {"class_name": "InputLayer", "config": {"name": "x", "batch_shape": [null, 3]}},
      {"class_name": "Lambda", "config": {"name": "code"}},
      {"class_name": "Dense", "config": {"name": "last", "units": 2}, "build_config": {"input_shape": [null, 6]}}]}})",
                                        {.batch = 5});
  EXPECT_EQ(graph.uncounted().size(), 1U);
  EXPECT_EQ(graph.total().macs, 5 * 6 * 2);
}

TEST(Keras, CutsAtLayers) {
  const Json config = config_of("signal_keras");
  const auto name = [&](std::size_t i) { return config["config"]["layers"][i]["config"]["name"].get<std::string>(); };
  const ImportOptions options{.inputs = {{name(1), {1, 21, 4}}}, .outputs = {name(2)}};
  EXPECT_EQ(import_keras_json(config.dump(), {.outputs = {name(1)}}).total().macs, 9 * 4 * 3 * 2);
  EXPECT_EQ(import_keras_json(config.dump(), options).total().macs, 20 * 4 * 2);
  EXPECT_THAT(error_of([&] { return import_keras_json(config.dump(), {.outputs = {"nothing"}}); }),
              HasSubstr("'nothing'"));
}

TEST(Keras, NamesTheCauseOfBadInput) {
  const auto refusal = [](const std::string& text) { return error_of([&] { return import_keras_json(text); }); };
  const std::string text = config_of("shared_tf_keras").dump();
  EXPECT_THAT(refusal(text.substr(0, 500)), HasSubstr("truncated"));
  EXPECT_THAT(refusal(R"({"a": NaN})"), HasSubstr("not a Keras model"));
  EXPECT_THAT(refusal(R"({"class_name": "Mine", "config": {}})"), HasSubstr("SavedModel"));
  EXPECT_THAT(refusal(std::string(100000, '[')), HasSubstr("limit"));
  Json config = Json::parse(text);
  Json& last = config["config"]["layers"].back();
  last["inbound_nodes"][0][0] = {"nowhere", 0, 0};
  EXPECT_THAT(refusal(config.dump()), HasSubstr("'nowhere'"));
  last["inbound_nodes"][0][0] = {last["name"], 1, 0};
  EXPECT_THAT(refusal(config.dump()), HasSubstr("cycle"));
}

// Anything but an Error fails the test, and the sanitizers watch the rest.
TEST(Keras, SurvivesDamagedFields) {
  std::mt19937 random(3);
  const Json values =
      Json::parse(R"([null, -1, 0, 7, 2147483647, 1e30, "x", [], [[]], {}, true, [0, 0, 0, 0, 0, 0, 0, 0, 0]])");
  int refused = 0;
  for (const Json& model : models()) {
    for (int round = 0; round < 25; ++round) {
      Json config = model["config"];
      Json* field = &config["config"]["layers"];
      for (auto depth = 2 + random() % 5; depth > 0 && field->is_structured() && !field->empty(); --depth)
        field = &*std::next(field->begin(), static_cast<long>(random() % field->size()));
      *field = values[random() % values.size()];
      refused += error_of([&] { return import_keras_json(config.dump()); }) == "no error" ? 0 : 1;
    }
  }
  EXPECT_GT(refused, 30);
}

}  // namespace
