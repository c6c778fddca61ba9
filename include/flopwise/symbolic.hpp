// Closed formulas for a model's cost: `Expr`, `symbol`, `formula`, `evaluate`, `substitute` and `derivative`.
#pragma once

#include "flopwise/flopwise.hpp"
#include "flopwise/symbolic/formula.hpp"
#include "flopwise/symbolic/text.hpp"
