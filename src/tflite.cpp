#include "flopwise/import/tflite.hpp"
#include "flopwise/import/tflite_inl.hpp"

namespace flopwise::detail::tflite {

template Graph graph_of<>(std::string_view, std::shared_ptr<const void>, const ImportOptions&);

}  // namespace flopwise::detail::tflite
