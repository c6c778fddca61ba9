// The bounds on what a file can ask of an importer, which are the same for every format.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>

#include "flopwise/import/io/failure.hpp"
#include "flopwise/import/options.hpp"

namespace flopwise::detail {

inline void check_node_count(std::size_t count, const ImportLimits& limits) {
  if (count > limits.nodes)
    refuse_file("with its functions and loops expanded, the graph has more than the limit of " +
                std::to_string(limits.nodes) + " nodes");
}

inline void check_nesting(int depth, const ImportLimits& limits) {
  if (depth > limits.nesting)
    refuse_file("functions, subgraphs or models nest deeper than the limit of " + std::to_string(limits.nesting));
}

/// What one input or output of a node is charged.
inline constexpr std::size_t operand_bytes = 32;

/// An amount of work.
struct ImportWork {
  std::size_t steps = 0;  ///< Nodes of the file that were walked.
  std::size_t nodes = 0;  ///< Nodes that were written.
  std::size_t bytes = 0;  ///< Of names and of lists of operands, which a node may have any amount of.
};

/// The work that one import has done. Trials are held to the same limits apart, so that a graph within the limits is
/// not refused because parts of it were tried first. Constants are evaluated late, so they share in owning it.
struct ImportBudget {
  ImportLimits limits;
  ImportWork kept, tried;
  std::atomic<std::int64_t> folded{0};

  /// Checks `count` first, so that the sum cannot wrap.
  void spend(std::size_t& spent, std::size_t count) const {
    check_node_count(count, limits);
    check_node_count(spent += count, limits);
  }
  void spend_bytes(std::size_t& spent, std::size_t count) const {
    if (count > limits.bytes || (spent += count) > limits.bytes)
      refuse_file("with its functions and loops expanded, the graph's names and operands take more than the limit of " +
                  std::to_string(limits.bytes) + " bytes");
  }
  void spend_elements(std::int64_t count) {
    if ((folded += count) > limits.folded_elements)
      refuse_file("folded constants have more than the limit of " + std::to_string(limits.folded_elements) +
                  " elements together");
  }
};

}  // namespace flopwise::detail
