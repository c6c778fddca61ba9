// flopwise formula
#include <array>
#include <cctype>
#include <filesystem>
#include <utility>

#include "arguments.hpp"
#include "command.hpp"
#include "flopwise/symbolic.hpp"
#include "flopwise/text/json_writer.hpp"
#include "output_flags.hpp"
#include "zoo_models.hpp"

namespace flopwise::cli {
namespace {

class FormulaCommand : public Command {
 public:
  void add_flags(CLI::App& app) override {
    app.add_option("MODEL", model_, "A name from \"flopwise list\"")->required()->type_name("");
    app.add_option("--input", input_, "Numbers and names, such as 1x3xHxW (default: Bx3xSxS, or BxT for tokens)")
        ->type_name("SHAPE");
    app.add_option("--batch", batch_, "The size of the leading axis: a number or a name")->type_name("N");
    app.add_option("--dim", dim_, "The tokens in a language model's cache: a number or a name")->type_name("cached=N");
    app.add_flag("--last-token", last_token_, "Compute a language model's logits for the last token only");
    output_.add_to(app, {"text", "latex", "json"});
  }

  Exit run() override {
    const std::string format = output_.format();
    const ZooEntry entry = find_entry();
    const Shape<Expr> shape = input_shape(entry);
    const TensorSpec<Expr> input = entry.tokens ? TensorSpec<Expr>(shape, ElementType::int64) : TensorSpec<Expr>(shape);
    Formula total;
    visit_zoo_model(entry.name, settings(entry),
                    [&](const ZooEntry& /*entry*/, const auto& model) { total = formula(model, input); });
    const Rows rows{
        {{"FLOPs", "flops", total.flops()}, {"MACs", "macs", total.macs}, {"Params", "params", total.params}}};
    output_.write([&](std::ostream& out) {
      if (format == "json") return write_json(out, shape, rows);
      format == "latex" ? write_latex(out, rows) : write_text(out, shape, rows);
    });
    return Exit::complete;
  }

 private:
  struct Row {
    std::string label;
    std::string key;
    Expr value;
  };
  using Rows = std::array<Row, 3>;

  [[nodiscard]] ZooEntry find_entry() const {
    std::error_code ignored;
    if (std::ranges::count(zoo_entries(), model_, &ZooEntry::name) == 0 && std::filesystem::exists(model_, ignored))
      throw Error(model_ + ": a file is counted at fixed sizes; formulas are for the models of \"flopwise list\"");
    return zoo_entry(model_);
  }

  static Expr size_or_symbol(const std::string& text, const std::string& flag) {
    if (text.empty() || (text[0] != '_' && std::isalpha(static_cast<unsigned char>(text[0])) == 0))
      return parse_size(text, flag);
    try {
      return symbol(text);
    } catch (const Error& error) {
      throw UsageError(flag + ": " + error.what());
    }
  }

  [[nodiscard]] Shape<Expr> input_shape(const ZooEntry& entry) const {
    const std::string usual = entry.tokens ? "BxT" : "Bx3xSxS";
    const Assignment given = split_assignment(input_.empty() ? usual : input_);
    if (!given.name.empty() && given.name != "input")
      throw UsageError(model_ + " has no input \"" + given.name + "\"; its input is called \"input\"");
    const std::vector<std::string> axes = split_shape(given.value);
    if (std::ssize(axes) != entry.input.rank())
      throw UsageError(model_ + " takes " + std::to_string(entry.input.rank()) + " axes, such as " + usual +
                       ", but --input has " + std::to_string(axes.size()) + " (use commas if a name has an x in it)");
    Shape<Expr> shape;
    for (const std::string& axis : axes) shape.push_back(size_or_symbol(axis, "--input"));
    return batch_.empty() ? shape : shape.with(0, size_or_symbol(batch_, "--batch"));
  }

  [[nodiscard]] ZooSettings<Expr> settings(const ZooEntry& entry) const {
    if (!entry.decodes && (last_token_ || !dim_.empty()))
      throw UsageError("--dim and --last-token are for models that decode; " + model_ + " does not");
    if (dim_.empty()) return {.last_token = last_token_};
    const Assignment given = split_assignment(dim_);
    if (given.name != "cached") throw UsageError("--dim takes cached=N, not \"" + dim_ + '"');
    return {size_or_symbol(given.value, "--dim cached"), last_token_};
  }

  static std::vector<std::string> axes_of(const Shape<Expr>& shape) {
    std::vector<std::string> axes;
    for (const Expr& size : shape) axes.push_back(to_string(size));
    return axes;
  }

  void write_text(std::ostream& out, const Shape<Expr>& shape, const Rows& rows) const {
    out << model_ << ", input " << joined(axes_of(shape), " x ") << "\n\n";
    for (const Row& row : rows) out << row.label << std::string(7 - row.label.size(), ' ') << "= " << row.value << '\n';
    if (const auto needs = requirements(rows[0].value); !needs.empty()) out << "\nRequires " << joined(needs) << '\n';
  }

  static void write_latex(std::ostream& out, const Rows& rows) {
    for (const std::string& need : requirements(rows[0].value)) out << "% requires " << need << '\n';
    out << "\\begin{align*}\n";
    for (const Row& row : rows)
      out << "\\text{" << row.label << "} &= " << to_latex(row.value) << (&row == &rows.back() ? "\n" : " \\\\\n");
    out << "\\end{align*}\n";
  }

  void write_json(std::ostream& out, const Shape<Expr>& shape, const Rows& rows) const {
    detail::JsonWriter json(out);
    const auto list = [&](const char* key, const std::vector<std::string>& texts) {
      json.key(key).array([&] {
        for (const std::string& text : texts) json.text(text);
      });
    };
    json.object([&] {
      json.key("format_version").integer(detail::json_format_version);
      json.key("model").text(model_);
      list("input", axes_of(shape));
      for (const Row& row : rows) json.key(row.key).text(to_string(row.value));
      list("requires", requirements(rows[0].value));
    });
  }

  std::string model_;
  std::string input_;
  std::string batch_;
  std::string dim_;
  bool last_token_ = false;
  OutputFlags output_;
};

Registered<FormulaCommand> formula_command("formula", "Print a built-in model's FLOPs, MACs and params as formulas");

}  // namespace
}  // namespace flopwise::cli
