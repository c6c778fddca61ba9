// What an export is asked for, and what it tells.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace flopwise {

/// Where an exported model has its weights.
enum class WeightStorage : std::uint8_t {
  automatic,  ///< In the model, unless it would then pass protobuf's limit of 2 GiB; then as `external`.
  external,   ///< In a second file, but for those under 1 KiB.
  omitted,    ///< Nowhere: each is an input of the model.
};

/// Options of `export_onnx`.
struct ExportOptions {
  bool open_batch = false;  ///< The inputs' first axis takes any size, and is named "batch".
  WeightStorage weights = WeightStorage::automatic;
  std::uint64_t seed = 0;  ///< For the weights that have no values.
};

/// State that a layer keeps between calls. ONNX has none, so the caller carries it from an output to an input.
struct ExportedState {
  std::string input{};  ///< Empty for a cache that holds nothing yet.
  std::string output{};
};

/// What was written.
struct ExportSummary {
  int opset = 0;
  std::vector<std::string> inputs{};   ///< The names of the graph's own inputs, in its order.
  std::vector<std::string> outputs{};  ///< Likewise.
  std::vector<ExportedState> states{};
  std::uint64_t model_bytes = 0;
  std::uint64_t data_bytes = 0;  ///< Of the external data; 0 if there is no such file.
  /// Where the file departs from the graph: element types, seeded weights and so on.
  std::vector<std::string> notes{};
};

/// A model in memory.
struct ExportedBytes {
  std::string bytes{};
  ExportSummary summary{};
};

}  // namespace flopwise
