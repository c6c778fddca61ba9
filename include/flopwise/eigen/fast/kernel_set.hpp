#include "flopwise/eigen/engine/kernel_set.hpp"  // This path stays for the programs that use it.
