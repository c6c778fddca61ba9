// The kernels of the ops in ops/sequence_ops.hpp.
#pragma once

#include "flopwise/eigen/kernels/attention.hpp"
#include "flopwise/eigen/kernels/einsum.hpp"
#include "flopwise/eigen/kernels/embedding.hpp"
#include "flopwise/eigen/kernels/experts.hpp"
#include "flopwise/eigen/kernels/loss.hpp"
#include "flopwise/eigen/kernels/quantize.hpp"
#include "flopwise/eigen/kernels/recurrent.hpp"
