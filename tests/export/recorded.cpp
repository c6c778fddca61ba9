// Files that are imported and exported must give the outputs that were recorded for them, or be refused. Our executor
// has no part in this, so it also finds an importer that keeps a node's cost and loses its values.
#include <flopwise/import/lower/fold_arithmetic.hpp>
#include <flopwise/import/onnx/values.hpp>
#include <regex>
#include <set>

#include "support/paths.hpp"
#include "trials.hpp"

namespace export_test::recorded {
namespace {

class Recordings {
 public:
  explicit Recordings(fs::path folder) : folder_(std::move(folder)) {
    fs::remove_all(folder_);
    fs::create_directories(folder_);
  }

  // `stored("input", 0)` is the file of the first input. False if the graph is refused.
  template <class Stored>
  bool add(const std::string& name, const fs::path& original, const Graph& graph, Stored stored) {
    const fs::path model = folder_ / (name + ".onnx");
    if (refusal_of([&] { export_onnx(graph, model); }) != "no error") return false;
    nlohmann::json& entry = list_.emplace_back(nlohmann::json{{"model", model.string()}});
    entry["original"] = original.string();
    for (std::size_t i = 0; i < graph.inputs().size(); ++i)
      entry["inputs"][graph.inputs()[i].name] = stored("input", i).string();
    for (std::size_t i = 0; i < graph.outputs().size(); ++i) entry["outputs"].push_back(stored("output", i).string());
    return true;
  }

  void expect_agreement() const {
    std::ofstream(folder_ / "list.json") << list_;
    expect_success("check_recorded.py", folder_ / "list.json", folder_);
  }

 private:
  fs::path folder_;
  nlohmann::json list_;
};

// The values of the small inputs after the first, which are often sizes, axes or scales.
template <class Stored>
ImportOptions with_small_inputs(const Graph& graph, Stored stored) {
  ImportOptions options;
  for (std::size_t i = 1; i < graph.inputs().size(); ++i) {
    const GraphTensor& input = graph.tensor(graph.inputs()[i].tensor);
    if (!input.known || input.spec.elements() == 0 || input.spec.elements() > 16) continue;
    const std::string bytes = support::text_of_file(stored("input", i));
    const detail::Constant values = detail::onnx::values_of(detail::onnx::read_tensor(bytes));
    options.values[graph.inputs()[i].name] = detail::fold::cast(values, detail::Constant::Kind::float64).reals;
  }
  return options;
}

TEST(ExportRecorded, OnnxsOwnTestsAreRightOrRefused) {
  SKIP_WITHOUT_PEERS();
  SKIP_WITHOUT_ONNX_TESTDATA();
  // These draw random numbers, or store bfloat16 as integers.
  const std::regex exempt("bernoulli|training_dropout|BFLOAT16");
  Recordings recordings("export-backend");
  int tests = 0, written = 0;
  for (const char* group : {"node", "pytorch-converted", "pytorch-operator"}) {
    for (const fs::path& folder : std::set<fs::path>(fs::directory_iterator(support::onnx_testdata_dir / group), {})) {
      const std::string name = folder.filename().string();
      const auto stored = [&](const std::string& kind, std::size_t index) {
        return folder / "test_data_set_0" / (kind + '_' + std::to_string(index) + ".pb");
      };
      ++tests;
      if (std::regex_search(name, exempt)) continue;
      refusal_of([&] {
        const fs::path file = folder / "model.onnx";
        const Graph graph = import_onnx(file);
        if (recordings.add(name, file, graph, stored) ||
            recordings.add(name, file, import_onnx(file, with_small_inputs(graph, stored)), stored))
          ++written;
      });
    }
  }
  std::cout << written << " of " << tests << " tests were written\n";
  EXPECT_GT(written * 4, tests * 3);
  recordings.expect_agreement();
}

TEST(ExportRecorded, TrainedWeightsGiveTheRecordedOutputs) {
  SKIP_WITHOUT_PEERS();
  SKIP_WITHOUT_REFERENCE();
  Recordings recordings("export-recorded");
  for (const std::string name : {"tiny_lenet", "tiny_transformer"}) {
    const fs::path stem = support::reference_dir / "onnx" / name;
    const auto stored = [&](const std::string& kind, std::size_t) { return fs::path(stem) += '.' + kind + ".pb"; };
    const fs::path file = fs::path(stem) += ".onnx";
    EXPECT_TRUE(recordings.add(name, file, import_onnx(file), stored)) << name;
  }
  recordings.expect_agreement();
}

}  // namespace
}  // namespace export_test::recorded
