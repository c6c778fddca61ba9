// What the files of the binding share.
#pragma once

#include <nanobind/nanobind.h>

#include "embedding.hpp"

namespace flopwise::python {

/// A captured model, which Python sees as `_core.Source`: a name, and a function from `ImportOptions` to its `Graph`.
/// The function runs without the GIL, perhaps several times, so it must own its data and touch no Python object.
using Source = cli::ModelSource;

/// Adds the sources that are made of a Keras config or a TensorFlow graph.
void bind_sources(nanobind::module_& module);

/// Adds what a capture of PyTorch writes its trace into.
void bind_torch_trace(nanobind::module_& module);

}  // namespace flopwise::python
