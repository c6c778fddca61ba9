// The blocks that TensorFlow Lite Micro plans for a file, with their lifetimes on its clock.
#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/import/lower/missing_sizes.hpp"
#include "flopwise/import/tflite/calls.hpp"
#include "flopwise/import/tflite/micro_kernels.hpp"
#include "flopwise/import/tflite/offline_plan.hpp"
#include "flopwise/model/arena_needs.hpp"
#include "flopwise/text/strings.hpp"
#include "flopwise/text/units.hpp"

namespace flopwise::detail::tflite {

/// A file can be counted without being planned, so what stands in the way here is noted and never thrown.
class MicroWalk {
 public:
  MicroWalk(const File& file, const InferredShapes& inferred) : file_(file), inferred_(inferred) {
    for (std::size_t index = 0; index < file.subgraphs.size(); ++index) parts_.push_back(part_of(index));
  }

  [[nodiscard]] ArenaNeeds needs() && {
    needs_.moments.emplace_back("the inputs");
    try {
      walk(0, 0);
    } catch (const Error& error) {
      give_up("The arena is not known: " + std::string(error.what()) + '.');
    }
    std::optional<Dims> plan = inferred_.resized ? Dims{} : read_offline_plan(file_);
    if (!plan) needs_.notes.emplace_back("The file's offline plan is damaged, so Micro cannot use it. It is ignored.");
    offline_ = std::move(plan).value_or(Dims{});
    for (std::size_t index = 0; index < parts_.size(); ++index) add_tensors(index);
    for (std::size_t index = 0; index < parts_.size(); ++index) add_scratch(index);
    add_notes();
    return std::move(needs_);
  }

 private:
  /// Both ends are -1 until they are set, so all that is never reached is alive together.
  struct Life {
    Dim first = -1, last = -1;
  };
  struct Part {
    std::vector<MicroTensor> tensors;
    std::vector<Life> tensor_lives, op_lives;
    std::set<Dim> handles{};
    bool branched_to = false;
  };

  [[nodiscard]] const Dims* inferred_shape(std::size_t subgraph, std::size_t tensor) const {
    if (subgraph >= inferred_.largest.size() || tensor >= inferred_.largest[subgraph].size()) return nullptr;
    const std::optional<Dims>& shape = inferred_.largest[subgraph][tensor];
    return shape ? &*shape : nullptr;
  }

  /// Micro takes the stored shapes. With other inputs, it takes those that a conversion for them would store.
  [[nodiscard]] Part part_of(std::size_t index) const {
    const Subgraph& subgraph = file_.subgraphs[index];
    Part part{{}, std::vector<Life>(subgraph.tensors.size()), std::vector<Life>(subgraph.operators.size())};
    for (const Tensor& tensor : subgraph.tensors) {
      const Dims* other = inferred_.resized ? inferred_shape(index, part.tensors.size()) : nullptr;
      part.tensors.push_back({other != nullptr ? *other : tensor.shape, tensor.type});
    }
    const auto as_inferred = [&](Dim tensor) {
      const Dims* shape = inferred_shape(index, static_cast<std::size_t>(tensor));
      return shape == nullptr || *shape == part.tensors[static_cast<std::size_t>(tensor)].shape;
    };
    for (const Operator& op : subgraph.operators) {
      if (op.name == "VAR_HANDLE") part.handles.insert(op.outputs.begin(), op.outputs.end());
      if (!micro_resizes_result(op.name) || op.outputs.empty() || !std::ranges::all_of(op.inputs, as_inferred))
        continue;
      const auto result = static_cast<std::size_t>(op.outputs[0]);
      if (const Dims* shape = inferred_shape(index, result)) part.tensors[result].shape = *shape;
    }
    return part;
  }

  [[nodiscard]] Dim now() const { return std::ssize(needs_.moments) - 1; }

