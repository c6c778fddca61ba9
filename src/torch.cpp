#include "flopwise/import/torch.hpp"
#include "flopwise/import/torch_inl.hpp"

namespace flopwise::detail::aten {

template Graph graph_of_trace<>(const Trace&, const ImportOptions&);
template Graph graph_of_file<>(const std::filesystem::path&, const ImportOptions&);
template bool has_mapping<>(std::string_view);

}  // namespace flopwise::detail::aten
