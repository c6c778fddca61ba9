// Nothing in a config is passed over, and no class is taken for another.
#include <gmock/gmock.h>

#include <filesystem>
#include <flopwise/import.hpp>
#include <fstream>

#include "configs.hpp"
#include "support/paths.hpp"

namespace keras_settings_test {

using namespace flopwise;
using namespace keras_configs;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(KerasSettings, AnUnknownKeyOfAnyLayerOrOperationIsNamed) {
  int checked = 0;
  for (const Json& model : Json::parse(std::ifstream(FLOPWISE_TEST_DIR "/fixtures/models.json"))) {
    for (std::size_t i = 0; i < model["config"]["config"]["layers"].size(); ++i, ++checked) {
      Json config = model["config"];
      Json& entry = config["config"]["layers"][i];
      entry["config"]["novelty"] = 3;
      EXPECT_THAT(first_reason(graph_of(config)), HasSubstr("'novelty'")) << model["name"] << entry["class_name"];
    }
  }
  EXPECT_GT(checked, 150);
}

TEST(KerasSettings, ALayerWithAnUnknownKeyAddsNothingToTheLowerBound) {
  const Graph graph = on_input({1, 4}, layer("Dense", "d", R"({"units": 3, "sparsity": 0.5})"));
  EXPECT_THAT(first_reason(graph), HasSubstr("'sparsity'"));
  EXPECT_EQ(graph.total().macs, 0);
  EXPECT_EQ(graph.total().params, 0);
}

TEST(KerasSettings, ArgumentsAreCheckedToo) {
  const auto reason = [](const std::vector<Json>& args, const char* kwargs) {
    return first_reason(graph_of(functional({input("x", {1, 4}), called(layer("ReLU", "r"), args, json(kwargs))})));
  };
  EXPECT_EQ(reason({tensor("x")}, R"({"training": false, "mask": null})"), "");
  EXPECT_THAT(reason({tensor("x")}, R"({"reverse": true})"), HasSubstr("'reverse'"));
  EXPECT_THAT(reason({tensor("x"), false, nullptr, 7}, "{}"), HasSubstr("position 3"));
}

TEST(KerasSettings, SomeKeysAreHarmlessOnlyAtTheirDefaults) {
  const auto reason = [](const char* kwargs) {
    return first_reason(graph_of(functional({input("x", {1, 4}), tensorflow_call("nn.silu", kwargs)})));
  };
  EXPECT_EQ(reason(R"({"beta": 1.0})"), "");
  EXPECT_THAT(reason(R"({"beta": 2.0})"), HasSubstr("'beta'"));
  // Other functions of one tensor read this key, but this one does not.
  EXPECT_THAT(reason(R"({"alpha": 2.0})"), HasSubstr("'alpha'"));
}

TEST(KerasSettings, FlagsMayBeNumbers) {
  EXPECT_EQ(on_input({1, 4}, layer("Dense", "d", R"({"units": 3, "use_bias": 0})")).total().params, 4 * 3);
  EXPECT_EQ(on_input({1, 4}, layer("Dense", "d", R"({"units": 3, "trainable": 0})")).total().params, 0);
  EXPECT_EQ(on_input({1, 5, 4}, layer("GRU", "g", R"({"units": 2, "reset_after": 1})")).total().params,
            3 * 2 * (4 + 2 + 2));
}

TEST(KerasClasses, AModuleOrARegisteredNameMarksACustomClass) {
  for (const char* marks :
       {R"({"module": null})", R"({"module": "keras_hub.layers"})", R"({"registered_name": "my>Dense"})"}) {
    Json entry = layer("Dense", "d", R"({"units": 3})");
    entry.update(json(marks));
    EXPECT_THAT(first_reason(on_input({1, 4}, entry)), HasSubstr("custom")) << marks;
  }
}

TEST(KerasClasses, WithoutAModuleTheKeysTell) {
  Json entry = layer("LayerNormalization", "n", R"({"axis": -1, "epsilon": 0.1, "center": true, "scale": true})");
  entry.erase("module");
  EXPECT_EQ(on_input({1, 4}, entry).total().params, 2 * 4);
  entry["config"].erase("center");
  EXPECT_THAT(first_reason(on_input({1, 4}, entry)), HasSubstr("lacks 'center'"));
}

TEST(KerasClasses, CellsActivationsAndFunctionsAreNotTakenByTheirNames) {
  Json rnn = layer("RNN", "r");
  rnn["config"]["cell"] = layer("LSTMCellWithPeepholes", "c", R"({"units": 2})");
  EXPECT_THAT(first_reason(on_input({1, 5, 4}, rnn)), HasSubstr("custom"));
  rnn["config"]["cell"] = layer("LSTMCell", "c", R"({"units": 2, "projection": 1})");
  EXPECT_THAT(first_reason(on_input({1, 5, 4}, rnn)), HasSubstr("'projection'"));
  rnn["config"]["cell"]["module"] = "cells";
  EXPECT_THAT(first_reason(on_input({1, 5, 4}, rnn)), HasSubstr("custom"));
  EXPECT_THAT(first_reason(on_input({1, 4}, layer("Activation", "a", R"({"activation": "scale"})"))),
              HasSubstr("custom"));
  EXPECT_THAT(first_reason(graph_of(functional({input("x", {1, 2, 3, 4}), tensorflow_call("image.transpose", "{}")}))),
              HasSubstr("image.transpose"));
  Json block = sequential({layer("ReLU", "r")});
  block["class_name"] = "Residual";
  EXPECT_THAT(first_reason(on_input({1, 4}, block)), HasSubstr("custom"));
}

TEST(KerasTrainable, EachLayerAndCellHasItsOwn) {
  Json base = sequential({layer("Dense", "a", R"({"units": 3, "trainable": false})"),
                          layer("Dense", "b", R"({"units": 2, "trainable": true})")});
  base["config"]["trainable"] = false;
  EXPECT_EQ(on_input({1, 4}, base).total().params, 3 * 2 + 2);

  Json stack = layer("StackedRNNCells", "s"), rnn = layer("RNN", "r");
  stack["config"]["cells"] = {layer("SimpleRNNCell", "a", R"({"units": 3, "trainable": false})"),
                              layer("SimpleRNNCell", "b", R"({"units": 2})")};
  rnn["config"]["cell"] = stack;
  const Total total = on_input({1, 5, 4}, rnn).total();
  EXPECT_EQ(total.params, 2 * (3 + 2 + 1));
  EXPECT_EQ(total.buffers, 3 * (4 + 3 + 1));
}

// As `trainable_weights` after `load_model`, in Keras 3.16 and tf-keras 2.19.
TEST(KerasTrainable, AFrozenWrapperOrModelFollowsTheVersion) {
  Json wrapper = layer("TimeDistributed", "t", R"({"trainable": false})");
  wrapper["config"]["layer"] = layer("Dense", "d", R"({"units": 2, "trainable": true})");
  Json model = sequential({input("x", {1, 5, 4}), wrapper});
  EXPECT_EQ(graph_of(model).total().params, 4 * 2 + 2);
  model["config"]["trainable"] = false;
  EXPECT_EQ(graph_of(model).total().params, 0);
  const Json old_input = layer("InputLayer", "x", R"({"batch_input_shape": [1, 5, 4]})");
  EXPECT_EQ(graph_of(sequential({old_input, wrapper})).total().params, 0);
}

TEST(KerasFiles, ASequentialMayBeABareList) {
  const Graph graph = import_keras_json(R"({"class_name": "Sequential", "config": [
      {"class_name": "Sequential", "config": [
          {"class_name": "Dense", "config": {"name": "a", "units": 3, "batch_input_shape": [null, 4]}}]},
      {"class_name": "Dense", "config": {"name": "b", "units": 2}}]})");
  EXPECT_EQ(graph.total().macs, 4 * 3 + 3 * 2);
}

