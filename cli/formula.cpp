// flopwise formula
#include <array>
#include <cctype>
#include <utility>

#include "arguments.hpp"
#include "command.hpp"
#include "flopwise/import/formula.hpp"
#include "flopwise/symbolic.hpp"
#include "flopwise/text/escape.hpp"
#include "flopwise/text/json_writer.hpp"
#include "model_flags.hpp"
#include "output_flags.hpp"
#include "zoo_models.hpp"

namespace flopwise::cli {
namespace {

class FormulaCommand : public Command {
 public:
  void add_flags(CLI::App& app) override {
    app.footer(R"(
A formula is exact or refused: at all sizes that meet its requirements, it equals what count gives. A requirement is
something that the model needs in order to run, the side of a decision on sizes that the formula describes, or the size
up to which arithmetic on constants is free. A refusal names a node, and says which symbol needs a number.

An open axis that the file names is a symbol of that name, and a dynamic one in a .pt2 file keeps PyTorch's symbol. An
unnamed first axis is B, and another is named after its input and its place, as in image_1. A language model's config
has B, T and S. If one symbol must equal a sum of others, the sum takes its place, and the equation is a requirement.
Terms that repeat get the names t1, t2 and so on, and are listed under "where".

Sizes that a file works out in floating point are followed through sums, products with short binary fractions and one
rounded quotient. They are taken to stay below 2^24, and a note says so.

  flopwise formula model.onnx --input Bx3xHxW
  flopwise formula config.json --input Bx1 --dim cached=C)");
    add_model(app, "MODEL", flags_.model, "A name from \"flopwise list\", or a file or folder.");
    const auto add_list = [&](const char* flag, std::vector<std::string>& list, const char* type, const char* help) {
      app.add_option(flag, list, help)->type_name(type)->allow_extra_args(false);
    };
    add_list("--input", flags_.inputs, "[NAME=]SHAPE",
             "An input's shape in numbers and names, such as Bx3xHxW. Separate the axes with commas if a name has an x "
             "in it. Repeat the flag for several inputs.");
    app.add_option("--batch", flags_.batch, "The size of the leading axis: a number or a name.")->type_name("N");
    add_list("--dim", flags_.dims, "NAME=N",
             "A number or a name for a file's named axis. With cached=N it is for the positions in a language model's "
             "cache. Repeat the flag for several names.");
    add_list("--value", flags_.values, "NAME=V", "The value of a file's small input, such as a sample rate or a flag.");
    add_list("--output", flags_.outputs, "NAME",
             "Count only what feeds this tensor or node of a file. Repeat the flag for several outputs.");
    app.add_option("--signature", flags_.signature,
                   "The signature of a SavedModel or a .tflite file. A SavedModel's default is serving_default.")
        ->type_name("NAME");
    app.add_flag("--last-token", flags_.last_token,
                 "Compute logits for the last token only. It is for built-in and published decoders.");
    output_.add_to(app, {"text", "latex", "json"});
  }

  Exit run() override {
    const std::string usual = output_.format();
    const ImportedFormula found = is_built_in(flags_.model) ? of_built_in() : of_file();
    output_.deliver([found, usual](std::ostream& out, const Appearance& as) {
      const std::string& format = as.format.empty() ? usual : as.format;
      const FormulaTexts texts =
          formula_texts({found.flops, found.macs, found.params}, format == "latex" ? Notation::latex : Notation::plain);
      if (format == "json") return write_json(out, found, texts);
      format == "latex" ? write_latex(out, found, texts) : write_text(out, found, texts);
    });
    return Exit::complete;
  }

 private:
  static constexpr std::array<std::string_view, 3> labels{"FLOPs", "MACs", "Params"}, keys{"flops", "macs", "params"};

  static Expr size_or_symbol(const std::string& text, const std::string& flag) {
    if (text.empty() || (text[0] != '_' && std::isalpha(static_cast<unsigned char>(text[0])) == 0))
      return parse_one_size(text, flag);
    try {
      return symbol(text);
    } catch (const Error& error) {
      throw UsageError(flag + ": " + error.what());
    }
  }

