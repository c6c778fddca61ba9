// A kernel of a captured program that is none of the library's ops, but whose arithmetic is known.
#pragma once

#include <vector>

#include "flopwise/core/op.hpp"
#include "flopwise/core/small_vector.hpp"

namespace flopwise::detail {

/// The gradient of an op, with the work that the op's backward rule gave, or a user's op, with the work that they
/// stated. It has no rule of its own, so nothing can run or export it.
struct GivenWork {
  static constexpr Arity arity{0, any_number};

  const char* label = "";  ///< A string literal.
  Work<Count> work{};
  Count dense_macs{};  ///< With the pairs that attention masks, as other tools count them.
  std::vector<TensorSpec<>> results{};

  GivenWork& operator+=(const GivenWork& more) {
    const Work<Count>& other = more.work;
    work = {work.macs + other.macs,       work.adds + other.adds,         work.multiplies + other.multiplies,
            work.divides + other.divides, work.compares + other.compares, work.transcendentals + other.transcendentals};
    dense_macs += more.dense_macs;
    return *this;
  }

  [[nodiscard]] const char* name() const { return label; }
  [[nodiscard]] std::size_t output_count() const { return results.size(); }

  [[nodiscard]] SmallVector<TensorSpec<>> shape(Checker<Dim>& /*check*/, Specs<Dim> /*in*/) const {
    SmallVector<TensorSpec<>> out;
    for (const TensorSpec<>& spec : results) out.push_back(spec);
    return out;
  }

  template <class N>
  void cost(Work<N>& own, Specs<Dim> /*in*/, Specs<Dim> /*out*/) const {
    const auto as = [](Count count) { return N(count.to_int64()); };
    own = {as(work.macs),    as(work.adds),     as(work.multiplies),
           as(work.divides), as(work.compares), as(work.transcendentals)};
  }
};

}  // namespace flopwise::detail
