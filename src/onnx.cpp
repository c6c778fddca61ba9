#include "flopwise/import/onnx.hpp"
#include "flopwise/import/onnx_inl.hpp"

namespace flopwise::detail::onnx {

template Graph graph_of<>(std::string_view, const std::shared_ptr<const MappedFile>&, const std::filesystem::path&,
                          const ImportOptions&, const OnnxMappings&);
template std::vector<Dim> known_integers<>(const Value&);
template std::vector<Value> add_op<>(Lowering&, const AnyOp&, const std::vector<Value>&, const std::vector<Value>&);

}  // namespace flopwise::detail::onnx
