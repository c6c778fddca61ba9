#include "flopwise/import/onnx.hpp"
#include "flopwise/import/onnx_inl.hpp"

namespace flopwise::detail::onnx {

template Graph graph_of<>(std::string_view, const std::shared_ptr<const MappedFile>&, const std::filesystem::path&,
                          const ImportOptions&, const OnnxMappings&);

}  // namespace flopwise::detail::onnx
