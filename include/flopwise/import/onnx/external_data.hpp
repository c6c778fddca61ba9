// Finds the files beside an ONNX model that hold its tensors, without importing it.
#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/import/io/proto.hpp"

namespace flopwise::detail::onnx {

/// The messages of onnx.proto that lie between a model and a tensor's `external_data`.
enum class Holder : std::uint8_t { model, training, function, graph, node, attribute, sparse_tensor, tensor, entry };

struct HeldField {
  Holder outer;
  std::uint32_t field;
  Holder inner;
};

inline constexpr std::array<HeldField, 20> fields_towards_tensors{{
    {Holder::model, 7, Holder::graph},
    {Holder::model, 20, Holder::training},
    {Holder::model, 25, Holder::function},
    {Holder::training, 1, Holder::graph},
    {Holder::training, 2, Holder::graph},
    {Holder::function, 7, Holder::node},
    {Holder::function, 11, Holder::attribute},
    {Holder::graph, 1, Holder::node},
    {Holder::graph, 5, Holder::tensor},
    {Holder::graph, 15, Holder::sparse_tensor},
    {Holder::node, 5, Holder::attribute},
    {Holder::attribute, 5, Holder::tensor},
    {Holder::attribute, 6, Holder::graph},
    {Holder::attribute, 10, Holder::tensor},
    {Holder::attribute, 11, Holder::graph},
    {Holder::attribute, 22, Holder::sparse_tensor},
    {Holder::attribute, 23, Holder::sparse_tensor},
    {Holder::sparse_tensor, 1, Holder::tensor},
    {Holder::sparse_tensor, 2, Holder::tensor},
    {Holder::tensor, 13, Holder::entry},
}};

/// The `location` of every tensor with external data, whether counting needs it or not. Each is a view of `model`, and
/// relative to the model's folder. Throws `Error` if the file is damaged.
inline std::set<std::string_view> external_data_locations(std::string_view model) {
  return reading_protobuf("ONNX file", [&] {
    std::set<std::string_view> locations;
    std::vector<std::pair<Holder, std::string_view>> pending{{Holder::model, model}};
    while (!pending.empty()) {
      const auto [holder, message] = pending.back();
      pending.pop_back();
      std::string_view key, value;
      for (ProtoReader in(message); in.next();) {
        if (!in.holds_bytes()) {
          in.skip();
          continue;
        }
        const std::uint32_t field = in.field();
        const std::string_view bytes = in.bytes();
        if (holder == Holder::entry && field <= 2) (field == 1 ? key : value) = bytes;
        for (const HeldField& held : fields_towards_tensors)
          if (held.outer == holder && held.field == field) pending.emplace_back(held.inner, bytes);
      }
      if (key == "location") locations.insert(value);
    }
    return locations;
  });
}

}  // namespace flopwise::detail::onnx
