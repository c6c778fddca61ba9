#include "flopwise/eigen/engine/kernels.hpp"  // This path stays for the programs that use it.
