// The kernels of the ops in ops/training_ops.hpp.
#pragma once

#include "flopwise/eigen/kernel.hpp"
