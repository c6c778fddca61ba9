// The cases of the ops that only model files use.
#pragma once

#include "cases.hpp"

namespace op_cases {

inline void add_imported_cases(Cases& cases) {
  cases.section = "Ops that model files need";
  cases.add({.op = "CumProd", .multiplies = "x"}, [](Draw& d) {
    const Shape<> x = d.shape(1, 3);
    return Sample{CumProd{d.axis(x.rank()), d.flag(), d.flag()}, {x}};
  });
  cases.add({.op = "NonZero", .compares = "x"}, [](Draw& d) { return Sample{NonZero{d.size(0, 3)}, {d.shape(0, 3)}}; });
  cases.add({.op = "RandomFill"}, [](Draw& d) {
    return Sample{RandomFill(d.shape(0, 3), ElementType::float32, d.flag()), {}};
  });
}

}  // namespace op_cases
