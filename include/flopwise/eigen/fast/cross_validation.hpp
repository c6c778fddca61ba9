#include "flopwise/eigen/calibration/cross_validation.hpp"  // This path stays for the programs that use it.
