// The reference kernel of every op.
#pragma once

#include "flopwise/eigen/kernels/basic_kernels.hpp"
#include "flopwise/eigen/kernels/imported_kernels.hpp"
#include "flopwise/eigen/kernels/sequence_kernels.hpp"
