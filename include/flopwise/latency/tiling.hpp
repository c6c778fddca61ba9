#include "flopwise/latency/device.hpp"  // This path stays for the programs that use it.
