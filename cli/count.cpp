// flopwise [count] MODEL
#include <algorithm>
#include <array>
#include <filesystem>

#include "fit_search.hpp"
#include "flopwise/import/io/format.hpp"
#include "flopwise/import/io/mapped_file.hpp"
#include "flopwise/report/figures.hpp"
#include "flopwise/report/latency_report.hpp"
#include "flopwise/report/notes.hpp"
#include "flopwise/report/report.hpp"
#include "flopwise/report/sweep_plot.hpp"
#include "flopwise/report/sweep_report.hpp"
#include "model_flags.hpp"
#include "model_page.hpp"
#include "report_flags.hpp"
#include "sheet_flags.hpp"

namespace flopwise::cli {
namespace {

// A flag that caps one of the totals.
struct BudgetFlag {
  const char* flag;
  const char* key;
  const char* unit;  // which the amount may end in
  const char* noun;
  const char* help;
  std::string given{};
  std::optional<Count> limit{};

  [[nodiscard]] bool is_in_bytes() const { return std::string_view(unit) == "B"; }

  void read() {
    if (!given.empty()) limit = is_in_bytes() ? parse_bytes(given, flag) : parse_amount(given, unit, flag);
  }

  [[nodiscard]] bool is_missed_by(const Statistics& totals) const { return limit && *totals.find(key) > *limit; }

  // By how much these totals miss the limit.
  [[nodiscard]] std::string excess_of(const Statistics& totals) const {
    const Count total = *totals.find(key);
    return detail::with_commas(total) + ' ' + noun + " are " + detail::with_commas(total - *limit) + " more than " +
           flag + ' ' + given;
  }

  // Whether every point is within the limit. If not, it says so of the first that is over.
  [[nodiscard]] bool admits(const Sweep& result) const {
    const auto is_over = [&](const SweepPoint& point) { return is_missed_by(point.totals); };
    const auto first = std::ranges::find_if(result.points, is_over);
    if (first == result.points.end()) return true;
    const std::string where = result.axes.empty()
                                  ? ""
                                  : " at " + detail::with_commas(std::ranges::count_if(result.points, is_over)) +
                                        " of " + detail::counted_noun(result.points.size(), "point") + ", first at " +
                                        result.label(*first);
    complain("over budget" + where + ": " + excess_of(first->totals));
    return false;
  }
};

void require_sweep_format(const std::string& format) {
  if (format == "dot" || format == "html")
    throw UsageError("a sweep is written as table, json, csv, markdown or svg, and not as " + format);
}

void write_sweep(std::ostream& out, const Sweep& result, const std::string& format) {
  require_sweep_format(format);
  if (format == "json") return write_json(out, result);
  if (format == "csv") return write_csv(out, result);
  if (format == "svg") return write_svg(out, result);
  format == "markdown" ? write_markdown(out, result) : write_table(out, result);
}

class CountCommand : public Command {
 public:
  void add_flags(CLI::App& app) override {
    app.footer(R"(
A list of sizes in --batch or --dim makes a sweep, which has a row of totals for each size. It takes no --view, --depth,
--min-flops or --sort.

A budget caps one of the totals, after the convention and the filters. Over it the report is still written, standard
error says by how much, and the exit status is 4.

  flopwise llama3_8b --dim cached=4096 --type bfloat16
  flopwise config.json --train adamw --lora 16
  flopwise bert_base --batch 1,8,64 --dim T=128,256,512 -o sweep.svg)");
    model_.add_to(app);
    report_.add_to(app, {detail::format_names.begin(), detail::format_names.end()});
    app.add_option("--statistics", statistics_,
                   "Print only a name=value line for each of these totals, such as flops,macs. The names are the JSON "
                   "keys of the totals and of the ops' statistics, and weight_parameters stands for params.")
        ->type_name("NAMES")
        ->group("Report")
        ->excludes("--format");
    add_device_flag(app, device_, "Add the predicted time on this device to a table, Markdown or HTML.")
        ->group("Report")
        ->excludes("--statistics", "--scope", "--exclude", "--per-sample");
    for (BudgetFlag& budget : budgets_)
      app.add_option(budget.flag, budget.given, budget.help)
          ->type_name(budget.is_in_bytes() ? "BYTES" : "N")
          ->group("Budgets");
  }

