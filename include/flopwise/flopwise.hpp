// flopwise: what a neural network costs, exactly. This header has the core, the ops and the models, and needs only
// the standard library.
#pragma once

#include "flopwise/core/version.hpp"
#include "flopwise/model/counting.hpp"
#include "flopwise/model/memory_profile.hpp"
#include "flopwise/model/operators.hpp"
#include "flopwise/model/peak_memory.hpp"
#include "flopwise/model/sequential.hpp"
#include "flopwise/model/trace.hpp"
#include "flopwise/ops/builtin.hpp"
