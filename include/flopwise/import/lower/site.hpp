// What a front end tells the lowering: once how its format is read, and then where in the file it is.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/model/node.hpp"

namespace flopwise::detail {

/// The names of the second and later ops that a node `conv` of the file becomes.
enum class StepNames : std::uint8_t {
  numbered,  ///< `conv#2`
  by_op,     ///< `conv/ReLU_1`
  same,      ///< `conv`
};

/// How the files of one format are read.
struct Dialect {
  StepNames step_names = StepNames::numbered;
  /// True for a trace of what a framework did, op by op. Such a file is full of ops that change nothing, which are
  /// dropped. Its arithmetic on constants runs at every step, so only what may be a size is folded. In a file that is
  /// exported for an engine, every op is kept and all constants are folded.
  bool traced = false;
};

/// For a format that stores no weights: those that a layer's first call created, which its later calls use again.
using LayerWeights = std::vector<std::vector<TensorId>>;

/// The name of an attribute that each op has which `Site::stands_in` is true of.
inline constexpr const char* stand_in_mark = "flopwise.stand_in";

/// The node of the file that the next ops come from.
struct Site {
  std::string name{};
  std::string_view source_op{};
  std::optional<std::string> scope{};  ///< By default the name up to its last slash.
  Count runs = 1;                      ///< The product of the trips of the loops around it, or 0 if it never runs.
  bool setup = false;                  ///< Whether it only initializes or saves.
  int depth = 0;                       ///< The calls around it.
  const Attribute* mark = nullptr;     ///< An attribute for each of its ops.
  ElementTypes types{};                ///< For the weights that it creates, and for results without a type.
  bool frozen = false;                 ///< Whether the weights that it creates are not trained.
  LayerWeights* weights = nullptr;
  std::size_t weights_used = 0;
  int steps = 0;           ///< The ops that it has become so far.
  bool stands_in = false;  ///< Its further ops have its cost and shapes, but not its values.
};

}  // namespace flopwise::detail
