#include "flopwise/import/device.hpp"
#include "flopwise/import/device_inl.hpp"

namespace flopwise::detail::device_file {

template Device parse<>(std::string_view, int);
template std::string text_of<>(const Device&);
template Device load<>(const std::filesystem::path&, int);
template void save<>(const std::string&, const std::filesystem::path&);

}  // namespace flopwise::detail::device_file
