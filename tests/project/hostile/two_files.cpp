// A model that two files count is one function, with one copy of its local statics, as the language requires.
// It would be two if the type of a handle were local to its file, which tempts because Clang inlines more then.
#include "two_files.hpp"

int main() {
  using namespace flopwise;
  const Shape<> ten_features{1, 10};
  const bool costs_agree = cost(Widening{}, ten_features).macs == 10 * 1 && macs_in_other_file() == 10 * 2;
  const bool peaks_agree =
      peak_memory(Widening{}, ten_features) == 4 * (10 + 1) && peak_in_other_file() == 4 * (10 + 2);
  return (costs_agree ? 0 : 1) + (peaks_agree ? 0 : 2);
}
