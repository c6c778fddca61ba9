// The names and numbers of the fields that the importer reads, for the text format.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace flopwise::detail::tf {

/// What a field holds: a scalar, or one of the messages.
enum class Holds : std::uint8_t {
  bytes,
  integer,
  boolean,
  data_type,
  float32,
  float64,  // scalars end here
  ignored,
  saved_model,
  meta_graph,
  meta_info,
  saver,
  collection_entry,
  collection,
  values,
  signature_entry,
  signature,
  tensor_info_entry,
  tensor_info,
  object_graph,
  object,
  child,
  variable,
  concrete_entry,
  concrete,
  graph,
  versions,
  node,
  attr_entry,
  attr,
  attr_list,
  named_attrs,
  tensor,
  shape,
  axis,
  library,
  function,
  op_def,
  arg_def,
  string_entry
};

constexpr bool is_message(Holds holds) { return holds >= Holds::ignored; }

struct TextField {
  Holds owner;
  std::string_view name;
  std::uint32_t number;
  Holds holds;
};

inline const TextField* find_text_field(Holds owner, std::string_view name) {
  using enum Holds;
  // The commonest messages come first: the search is linear.
  static constexpr auto fields = std::to_array<TextField>({
      {tensor, "float_val", 5, float32},
      {attr_entry, "key", 1, bytes},
      {attr_entry, "value", 2, attr},
      {node, "name", 1, bytes},
      {node, "op", 2, bytes},
      {node, "input", 3, bytes},
      {node, "attr", 5, attr_entry},
      {attr, "list", 1, attr_list},
      {attr, "s", 2, bytes},
      {attr, "i", 3, integer},
      {attr, "f", 4, float32},
      {attr, "b", 5, boolean},
      {attr, "type", 6, data_type},
      {attr, "shape", 7, shape},
      {attr, "tensor", 8, tensor},
      {attr, "placeholder", 9, bytes},
      {attr, "func", 10, named_attrs},
      {shape, "dim", 2, axis},
      {shape, "unknown_rank", 3, boolean},
      {axis, "size", 1, integer},
      {attr_list, "s", 2, bytes},
      {attr_list, "i", 3, integer},
      {attr_list, "f", 4, float32},
      {attr_list, "b", 5, boolean},
      {attr_list, "type", 6, data_type},
      {attr_list, "shape", 7, shape},
      {attr_list, "func", 9, named_attrs},
      {named_attrs, "name", 1, bytes},
      {tensor, "dtype", 1, data_type},
      {tensor, "tensor_shape", 2, shape},
      {tensor, "tensor_content", 4, bytes},
      {tensor, "double_val", 6, float64},
      {tensor, "int_val", 7, integer},
      {tensor, "scomplex_val", 9, float32},
      {tensor, "dcomplex_val", 12, float64},
      {tensor, "int64_val", 10, integer},
      {tensor, "bool_val", 11, boolean},
      {tensor, "half_val", 13, integer},
      {tensor, "uint32_val", 16, integer},
      {tensor, "uint64_val", 17, integer},
      {graph, "node", 1, node},
      {graph, "library", 2, library},
      {graph, "version", 3, integer},
      {graph, "versions", 4, versions},
      {graph, "debug_info", 5, ignored},
      {versions, "producer", 1, integer},
      {library, "function", 1, function},
      {function, "signature", 1, op_def},
      {function, "node_def", 3, node},
      {function, "ret", 4, string_entry},
      {function, "attr", 5, attr_entry},
      {function, "control_ret", 6, string_entry},
      {string_entry, "key", 1, bytes},
      {string_entry, "value", 2, bytes},
      {op_def, "name", 1, bytes},
      {op_def, "input_arg", 2, arg_def},
      {op_def, "output_arg", 3, arg_def},
      {arg_def, "name", 1, bytes},
      {saved_model, "saved_model_schema_version", 1, integer},
      {saved_model, "meta_graphs", 2, meta_graph},
      {meta_graph, "meta_info_def", 1, meta_info},
      {meta_graph, "graph_def", 2, graph},
      {meta_graph, "saver_def", 3, saver},
      {meta_graph, "collection_def", 4, collection_entry},
      {meta_graph, "signature_def", 5, signature_entry},
      {meta_graph, "asset_file_def", 6, ignored},
      {meta_graph, "object_graph_def", 7, object_graph},
      {meta_info, "tags", 4, bytes},
      {saver, "filename_tensor_name", 1, bytes},
      {saver, "save_tensor_name", 2, bytes},
      {saver, "restore_op_name", 3, bytes},
      {collection_entry, "key", 1, bytes},
      {collection_entry, "value", 2, collection},
      {collection, "node_list", 1, values},
      {collection, "bytes_list", 2, values},
      {values, "value", 1, bytes},
      {signature_entry, "key", 1, bytes},
      {signature_entry, "value", 2, signature},
      {signature, "inputs", 1, tensor_info_entry},
      {signature, "outputs", 2, tensor_info_entry},
      {tensor_info_entry, "key", 1, bytes},
      {tensor_info_entry, "value", 2, tensor_info},
      {tensor_info, "name", 1, bytes},
      {tensor_info, "tensor_shape", 3, shape},
      {object_graph, "nodes", 1, object},
      {object_graph, "concrete_functions", 2, concrete_entry},
      {object, "children", 1, child},
      {child, "node_id", 1, integer},
      {child, "local_name", 2, bytes},
      {object, "variable", 7, variable},
      {variable, "trainable", 3, boolean},
      {variable, "name", 6, bytes},
      {concrete_entry, "key", 1, bytes},
      {concrete_entry, "value", 2, concrete},
      {concrete, "bound_inputs", 2, integer},
  });
  for (const TextField& field : fields)
    if (field.owner == owner && field.name == name) return &field;
  return nullptr;
}

