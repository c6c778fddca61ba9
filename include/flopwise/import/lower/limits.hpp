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

/// The work that one import has done, trials included. Constants are evaluated late, so they share in owning it.
struct ImportBudget {
  ImportLimits limits;
  std::size_t steps = 0;  ///< Nodes of the file that were walked.
  std::size_t nodes = 0;  ///< Nodes that were written.
  std::atomic<std::int64_t> folded{0};

  /// Checks `count` first, so that the sum cannot wrap.
  void spend(std::size_t& spent, std::size_t count) const {
    check_node_count(count, limits);
    check_node_count(spent += count, limits);
  }
  void spend_elements(std::int64_t count) {
    if ((folded += count) > limits.folded_elements)
      refuse_file("folded constants have more than the limit of " + std::to_string(limits.folded_elements) +
                  " elements together");
  }
};

}  // namespace flopwise::detail
