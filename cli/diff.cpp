// flopwise diff BEFORE AFTER
#include "flopwise/report/diff.hpp"

#include "model_flags.hpp"
#include "report_flags.hpp"

namespace flopwise::cli {
namespace {

class DiffCommand : public Command {
 public:
  void add_flags(CLI::App& app) override {
    add_model(app, "BEFORE", before_, "A name from \"flopwise list\", or a file or folder")->required();
    add_model(app, "AFTER", after_, "Another; the flags apply to both")->required();
    model_.add_options_to(app);
    report_.add_to(app, {"table", "json", "csv", "markdown"});
  }

  Exit run() override {
    const ReportOptions options = report_.options();
    const Graph before = model_.load(before_);
    const Graph after = model_.load(after_);
    return report_.deliver(diff(before, after, options));
  }

 private:
  std::string before_;
  std::string after_;
  ModelFlags model_;
  ReportFlags report_;
};

Registered<DiffCommand> diff_command("diff", "Show what changed between two models");

}  // namespace
}  // namespace flopwise::cli