  void start(Life& life) const { life.first = life.first < 0 ? now() : life.first; }
  void start(Part& part, const Dims& tensors) const {
    for (const Dim tensor : tensors)
      if (tensor != absent) start(part.tensor_lives[static_cast<std::size_t>(tensor)]);
    end(part, tensors);
  }
  void end(Part& part, const Dims& tensors) const {
    for (const Dim tensor : tensors)
      if (tensor != absent) part.tensor_lives[static_cast<std::size_t>(tensor)].last = now();
  }

  /// A subgraph is walked again for each op that calls it, which a file can nest without end.
  void walk(std::size_t index, int depth) {
    constexpr int deepest = 64;
    constexpr std::size_t most_work = 1 << 22;
    const Subgraph& subgraph = file_.subgraphs[index];
    const auto spend = [&](const Dims& inputs, const Dims& outputs) {
      if (depth > deepest || (work_ += 4 + inputs.size() + outputs.size()) > most_work)
        fail_import("its subgraphs call each other too deeply or too often");
    };
    Part& part = parts_[index];
    spend(subgraph.inputs, subgraph.outputs);
    start(part, subgraph.inputs);
    for (std::size_t at = 0; at < subgraph.operators.size(); ++at) {
      const Operator& op = subgraph.operators[at];
      spend(op.inputs, op.outputs);
      needs_.moments.push_back(op_label(index, at));
      start(part, op.outputs);
      start(part.op_lives[at]);
      // Micro follows no call of StableHLO's.
      for (const Dim called : op.name.starts_with("STABLEHLO_") ? Dims{} : called_by(op)) {
        const std::size_t inner = file_.subgraph_index(called);
        parts_[inner].branched_to = is_branch(op) || is_loop(op);
        needs_.moments.push_back("the inputs of subgraph " + std::to_string(inner));
        walk(inner, depth + 1);
      }
      end(part, op.inputs);
      end(part, op.outputs);
      part.op_lives[at].last = now();
    }
    start(part, subgraph.outputs);
  }

  /// "CONV_2D 3", by its place in the file, which is how Micro's messages name an op.
  [[nodiscard]] std::string op_label(std::size_t subgraph, std::size_t at) const {
    return abridged(file_.subgraphs[subgraph].operators[at].name) + ' ' + std::to_string(at) +
           (subgraph == 0 ? "" : " of subgraph " + std::to_string(subgraph));
  }

  void add_tensors(std::size_t index) {
    const Part& part = parts_[index];
    for (std::size_t at = 0; at < part.tensors.size(); ++at) {
      const Tensor& tensor = file_.subgraphs[index].tensors[at];
      const std::size_t place = tensors_seen_++;
      const Dim offset = offline_.empty() ? unplaced : offline_[place];
      const bool unseen = !tensor.data.empty() && file_.buffers[tensor.buffer].past_the_flatbuffer;
      if (tensor.variable ? offset == unplaced : !tensor.data.empty() && !unseen) continue;
      // The kernel keeps the handle that it makes. Only a copy, in a subgraph that is passed one, needs a block.
      if (part.handles.contains(static_cast<Dim>(at))) continue;
      unseen_weights_ = unseen_weights_ || unseen;
      // State must outlive the lifetime that Micro gives it, which only the plan's author has seen to.
      needs_.offsets_bind = needs_.offsets_bind || tensor.variable;
      try {
        const Dim bytes = part.tensors[at].bytes();
        check_shape(index, at);
        if (bytes == 0) continue;
        needs_.blocks.push_back({bytes, part.tensor_lives[at].first, part.tensor_lives[at].last, offset});
        needs_.labels.push_back({tensor.name});
        needs_.file_tensors.push_back(place);
      } catch (const Error& error) {
        give_up("The size of " + in_quotes(tensor.name) + " in the arena is not known: " + error.what() + '.');
      }
    }
  }

