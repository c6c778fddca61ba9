// The definitions of what torch.hpp declares.
#pragma once

#include "flopwise/import/torch/interpreter.hpp"

namespace flopwise::detail::aten {

template <class>
Graph graph_of_trace(const Trace& trace, const ImportOptions& options) {
  if (!options.inputs.empty() || options.batch || !options.dims.empty() || options.symbols != nullptr)
    fail_import("a captured run has the sizes of its example inputs; give other inputs for other sizes");
  if (!options.values.empty()) fail_import("a captured run has the values of its example inputs");
  if (!options.signature.empty()) fail_import("--signature is for SavedModels; a PyTorch model has none");
  return lower_trace(trace, options);
}

template <class>
bool has_mapping(std::string_view op) {
  return find_rule(op) != nullptr;
}

}  // namespace flopwise::detail::aten
