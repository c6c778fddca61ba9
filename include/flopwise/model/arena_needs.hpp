// The blocks that a model needs in an arena, with their names.
#pragma once

#include <string>
#include <vector>

#include "flopwise/model/arena_block.hpp"
#include "flopwise/model/node.hpp"

namespace flopwise {

/// What a block of an arena holds.
struct ArenaLabel {
  std::string name{};       ///< Of its tensor, or for scratch of its node.
  TensorId tensor = no_id;  ///< In the graph. A block of a TensorFlow Lite file, and scratch, have none.
};

namespace detail {

// TensorFlow Lite Micro rounds every size up to this.
inline constexpr Dim micro_alignment = 16;

// A TensorFlow Lite file says which blocks its runtime needs, so its graph carries these. For any other graph they are
// worked out from the nodes.
struct ArenaNeeds {
  std::vector<ArenaBlock> blocks{};    // one with an offset is placed by the file's offline plan
  std::vector<ArenaLabel> labels{};    // one for each block
  std::vector<std::string> moments{};  // what runs at each moment from 0 on; -1 is before the first
  std::vector<std::string> notes{};
  bool complete = true;                     // false if a kernel may ask for more
  bool too_small = false;                   // the file stores shapes that are smaller than those it runs with
  bool offsets_bind = false;                // the file was compiled for its offsets, so no planner may move them
  std::vector<std::size_t> file_tensors{};  // of each block before the scratch: its place among all the file's tensors
  std::string unsound{};                    // a note that says why no plan of these blocks may be written into the file
};

}  // namespace detail

/// The arena of a graph.
struct GraphArena : ArenaPlan {
  ArenaOptions options{};
  Dim tflite_micro_bytes = 0;          ///< What the planner `tflite_micro` takes for the same model.
  std::vector<ArenaLabel> labels{};    ///< One for each block.
  std::vector<std::string> moments{};  ///< What runs at each moment from 0 on. Moment -1 is before the first.
  std::vector<std::string> notes{};    ///< What was assumed, and what is left out.
  bool complete = true;                ///< False if a node may need memory that is not known.
  bool too_small = false;              ///< Micro plans a file's stored shapes, and these are known to be too small.
  /// By `TensorId`, with `unplaced` for a tensor that takes no memory here. A view has the offset of what it views.
  /// Empty for a TensorFlow Lite file, whose blocks are the file's tensors and not the graph's.
  std::vector<Dim> offsets{};
};

}  // namespace flopwise
