#pragma once
#include "flopwise/import/io/format.hpp"
