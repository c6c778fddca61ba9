#include "flopwise/import/tflite.hpp"
#include "flopwise/import/tflite_inl.hpp"

namespace flopwise::detail::tflite {

template Graph graph_of<>(std::string_view, std::shared_ptr<const void>, const ImportOptions&);
template PlannedTflite planned_copy<>(std::string_view, const ArenaOptions&);

}  // namespace flopwise::detail::tflite
