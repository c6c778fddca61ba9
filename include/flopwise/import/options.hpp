#pragma once
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace flopwise {
namespace detail {
class Symbols;
}  // namespace detail

/// A shape for an input of a model file, or for an interior tensor at which to cut the model.
struct InputShape {
  std::string name;  ///< Empty for the next input, in the file's order, that is not given by name.
  std::vector<std::int64_t> shape;
};

/// Bounds on the work that a file can ask of an importer. The defaults are far above real models. A file that
/// passes one is refused, with two exceptions: scopes deeper than `nesting` are merged into their parent, and a tensor
/// of more than `constant_elements` is not folded.
struct ImportLimits {
  int nesting = 64;                                        ///< Subgraphs and function calls inside each other.
  std::size_t nodes = 2'000'000;                           ///< Nodes, after functions and loops are expanded.
  std::int64_t constant_elements = std::int64_t{1} << 22;  ///< Elements of one folded constant.
  std::int64_t folded_elements = std::int64_t{1} << 26;    ///< Elements of all folded constants together.
  std::size_t bytes = std::size_t{1} << 29;                ///< Names and lists of operands, after expanding.
};

/// How to bind a model file's dynamic axes, and which part of it to count.
struct ImportOptions {
  std::vector<InputShape> inputs{};            ///< `--input [NAME=]1x3x224x224`
  std::optional<std::int64_t> batch{};         ///< `--batch N`: every dynamic leading axis.
  std::map<std::string, std::int64_t> dims{};  ///< `--dim NAME=VALUE`: every axis of that name.
  std::vector<std::string> outputs{};          ///< `--output NAME`: count only what feeds these.
  std::string signature{};                     ///< `--signature`: of a SavedModel or a TensorFlow Lite file.
  ImportLimits limits{};
  /// `--value NAME=V`: the values of a small input, such as a sample rate or a flag, in row-major order.
  std::map<std::string, std::vector<double>> values{};
  detail::Symbols* symbols = nullptr;  ///< Set by `import_formula`. Not part of the interface.
  bool last_token = false;             ///< `--last-token`: a language model's logits for the last position only.
};

}  // namespace flopwise
