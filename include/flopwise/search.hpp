// For architecture search: budgets, the largest value of a knob that fits one, and Pareto fronts.
#pragma once

#include "flopwise/flopwise.hpp"
#include "flopwise/search/budget.hpp"
#include "flopwise/search/pareto.hpp"