/// The names of the DataType enum without "DT_", by number.
inline constexpr auto data_type_names = std::to_array<std::string_view>({"INVALID",
                                                                         "FLOAT",
                                                                         "DOUBLE",
                                                                         "INT32",
                                                                         "UINT8",
                                                                         "INT16",
                                                                         "INT8",
                                                                         "STRING",
                                                                         "COMPLEX64",
                                                                         "INT64",
                                                                         "BOOL",
                                                                         "QINT8",
                                                                         "QUINT8",
                                                                         "QINT32",
                                                                         "BFLOAT16",
                                                                         "QINT16",
                                                                         "QUINT16",
                                                                         "UINT16",
                                                                         "COMPLEX128",
                                                                         "HALF",
                                                                         "RESOURCE",
                                                                         "VARIANT",
                                                                         "UINT32",
                                                                         "UINT64",
                                                                         "FLOAT8_E5M2",
                                                                         "FLOAT8_E4M3FN",
                                                                         "FLOAT8_E4M3FNUZ",
                                                                         "FLOAT8_E4M3B11FNUZ",
                                                                         "FLOAT8_E5M2FNUZ",
                                                                         "INT4",
                                                                         "UINT4",
                                                                         "INT2",
                                                                         "UINT2",
                                                                         "FLOAT4_E2M1FN"});

/// A reference to a type has the type's number plus this.
inline constexpr std::int64_t reference_type_offset = 100;

inline std::optional<std::int64_t> data_type_number(std::string_view name) {
  if (!name.starts_with("DT_")) return std::nullopt;
  name.remove_prefix(3);
  std::int64_t number = 0;
  if (name.ends_with("_REF")) {
    name.remove_suffix(4);
    number = reference_type_offset;
  }
  for (const std::string_view known : data_type_names) {
    if (known == name) return number;
    ++number;
  }
  return std::nullopt;
}

}  // namespace flopwise::detail::tf
