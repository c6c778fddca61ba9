#pragma once
#include <flopwise/flopwise.hpp>

/// A model that is one unit wider at each run. A program has one `runs` for each type of handle, in whichever file.
struct Widening {
  auto operator()(auto x) const {
    static flopwise::Dim runs = 0;
    return x | flopwise::Linear(++runs);
  }
};

flopwise::Count macs_in_other_file();
flopwise::Count peak_in_other_file();