  Exit run() override {
    if (format_of_ending(report_.output().path()) == "tflite")
      throw UsageError("a report is no .tflite file; to write a plan into a copy, run: flopwise export MODEL -o " +
                       report_.output().path());
    const ReportOptions options = report_.options();
    if (model_.model.empty() && options.train && !options.train->checkpoint.value_or("").empty())
      throw UsageError("give a MODEL before --checkpoint, which takes the word after it for a pattern");
    for (BudgetFlag& budget : budgets_) budget.read();
    if (arena_cap().limit && !options.arena)
      throw UsageError("--max-arena needs the planner that the board will follow: --arena tflite-micro, or best");
    std::vector<SweepAxis> axes = model_.sweep_axes();
    if (!device_.empty() && !axes.empty()) throw UsageError("--device takes one size at a time, and not a sweep");
    if (!device_.empty() && !detail::has_word("table markdown html", report_.output().format()))
      throw UsageError("--device adds the time to a table, Markdown or HTML; \"flopwise predict\" has other formats");
    if (!device_.empty() && options.backward && !options.train)
      throw UsageError("--device has no time for --backward alone; --train gives that of a whole step");
    return axes.empty() ? count_once(options) : count_sweep(std::move(axes), options);
  }

 private:
  [[nodiscard]] Exit count_once(ReportOptions options) const {
    if (options.format == Format::svg && !options.train && !options.arena)
      throw UsageError(
          "svg plots a sweep, a training step or an arena, so give a list such as --batch 1,8,64, or --train or "
          "--arena; --format dot draws the graph");
    const std::optional<Device> device = device_.empty() ? std::nullopt : std::optional(device_from_flag(device_));
    const auto graph = std::make_shared<Graph>(model_.load());
    if (graph->arena_needs() && (options.arena || weights_cap().limit)) note_size_in_flash(*graph);
    const auto time = device ? prediction_on(*device, graph, options) : nullptr;
    if (const auto& memory = total_memory_cap().limit; memory && graph->total().complete)
      options.fit = seek_fit(model_, *graph, options, *memory);
    Report result = report(*graph, options);
    const Statistics totals = result.totals();
    // A table ends up beside standard error, which has this note already. A document should carry its own.
    const bool is_document = statistics_.empty() && options.format != Format::table && options.format != Format::csv;
    if (const auto note = note_on_total_memory(*totals.find("memory_bytes")); note && is_document) {
      graph->add_note(*note);
      result = report(*graph, options);
    }
    if (Outcome* outcome = Invocation::current().outcome()) {
      outcome->totals = totals;
      outcome->notes = result.notes();
    }

    const std::string lines = statistics_.empty() ? "" : joined(named_totals(totals), "\n") + '\n';
    ModelPage page(model_.model, graph, time);
    for (const BudgetFlag& budget : budgets_)
      if (budget.is_missed_by(totals)) page.add_excess(budget.excess_of(totals));
    report_.output().deliver([graph, options, result, lines, page, time](std::ostream& out, const Appearance& as) {
      const ReportOptions shown = appearing_as(as, options);
      const bool as_given = as.format.empty() && as.view.empty();
      if (as_given && !lines.empty()) return static_cast<void>(out << lines);
      if (shown.format == Format::html) return page.write(out, shown);
      out << (as_given ? result : report(*graph, shown));
      if (time) append_time(out, *time, shown.format);
    });
    if (!lines.empty() || options.format == Format::csv) print_notes(result.notes());
    return verdict({.model = graph->name(), .points = {detail::sweep_point({}, *graph, result)}});
  }

  [[nodiscard]] Exit count_sweep(std::vector<SweepAxis> axes, const ReportOptions& options) const {
    const std::string format = report_.output().format();
    require_sweep_format(format);
    if (report_.shapes_rows())
      throw UsageError(
          "a sweep has a row of totals for each size, so it takes no --view, --depth, --min-flops or --sort");
    const auto graph_at = [&](const std::vector<Dim>& sizes) { return model_.at(sizes).load(); };
    const Sweep result = sweep(std::move(axes), graph_at, options);

    std::string lines;
    if (!statistics_.empty())
      for (const SweepPoint& point : result.points)
        lines += detail::printable(result.label(point)) + ' ' + joined(named_totals(point.totals), " ") + '\n';
    report_.output().deliver([result, format, lines](std::ostream& out, const Appearance& as) {
      if (as.format.empty() && !lines.empty()) return static_cast<void>(out << lines);
      write_sweep(out, result, as.format.empty() ? format : as.format);
    });
    if (!lines.empty() || format == "csv") print_notes(notes_of(result));
    return verdict(result);
  }

  [[nodiscard]] std::shared_ptr<const Prediction> prediction_on(const Device& device,
                                                                std::shared_ptr<const Graph> graph,
                                                                const ReportOptions& options) const {
    const RunSettings settings{.train = options.train, .keep_scores = options.train && options.train->keep_scores};
    const LatencyReportOptions shown{.view = options.view == View::arena ? View::op : options.view,
                                     .depth = options.depth};
    return std::make_shared<const Prediction>(predict_model(model_, device, settings, shown, std::move(graph)));
  }

  // A board holds the whole file, which may be far larger than its weights. Source text with an array says nothing.
  void note_size_in_flash(Graph& graph) const {
    if (std::error_code ignored; !std::filesystem::is_regular_file(model_.model, ignored)) return;
    const detail::MappedFile file(model_.model);
    if (detail::is_tflite(file.bytes()))
      graph.add_note("Flash must hold the whole file, which has " + detail::counted_noun(file.bytes().size(), "byte") +
                     '.');
  }

