#include "flopwise/import.hpp"
#include "flopwise/import/any_format_inl.hpp"

namespace flopwise::detail {

template Graph graph_of_any_format<>(const std::filesystem::path&, const ImportOptions&);

}  // namespace flopwise::detail
