#pragma once
// The parts of an ONNX file that counting needs. Every string is a view of the file's bytes.
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "flopwise/import/io/failure.hpp"
#include "flopwise/import/lower/declared.hpp"

namespace flopwise::detail::onnx {

/// `TensorProto.DataType`.
enum class DataType : std::uint8_t {
  undefined,
  float32,
  uint8,
  int8,
  uint16,
  int16,
  int32,
  int64,
  string,
  boolean,
  float16,
  float64,
  uint32,
  uint64,
  complex64,
  complex128,
  bfloat16,
  float8_e4m3fn,
  float8_e4m3fnuz,
  float8_e5m2,
  float8_e5m2fnuz,
  uint4,
  int4,
  float4_e2m1,
  float8_e8m0,
  uint2,
  int2,
  float6_e2m3,
  float6_e3m2,
};

/// Types newer than this list are `undefined`.
inline DataType data_type(std::int64_t code) {
  return code > 0 && code <= static_cast<int>(DataType::float6_e3m2) ? static_cast<DataType>(code)
                                                                     : DataType::undefined;
}

/// A stored tensor. Its values stay in `message` until someone asks for them.
struct StoredTensor {
  std::string_view name{};
  Dims shape{};
  DataType type = DataType::undefined;
  std::string_view message{};
  bool external = false;
  bool sparse = false;                        ///< `message` is then a `SparseTensorProto`.
  std::shared_ptr<const std::string> copy{};  ///< What the views point to, where that is not the file.
};

/// The declared type of a graph's input, output or interior tensor.
struct ValueInfo {
  std::string_view name{};
  bool is_tensor = true;  ///< False for sequences, maps and optionals.
  DataType type = DataType::undefined;
  std::optional<std::vector<DeclaredAxis>> axes{};
};

struct FileGraph;

/// A single number or string is a list of one.
struct Attribute {
  std::string_view name{};
  std::string_view reference{};  ///< In a function: the caller's attribute that stands here.
  Dims integers{};
  std::vector<double> reals{};
  std::vector<std::string_view> strings{};
  std::shared_ptr<const StoredTensor> tensor{};
  std::shared_ptr<const FileGraph> graph{};
};

struct FileNode {
  std::string_view name{}, op{}, domain{}, overload{};
  std::string_view name_scopes{};                     ///< The list of modules that PyTorch's exporter records.
  std::vector<std::string_view> inputs{}, outputs{};  ///< An empty name is an optional one left out.
  std::vector<Attribute> attributes{};

  /// `DOMAIN.OP`, or `OP` in the standard domain.
  [[nodiscard]] std::string qualified_op() const {
    return domain.empty() ? std::string(op) : std::string(domain) + '.' + std::string(op);
  }

  /// What to call the node in a message or report: names are optional.
  [[nodiscard]] std::string_view label() const {
    if (!name.empty()) return name;
    for (const std::string_view output : outputs)
      if (!output.empty()) return output;
    return op;
  }
};

struct FileGraph {
  std::vector<FileNode> nodes{};
  std::vector<StoredTensor> initializers{};
  std::vector<ValueInfo> inputs{}, outputs{};
  std::vector<std::string_view> value_infos{};  ///< Unread `ValueInfoProto`s: only uncounted nodes need them.
  std::vector<std::string_view> captures{};     ///< Of a subgraph: the names that it takes from the graphs around it.
};

/// The version of each operator set, by domain. The standard domain is the empty string.
using Opsets = std::map<std::string_view, std::int64_t>;

struct FileFunction {
  FileGraph body{};
  std::vector<Attribute> defaults{};
  Opsets opsets{};
};

struct FileModel {
  FileGraph graph{};
  Opsets opsets{};
  /// By domain, name and overload.
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, FileFunction> functions{};
};

}  // namespace flopwise::detail::onnx
