// How a message names the sizes and values that only the user can give, as flags that can be pasted.
#pragma once

#include <algorithm>
#include <cctype>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/import/io/failure.hpp"
#include "flopwise/model/graph.hpp"

namespace flopwise::detail {

/// `FLAG NAME=VALUE`, in quotes if a shell would split or expand it.
inline std::string flag_text(std::string_view flag, std::string_view name, std::string_view value) {
  const std::string printable = in_quotes(name);
  const std::string setting = printable.substr(1, printable.size() - 2) + '=' + std::string(value);
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_/.:=,+-@%").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (std::ranges::all_of(setting, is_plain)) return std::string(flag) + ' ' + setting;
  std::string text = std::string(flag) + " '";
  for (const char c : setting) text += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return text + '\'';
}

/// `--input NAME=2xN`, with an N for each negative size.
inline std::string input_flag(std::string_view name, const Dims& shape) {
  std::string sizes = dims_text(shape);
  std::ranges::replace(sizes, '?', 'N');
  return flag_text("--input", name, sizes);
}

inline std::string axes_text(std::size_t rank) { return std::to_string(rank) + (rank == 1 ? " axis" : " axes"); }

/// Joins the first `most` of some texts, and says how many are left.
inline std::string listed(const std::vector<std::string>& texts, std::string_view separator, std::size_t most = 256) {
  std::string all;
  for (std::size_t i = 0; i < std::min(texts.size(), most); ++i) all.append(i == 0 ? "" : separator).append(texts[i]);
  return texts.size() > most ? all + " and " + std::to_string(texts.size() - most) + " more" : all;
}

/// The `--value` flags that would tell the values of some tensors, if these follow in a few steps from small inputs
/// and constants alone. Otherwise it is empty.
inline std::string value_flags(const Graph& graph, std::vector<TensorId> tensors) {
  constexpr std::size_t most_tensors = 64;
  constexpr Dim most_elements = 8;
  std::vector<std::string> flags;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i] == no_id || tensors.size() > most_tensors) return {};
    const GraphTensor& tensor = graph.tensor(tensors[i]);
    if (tensor.data) continue;
    if (tensor.role == Role::input) {
      const Dim count = tensor.spec.elements();
      if (count > (is_float(tensor.spec.type) ? 1 : most_elements)) return {};
      const std::string flag = flag_text("--value", tensor.name,
                                         listed(std::vector<std::string>(static_cast<std::size_t>(count), "V"), ","));
      if (std::ranges::count(flags, flag) == 0) flags.push_back(flag);
      continue;
    }
    if (tensor.producer == no_id) return {};
    const Node& producer = graph.nodes()[tensor.producer];
    if (!producer.counted() || producer.inputs.empty()) return {};
    tensors.insert(tensors.end(), producer.inputs.begin(), producer.inputs.end());
  }
  return listed(flags, " ");
}

/// A tensor inside a model whose shape cannot be worked out from the file.
struct MissingShape {
  std::string tensor;
  bool ranked = false;   ///< Whether the number of its axes is known.
  Dims shape{};          ///< A size that is not known is negative.
  std::string values{};  ///< The `value_flags` that would settle it too.
};

/// One note for all of them.
inline std::string missing_shapes_note(const std::vector<MissingShape>& missing) {
  std::vector<std::string> names, flags;
  for (const MissingShape& each : missing) {
    names.push_back(in_quotes(each.tensor) + " (" + (each.ranked ? axes_text(each.shape.size()) : "rank not known") +
                    (each.values.empty() ? "" : ", which " + each.values + " settles too") + ")");
    flags.push_back(each.ranked ? input_flag(each.tensor, each.shape) : flag_text("--input", each.tensor, "SHAPE"));
  }
  const bool one = missing.size() == 1;
  return std::string("the file does not tell the ") + (one ? "shape of " : "shapes of ") + listed(names, ", ") +
         (one ? "; give it with " : "; give them with ") + listed(flags, " ");
}

/// One note for all the tensors whose size depends on data and was taken at its most. `flags` would give the sizes.
inline std::string upper_bounds_note(const std::string& first, std::size_t count,
                                     const std::vector<std::string>& flags) {
  constexpr std::size_t most_flags = 32;
  const std::string what = count == 1 ? "the size of " + first + " depends on data and was taken at its upper bound"
                                      : "the sizes of " + first + " and " + std::to_string(count - 1) +
                                            (count == 2 ? " other tensor" : " other tensors") +
                                            " depend on data and were taken at their upper bounds";
  return what + ", so a figure that includes what follows is not exact, nor a lower bound: real data may cost less" +
         (flags.empty() ? "" : "; set sizes with " + listed(flags, " ", most_flags));
}

}  // namespace flopwise::detail
