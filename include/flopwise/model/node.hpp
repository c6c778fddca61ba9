// The records that a graph is made of.
#pragma once

#include <cstddef>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/model/any_op.hpp"
#include "flopwise/model/recording.hpp"

namespace flopwise {

using TensorId = std::size_t;  ///< A position in `Graph::tensors()`.
using NodeId = std::size_t;    ///< A position in `Graph::nodes()`.
using ScopeId = std::size_t;   ///< A position in `Graph::scopes()`; 0 is the whole model.

/// Stands for no tensor, node or scope.
inline constexpr std::size_t no_id = ~std::size_t{0};

/// A tensor's values, which are read only if the graph is executed.
class TensorData {
 public:
  TensorData() = default;
  TensorData(const TensorData&) = delete;
  TensorData& operator=(const TensorData&) = delete;
  virtual ~TensorData() = default;

  /// Fills in all elements, in row-major order. False if they are not to be had.
  [[nodiscard]] virtual bool read(std::span<double> values) const = 0;
};

/// How a quantized weight is stored: `bytes` for each `elements`, with its scales and zero points. As that is a ratio,
/// it also holds for a part of the weight.
struct Packing {
  const char* format = "";  ///< Such as "Q4_K" or "AWQ".
  Dim bytes = 0;
  Dim elements = 0;  ///< 0 if the weight is not packed.

  explicit operator bool() const { return elements > 0; }
};

/// A tensor of a graph.
struct GraphTensor {
  std::string name{};
  TensorSpec<> spec{};
  Role role = Role::activation;
  bool known = true;         ///< False if the shape could not be inferred; `spec` then means nothing.
  NodeId producer = no_id;   ///< None for inputs, weights and constants from a file.
  TensorId storage = no_id;  ///< The tensor whose memory this is: itself, unless it is a view such as a reshape.
  NodeId owner = no_id;      ///< For a weight or state: the first node to use it, whose cost holds it.
  SharedRef<TensorData> data{};
  /// For a weight or state that is not charged for all its elements: how many it is. Block padding is no weight, and
  /// an earlier or rearranged copy of a cache is no further state.
  std::optional<Dim> logical_elements{};
  bool prepared = false;  ///< Computed from weights alone. An engine does that at load, so it is no activation.
  /// Where a framework's own use of memory is known: the tensor in whose memory this one lies, as a strided view or an
  /// in-place result does. It matters to the peak alone, so unlike `storage` it does not bind an engine.
  TensorId host = no_id;
  /// Likewise: it stays allocated until that tensor is made, even if nothing reads it any more.
  TensorId held_until = no_id;
  bool in_kernel = false;  ///< Only passed between nodes that are one kernel of a framework, so it moves no bytes.
  Packing packing{};       ///< If set, it gives the weight's size, and `spec.type` is only the nearest plain type.

  /// What the tensor takes to store; 0 if its shape is not known.
  [[nodiscard]] Count bytes() const {
    if (!known) return 0;
    const Count elements = spec.elements();
    return packing ? ceil_div(elements * packing.bytes, packing.elements) : detail::bytes_of(elements, spec.type);
  }
  /// The name of its packed format, or else of its element type.
  [[nodiscard]] std::string_view type_name() const { return packing ? packing.format : name_of(spec.type); }
  /// Whether it is a parameter or a buffer.
  [[nodiscard]] bool is_weight() const { return role == Role::parameter || role == Role::buffer; }
  /// The elements that it is charged for, as a weight or state.
  [[nodiscard]] Dim charged_elements() const { return logical_elements.value_or(spec.elements()); }
  /// Whether its memory counts towards the peak of activations.
  [[nodiscard]] bool is_activation() const { return (role == Role::input || role == Role::activation) && !prepared; }
};

/// A weight or state that an op declares, and the tensor that holds it. In an imported graph that tensor may be
/// computed, and laid out otherwise; it has as many elements as `shape`.
struct WeightSlot {
  const char* name = "";
  Shape<> shape{};
  TensorId tensor = no_id;
};

/// An attribute of a node in the file that it came from. A single value is a list of one.
struct Attribute {
  std::string name{};
  std::vector<Dim> ints{};
  std::vector<double> floats{};
  std::string text{};
};

/// A named part of a model.
struct Scope {
  std::string name{};
  std::string path{};  ///< The names from the top down, joined by "/".
  ScopeId parent = no_id;
};

/// One use of an op. A node without an op is either uncounted or folded: arithmetic on shapes, which costs nothing.
struct Node {
  std::string name{};  ///< Unique in a traced model: "stage1/Conv2D_2".
  AnyOp op{};
  std::vector<TensorId> inputs{};
  std::vector<TensorId> outputs{};
  std::vector<WeightSlot> weights{};  ///< In the order that the op declares them.
  Cost cost{};                        ///< Of all its runs, with the weights that no earlier node uses.
  Statistics statistics{};
  ScopeId scope = 0;
  SourceLine where{};       ///< Of the innermost scope, in a traced model.
  Count runs = 1;           ///< More than 1 inside a loop.
  std::string source_op{};  ///< The op type in the file that it came from.
  std::vector<Attribute> attributes{};
  std::string uncounted{};  ///< Why it cannot be counted; empty if it can.
  bool setup = false;       ///< Initializer or saver work, which is no part of a step.

  /// The op if it is a `T`, else null. Ask for the general type, which finds the op however it was written or imported:
  /// `Conv<2>` for `Conv2D`, `Pool<2>` for `MaxPool2D`, `Pointwise` for `ReLU`, `Elementwise` for `Add`, `Reduce` for
  /// `ReduceMean`, `Recurrent<>` for `LSTM` and `Linear<>` for `Linear`.
  template <class T>
  [[nodiscard]] const T* as() const {
    return op.as<T>();
  }

  [[nodiscard]] bool counted() const { return uncounted.empty(); }
  [[nodiscard]] bool folded() const { return !op && counted(); }

  /// The op's name, or without an op the source op type.
  [[nodiscard]] std::string_view op_name() const { return op ? op.name() : std::string_view(source_op); }

  /// The source attribute of that name, or null.
  [[nodiscard]] const Attribute* attribute(std::string_view wanted) const {
    for (const Attribute& entry : attributes)
      if (entry.name == wanted) return &entry;
    return nullptr;
  }

  /// Calls `visit(id)` for every tensor that the node reads: its inputs, then its weights.
  template <class Visit>
  void for_each_source(Visit&& visit) const {
    for (const TensorId id : inputs) visit(id);
    for (const WeightSlot& slot : weights) visit(slot.tensor);
  }
};

namespace detail {

// Folded nodes are constants, and setup nodes are no part of a step.
inline bool is_executed(const Node& node) { return !node.setup && !node.folded(); }

}  // namespace detail

/// Calls `visit(op)` with the node's op as the first of the listed types that it is. False if it is none of them.
template <class... Ops, class Visit>
bool visit_op(OpList<Ops...> /*types*/, const Node& node, Visit&& visit) {
  [[maybe_unused]] const auto try_as = [&](const auto* op) {
    if (op != nullptr) visit(*op);
    return op != nullptr;
  };
  return (try_as(node.as<Ops>()) || ...);
}

}  // namespace flopwise