  static void append_time(std::ostream& out, const Prediction& time, Format format) {
    const LatencyReport times(*time.timed, time.latency, time.options);
    if (format == Format::table) times.write_table(out << '\n');
    if (format == Format::markdown) times.write_markdown(out << '\n');
  }

  static void print_notes(const std::vector<std::string>& notes) {
    for (const std::string& note : detail::readable_notes(notes)) complain("note: " + note);
  }

  // The exit status of the worst point. A single count is a sweep without axes.
  [[nodiscard]] Exit verdict(const Sweep& result) const {
    // A filter may leave the uncounted nodes out of the sums, but not out of the peak.
    const bool caps_memory = activation_cap().limit || total_memory_cap().limit || arena_cap().limit;
    const bool complete =
        result.complete() && (!caps_memory || std::ranges::all_of(result.points, &SweepPoint::peak_complete));
    const bool only_arena = report_.options().arena && std::ranges::all_of(result.points, &SweepPoint::peak_complete);
    if (!complete)
      complain(result.model + " is incomplete: some nodes could not be " +
               (only_arena ? "counted or planned" : "counted") + ", so totals are " +
               detail::totals_with_gaps(result.worst_case()));
    const bool undecided = arena_cap().limit && std::ranges::any_of(result.points, &SweepPoint::arena_too_small);
    if (undecided) complain(result.model + " stores shapes that are too small, so it may not run within --max-arena");
    bool within = true;
    for (const BudgetFlag& budget : budgets_) within = budget.admits(result) && within;
    Count most;
    for (const SweepPoint& point : result.points) most = std::max(most, *point.totals.find("memory_bytes"));
    if (const auto note = note_on_total_memory(most); note && within) complain("note: " + *note);
    return !within ? Exit::over_budget : complete && !undecided ? Exit::complete : Exit::incomplete;
  }

  // --max-memory is easily taken for a cap on everything.
  [[nodiscard]] std::optional<std::string> note_on_total_memory(Count total) const {
    const BudgetFlag& cap = activation_cap();
    if (!cap.limit || total <= *cap.limit || total_memory_cap().limit || arena_cap().limit) return std::nullopt;
    return "The total memory is " + detail::readable_bytes(total) + ", above " + cap.flag + ' ' + cap.given +
           ", which caps only the activations of inference; --max-total-memory caps it all" +
           (report_.options().arena ? ", and --max-arena the arena." : ".");
  }

  [[nodiscard]] const BudgetFlag& activation_cap() const { return budgets_[3]; }
  [[nodiscard]] const BudgetFlag& total_memory_cap() const { return budgets_[4]; }
  [[nodiscard]] const BudgetFlag& arena_cap() const { return budgets_[5]; }
  [[nodiscard]] const BudgetFlag& weights_cap() const { return budgets_[6]; }

  // "name=value" for each name of --statistics.
  [[nodiscard]] std::vector<std::string> named_totals(Statistics totals) const {
    totals.add("weight_parameters", *totals.find("params"));
    std::vector<std::string> known;
    for (const auto& entry : totals) known.push_back(entry.name);
    std::vector<std::string> pairs;
    for (const std::string& name : split_list(statistics_)) {
      const std::optional<Count> value = totals.find(name);
      if (!value)
        throw UsageError("--statistics: \"" + name + "\" is not one of " + joined(known) + suggestion(name, known));
      pairs.push_back(detail::printable(name) + '=' + to_string(*value));
    }
    return pairs;
  }

  ModelFlags model_;
  ReportFlags report_;
  std::string statistics_;
  std::string device_;
  std::array<BudgetFlag, 7> budgets_{
      {{"--max-flops", "flops", "FLOP", "FLOPs", "The most FLOPs of the forward pass, such as 600M."},
       {"--max-macs", "macs", "MAC", "MACs", "The most MACs."},
       {"--max-params", "params", "param", "params", "The most parameters."},
       {"--max-memory", "peak_activation_bytes", "B", "bytes of peak activations",
        "The most bytes of peak activations, such as 256KiB. It leaves out the weights and the cache."},
       {"--max-total-memory", "memory_bytes", "B", "bytes of total memory",
        "The most bytes of weights, state and peak activations together. The report then gives the longest context and "
        "the largest batch that fit."},
       {"--max-arena", "arena_bytes", "B", "bytes of arena", "The most bytes of the arena. It needs --arena."},
       {"--max-weights", "weight_bytes", "B", "bytes of weights", "The most bytes of parameters and buffers."}}};
};

Registered<CountCommand> count_command("count", "Report a model's FLOPs, MACs, parameters and memory (the default)");

}  // namespace
}  // namespace flopwise::cli
