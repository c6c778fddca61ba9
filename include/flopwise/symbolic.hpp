// Closed formulas for a model's cost: `Expr`, `symbol`, `formula`, `evaluate`, `substitute`, `derivative` and
// `gradient`.
#pragma once

#include "flopwise/flopwise.hpp"
#include "flopwise/symbolic/formula.hpp"
#include "flopwise/symbolic/gradient.hpp"
#include "flopwise/symbolic/text.hpp"
