#include "flopwise/report/compare_inl.hpp"
#include "flopwise/report/diff_inl.hpp"
#include "flopwise/report/latency_report_inl.hpp"
#include "flopwise/report/report_inl.hpp"
#include "flopwise/report/step_plot.hpp"
#include "flopwise/report/step_plot_inl.hpp"
#include "flopwise/report/sweep_plot.hpp"
#include "flopwise/report/sweep_plot_inl.hpp"
#include "flopwise/report/sweep_report_inl.hpp"
#include "flopwise/training/step_inl.hpp"

namespace flopwise {

template ConventionCount count_as<>(Convention, const Graph&);
template BackwardPass backward_pass<>(const Graph&, const BackwardOptions&);

namespace detail {

template bool run_rule_of<>(const Node&, BackwardStep&);
template TrainingStep plan_step<>(const Graph&, const TrainingOptions&, RuleRunner);
template std::shared_ptr<const ReportBody> report_on<>(std::shared_ptr<const Graph>, const ReportOptions&, ReportRules);
template void write_page<>(std::ostream&, const Graph&, const ReportOptions&, ReportRules, const PageExtras&);
template Comparison diff_of<>(const Graph&, const Graph&, const ReportOptions&, ReportRules);
template Comparison conventions_of<>(const Graph&, const ReportOptions&, ReportRules);
template void write_latency<>(std::ostream&, LatencyFormat, const Graph&, const Latency&, const LatencyReportOptions&);
template std::vector<std::string> sweep_notes<>(const Sweep&);
template void write_sweep_table<>(std::ostream&, const Sweep&);
template void write_sweep_markdown<>(std::ostream&, const Sweep&);
template void write_sweep_csv<>(std::ostream&, const Sweep&);
template void write_sweep_json<>(std::ostream&, const Sweep&);
template void plot::draw_sweep<>(std::ostream&, const Sweep&);
template void plot::draw_step<>(std::ostream&, const TrainingStep&);

}  // namespace detail

}  // namespace flopwise
