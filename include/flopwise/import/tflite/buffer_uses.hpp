// Which inputs of a file's ops take weights. A board holds those of every branch and signature, so this is read from
// the whole file, and not from the part that is counted.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "flopwise/import/lower/sizes.hpp"
#include "flopwise/import/tflite/calls.hpp"
#include "flopwise/import/tflite/outline.hpp"

namespace flopwise::detail::tflite {

/// What a buffer is read as. Of several, the last in this list holds.
enum class BufferUse : std::uint8_t {
  other,
  first_state,  ///< What a loop or a variable starts from.
  operand,      ///< Of arithmetic, a lookup or a custom op. Its readers tell whether it is a weight.
  layer,        ///< A matrix, filter or bias.
};

inline bool is_constant(const Tensor& tensor) { return !tensor.variable && !tensor.data.empty(); }
/// Its values are in another file.
inline bool is_external(const Tensor& tensor) { return tensor.table.scalar<std::uint32_t>(10) != 0; }

class BufferUses {
 public:
  BufferUses(const File& file, const std::vector<Outline>& outlines) : file_(file), outlines_(outlines) {
    for (const Subgraph& subgraph : file.subgraphs) {
      uses_.emplace_back(subgraph.tensors.size());
      sources_.emplace_back(subgraph.tensors.size());
    }
    for (std::size_t at = 0; at < file.subgraphs.size(); ++at) {
      const std::set<const Operator*> guards = sums_under_roots(at);
      for (const Operator& op : file.subgraphs[at].operators) visit(at, op, guards.contains(&op));
    }
    while (!open_.empty()) {
      const auto [place, use] = open_.back();
      open_.pop_back();
      follow(place, use);
    }
  }

  [[nodiscard]] BufferUse of(const Tensor& tensor) const {
    const auto found = by_contents_.find(contents_of(tensor));
    return found == by_contents_.end() ? BufferUse::other : found->second.second;
  }
  /// The converter merges equal bytes, whatever they are read as. They count once, as the tensor that `weights` lists.
  [[nodiscard]] bool counts_as_another(const Tensor& tensor) const {
    const auto found = by_contents_.find(contents_of(tensor));
    if (found == by_contents_.end()) return false;
    const Tensor& listed = *found->second.first;
    return listed.type != tensor.type || element_count(listed.shape) != element_count(tensor.shape);
  }
  /// One tensor for each buffer that may hold weights.
  [[nodiscard]] std::vector<const Tensor*> weights() const {
    std::vector<const Tensor*> all;
    for (const auto& entry : by_contents_)
      if (entry.second.second >= BufferUse::operand) all.push_back(entry.second.first);
    return all;
  }

  /// Tensors with the same contents are one weight.
  using Contents = std::pair<std::size_t, std::uint32_t>;
  static Contents contents_of(const Tensor& tensor) { return {tensor.buffer, tensor.table.scalar<std::uint32_t>(10)}; }

 private:
  struct Place {
    std::size_t subgraph;
    std::int64_t tensor;
  };

  static BufferUse use_of(const Operator& op, std::size_t input) {
    if (has_word("TRANSPOSE_CONV CONV_3D_TRANSPOSE", op.name))
      return input % 2 == 1 ? BufferUse::layer : BufferUse::other;
    const bool basic_lstm = op.name == "LSTM" && op.inputs.size() == 5;
    if (basic_lstm) return input == 2 || input == 3 ? BufferUse::layer : BufferUse::first_state;
    if (has_word("BATCH_MATMUL STABLEHLO_DOT_GENERAL", op.name)) return BufferUse::layer;
    if (op.name.ends_with("LSTM") || op.name.ends_with("RNN") ||
        has_word("CONV_2D DEPTHWISE_CONV_2D CONV_3D FULLY_CONNECTED SVDF STABLEHLO_CONVOLUTION", op.name))
      return input > 0 ? BufferUse::layer : BufferUse::other;
    if (is_loop(op) || op.name == "ASSIGN_VARIABLE") return BufferUse::first_state;
    const bool table =
        input == 0 ? has_word("GATHER GATHER_ND STABLEHLO_GATHER", op.name) : op.name == "EMBEDDING_LOOKUP";
    const bool arithmetic = has_word(
        "ADD SUB MUL DIV POW MAXIMUM MINIMUM SQUARED_DIFFERENCE PRELU STABLEHLO_ADD STABLEHLO_SUBTRACT "
        "STABLEHLO_MULTIPLY STABLEHLO_DIVIDE STABLEHLO_POWER STABLEHLO_MAXIMUM STABLEHLO_MINIMUM",
        op.name);
    return table || arithmetic || op.name.starts_with("CUSTOM") ? BufferUse::operand : BufferUse::other;
  }

