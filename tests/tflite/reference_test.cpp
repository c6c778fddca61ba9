// Published and converted files, against what TensorFlow's interpreter reports for them.
#include <flopwise/import/formula.hpp>
#include <flopwise/model/fuse.hpp>
#include <fstream>
#include <nlohmann/json.hpp>

#include "support/paths.hpp"
#include "tflite/counting.hpp"

namespace tflite_reference {

using namespace tflite_counting;
using Json = nlohmann::ordered_json;

std::filesystem::path path_of(const std::string& file) { return support::reference_dir / "tflite" / file; }
Json records() { return Json::parse(std::ifstream(path_of("expected.json"))); }

void expect_run(const Graph& graph, const Json& run) {
  for (const auto& [key, ports] : {std::pair("inputs", &graph.inputs()), {"outputs", &graph.outputs()}}) {
    Json found = Json::object();
    for (const Port& port : *ports) found[port.name] = port_dims(graph, port);
    EXPECT_EQ(found, run[key]);
  }
  EXPECT_EQ(graph.total().complete, run.contains("macs"));
  EXPECT_EQ(graph.total().macs, run.value("macs", Dim{0}));
}

TEST(TfliteReference, HasEveryRecordsShapesMacsAndWeights) {
  SKIP_WITHOUT_REFERENCE();
  for (const Json& record : records()) {
    SCOPED_TRACE(record["file"]);
    const auto path = path_of(record["file"]);
    const Graph graph = import_model(path);
    expect_run(graph, record);
    for (const Json signatures = record.value("signatures", Json::object()); const auto& entry : signatures.items())
      expect_run(import_model(path, {.signature = entry.key()}), entry.value());
    if (record.contains("resized"))
      expect_run(import_model(path, {.batch = record["resized"]["inputs"].front()[0].get<Dim>()}), record["resized"]);
    std::vector<std::string> uncounted;
    for (const Node* node : graph.uncounted()) uncounted.push_back(node->source_op);
    EXPECT_EQ(uncounted, record.value("uncounted", std::vector<std::string>{}));
    if (!record.contains("params")) continue;
    // The records count scalars too, which are all float32.
    const Count scalars = Count(record["params"].get<Dim>()) - graph.total().params;
    EXPECT_GE(scalars, 0);
    EXPECT_LE(scalars, 3);
    EXPECT_GE(graph.total().params, record["contraction_params"].get<Dim>());
    EXPECT_EQ(graph.total().weight_bytes + 4 * scalars, record["weight_bytes"].get<Dim>());
    EXPECT_EQ(fuse(graph).total().macs, graph.total().macs);
  }
}

TEST(TfliteReference, PeaksAsTheFilesOwnTensorsDo) {
  SKIP_WITHOUT_REFERENCE();
  const Graph graph = import_model(path_of("mlperf_wake_words.tflite"));
  // The first pointwise convolution takes 48x48x8 bytes to 48x48x16.
  EXPECT_EQ(memory_profile(graph).peak, 55'296);
  EXPECT_EQ(memory_profile(fuse(graph)).peak, 55'296);
}

TEST(TfliteReference, TellsIntegerProductsFromOthers) {
  SKIP_WITHOUT_REFERENCE();
  const auto integer_macs = [](const std::string& name) {
    return import_model(path_of(name + ".tflite")).statistic("integer_macs").value_or(0);
  };
  EXPECT_EQ(integer_macs("mlperf_wake_words"), 7'489'664);
  EXPECT_EQ(integer_macs("ds_cnn_int16x8"), 516'288);
  EXPECT_EQ(integer_macs("packed_int4"), 10'535);
  EXPECT_EQ(integer_macs("micro_lstm"), 113'120);
  EXPECT_EQ(integer_macs("micro_svdf"), 21'056);
  EXPECT_EQ(integer_macs("tcn_float16"), 0);
  EXPECT_EQ(integer_macs("dtln"), 361'088);
  // Attention's two products are on floats, and so is the last layer, which is too small to be quantized.
  EXPECT_EQ(integer_macs("transformer_dynamic"), 235'248 - 2 * 12 * 12 * 48 - 48 * 5);
}

TEST(TfliteReference, HasTheStateThatLastsBetweenCalls) {
  SKIP_WITHOUT_REFERENCE();
  const auto state = [](const std::string& name) {
    return import_model(path_of(name + ".tflite")).total().state_bytes;
  };
  EXPECT_EQ(state("micro_lstm"), 20 + 2 * 20);                     // an int8 output and an int16 cell
  EXPECT_EQ(state("micro_svdf"), 2 * (4 * 64 * 8 + 3 * 32 * 32));  // int16 memories of filters x steps
  EXPECT_EQ(state("streaming_float32"), 4 * 4 * 10);               // four frames
}

TEST(TfliteReference, CountsALoopThatFillsAListOnce) {
  SKIP_WITHOUT_REFERENCE();
  const Graph graph = import_model(path_of("gru_float32.tflite"));
  EXPECT_EQ(graph.find("while/BiasAdd")->runs, 12);
}

TEST(TfliteReference, HasAFormulaInTheBatch) {
  SKIP_WITHOUT_REFERENCE();
  const ImportedFormula formula = import_formula(path_of("free_batch_float32.tflite"));
  EXPECT_EQ(evaluate(formula.macs, {{"B", 3}}), 78'912);
}

}  // namespace tflite_reference