  static SymbolicShape parse_input(const std::string& text) {
    const Assignment given = split_assignment(text);
    SymbolicShape input{given.name, {}};
    for (const std::string& axis : split_shape(given.value)) input.shape.push_back(size_or_symbol(axis, "--input"));
    return input;
  }

  [[nodiscard]] ImportedFormula of_file() const {
    if (flags_.last_token && !is_published_model(flags_.model))
      throw UsageError("--last-token is for built-in models, configs and GGUF");
    const ImportOptions plain = flags_.import_options_without_sizes();
    FormulaOptions options{.outputs = plain.outputs,
                           .signature = plain.signature,
                           .values = plain.values,
                           .last_token = flags_.last_token};
    for (const std::string& text : flags_.inputs) options.inputs.push_back(parse_input(text));
    if (!flags_.batch.empty()) options.batch = size_or_symbol(flags_.batch, "--batch");
    for (const std::string& text : flags_.dims) {
      const Assignment given = split_assignment(text);
      if (given.name.empty()) throw UsageError("--dim takes NAME=N, not \"" + text + '"');
      if (!options.dims.emplace(given.name, size_or_symbol(given.value, "--dim " + given.name)).second)
        throw UsageError("--dim gives \"" + given.name + "\" twice");
    }
    return import_formula(file_importer(flags_.model), options);
  }

  [[nodiscard]] ImportedFormula of_built_in() const {
    const ZooEntry entry = zoo_entry(flags_.model);
    if (!flags_.values.empty() || !flags_.outputs.empty() || !flags_.signature.empty())
      throw UsageError("--value, --output and --signature are for files");
    if (flags_.inputs.size() > 1 || flags_.dims.size() > 1)
      throw UsageError(flags_.model + " takes one --input and one --dim at most");
    const Shape<Expr> shape = input_shape(entry);
    const TensorSpec<Expr> input = entry.tokens ? TensorSpec<Expr>(shape, ElementType::int64) : TensorSpec<Expr>(shape);
    Formula total;
    visit_zoo_model(entry.name, settings(entry),
                    [&](const ZooEntry& /*entry*/, const auto& model) { total = formula(model, input); });
    return {.model = flags_.model,
            .inputs = {{"input", {shape.begin(), shape.end()}}},
            .flops = total.flops(),
            .macs = total.macs,
            .params = total.params};
  }

  [[nodiscard]] Shape<Expr> input_shape(const ZooEntry& entry) const {
    const std::string usual = entry.tokens ? "BxT" : "Bx3xSxS";
    const SymbolicShape given = parse_input(flags_.inputs.empty() ? usual : flags_.inputs[0]);
    if (!given.name.empty() && given.name != "input")
      throw UsageError(flags_.model + " has no input \"" + given.name + "\"; its input is called \"input\"");
    if (std::ssize(given.shape) != entry.input.rank())
      throw UsageError(flags_.model + " takes " + std::to_string(entry.input.rank()) + " axes, such as " + usual +
                       ", but --input has " + std::to_string(given.shape.size()) +
                       " (use commas if a name has an x in it)");
    Shape<Expr> shape;
    for (const Expr& size : given.shape) shape.push_back(size);
    return flags_.batch.empty() ? shape : shape.with(0, size_or_symbol(flags_.batch, "--batch"));
  }

  [[nodiscard]] ZooSettings<Expr> settings(const ZooEntry& entry) const {
    if (!entry.decodes && (flags_.last_token || !flags_.dims.empty()))
      throw UsageError("--dim and --last-token are for models that decode; " + flags_.model + " does not");
    if (flags_.dims.empty()) return {.last_token = flags_.last_token};
    const Assignment given = split_assignment(flags_.dims[0]);
    if (given.name != "cached") throw UsageError("--dim takes cached=N, not \"" + flags_.dims[0] + '"');
    return {size_or_symbol(given.value, "--dim cached"), flags_.last_token};
  }

