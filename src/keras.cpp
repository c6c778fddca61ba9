#include "flopwise/import/keras.hpp"
#include "flopwise/import/keras_inl.hpp"

namespace flopwise::detail::keras {

template Graph graph_of_config<>(std::string_view, const ImportOptions&);
template Graph graph_of_file<>(const std::filesystem::path&, const ImportOptions&);

}  // namespace flopwise::detail::keras
