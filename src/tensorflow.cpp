#include "flopwise/import/tensorflow.hpp"
#include "flopwise/import/tensorflow_inl.hpp"

namespace flopwise::detail::tf {

template Graph graph_of<>(std::string_view, const std::shared_ptr<const MappedFile>&, const ImportOptions&);

}  // namespace flopwise::detail::tf
