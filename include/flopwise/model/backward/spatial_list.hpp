#pragma once

#include "flopwise/model/backward/sampling.hpp"
