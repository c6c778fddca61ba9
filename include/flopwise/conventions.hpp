// The numbers that TensorFlow's profiler, PyTorch's counter and fvcore would print.
#pragma once

#include "flopwise/conventions/count_as.hpp"
#include "flopwise/flopwise.hpp"
