// Predicted against executed counts.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "flopwise/eigen/counted.hpp"
#include "flopwise/model/node.hpp"

namespace flopwise {

/// How a node's formula fared.
enum class Verdict : std::uint8_t {
  agrees,
  differs,        ///< In a count, or in the outputs that the kernel gave.
  not_validated,  ///< It has no kernel, or is not counted.
};

/// One kind of operation in one node.
struct KindCheck {
  const char* kind = "";
  Count predicted;
  Count executed;
};

/// One node of a `Validation`.
struct NodeCheck {
  NodeId node = no_id;
  std::string name{};
  std::string op{};
  Verdict verdict = Verdict::not_validated;
  Cost predicted{};
  Operations executed{};
  std::string problem{};  ///< What differs, with both numbers, or why the node was not validated.
  bool counted = true;    ///< False if the node has no prediction.

  /// Both counts for each kind of operation. A MAC is predicted as a multiply and an add.
  [[nodiscard]] std::array<KindCheck, 5> kinds() const {
    return {{{"adds", predicted.macs + predicted.adds, executed.adds},
             {"multiplies", predicted.macs + predicted.multiplies, executed.multiplies},
             {"divides", predicted.divides, executed.divides},
             {"compares", predicted.compares, executed.compares},
             {"transcendentals", predicted.transcendentals, executed.transcendentals}}};
  }
};

/// What `validate` found.
struct Validation {
  std::vector<NodeCheck> nodes{};  ///< All but the folded and setup ones, in order.
  Count peak_activation_bytes{};   ///< As measured; see `Executor`.

  /// How many nodes have that verdict.
  [[nodiscard]] std::size_t count(Verdict verdict) const {
    std::size_t found = 0;
    for (const NodeCheck& node : nodes) found += node.verdict == verdict ? 1 : 0;
    return found;
  }

  /// Whether every node was validated, and agrees.
  [[nodiscard]] bool ok() const { return count(Verdict::agrees) == nodes.size(); }

  [[nodiscard]] Count predicted_flops() const {
    Count sum;
    for (const NodeCheck& node : nodes) sum += node.predicted.flops();
    return sum;
  }
  [[nodiscard]] Count executed_flops() const {
    Count sum;
    for (const NodeCheck& node : nodes) sum += node.executed.flops();
    return sum;
  }

  /// A line for each node that does not agree: "head/Linear: adds: predicted 1001, executed 1000".
  [[nodiscard]] std::string message() const {
    std::string text;
    for (const NodeCheck& node : nodes)
      if (node.verdict != Verdict::agrees)
        text += node.name + (node.verdict == Verdict::differs ? ": " : ": not validated: ") + node.problem + "\n";
    return text;
  }
};

}  // namespace flopwise
