#pragma once
#include "flopwise/import/onnx/math_rules.hpp"
namespace flopwise::detail::onnx {
inline constexpr Rule recurrent_rules[] = {{"Relu", lower_unary}};
}
