#include "flopwise/eigen/calibration/peaks.hpp"  // This path stays for the programs that use it.