TEST(KerasFiles, AnUnzippedFolderOpens) {
  std::filesystem::create_directories("unzipped_model");
  std::ofstream("unzipped_model/config.json")
      << sequential({input("x", {1, 4}), layer("Dense", "d", R"({"units": 3})")});
  EXPECT_EQ(import_model("unzipped_model").total().macs, 4 * 3);
}

TEST(KerasLimits, ModelsThatDoubleAreRefusedBeforeTheyAreWalked) {
  // The innermost layer does not fit its input, so walking the models would end with another error.
  Json model = functional({input("x", {1, 4}), called(layer("Permute", "p", R"({"dims": [3]})"), {tensor("x")})});
  for (int level = 0; level < 30; ++level)
    model = functional({input("x", {1, 4}), called(called(model, {tensor("x")}), {tensor("model")})});
  EXPECT_THAT([&] { graph_of(model); }, ThrowsMessage<Error>(HasSubstr("limit of 2000000 nodes")));
}

TEST(KerasLimits, AConfigIsMeasuredBeforeItIsParsed) {
  const std::string text = "{" + std::string(6'000'000, ':');
  EXPECT_THAT([&] { import_keras_json(text); }, ThrowsMessage<Error>(HasSubstr("limit of 512 MiB")));
}

TEST(KerasLimits, AnArchiveMayNotInflateWithoutBound) {
  EXPECT_THAT([] { import_keras(FLOPWISE_TEST_DIR "/fixtures/inflating.keras"); },
              ThrowsMessage<Error>(testing::AnyOf(HasSubstr("200 times"), HasSubstr("this build lacks"))));
}

}  // namespace keras_settings_test
