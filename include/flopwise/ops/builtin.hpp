#pragma once

#include "flopwise/ops/basic_ops.hpp"
#include "flopwise/ops/imported_ops.hpp"
#include "flopwise/ops/sequence_ops.hpp"

namespace flopwise {

/// Every op type that the library's own graph nodes have, for `visit_op`. The named forms forward to these:
/// `Conv2D` to `Conv<2>`, `MaxPool2D` to `Pool<2>`, `ReLU` to `Pointwise`, `Add` to `Elementwise`.
using BuiltinOps = decltype(detail::BasicOps{} + detail::SequenceOps{} + detail::ImportedOps{});

}  // namespace flopwise
