#include <flopwise/import/device.hpp>

#ifdef FLOPWISE_COMPILED
#error "This file is to be header-only, in a program that also links the library"
#endif

flopwise::Device (*header_only_parser())(std::string_view) { return &flopwise::parse_device; }
