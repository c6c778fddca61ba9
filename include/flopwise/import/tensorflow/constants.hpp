// The tensor of a Const node.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "flopwise/import/lower/weight_steps.hpp"
#include "flopwise/import/tensorflow/kinds.hpp"
#include "flopwise/import/tensorflow/model_file.hpp"

namespace flopwise::detail::tf {

/// In a `frozen` graph it may be a weight, which its readers then decide.
inline Value stored_constant(Lowering& lowering, const ModelFile& file, const NodeDef& def, bool frozen) {
  const std::string_view tensor = last_bytes(def.find("value").value_or(""), 8);
  if (tensor.empty()) fail_import("it has no value");
  const Dims shape = read_shape(last_bytes(tensor, 2)).value_or(Dims{});
  const auto store = [&](ElementType type, std::optional<std::size_t> part) {
    const bool weight = frozen && !shape.empty() && holds_weights(type);
    const auto load = [owner = file.owner, bytes = def.bulk.empty() ? tensor : def.bulk, type, shape,
                       part](const Arguments&) {
      return reading_protobuf("TensorFlow file", [&] {
        return part ? decode_part(bytes, type, shape, *part) : decode_tensor(bytes, type, shape);
      });
    };
    Value stored =
        lowering.stored(lowering.site().name + part_suffix(part), shape, type,
                        weight ? Role::parameter : Role::constant, can_decode(type) ? Folder(load) : Folder{});
    if (weight) steps::decide_by_flow(stored);
    // The small constants are read now, as the caller's bytes need not outlive the import.
    if (stored.has_values()) known_values(stored);
    return stored;
  };
  return of_data_type(lowering, last_int(tensor, 1), shape, store);
}

}  // namespace flopwise::detail::tf
