// flopwise list
#include "flopwise/report/text_table.hpp"
#include "flopwise/text/json_writer.hpp"
#include "flopwise/text/units.hpp"
#include "model_flags.hpp"
#include "output_flags.hpp"
#include "zoo_models.hpp"

namespace flopwise::cli {
namespace {

class ListCommand : public Command {
 public:
  void add_flags(CLI::App& app) override { output_.add_to(app, {"table", "json", "csv", "markdown"}); }

  Exit run() override {
    const std::string format = output_.format();
    output_.write([&](std::ostream& out) { format == "json" ? write_json(out) : write_table(out, format); });
    return Exit::complete;
  }

 private:
  static Cost usual_cost(const ZooEntry& entry) { return ModelFlags{}.load(std::string(entry.name)).total(); }

  static void write_table(std::ostream& out, const std::string& format) {
    const bool csv = format == "csv";
    const auto number = [&](Count count) { return csv ? to_string(count) : detail::readable_count(count); };
    constexpr auto text = detail::CellKind::text;
    detail::TextTable table({{csv ? "name" : "Name", text},
                             {csv ? "input" : "Input", text},
                             {csv ? "flops" : "FLOPs"},
                             {csv ? "macs" : "MACs"},
                             {csv ? "params" : "Params"},
                             {csv ? "network" : "Network", text}});
    for (const ZooEntry& entry : zoo_entries()) {
      const Cost total = usual_cost(entry);
      table.add_row({std::string(entry.name), to_string(entry.input), number(total.flops()), number(total.macs),
                     number(total.params), std::string(entry.summary)});
    }
    if (csv) return table.write_csv(out);
    format == "table" ? table.write_aligned(out) : table.write_markdown(out);
  }

  static void write_json(std::ostream& out) {
    detail::JsonWriter json(out);
    const auto write_model = [&](const ZooEntry& entry) {
      const Cost total = usual_cost(entry);
      json.key("name").text(entry.name);
      json.key("input").integers(entry.input);
      json.key("flops").integer(total.flops());
      json.key("macs").integer(total.macs);
      json.key("params").integer(total.params);
      json.key("network").text(entry.summary);
    };
    json.object([&] {
      json.key("format_version").integer(detail::json_format_version);
      json.key("models").array([&] {
        for (const ZooEntry& entry : zoo_entries()) json.object([&] { write_model(entry); });
      });
    });
  }

  OutputFlags output_;
};

Registered<ListCommand> list_command("list", "Name the built-in models, with their usual input and cost");

}  // namespace
}  // namespace flopwise::cli
