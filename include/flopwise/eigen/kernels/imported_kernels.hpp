// The kernels of the ops in ops/imported_ops.hpp.
#pragma once

#include "flopwise/eigen/kernel.hpp"
