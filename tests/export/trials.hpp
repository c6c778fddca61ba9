// Exports graphs, runs them on our executor, and has check_peers.py compare that with onnxruntime.
#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <flopwise/eigen/executor.hpp>
#include <flopwise/export.hpp>
#include <flopwise/import/onnx.hpp>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <random>
#include <string>
#include <vector>

#include "support/process.hpp"

namespace export_test {

using namespace flopwise;
namespace fs = std::filesystem;

/// A Python with the packages of requirements.txt, or null.
inline const char* peer_python() { return std::getenv("FLOPWISE_PEER_PYTHON"); }

/// Whether networks are tried at their real sizes, which takes an optimised build.
inline bool at_full_size() { return std::getenv("FLOPWISE_EXPORT_FULL_SIZE") != nullptr; }

#define SKIP_WITHOUT_PEERS() \
  if (::export_test::peer_python() == nullptr) GTEST_SKIP() << "FLOPWISE_PEER_PYTHON is not set"

template <class Action>
std::string refusal_of(Action&& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.message();
  }
  return "no error";
}

inline void expect_same_counts(const Graph& graph, const Graph& again, const std::string& name) {
  EXPECT_TRUE(again.total().complete) << name;
  EXPECT_EQ(again.total().macs, graph.total().macs) << name;
  EXPECT_EQ(again.total().params, graph.total().params) << name;
}

inline double root_mean_square(const NdArray<float>& values) {
  double sum = 0;
  for (const float value : values) sum += static_cast<double>(value) * value;
  return std::sqrt(sum / static_cast<double>(values.size()));
}

/// Runs a script of this folder. The `scratch` folder stays only if it fails.
inline void expect_success(const std::string& script, const fs::path& argument, const fs::path& scratch) {
  const support::Finished check =
      support::run_shell(std::string("'") + peer_python() + "' '" FLOPWISE_SOURCE_DIR "/tests/export/" + script + "' " +
                         argument.string());
  std::cout << check.out;
  ASSERT_EQ(check.status, 0) << check.err;
  fs::remove_all(scratch);
}

class Trials {
 public:
  bool whole_inputs = false;  ///< Draws small whole numbers also for inputs of real numbers.
  bool pixels = false;        ///< Draws inputs from 1 to 255.

  explicit Trials(fs::path folder) : folder_(std::move(folder)) { fs::remove_all(folder_); }

  /// Exports the graph, and with `open` also with an open batch. Our executor then runs two batches one after the
  /// other, which that file must take at once. Gives the outputs of the first.
  std::vector<NdArray<float>> add(const std::string& name, const Graph& graph, bool open, ExportOptions options = {}) {
    here_ = folder_ / std::to_string(++count_);
    fs::create_directories(here_);
    const ExportSummary summary = export_onnx(graph, last_model(), options);
    options.open_batch = true;
    if (open) export_onnx(graph, here_ / "open.onnx", options);

    Executor<float> executor(with_seeded_weights(graph, options.seed), {.memory_limit = Dim{1} << 34});
    std::vector<NdArray<float>> inputs, first;
    nlohmann::json runs;
    for (int run = 0; run < (open ? 2 : 1); ++run) {
      nlohmann::json given, wanted = nlohmann::json::array();
      const std::vector<NdArray<float>> outputs = run_on_new_inputs(executor, inputs, summary, given = wanted);
      for (std::size_t i = 0; i < inputs.size(); ++i) given.push_back(saved(summary.inputs[i], inputs[i]));
      for (std::size_t i = 0; i < outputs.size(); ++i) wanted.push_back(saved(summary.outputs[i], outputs[i]));
      for (const ExportedState& state : summary.states) save_next_state(executor, state, wanted);
      runs.push_back({{"inputs", given}, {"outputs", wanted}});
      if (run == 0) first = outputs;
    }
    std::ofstream(here_ / "runs.json") << nlohmann::json{{"name", name}, {"runs", runs}};
    return first;
  }

  [[nodiscard]] fs::path last_model() const { return here_ / "fixed.onnx"; }

  void expect_agreement() const { expect_success("check_peers.py", folder_, folder_); }

 private:
  // A state, and for a cache the number of its earlier positions.
  struct Kept {
    TensorId tensor = no_id;
    Dim cached = -1;
    bool wraps = false;  // it has fewer slots than positions
  };

