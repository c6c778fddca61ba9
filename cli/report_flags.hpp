// The flags that shape a report, which count, diff and compare share.
#pragma once

#include <string>
#include <vector>

#include "arena_flags.hpp"
#include "arguments.hpp"
#include "command.hpp"
#include "flopwise/report/comparison.hpp"
#include "flopwise/report/options.hpp"
#include "output_flags.hpp"
#include "training_flags.hpp"

namespace flopwise::cli {

/// The options with the format and the view of an `Appearance`, where it has them.
inline ReportOptions appearing_as(const Appearance& as, ReportOptions options) {
  if (!as.format.empty()) options.format = named<Format>(detail::format_names, as.format, "format");
  if (!as.view.empty()) options.view = view_named(as.view);
  if (options.view == View::arena && !options.arena) options.arena.emplace();
  return options;
}

/// The flags as they were typed. An empty text is a flag that was not given.
class ReportFlags {
 public:
  /// Declares the filters, `--per-sample`, `-o`, and `--format` with these choices.
  void add_basics_to(CLI::App& app, std::vector<std::string> formats) {
    CLI::Option* scope = app.add_option("--scope", options_.scope,
                                        "Count only the nodes whose name or scope matches. The totals follow it, but "
                                        "the peak and the total memory do not. It is an error if no node is left.");
    CLI::Option* exclude = app.add_option("--exclude", excluded_,
                                          "Leave out the nodes whose name, scope or op matches. It changes the totals "
                                          "as --scope does. Repeat the flag for several patterns.");
    scope->type_name("REGEX")->group("Report");
    exclude->type_name("REGEX")->allow_extra_args(false)->group("Report");
    app.add_flag("--per-sample", options_.per_sample,
                 "Divide the counts by the batch size. That is the first input's leading axis, and results are rounded "
                 "down. The weights and the total memory are not divided.")
        ->group("Report");
    output_.add_to(app, std::move(formats));
  }

  /// Declares those and all the others.
  void add_to(CLI::App& app, std::vector<std::string> formats) {
    std::vector<std::string> conventions;
    for (const Convention convention : all_conventions) conventions.emplace_back(name_of(convention));
    const auto& views = detail::view_names;
    const auto& keys = detail::sort_names;
    for (CLI::Option* option : {
             add_choice(app, "--view,--cmd", view_, {views.begin(), views.end()},
                        "What gets a row. The default is op, or scope with --depth. Only count has the arena view."),
             add_choice(app, "--convention", convention_, conventions,
                        "Whose way of counting FLOPs to follow. MACs never follow it."),
             app.add_flag("--backward", options_.backward,
                          "Also count the backward pass, and the activations that are kept for it."),
             app.add_flag("--in-place", options_.memory.in_place,
                          "For the peak, let activations and elementwise ops overwrite their input."),
             app.add_option("--depth", depth_, "Hide the rows inside more than N scopes. The totals stay the same.")
                 ->type_name("N"),
             app.add_option("--min-flops", min_flops_,
                            "Hide the rows with fewer FLOPs than this, such as 10M. The totals stay the same.")
                 ->type_name("N"),
             add_choice(app, "--sort", sort_, {keys.begin(), keys.end()},
                        "What to sort the rows by. A tree is sorted among siblings, and order is the order in which "
                        "the nodes run."),
         })
      option->group("Report");
    add_basics_to(app, std::move(formats));
    arena_.add_to(app);
    training_.add_to(app);
  }

  /// Writes a comparison where the flags say, and gives the exit status. `compare` must own its graphs.
  [[nodiscard]] Exit deliver(const std::function<Comparison(const ReportOptions&)>& compare) const {
    const ReportOptions chosen = options();
    const Comparison comparison = compare(chosen);
    output_.deliver([=](std::ostream& out, const Appearance& as) {
      out << (as.format.empty() && as.view.empty() ? comparison : compare(appearing_as(as, chosen)));
    });
    if (comparison.complete) return Exit::complete;
    complain("the comparison is incomplete: some nodes could not be counted");
    return Exit::incomplete;
  }

  /// Whether a flag was given that only chooses or orders the rows of a view.
  [[nodiscard]] bool shapes_rows() const {
    return !view_.empty() || !depth_.empty() || !min_flops_.empty() || !sort_.empty();
  }

  /// Where to write.
  [[nodiscard]] const OutputFlags& output() const { return output_; }

  /// The flags, read. Without `--view`, `--depth` asks for the scope tree.
  [[nodiscard]] ReportOptions options() const {
    ReportOptions options = options_;
    options.view = !view_.empty() ? view_named(view_) : depth_.empty() ? View::op : View::scope;
    options.format = named<Format>(detail::format_names, output_.format(), "format");
    options.train = training_.options();
    if (arena_.given() || options.view == View::arena) options.arena = arena_.options();
    if (options.arena && options.train) throw UsageError("--arena plans inference, so it does not go with --train");
    options.convention = *parse_convention(convention_);
    if (!sort_.empty()) options.sort = named<SortBy>(detail::sort_names, sort_, "--sort");
    if (!min_flops_.empty()) options.min_flops = parse_amount(min_flops_, "FLOP", "--min-flops");
    if (!depth_.empty()) options.depth = static_cast<std::size_t>(parse_size(depth_, "--depth"));
    check_pattern("--scope", options.scope);
    for (const std::string& pattern : excluded_) check_pattern("--exclude", pattern);
    options.exclude = joined(excluded_, "|");
    if (excluded_.size() > 1) check_pattern("--exclude", options.exclude);
    return options;
  }

 private:
  ReportOptions options_;  // those that need no reading
  OutputFlags output_;
  ArenaFlags arena_;
  TrainingFlags training_;
  std::string view_;
  std::string convention_ = "executed";
  std::vector<std::string> excluded_;
  std::string depth_;
  std::string min_flops_;
  std::string sort_;
};

}  // namespace flopwise::cli
