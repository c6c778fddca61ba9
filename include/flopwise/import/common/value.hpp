#pragma once
#include "flopwise/import/lower/value.hpp"
