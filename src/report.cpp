#include "flopwise/report/compare_inl.hpp"
#include "flopwise/report/diff_inl.hpp"
#include "flopwise/report/latency_report_inl.hpp"
#include "flopwise/report/report_inl.hpp"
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

}  // namespace detail

}  // namespace flopwise
