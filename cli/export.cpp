// flopwise export
#include "flopwise/export.hpp"

#include <filesystem>

#include "arena_flags.hpp"
#include "endings.hpp"
#include "flopwise/import/io/format.hpp"
#include "flopwise/import/io/mapped_file.hpp"
#include "flopwise/import/tflite.hpp"
#include "flopwise/report/arena_text.hpp"
#include "flopwise/text/units.hpp"
#include "invocation.hpp"
#include "model_flags.hpp"
#include "protected_inputs.hpp"

namespace flopwise::cli {
namespace {

class ExportCommand : public Command {
 public:
  void add_flags(CLI::App& app) override {
    app.footer(R"(
An ONNX file gets the model's own weights, or seeded ones where it has none. The notes go to standard error.

A .tflite file is written only as a copy of another, with a plan of its arena that TensorFlow Lite Micro follows. Only
the flags for the arena apply to that.

  flopwise export resnet50 --open-batch -o resnet50.onnx
  flopwise export model.tflite -o planned.tflite)");
    model_.add_to(app);
    add_output_file(app, "-o", path_, "The ONNX or .tflite file to write, or - for standard output.")->required();
    app.add_flag("--open-batch", options_.open_batch,
                 "Let the file take any batch size. The inputs' first axis is then named batch.");
    add_choice(app, "--weights", weights_, {"auto", "external", "none"},
               "Where the weights go. With auto they are in the file, unless it would pass 2 GiB. With external they "
               "are in FILE.data, which must stay beside it. With none, each is an input of the model.");
    app.add_option("--seed", seed_, "The seed for the weights that have no values. The default is 0.")->type_name("N");
    arena_.add_to(app);
    app_ = &app;
  }

  Exit run() override {
    if (detail::has_word(".c .cc .cpp .h .hpp", std::filesystem::path(path_).extension().string()))
      throw UsageError("-o " + path_ + " asks for source code; write a .tflite file, and embed that with xxd -i");
    using Formats = std::vector<std::string>;
    const std::string format = format_for("-o", path_, arena_.given() ? Formats{"tflite"} : Formats{"onnx", "tflite"});
    return format == "tflite" ? write_planned_copy() : write_onnx();
  }

 private:
  static bool is_tflite_file(const std::string& model) {
    std::error_code ignored;
    return !is_built_in(model) && Invocation::current().source(model) == nullptr &&
           !std::filesystem::is_directory(model, ignored) &&
           model_format(detail::MappedFile(model).bytes()) == ModelFormat::tflite;
  }

  [[nodiscard]] Exit write_planned_copy() const {
    for (const CLI::Option* flag : app_->get_options())
      if (flag->count() > 0 && !flag->get_positional() && !flag->check_name("-o") && flag->get_group() != "Arena")
        throw UsageError("a .tflite file is copied as it is, with a plan of its arena, so " + flag->get_name() +
                         " does not apply");
    if (!is_tflite_file(model_.model))
      throw UsageError(
          "a .tflite file is written only from another, with a plan of its arena; convert the model with TensorFlow "
          "first");
    const PlannedTflite planned = with_offline_plan(model_.model, arena_.options());
    write_output(path_, [&](std::ostream& out) {
      out.write(reinterpret_cast<const char*>(planned.bytes.data()), std::ssize(planned.bytes));
    });
    const GraphArena& arena = planned.arena;
    complain("note: The arena is " + detail::with_commas(arena.bytes) + " bytes, which saves " +
             detail::saving_text(arena.tflite_micro_bytes, arena.bytes) + '.');
    for (const std::string& note : arena.notes) complain("note: " + note);
    complain(std::string("note: ") + detail::arena_omissions);
    return arena.complete ? Exit::complete : Exit::incomplete;
  }

  Exit write_onnx() {
    namespace writer = detail::onnx_export;
    if (!seed_.empty()) options_.seed = static_cast<std::uint64_t>(parse_size(seed_, "--seed"));
    if (weights_ != "auto") options_.weights = weights_ == "none" ? WeightStorage::omitted : WeightStorage::external;

    writer::Destinations to{[&](const writer::Filler& fill) { write_output(path_, fill); }};
    const std::filesystem::path data = writer::data_path_of(path_);
    if (names_replaceable_file(path_) && options_.weights != WeightStorage::omitted) {
      declare_output(data.string(), "the external data");
      to.data = [&](const writer::Filler& fill) { write_output(data.string(), fill); };
      to.data_name = data.filename().string();
    }
    const ExportSummary summary = writer::write_model(load(), options_, to);
    for (const std::string& note : summary.notes) complain("note: " + note);
    if (summary.data_bytes > 0)
      complain("note: The weights are in " + data.string() + " (" + detail::readable_bytes(summary.data_bytes) +
               "), which must stay beside the model.");
    return Exit::complete;
  }

  [[nodiscard]] Graph load() const {
    const ElementTypes types = model_.element_types();
    if (!model_.model.empty() && !is_built_in(model_.model) &&
        (types.weights || !model_.weight_type.empty() || types.activations || types.state || types.biases))
      throw UsageError("--type and its kin change only what a file counts as; export converts no values");
    return model_.load();
  }

  const CLI::App* app_ = nullptr;
  ModelFlags model_;
  ArenaFlags arena_;
  ExportOptions options_;
  std::string path_;
  std::string weights_ = "auto";
  std::string seed_;
};

Registered<ExportCommand> export_command("export",
                                         "Write a model as ONNX, or copy a .tflite file with a plan of its arena");

}  // namespace
}  // namespace flopwise::cli
