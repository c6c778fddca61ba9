// Reports on a graph: as a table, JSON, CSV, Markdown, DOT or HTML. Standard library only.
#pragma once

#include "flopwise/flopwise.hpp"
#include "flopwise/report/compare.hpp"
#include "flopwise/report/diff.hpp"
#include "flopwise/report/latency_report.hpp"
#include "flopwise/report/report.hpp"
#include "flopwise/report/step_plot.hpp"
#include "flopwise/report/sweep_plot.hpp"
#include "flopwise/report/sweep_report.hpp"
#include "flopwise/training.hpp"
