// What a front end knows of its stored tensors that the graph does not show. See weight_steps.hpp for how it says so.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "flopwise/import/lower/value.hpp"

namespace flopwise::detail {

/// Gathered while a file is lowered, and read when its graph is finished.
struct WeightFacts {
  /// A stored tensor whose role the file does not state.
  struct Undecided {
    std::shared_ptr<const PendingTensor> tensor;
    bool among_weights = true;  ///< False if it is kept where the format keeps literals, as in a Constant node.
  };
  /// A stored tensor, or a view of one, that is padded: only so many of its elements belong to the model.
  struct Padded {
    Value tensor;
    Dim elements = 0;
  };

  /// A stored tensor that takes another number of bytes than its shape and type say.
  struct Packed {
    std::shared_ptr<const PendingTensor> tensor;
    Packing packing;
  };

  std::vector<Undecided> undecided;
  std::vector<Packed> packed;
  std::vector<Padded> padded;
  /// The contents of packed tensors, for each of which an unpacked one stands in the graph.
  std::vector<const TensorData*> unpacked;
  /// The format's ops that read no stored tensor but weights. They tell a role even where they cannot be counted.
  std::span<const std::string_view> layer_ops;
  /// The same for ops whose stored matrices are weights, while their lists may be scales or frequencies.
  std::span<const std::string_view> matrix_ops;
  /// Gives the module that a weight's name tells, such as "encoder.layers.0", or nothing. Null if no name does.
  std::string_view (*module_of)(std::string_view weight) = nullptr;
  bool weights_change = false;  ///< The graph updates its weights, so nothing can be prepared from them at load.
};

}  // namespace flopwise::detail
