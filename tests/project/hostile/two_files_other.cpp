#include "two_files.hpp"

// The input is of another type than in the first file, or the linker would keep one copy of `cost` for both.
using TenFeatures = flopwise::Extents<1, 10>;

flopwise::Count macs_in_other_file() { return flopwise::cost(Widening{}, TenFeatures{}).macs; }
flopwise::Count peak_in_other_file() { return flopwise::peak_memory(Widening{}, TenFeatures{}); }
