// flopwise: what a neural network costs, exactly. This header has the core, the ops and the models, and needs only
// the standard library.
#pragma once

// Some platforms define these as macros, which standard headers such as <memory> do not survive.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include "flopwise/core/version.hpp"
#include "flopwise/model/backward.hpp"
#include "flopwise/model/counting.hpp"
#include "flopwise/model/latent_attention.hpp"
#include "flopwise/model/memory_profile.hpp"
#include "flopwise/model/operators.hpp"
#include "flopwise/model/peak_memory.hpp"
#include "flopwise/model/recurrent_layers.hpp"
#include "flopwise/model/scan_layers.hpp"
#include "flopwise/model/sequential.hpp"
#include "flopwise/model/trace.hpp"
#include "flopwise/model/transformer_layers.hpp"
#include "flopwise/ops/builtin.hpp"

#pragma pop_macro("max")
#pragma pop_macro("min")
