// The cases of the property test, which are also the rows of docs/reference/ops.md.
//
// A case draws random uses of an op. For each, the test requires that the kernel executes what the cost rule predicts,
// and that the formulas written here give the same numbers.
#pragma once

#include <flopwise/flopwise.hpp>
#include <functional>
#include <initializer_list>
#include <random>
#include <string>
#include <utility>
#include <vector>

namespace op_cases {

using namespace flopwise;

/// Seeded random choices. Keep sizes tiny: each case runs dozens of times, also under sanitizers.
class Draw {
 public:
  explicit Draw(unsigned seed) : engine_(seed) {}

  /// From `low` to `high`, both included.
  Dim size(Dim low = 1, Dim high = 4) {
    return low + static_cast<Dim>(engine_() % static_cast<unsigned>(high - low + 1));
  }
  int number(int low, int high) { return static_cast<int>(size(low, high)); }
  bool flag() { return size(0, 1) == 1; }
  /// An axis of a tensor of that rank, counted from either end.
  int axis(int rank) { return number(-rank, rank - 1); }
  Layout layout() { return flag() ? Layout::channels_first : Layout::channels_last; }

  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[size(0, static_cast<Dim>(choices.size()) - 1)];
  }

  /// A shape whose rank is in that range. Now and then an axis is empty.
  Shape<> shape(int least_rank, int most_rank) {
    return Shape<>::generate(number(least_rank, most_rank), [&](int) { return size(0, 24) == 0 ? 0 : size(); });
  }

 private:
  std::mt19937 engine_;
};

/// One use of an op. One that the shape rule refuses is drawn again.
struct Sample {
  AnyOp op;
  std::vector<TensorSpec<>> inputs;
  /// The values of the names in the formulas. `x` and `y`, the elements of the first input and output, are given.
  std::vector<std::pair<std::string, Dim>> symbols{};
};

/// Formulas are made of whole numbers, names, `+`, `-`, exact `/`, brackets, and spaces for products: "(3 + bias) y".
/// One that is left out is zero.
struct Row {
  std::string op;
  std::string macs{};
  std::string adds{};
  std::string multiplies{};
  std::string divides{};
  std::string compares{};
  std::string transcendentals{};
  std::string where{};  ///< What the names mean, in Markdown.
};

struct Case {
  std::string section;
  Row row;
  std::function<Sample(Draw&)> draw;
};

struct Cases {
  std::vector<Case> list;
  std::string section;  ///< The heading of the rows that are added next.

  void add(Row row, std::function<Sample(Draw&)> draw) { list.push_back({section, std::move(row), std::move(draw)}); }
};

}  // namespace op_cases