  static std::vector<std::string> axes_of(const SymbolicShape& tensor) {
    std::vector<std::string> axes;
    for (const Expr& size : tensor.shape) axes.push_back(to_string(size));
    return axes;
  }

  static std::string shape_line(const SymbolicShape& tensor) {
    std::vector<std::string> axes = axes_of(tensor);
    for (std::string& axis : axes)
      if (axis.find(' ') != std::string::npos) axis = '(' + axis + ')';
    return detail::printable(tensor.name) + ' ' + (axes.empty() ? "scalar" : joined(axes, " x "));
  }

  static void write_text(std::ostream& out, const ImportedFormula& found, const FormulaTexts& texts) {
    // A decoder has two inputs a layer for its cache, which say nothing new.
    constexpr std::size_t most_inputs = 6;
    out << detail::printable(found.model);
    for (std::size_t i = 0; i < std::min(found.inputs.size(), most_inputs); ++i)
      out << (found.inputs.size() == 1 ? ", " : "\n  ") << shape_line(found.inputs[i]);
    if (found.inputs.size() > most_inputs) out << "\n  and " << found.inputs.size() - most_inputs << " more inputs";
    out << "\n\n";
    for (std::size_t i = 0; i < labels.size(); ++i)
      out << labels[i] << std::string(7 - labels[i].size(), ' ') << "= " << texts.formulas[i] << '\n';
    if (!texts.names.empty()) out << "\nwhere\n";
    for (const auto& [name, term] : texts.names) out << "  " << name << " = " << term << '\n';
    if (!texts.requirements.empty()) out << "\nRequires " << joined(texts.requirements) << '\n';
    if (!found.notes.empty()) out << '\n';
    for (const std::string& note : found.notes) out << "Note: " << detail::printable(note) << '\n';
  }

  static void write_latex(std::ostream& out, const ImportedFormula& found, const FormulaTexts& texts) {
    for (const std::string& need : texts.requirements) out << "% requires " << need << '\n';
    for (const std::string& note : found.notes) out << "% " << detail::printable(note) << '\n';
    std::vector<std::string> lines;
    for (std::size_t i = 0; i < labels.size(); ++i)
      lines.push_back("\\text{" + std::string(labels[i]) + "} &= " + texts.formulas[i]);
    for (const auto& [name, term] : texts.names) lines.push_back(name + " &= " + term);
    out << "\\begin{align*}\n" << joined(lines, " \\\\\n") << "\n\\end{align*}\n";
  }

  static void write_json(std::ostream& out, const ImportedFormula& found, const FormulaTexts& texts) {
    detail::JsonWriter json(out);
    const auto list = [&](const char* key, const std::vector<std::string>& entries) {
      json.key(key).array([&] {
        for (const std::string& text : entries) json.text(text);
      });
    };
    json.object([&] {
      json.key("format_version").integer(detail::json_format_version);
      json.key("model").text(found.model);
      list("input", found.inputs.empty() ? std::vector<std::string>{} : axes_of(found.inputs[0]));
      json.key("inputs").array([&] {
        for (const SymbolicShape& input : found.inputs)
          json.object([&] {
            json.key("name").text(input.name);
            list("shape", axes_of(input));
          });
      });
      for (std::size_t i = 0; i < keys.size(); ++i) json.key(keys[i]).text(texts.formulas[i]);
      json.key("where").object([&] {
        for (const auto& [name, term] : texts.names) json.key(name).text(term);
      });
      list("requires", texts.requirements);
      list("notes", found.notes);
    });
  }

  ModelFlags flags_;
  OutputFlags output_;
};

Registered<FormulaCommand> formula_command("formula", "Print a model's FLOPs, MACs and params as formulas");

}  // namespace
}  // namespace flopwise::cli
