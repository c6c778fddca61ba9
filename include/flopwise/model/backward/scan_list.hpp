#pragma once

#include "flopwise/model/backward/scans.hpp"
