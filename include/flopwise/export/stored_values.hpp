// The values of a graph's stored tensors: its own where they can be read, and else seeded ones.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "flopwise/export/seeding.hpp"

namespace flopwise::detail::onnx_export {

class StoredValues {
 public:
  StoredValues(const Graph& graph, std::uint64_t seed) : graph_(graph), seeding_(graph), seed_(seed) {}

  /// Nothing if the graph has none, or if they are in a file that is absent.
  [[nodiscard]] std::optional<std::vector<double>> own(TensorId id) const {
    const GraphTensor& tensor = graph_.tensor(id);
    if (!tensor.data) return std::nullopt;
    std::vector<double> values(static_cast<std::size_t>(tensor.spec.elements()));
    if (!tensor.data->read(values)) return std::nullopt;
    return values;
  }

  [[nodiscard]] SeededValues::Source seeded(TensorId id) const { return {seeding_.distribution(id), seed_, id}; }

  /// The type in the file. A weight may be declared as integers only to count its bytes, and then holds real numbers.
  [[nodiscard]] ElementType type(TensorId id) const {
    const ElementType declared = storable(graph_.tensor(id).spec.type);
    if (declared == real_type) return declared;
    const auto values = own(id);
    if (!values)
      return seeding_.is_whole(id) && holds(declared, seeding_.distribution(id).high - 1) ? declared : real_type;
    return std::ranges::all_of(*values, [&](double value) { return holds(declared, value); }) ? declared : real_type;
  }

  /// Passes the values on in pieces, as `raw_data` of that type. False if they are seeded ones, which are never held
  /// whole.
  bool stream(TensorId id, ElementType as, const std::function<void(const std::string&)>& take) const {
    constexpr std::size_t piece = 1 << 16;
    const auto count = static_cast<std::size_t>(graph_.tensor(id).spec.elements());
    const auto values = own(id);
    const SeededValues seeds(seeded(id));
    std::vector<double> drawn;
    for (std::size_t first = 0; first < count; first += piece) {
      drawn.resize(std::min(piece, count - first));
      if (!values) seeds.draw(first, drawn);
      take(raw_data(values ? std::span(*values).subspan(first, drawn.size()) : std::span<const double>(drawn), as));
    }
    return values.has_value();
  }

 private:
  static bool holds(ElementType type, double value) {
    const bool is_signed = name_of(type).starts_with("int");
    const double limit = std::ldexp(1.0, type == ElementType::boolean ? 1 : bit_size(type) - (is_signed ? 1 : 0));
    return value == std::floor(value) && value >= (is_signed ? -limit : 0) && (value < limit || bit_size(type) == 64);
  }

  const Graph& graph_;
  Seeding seeding_;
  std::uint64_t seed_;
};

/// A tensor's own values if they can be read, and else seeded ones.
class OwnOrSeeded final : public TensorData {
 public:
  struct Source {
    SharedRef<TensorData> own{};
    SeededValues::Source seeded{};
  };

  explicit OwnOrSeeded(const Source& source) : own_(source.own), seeded_(source.seeded) {}

  [[nodiscard]] bool read(std::span<double> values) const override {
    return (own_ && own_->read(values)) || seeded_.read(values);
  }

 private:
  SharedRef<TensorData> own_;
  SeededValues seeded_;
};

}  // namespace flopwise::detail::onnx_export
