// The shapes that a config records. They let counting go on after a layer that cannot be counted.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "flopwise/import/keras/settings.hpp"
#include "flopwise/import/lower/missing_sizes.hpp"
#include "flopwise/import/lower/sizes.hpp"

namespace flopwise::detail::keras {

// A tensor's shape and dtype as the config has them. Either may be missing.
struct Record {
  const Json* shape = nullptr;
  const Json* dtype = nullptr;
  bool supplied = false;  // by `--input`, so that it holds at any size
};

// Of those outputs of a call that are used, by position.
using Records = std::map<Dim, Record>;

// A list of sizes, as opposed to a list of shapes or none.
inline bool is_shape(const Json& value) {
  const Json& sizes = untupled(value);
  return sizes.is_array() &&
         std::ranges::all_of(sizes, [](const Json& s) { return s.is_null() || s.is_number_integer(); });
}

inline Record record_of(const Json& shape, const Json* dtype = nullptr) {
  return is_shape(shape) ? Record{&shape, dtype} : Record{};
}

// Lists an output as used, and keeps the first record of it that has a shape.
inline void add_record(Records& records, Dim output, const Record& record) {
  if (Record& kept = records[output]; kept.shape == nullptr) kept = record;
}

// Floats follow each layer's own policy, so their type is not fixed.
inline TensorSpec<> declared_spec(const Dims& sizes, const Json& dtype) {
  TensorSpec<> spec(shape_from(sizes), parse_element_type(policy_of(dtype)).value_or(ElementType::float32));
  spec.explicit_type = !is_float(spec.type);
  return spec;
}

// Whether the first axis of a node's result depends on data, so that an open one is not the batch.
inline bool selects_by_data(const Json& layer) {
  const std::string path = text_of(member(member(layer, "config"), "function"));
  const std::string name = class_of(layer) == "TFOpLambda" ? path.substr(path.rfind('.') + 1) : class_of(layer);
  return has_word("Nonzero Unique Where GetItem SlicingOpLambda Bincount where unique boolean_mask", name) ||
         name.find("non_max_suppression") != std::string::npos;
}

// A spec for each output. An open first axis is taken for the `batch`, unless that is negative. Any other open axis
// leaves the shape unknown, as does the lack of a `batch`, which means that the model is not counted at the sizes that
// it was saved with.
inline std::vector<std::optional<TensorSpec<>>> recorded_specs(const Records& records, std::optional<Dim> batch) {
  constexpr Dim most_outputs = 1 << 16;
  std::vector<std::optional<TensorSpec<>>> specs(
      static_cast<std::size_t>(records.empty() ? 1 : minimum(records.rbegin()->first, most_outputs - 1) + 1));
  for (const auto& [index, record] : records) {
    if (record.shape == nullptr || (!batch && !record.supplied) || index >= most_outputs) continue;
    Dims sizes = sizes_of(*record.shape);
    if (!sizes.empty() && sizes[0] < 0) sizes[0] = batch.value_or(-1);
    const Json& dtype = record.dtype == nullptr ? no_json() : *record.dtype;
    if (Shape<>(sizes).possible() && !policy_of(dtype).starts_with("complex"))
      specs[static_cast<std::size_t>(index)] = declared_spec(sizes, dtype);
  }
  return specs;
}

// What to ask for if a layer's result has no shape. Recorded sizes may not hold, so only their number is used.
inline MissingShape missing_shape(const std::string& path, const Records& records) {
  const auto first = records.find(0);
  if (first == records.end() || first->second.shape == nullptr) return {path};
  return {path, true, Dims(untupled(*first->second.shape).size(), -1)};
}

}  // namespace flopwise::detail::keras
