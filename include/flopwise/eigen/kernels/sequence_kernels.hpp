// The kernels of the ops in ops/sequence_ops.hpp.
#pragma once

#include "flopwise/eigen/kernel.hpp"
