#include "flopwise/export.hpp"
#include "flopwise/export/export_inl.hpp"

namespace flopwise::detail::onnx_export {

template ExportSummary write_model<>(const Graph&, const ExportOptions&, const Destinations&);
template ExportSummary write_files<>(const Graph&, const std::filesystem::path&, const ExportOptions&);
template ExportedBytes write_bytes<>(const Graph&, const ExportOptions&);
template Graph seeded_graph<>(const Graph&, std::uint64_t);

}  // namespace flopwise::detail::onnx_export
