#pragma once

#include "flopwise/eigen/kernels/deform_conv.hpp"
#include "flopwise/eigen/kernels/patches.hpp"
#include "flopwise/eigen/kernels/rearrange.hpp"
#include "flopwise/eigen/kernels/sampling.hpp"
#include "flopwise/eigen/kernels/stft.hpp"
