#include "flopwise/ops/builtin.hpp"  // This path stays for the programs that use it.
