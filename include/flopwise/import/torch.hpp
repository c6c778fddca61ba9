// PyTorch programs, as the ATen ops that they call.
#pragma once

#include <string_view>

#include "flopwise/import/options.hpp"
#include "flopwise/model/graph.hpp"

namespace flopwise {
namespace detail::aten {

struct Trace;

/// The graph of a run that was captured. Its sizes are those of that run, so the options may not set any.
template <class = void>
Graph graph_of_trace(const Trace& trace, const ImportOptions& options);

/// Whether an op such as "aten.linear" has a mapping. A capture takes the composite ops that have none apart.
template <class = void>
bool has_mapping(std::string_view op);

}  // namespace detail::aten
}  // namespace flopwise

#ifndef FLOPWISE_COMPILED
#include "flopwise/import/torch_inl.hpp"
#endif
