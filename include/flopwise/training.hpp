// A whole training step: its arithmetic, and its memory from moment to moment.
#pragma once

#include "flopwise/flopwise.hpp"
#include "flopwise/training/step.hpp"