  [[nodiscard]] std::set<const Operator*> sums_under_roots(std::size_t at) const {
    std::set<const Operator*> sums;
    for (const Operator& op : file_.subgraphs[at].operators)
      if (has_word("SQRT RSQRT", op.name) && !op.inputs.empty())
        sums.insert(outlines_[at].producer(op.inputs[0], "ADD"));
    return sums;
  }

  /// One number that is added under a root is a norm's epsilon. For a single token it has the axes of a bias.
  void visit(std::size_t at, const Operator& op, bool under_root) {
    const auto is_epsilon = [&](std::int64_t input) {
      return under_root && input != absent &&
             std::ranges::all_of(file_.subgraphs[at].tensor(input).shape, [](Dim size) { return size == 1; });
    };
    for (std::size_t i = 0; i < op.inputs.size(); ++i)
      if (const BufferUse use = use_of(op, i); use != BufferUse::other && !is_epsilon(op.inputs[i]))
        open_.push_back({{at, op.inputs[i]}, use});
    for (const std::int64_t called : called_by(op)) link(at, op, called, is_branch(op) ? 1 : 0);
  }

  /// The inputs of the subgraph of that `index` are the op's from the `first` on. In a loop, that holds only for
  /// those which the body returns unchanged.
  void link(std::size_t at, const Operator& op, std::int64_t index, std::size_t first) {
    const std::size_t called = file_.subgraph_index(index);
    const Dims& inputs = file_.subgraphs[called].inputs;
    file_.spend(std::min(inputs.size(), op.inputs.size()) * sizeof(Place));
    const Subgraph& body = file_.subgraphs[is_loop(op) ? file_.subgraph_index(op.options.integer(1)) : called];
    for (std::size_t i = 0; i < inputs.size() && i + first < op.inputs.size(); ++i)
      if (!is_loop(op) || (i < std::min(body.inputs.size(), body.outputs.size()) && body.inputs[i] == body.outputs[i]))
        sources_[called][static_cast<std::size_t>(inputs[i])].push_back({at, op.inputs[i + first]});
  }

  void follow(Place place, BufferUse use) {
    const auto index = static_cast<std::size_t>(place.tensor);
    if (place.tensor == absent || uses_[place.subgraph][index] >= use) return;
    uses_[place.subgraph][index] = use;
    if (const Tensor& tensor = file_.subgraphs[place.subgraph].tensors[index];
        is_constant(tensor) || is_external(tensor)) {
      auto& known = by_contents_[contents_of(tensor)];
      if (known.second < use) known = {&tensor, use};
    }
    constexpr std::string_view converting = "DEQUANTIZE QUANTIZE DENSIFY CAST RESHAPE TRANSPOSE";
    if (const Operator* op = outlines_[place.subgraph].producer(place.tensor, converting))
      open_.push_back({{place.subgraph, op->inputs[0]}, use});
    for (const Place source : sources_[place.subgraph][index]) open_.emplace_back(source, use);
  }

  const File& file_;
  const std::vector<Outline>& outlines_;
  std::vector<std::vector<BufferUse>> uses_;              // by subgraph and tensor
  std::vector<std::vector<std::vector<Place>>> sources_;  // likewise: what callers pass for an input
  std::vector<std::pair<Place, BufferUse>> open_;
  std::map<Contents, std::pair<const Tensor*, BufferUse>> by_contents_;
};

}  // namespace flopwise::detail::tflite
