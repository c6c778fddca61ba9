#pragma once
// Devices, predicted time and utilisation. Standard library only; measuring is in eigen.hpp, device files in
// import.hpp.

#include "flopwise/latency/agreement.hpp"
#include "flopwise/latency/device.hpp"
#include "flopwise/latency/predict.hpp"
#include "flopwise/latency/timing_choice.hpp"
#include "flopwise/latency/timings_csv.hpp"
#include "flopwise/latency/utilisation.hpp"
