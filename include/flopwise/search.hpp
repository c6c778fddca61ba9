// For architecture search: measures, budgets, remembered blocks, the largest knob that fits, and Pareto fronts.
#pragma once

#include "flopwise/flopwise.hpp"
#include "flopwise/search/block_memo.hpp"
#include "flopwise/search/block_times.hpp"
#include "flopwise/search/budget.hpp"
#include "flopwise/search/energy.hpp"
#include "flopwise/search/pareto.hpp"
#include "flopwise/search/precision.hpp"
#include "flopwise/search/pruned.hpp"
