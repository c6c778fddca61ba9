// The trace that a capture of PyTorch writes.
#include "source.hpp"

namespace flopwise::python {

void bind_torch_trace(nanobind::module_& /*module*/) {}

}  // namespace flopwise::python
