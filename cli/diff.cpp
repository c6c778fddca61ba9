// flopwise diff BEFORE AFTER
#include "flopwise/report/diff.hpp"

#include "model_flags.hpp"
#include "report_flags.hpp"

namespace flopwise::cli {
namespace {

class DiffCommand : public Command {
 public:
  void add_flags(CLI::App& app) override {
    app.footer(R"(
It shows the rows of the view that were added, removed or changed, matched by name, and the totals side by side. A
difference is no failure, so the exit status is 0.

  flopwise diff resnet18 resnet50 --depth 1)");
    add_model(app, "BEFORE", before_, "A name from \"flopwise list\", or a file or folder.")->required();
    add_model(app, "AFTER", after_, "Another model. The flags apply to both.")->required();
    model_.add_options_to(app);
    report_.add_to(app, {"table", "json", "csv", "markdown"});
  }

  Exit run() override {
    static_cast<void>(report_.options());  // a mistake in them is found before the long work
    const auto before = std::make_shared<const Graph>(model_.load(before_));
    const auto after = std::make_shared<const Graph>(model_.load(after_));
    return report_.deliver([=](const ReportOptions& options) { return diff(*before, *after, options); });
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
