#include "flopwise/eigen/kernels.hpp"  // This path stays for the programs that use it.