  void check_shape(std::size_t index, std::size_t at) {
    const Tensor& tensor = file_.subgraphs[index].tensors[at];
    const Dims* real = inferred_shape(index, at);
    if (real == nullptr && inferred_.resized && parts_[index].branched_to &&
        std::ranges::count(tensor.signature, -1) > 0)
      fail_import("it was not inferred for these inputs");
    if (real == nullptr || element_count(*real) <= parts_[index].tensors[at].elements() || stale_++ > 0) return;
    first_stale_ =
        in_quotes(tensor.name) + " is stored as " + dims_text(tensor.shape) + " and runs as " + dims_text(*real);
  }

  void add_scratch(std::size_t index) {
    const std::vector<Operator>& ops = file_.subgraphs[index].operators;
    for (std::size_t at = 0; at < ops.size(); ++at) {
      const MicroCall call{ops[at], parts_[index].tensors};
      const Life life = parts_[index].op_lives[at];
      if (!micro_has_kernel(call.op.name)) missing_.insert(call.op.name);
      widened_weights_ = widened_weights_ || call.widens_weights();
      try {
        for (const Dim bytes : micro_scratch(call)) {
          if (life.first < 0) fail_import("Micro leaves it undefined in a subgraph that the first does not call");
          needs_.blocks.push_back({bytes, life.first, life.last, unplaced, true});
          needs_.labels.push_back({op_label(index, at)});
        }
      } catch (const Error& error) {
        give_up("The scratch of " + op_label(index, at) + " is not known: " + error.what() + '.');
      }
    }
  }

  void give_up(std::string note) {
    if (std::exchange(needs_.complete, false)) needs_.notes.push_back(needs_.unsound = std::move(note));
  }

  void add_notes() {
    const auto unsound = [&](std::string note) { needs_.notes.push_back(needs_.unsound = std::move(note)); };
    if (!missing_.empty()) {
      std::vector<std::string> names;
      names.reserve(missing_.size());
      for (const std::string_view name : missing_) names.push_back(abridged(name));
      needs_.notes.push_back("Micro has no reference kernel for " + listed(names, ", ", 6) +
                             ". The arena supposes kernels that ask for no scratch.");
    }
    // Someone else's kernel may ask for any scratch, and an accelerator's holds addresses that its compiler chose.
    if (std::ranges::any_of(missing_, [](std::string_view name) { return name.starts_with("CUSTOM:"); })) {
      needs_.complete = false;
      needs_.offsets_bind = needs_.offsets_bind || !offline_.empty();
    }
    if (widened_weights_)
      needs_.notes.emplace_back(
          "Micro does not run dynamic-range or float16 weights. Convert the model to float32, or wholly to integers.");
    if (unseen_weights_)
      unsound("Micro does not see weights that lie past the FlatBuffer. It plans room for them and never fills it.");
    needs_.too_small = stale_ > 0;
    if (needs_.too_small)
      unsound("The arena has the stored sizes, as Micro takes them, but those are too small for " +
              counted_noun(stale_, "tensor") + ": " + first_stale_ +
              ". Convert the model with fixed shapes and unrolled loops.");
    if (inferred_.resized)
      unsound("Micro cannot resize an input. The arena is that of this file if it were stored with these shapes.");
    if (file_.signatures.size() > 1)
      needs_.notes.emplace_back("The arena is the whole file's, since Micro plans all its signatures together.");
  }

  const File& file_;
  const InferredShapes& inferred_;
  std::vector<Part> parts_;
  Dims offline_;
  ArenaNeeds needs_;
  std::set<std::string_view> missing_;
  std::string first_stale_;
  std::size_t work_ = 0, tensors_seen_ = 0, stale_ = 0;
  bool unseen_weights_ = false, widened_weights_ = false;
};

inline ArenaNeeds micro_needs(const File& file, const InferredShapes& inferred) {
  return MicroWalk(file, inferred).needs();
}

}  // namespace flopwise::detail::tflite
