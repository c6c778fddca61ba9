// flopwise validate
#include "flopwise/eigen/validate.hpp"

#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "arguments.hpp"
#include "flopwise/eigen/validation_report.hpp"
#include "model_flags.hpp"
#include "output_flags.hpp"

namespace flopwise::cli {
namespace {

// One line on standard error that is written over, if that is a terminal.
class ValidationProgress {
 public:
  explicit ValidationProgress(const Graph& graph)
      : nodes_(std::count_if(graph.nodes().begin(), graph.nodes().end(), detail::is_executed)),
        flops_(graph.total().flops()) {
    show();
  }
  ValidationProgress(const ValidationProgress&) = delete;
  ValidationProgress& operator=(const ValidationProgress&) = delete;
  ~ValidationProgress() {
    if (shown_) std::cerr << erase_line << std::flush;
  }

  void add(const NodeCheck& node) {
    nodes_done_ += 1;
    flops_done_ += node.predicted.flops();
    show();
  }

 private:
  static constexpr const char* erase_line = "\r\x1b[K";

  void show() const {
    if (!shown_) return;
    std::cerr << erase_line + ("Validated " + to_string(nodes_done_)) + " of " + to_string(nodes_) + " nodes, " +
                     detail::readable_count(flops_done_) + " of " + detail::readable_count(flops_) + " FLOPs"
              << std::flush;
  }

  bool shown_ = isatty(STDERR_FILENO) != 0;
  Count nodes_;
  Count flops_;
  Count nodes_done_;
  Count flops_done_;
};

class ValidateCommand : public Command {
 public:
  void add_flags(CLI::App& app) override {
    app.footer(R"(
The exit status is 0 if every node agrees, and 1 if one differs. It is 3 if none differs but some were not validated,
because they are uncounted, have no kernel, or their kernel refused its input.

  flopwise validate gpt2 --input 1x32)");
    model_.add_to(app);
    app.add_option("--memory-limit", limit_,
                   "Refuse a run that needs more memory than this, at 8 bytes an element. The default is 2GiB.")
        ->type_name("BYTES");
    app.add_option(
           "--seed", seed_,
           "The seed for the inputs and weights that have no values. It never changes a count. The default is 0.")
        ->type_name("N");
    output_.add_to(app, {"table", "json", "markdown"});
  }

  Exit run() override {
    const std::string format = output_.format();
    ValidateOptions options{.seed = static_cast<std::uint64_t>(parse_size(seed_, "--seed"))};
    if (!limit_.empty()) options.memory_limit = parse_bytes(limit_, "--memory-limit");
    const Validation result = validated(model_.load(), options);
    output_.write([&](std::ostream& out) {
      if (format == "json") return write_json(out, result);
      format == "table" ? write_table(out, result) : write_markdown(out, result);
    });
    if (result.ok()) return Exit::complete;
    const Verdict worst = result.count(Verdict::differs) > 0 ? Verdict::differs : Verdict::not_validated;
    const NodeCheck& first = *std::find_if(result.nodes.begin(), result.nodes.end(),
                                           [&](const NodeCheck& node) { return node.verdict == worst; });
    complain(detail::counted_noun(result.count(worst), "node") +
             (worst == Verdict::differs ? " in disagreement" : " not validated") + ", first " + first.name + ": " +
             first.problem);
    return worst == Verdict::differs ? Exit::error : Exit::incomplete;
  }

 private:
  static Validation validated(const Graph& graph, ValidateOptions options) {
    ValidationProgress progress(graph);
    options.progress = [&](const NodeCheck& node) { progress.add(node); };
    try {
      return validate(graph, options);
    } catch (const MemoryLimitError& error) {
      throw Error(error.message() + "; raise --memory-limit, or give a smaller --input");
    }
  }

  ModelFlags model_;
  std::string limit_;
  std::string seed_ = "0";
  OutputFlags output_;
};

Registered<ValidateCommand> validate_command("validate",
                                             "Run a model on a counting scalar, and check every count against it");

}  // namespace
}  // namespace flopwise::cli
