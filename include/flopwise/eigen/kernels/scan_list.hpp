#pragma once

#include "flopwise/eigen/kernels/causal_conv.hpp"
#include "flopwise/eigen/kernels/linear_attention.hpp"
#include "flopwise/eigen/kernels/selective_scan.hpp"
#include "flopwise/eigen/kernels/sequence_cache.hpp"
