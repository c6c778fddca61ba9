// flopwise [count] MODEL
#include <array>

#include "flopwise/report/report.hpp"
#include "model_flags.hpp"
#include "report_flags.hpp"

namespace flopwise::cli {
namespace {

// A flag that caps one of the totals.
struct BudgetFlag {
  const char* flag;
  const char* key;
  const char* unit;  // which the amount may end in
  const char* noun;
  std::string given{};
  std::optional<Count> limit{};
};

class CountCommand : public Command {
 public:
  void add_flags(CLI::App& app) override {
    model_.add_to(app);
    report_.add_to(app, {detail::format_names.begin(), detail::format_names.end()});
    app.add_option("--statistics", statistics_, "Print only name=value lines, such as flops,weight_parameters")
        ->type_name("NAMES")
        ->group("Report")
        ->excludes("--format");
    for (BudgetFlag& budget : budgets_)
      app.add_option(budget.flag, budget.given, std::string("The most ") + budget.noun)
          ->type_name("N")
          ->group("Budgets, such as 600M or 256KiB; over one, the exit status is 4");
  }

  Exit run() override {
    const ReportOptions options = report_.options();
    for (BudgetFlag& budget : budgets_)
      if (!budget.given.empty()) budget.limit = parse_amount(budget.given, budget.unit, budget.flag);
    const Graph graph = model_.load();
    const Report result = report(graph, options);
    const Statistics totals = result.totals();

    const std::string lines = statistics_.empty() ? "" : statistic_lines(totals);
    report_.output().write([&](std::ostream& out) { lines.empty() ? out << result : out << lines; });
    if (!lines.empty() || options.format == Format::csv)
      for (const std::string& note : result.notes()) complain("note: " + note);

    // A filter may leave the uncounted nodes out of the sums, but not out of the peak.
    const bool complete = result.complete() && (!budgets_.back().limit || graph.total().complete);
    if (!complete)
      complain(graph.name() + " is incomplete: some nodes could not be counted, so totals are lower bounds");
    if (!within_budgets(totals)) return Exit::over_budget;
    return complete ? Exit::complete : Exit::incomplete;
  }

 private:
  [[nodiscard]] std::string statistic_lines(Statistics totals) const {
    totals.add("weight_parameters", *totals.find("params"));
    std::vector<std::string> known;
    for (const auto& entry : totals) known.push_back(entry.name);
    std::string lines;
    for (const std::string& name : split_list(statistics_)) {
      const std::optional<Count> value = totals.find(name);
      if (!value)
        throw UsageError("--statistics: \"" + name + "\" is not one of " + joined(known) + suggestion(name, known));
      lines += detail::printable(name) + '=' + to_string(*value) + '\n';
    }
    return lines;
  }

  [[nodiscard]] bool within_budgets(const Statistics& totals) const {
    bool within = true;
    for (const BudgetFlag& budget : budgets_) {
      const Count total = *totals.find(budget.key);
      if (!budget.limit || total <= *budget.limit) continue;
      complain("over budget: " + detail::with_commas(total) + ' ' + budget.noun + " are " +
               detail::with_commas(total - *budget.limit) + " more than " + budget.flag + ' ' + budget.given);
      within = false;
    }
    return within;
  }

  ModelFlags model_;
  ReportFlags report_;
  std::string statistics_;
  std::array<BudgetFlag, 4> budgets_{{{"--max-flops", "flops", "FLOP", "FLOPs"},
                                      {"--max-macs", "macs", "MAC", "MACs"},
                                      {"--max-params", "params", "param", "params"},
                                      {"--max-memory", "peak_activation_bytes", "B", "bytes of peak activations"}}};
};

Registered<CountCommand> count_command("count", "Report a model's FLOPs, MACs, parameters and memory (the default)");

}  // namespace
}  // namespace flopwise::cli
