// The kernels of the ops in ops/basic_ops.hpp.
#pragma once

#include "flopwise/eigen/kernels/conv.hpp"
#include "flopwise/eigen/kernels/elementwise.hpp"
#include "flopwise/eigen/kernels/indexing.hpp"
#include "flopwise/eigen/kernels/matmul.hpp"
#include "flopwise/eigen/kernels/movement.hpp"
#include "flopwise/eigen/kernels/normalization.hpp"
#include "flopwise/eigen/kernels/pooling.hpp"
#include "flopwise/eigen/kernels/reduction.hpp"
#include "flopwise/eigen/kernels/resize.hpp"
