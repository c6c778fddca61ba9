// The kernels of the ops in ops/basic_ops.hpp.
#pragma once

#include "flopwise/eigen/kernel.hpp"
#include "flopwise/eigen/kernels/common.hpp"