  static Kept kept(const Graph& graph, const ExportedState& state) {
    for (const Node& node : graph.nodes()) {
      for (const WeightSlot& slot : node.weights) {
        if (graph.tensor(slot.tensor).name + ".next" != state.output) continue;
        if (const auto* cache = node.as<SequenceCache<>>()) return {slot.tensor, cache->cached};
        const auto* attention = node.as<Attention<>>();
        if (attention == nullptr) return {slot.tensor};
        return {slot.tensor, *attention->options.cached,
                attention->sizes<Dim>(graph.specs(node.inputs)).keys > slot.shape[2]};
      }
    }
    throw Error("no state is called " + state.output);
  }

  static NdArray<float> drawn(const TensorSpec<>& spec, std::mt19937& engine, unsigned lowest = 0,
                              unsigned choices = 2) {
    NdArray<float> values(spec);
    const bool truths = spec.type == ElementType::boolean;
    for (float& value : values)
      value = is_float(spec.type) ? static_cast<float>(engine() % 65536) / 19000 - 1.7F
                                  : static_cast<float>(truths ? engine() % 2 : lowest + engine() % choices);
    return values;
  }

  // Integers may be divisors or indices, so they are drawn from ever smaller ranges until the executor takes them.
  std::vector<NdArray<float>> run_on_new_inputs(Executor<float>& executor, std::vector<NdArray<float>>& inputs,
                                                const ExportSummary& summary, nlohmann::json& given) {
    const Graph& graph = executor.graph();
    const std::vector<NdArray<float>> earlier = inputs;
    for (const auto& [lowest, choices] : {std::pair{1U, pixels ? 255U : 7U}, {0U, 3U}, {0U, 2U}, {0U, 1U}}) {
      inputs.clear();
      Dim batch = 0;
      for (const Port& port : graph.inputs()) {
        TensorSpec<> spec = graph.tensor(port.tensor).spec;
        if ((whole_inputs || pixels) && is_float(spec.type)) spec.type = ElementType::int32;
        if (batch == 0 && spec.rank() > 0) batch = spec.shape[0];
        const bool stays = !earlier.empty() && (spec.rank() == 0 || spec.shape[0] != batch);
        inputs.push_back(stays ? earlier[inputs.size()] : drawn(spec, engine_, lowest, choices));
      }
      given.clear();
      for (const ExportedState& state : summary.states) set_state(executor, state, given);
      try {
        return executor.run(std::vector<NdArray<float>>(inputs));
      } catch (const Error&) {
        if (choices == 1) throw;
      }
    }
    return {};
  }

  // Our cache has position p in slot p modulo its length. The file's has all positions in order.
  void set_state(Executor<float>& executor, const ExportedState& state, nlohmann::json& given) {
    if (state.input.empty()) return;
    const Kept own = kept(executor.graph(), state);
    std::mt19937 engine(static_cast<unsigned>(own.tensor));
    NdArray<float> values = drawn(executor.graph().tensor(own.tensor).spec, engine);
    executor.set(own.tensor, NdArray<float>(values));
    if (own.cached < 0) return given.push_back(saved(state.input, values));
    NdArray<float> past(values.shape().with(-2, own.cached));
    for (Dim line = 0; line < past.lines(-2); ++line)
      for (Dim p = 0; p < own.cached; ++p) past.line(-2, line)[p] = values.line(-2, line)[p % values.size(-2)];
    given.push_back(saved(state.input, past));
  }

  void save_next_state(Executor<float>& executor, const ExportedState& state, nlohmann::json& wanted) {
    if (const Kept own = kept(executor.graph(), state); !own.wraps)
      wanted.push_back(saved(state.output, executor.get(own.tensor)));
  }

  nlohmann::json saved(const std::string& name, const NdArray<float>& values) {
    const std::string file = std::to_string(++files_) + ".bin";
    std::ofstream(here_ / file, std::ios::binary)
        .write(reinterpret_cast<const char*>(values.data()), values.size() * 4);
    return {{"name", name}, {"file", file}, {"shape", std::vector<Dim>(values.shape().begin(), values.shape().end())}};
  }

  fs::path folder_, here_;
  int count_ = 0, files_ = 0;
  std::mt19937 engine_{1};
};

}  // namespace export_test
