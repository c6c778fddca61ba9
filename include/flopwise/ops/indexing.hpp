// Reading and writing at positions that a tensor of integers gives. A negative index counts from the end.
#pragma once

#include <cstdint>
#include <optional>

#include "flopwise/ops/axes.hpp"
#include "flopwise/ops/functions.hpp"

namespace flopwise {

/// How an index tensor addresses the data.
enum class Indexing : std::uint8_t {
  slices,    ///< Each index picks a slice along `axis`, as ONNX's Gather does.
  elements,  ///< Each index picks one element along `axis`; the indices have the data's rank, as in GatherElements.
  tuples,    ///< The indices' last axis holds a position on the data's leading axes, as in GatherND.
};

/// Takes data and indices, and gives what they address. No arithmetic; only that much is read.
struct Gather {
  static constexpr const char* name = "Gather";
  static constexpr Arity arity{2};

  int axis = 0;
  Indexing indexing = Indexing::slices;
  int batch_axes = 0;  ///< Leading axes that data and indices share, for slices and tuples.

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    const Shape<D>& data = in[0].shape;
    const Shape<D>& indices = in[1].shape;
    if (!check.axis(axis, data.rank())) return {};
    if (indexing == Indexing::elements) {
      if (!check.rank(in[1], data.rank())) return {};
      for (int i = 0; i < data.rank(); ++i)
        if (i != axis_index(axis, data.rank()))
          check.at_least(data[i], indices[i], "the data has size {0} on an axis where the indices have {1}");
      return in[0].with(indices);
    }
    const bool tuples = indexing == Indexing::tuples;
    const int first = tuples ? batch_axes : axis_index(axis, data.rank());
    const int listed = indices.rank() - (tuples ? 1 : 0);
    if (!check.that(batch_axes >= 0 && batch_axes <= first && batch_axes <= listed && first < data.rank(),
                    "{0} batch axes do not suit these inputs", batch_axes))
      return {};
    const int addressed = tuples ? tuple_length(check, indices[-1], data.rank() - first) : 1;
    Shape<D> sizes;
    for (int i = 0; i < batch_axes; ++i) check.equal(data[i], indices[i], "the batch sizes {0} and {1} differ");
    for (int i = 0; i < first; ++i) sizes.push_back(data[i]);
    for (int i = batch_axes; i < listed; ++i) sizes.push_back(indices[i]);
    for (int i = first + addressed; i < data.rank(); ++i) sizes.push_back(data[i]);
    return in[0].with(sizes);
  }

  template <class N, class D>
  constexpr void cost(Work<N>& /*work*/, Specs<D> /*in*/, Specs<D> /*out*/) const {}

  template <class N, class D>
  constexpr void traffic(Traffic<N>& bytes, Specs<D> in, Specs<D> out) const {
    bytes.read(in[0], N(out[0].elements()));
    bytes.read(in[1]);
  }

 private:
  // It decides the output's rank, so it cannot be symbolic: comparing a symbol is an error.
  template <class D>
  static constexpr int tuple_length(Checker<D>& check, const D& length, int most) {
    check.at_least(D(most), length, "{0} axes can be indexed, but the index tuples have {1} entries");
    for (int count = 0; count < most; ++count)
      if (length == D(count)) return count;
    return most;
  }
};

/// Takes data, indices and updates, and gives the data with the updates written where `Gather` would read.
struct Scatter {
  static constexpr const char* name = "Scatter";
  static constexpr Arity arity{3};

  int axis = 0;
  Indexing indexing = Indexing::elements;
  std::optional<Binary> combine{};  ///< Joins the old value with the update; without it the update replaces it.

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    const Shape<D> addressed = Gather{axis, indexing}.shape(check, in.first(2)).shape;
    if (!check.ok() || !check.rank(in[2], addressed.rank())) return {};
    for (int i = 0; i < addressed.rank(); ++i)
      check.equal(in[2].shape[i], addressed[i], "the updates have size {0} where the indices address {1}");
    return in[0];
  }

  template <class N, class D>
  constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> /*out*/) const {
    if (combine) detail::facts(*combine).charge(work, N(in[2].elements()));
  }
};

/// Turns indices into vectors of `depth` elements on a new axis, `on` at the index and `off` elsewhere.
struct OneHot {
  static constexpr const char* name = "OneHot";

  Size<Dim> depth = 1;
  int axis = -1;
  double on = 1;
  double off = 0;

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    const Shape<D>& x = in[0].shape;
    if (!check.axis(axis, x.rank() + 1)) return {};
    const int at = axis_index(axis, x.rank() + 1);
    return Shape<D>::generate(x.rank() + 1, [&](int i) { return i < at ? x[i] : i == at ? D(depth) : x[i - 1]; });
  }

  template <class N, class D>
  constexpr void cost(Work<N>& /*work*/, Specs<D> /*in*/, Specs<D> /*out*/) const {}
};

}  // namespace flopwise
