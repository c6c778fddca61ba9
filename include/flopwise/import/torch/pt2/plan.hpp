// What is to be lowered of a program, in order: its calls, and the branches and loops around them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "flopwise/import/torch/pt2/symbol_table.hpp"
#include "flopwise/import/torch/trace.hpp"

namespace flopwise::detail::aten::pt2 {

struct Step;
using Indices = std::vector<TensorIndex>;

/// A graph or a subgraph.
struct Block {
  Indices inputs{};
  std::vector<Step> steps;
  Indices outputs{};
};

struct Step {
  enum class Kind : std::uint8_t {
    call,
    branch,  ///< Its blocks are for true and for false.
    loop,    ///< Its blocks are the test and the body.
    scan,    ///< Its block runs for each slice along the first axis. A map is one that carries nothing.
  };

  Kind kind = Kind::call;
  std::size_t call = 0;    ///< In `Trace::calls`.
  std::string name{};      ///< Of the file's node.
  std::string obstacle{};  ///< Why it cannot be counted, if a size or a scalar that it needs is not known.
  Guesses guesses{};       ///< The bounds that it was read at.
  std::vector<Block> blocks{};
  std::optional<TensorIndex> condition{};  ///< Of a branch, unless it is a Python value that depends on data.
  Indices carried{}, sliced{};             ///< These are the first inputs of a loop's blocks.

  /// What its blocks return is appended to its call's arguments, where the interpreter looks for what is used.
  [[nodiscard]] std::size_t block_outputs() const {
    std::size_t count = 0;
    for (const Block& block : blocks) count += block.outputs.size();
    return count;
  }
};

struct Plan {
  Trace trace{};
  Block main{};
  std::vector<bool> shape_unknown{};  ///< For each tensor. Such a one has an empty shape in the trace.
};

/// The tensors among some arguments, in order.
inline void append_tensors(const std::vector<Argument>& arguments, Indices& to) {
  for (const Argument& argument : arguments) {
    if (argument.kind == Argument::Kind::tensor) to.push_back(argument.tensor);
    append_tensors(argument.items, to);
  }
}
inline Indices tensors_in(const std::vector<Argument>& arguments) {
  Indices all;
  append_tensors(arguments, all);
  return all;
}

inline Argument tensor_argument(std::string name, TensorIndex tensor) {
  return {.name = std::move(name), .kind = Argument::Kind::tensor, .tensor = tensor};
}

/// Null if the call leaves it out.
inline const Argument* argument_named(const TracedCall& call, std::string_view name) {
  for (const Argument& argument : call.arguments)
    if (argument.name == name) return &argument;
  return nullptr;
}

}  // namespace flopwise::detail::aten::pt2
