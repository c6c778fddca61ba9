// How a front end describes its stored tensors, so that weight_roles.hpp can tell what they are.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/import/lower/data_flow.hpp"
#include "flopwise/import/lower/layout_steps.hpp"

namespace flopwise::detail::steps {

/// Leaves the role of a stored tensor to its readers; the one that it was stored with only steers folding. It is
/// `among_weights` unless the format keeps literals in the same way, as in a Constant node.
inline void decide_by_flow(const Value& stored, bool among_weights = true) {
  if (is_tensor(stored) && stored.facts().stored)
    stored.lowering().weight_facts().undecided.push_back({stored.facts().stored, among_weights});
}

/// Says that a stored tensor, or the one that it is a view of, is padding but for so many elements.
inline void count_only(const Value& tensor, Dim elements) {
  if (elements < tensor.elements() && tensor.lowering().trial() == nullptr)
    tensor.lowering().weight_facts().padded.push_back({tensor, elements});
}

/// Says that a stored tensor takes so many `bytes`, in a `format` such as a sparse one.
inline void stored_in(const Value& stored, const char* format, Dim bytes) {
  stored.lowering().weight_facts().packed.push_back({stored.facts().stored, {format, bytes, stored.elements()}});
}

/// What the file holds for a stored tensor or a view of one, with its name. Null for any other tensor.
inline std::pair<SharedRef<TensorData>, std::string> stored_contents(const Value& x) {
  if (const auto& stored = x.facts().stored) return {stored->contents, stored->name};
  if (GraphWriter::entered(x) == no_id) return {};
  const Graph& graph = x.lowering().graph();
  const GraphTensor& tensor = graph.tensor(viewed_tensor(graph, GraphWriter::entered(x)));
  if (tensor.producer != no_id) return {};
  return {tensor.data, tensor.name};
}

/// Which half of a byte holds the earlier of two 4-bit values.
enum class NibbleOrder : bool { low_first, high_first };

/// Stored bytes as the 4-bit values that they hold, so with a last axis of twice the size. The values are one stored
/// tensor, in whatever shapes the bytes are read, and it is charged in their place.
inline Value unpack_nibbles(const Value& bytes, NibbleOrder order = NibbleOrder::low_first) {
  Lowering& lowering = bytes.lowering();
  if (bytes.type() != ElementType::uint8 || bytes.rank() == 0) fail_import("packed weights must be a list of uint8");
  Dims dims = bytes.dims();
  dims.back() = product(dims.back(), 2);
  const auto [contents, name] = stored_contents(bytes);
  if (!contents && lowering.trial() != nullptr) return lowering.stored({}, dims, ElementType::uint4, Role::constant);
  if (!contents) throw Uncountable("packed weights are supported only if the file stores them");

  if (!lowering.remembered(contents.get())) {
    const Folder unpack = [packed = contents, dims, order](const Arguments&) {
      Constant values = blank_constant(Constant::Kind::integer, dims);
      std::vector<double> codes(static_cast<std::size_t>(element_count(dims) / 2));
      if (!packed->read(codes)) throw Uncountable("the values of packed weights are absent");
      for (const double code : codes) {
        const Dim low = truncated(code) % 16, high = truncated(code) / 16;
        values.push(order == NibbleOrder::low_first ? low : high);
        values.push(order == NibbleOrder::low_first ? high : low);
      }
      return values;
    };
    const Value values = lowering.stored(name, dims, ElementType::uint4, Role::parameter, unpack, false);
    decide_by_flow(values);
    lowering.weight_facts().unpacked.push_back(contents.get());
    lowering.remembered(contents.get()) = values;
  }
  return viewed(lowering.remembered(contents.get()), dims);
}

}  // namespace flopwise::detail::steps
