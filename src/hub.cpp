#include "flopwise/import/hub.hpp"
#include "flopwise/import/hub_inl.hpp"

namespace flopwise::detail::hub {

template Graph graph_of_path<>(const std::filesystem::path&, const ImportOptions&);
template Graph graph_of_bytes<>(std::string_view, const ImportOptions&);

}  // namespace flopwise::detail::hub
