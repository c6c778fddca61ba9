// Everything that needs Eigen: the reference kernels, the executor, validation and the check of users' code; the fast
// kernels, timing and fitting.
#pragma once

#include "flopwise/eigen/calibrate.hpp"
#include "flopwise/eigen/check_code.hpp"
#include "flopwise/eigen/counted.hpp"
#include "flopwise/eigen/engine/kernels.hpp"
#include "flopwise/eigen/executor.hpp"
#include "flopwise/eigen/fit.hpp"
#include "flopwise/eigen/shapes.hpp"
#include "flopwise/eigen/timing.hpp"
#include "flopwise/eigen/validate.hpp"
#include "flopwise/eigen/validation_report.hpp"
#include "flopwise/flopwise.hpp"
