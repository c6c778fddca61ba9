// flopwise compare MODEL
#include "flopwise/report/compare.hpp"

#include "model_flags.hpp"
#include "report_flags.hpp"

namespace flopwise::cli {
namespace {

class CompareCommand : public Command {
 public:
  void add_flags(CLI::App& app) override {
    app.footer(R"(
It shows each op's FLOPs under all four conventions, and a file's ops go by their names in the file. Below that are the
reasons, which add up to each convention's difference from the executed FLOPs.

  flopwise compare resnet50)");
    model_.add_to(app);
    report_.add_basics_to(app, {"table", "json", "csv", "markdown"});
  }

  Exit run() override {
    static_cast<void>(report_.options());  // a mistake in them is found before the long work
    const auto graph = std::make_shared<const Graph>(model_.load());
    return report_.deliver([=](const ReportOptions& options) { return compare_conventions(*graph, options); });
  }

 private:
  ModelFlags model_;
  ReportFlags report_;
};

Registered<CompareCommand> compare_command("compare", "Show what TensorFlow, PyTorch and fvcore would count, and why");

}  // namespace
}  // namespace flopwise::cli
