// Everything that needs Eigen: the reference kernels, the counting scalar, the executor and validation.
#pragma once

#include "flopwise/eigen/counted.hpp"
#include "flopwise/eigen/executor.hpp"
#include "flopwise/eigen/shapes.hpp"
#include "flopwise/eigen/validate.hpp"
#include "flopwise/eigen/validation_report.hpp"
#include "flopwise/flopwise.hpp"
