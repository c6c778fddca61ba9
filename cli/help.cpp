#include "help.hpp"

#include <algorithm>
#include <set>
#include <sstream>

#include "arguments.hpp"

namespace flopwise::cli {
namespace {

// Such as " It needs --lora and --train."
std::string relation_to(const std::set<CLI::Option*>& options, const std::string& verb, const char* conjunction) {
  std::vector<std::string> names;
  names.reserve(options.size());
  for (const CLI::Option* option : options) names.push_back(option->get_name());
  std::ranges::sort(names);
  if (names.empty()) return "";
  const std::string last = names.back();
  names.pop_back();
  return " It " + verb + ' ' + (names.empty() ? "" : joined(names) + conjunction) + last + '.';
}

std::string spellings_of(const CLI::Option& option) {
  std::vector<std::string> names;
  for (const std::string& name : option.get_snames()) names.push_back('-' + name);
  for (const std::string& name : option.get_lnames()) names.push_back("--" + name);
  return joined(names);
}

HelpEntry entry_of(const CLI::Option& option) {
  const std::string text = option.get_description() + relation_to(option.get_needs(), "needs", " and ") +
                           relation_to(option.get_excludes(), "does not go with", " or ");
  if (option.get_positional()) return {option.get_name(true), text};
  return {spellings_of(option) + (option.get_items_expected_max() == 0 ? "" : ' ' + option.get_type_name()), text};
}

// Continues `line` with the words of `text`, on further lines if needed. Each starts at `indent`.
void write_wrapped(std::ostream& out, std::string line, std::size_t indent, const std::string& text) {
  constexpr std::size_t width = 100;
  line.resize(indent, ' ');
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    if (line.size() > indent && line.size() + 1 + word.size() > width) {
      out << line << '\n';
      line.assign(indent, ' ');
    }
    line += line.size() > indent ? ' ' + word : word;
  }
  out << line << '\n';
}

void write_paragraphs(std::ostream& out, const std::string& text) {
  for (const std::string& paragraph : paragraphs_of(text)) {
    out << '\n';
    paragraph.starts_with(' ') ? static_cast<void>(out << paragraph << '\n') : write_wrapped(out, "", 0, paragraph);
  }
}

void write_section(std::ostream& out, const HelpSection& section, bool brief) {
  constexpr std::size_t column = 26;
  out << '\n' << section.title << ":\n";
  for (const HelpEntry& entry : section.entries) {
    const std::string term = "  " + entry.term;
    const bool fits = term.size() + 2 <= column;
    if (!fits) out << term << '\n';
    write_wrapped(out, fits ? term : "", column, brief ? first_sentence(entry.text) : entry.text);
  }
}

}  // namespace

std::string usage_of(const CLI::App& app) {
  if (app.get_parent() == nullptr) return "flopwise [SUBCOMMAND] MODEL [FLAGS]";
  std::string usage = "flopwise " + app.get_name();
  bool has_others = false;
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_positional())
      usage += ' ' + option->get_name(true);
    else if (option->get_required())
      usage += ' ' + entry_of(*option).term;
    else
      has_others = has_others || option != app.get_help_ptr();
  }
  return has_others ? usage + " [FLAGS]" : usage;
}

std::vector<HelpSection> sections_of(const CLI::App& app, bool brief) {
  std::vector<HelpSection> sections{{"Subcommands"}, {"Arguments"}, {"Flags"}};
  for (const CLI::App* subcommand : app.get_subcommands({}))
    sections[0].entries.push_back({subcommand->get_name(), subcommand->get_description() + '.'});
  HelpSection older{"Flags of TensorFlow's scripts"};
  for (const CLI::Option* option : app.get_options()) {
    if (option == app.get_help_ptr() && app.get_parent() != nullptr) continue;
    if (option->get_positional() && option->nonpositional())
      older.entries.push_back({spellings_of(*option) + " FILE", "The same as " + option->get_name(true) + '.'});
    if (option->get_group().empty()) {
      older.entries.push_back(entry_of(*option));
      continue;
    }
    const bool has_group = option->get_group() != CLI::OptionDefaults().get_group();
    const std::string title = option->get_positional() ? "Arguments" : has_group ? option->get_group() : "Flags";
    if (std::ranges::count(sections, title, &HelpSection::title) == 0) sections.push_back({title});
    std::ranges::find(sections, title, &HelpSection::title)->entries.push_back(entry_of(*option));
  }
  if (!brief) sections.push_back(older);
  std::erase_if(sections, [](const HelpSection& section) { return section.entries.empty(); });
  return sections;
}

HelpSection exit_statuses() {
  const auto status = [](Exit exit) { return std::to_string(static_cast<int>(exit)); };
  return {"Exit status",
          "",
          {{status(Exit::complete), "The result is complete."},
           {status(Exit::error), "There was an error, which one line on standard error names."},
           {status(Exit::usage), "The command line is wrong."},
           {status(Exit::incomplete), "A result was written, but some nodes are not counted."},
           {status(Exit::over_budget),
            "A total is over its budget. This wins over 3, since a lower bound is already too much."}}};
}

std::string first_sentence(const std::string& text) {
  const std::size_t end = text.find(". ");
  return end == std::string::npos ? text : text.substr(0, end + 1);
}

std::vector<std::string> paragraphs_of(const std::string& text) {
  std::vector<std::string> paragraphs{""};
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (line.empty())
      paragraphs.emplace_back();
    else
      paragraphs.back() += (paragraphs.back().empty() ? "" : line.starts_with(' ') ? "\n" : " ") + line;
  }
  std::erase(paragraphs, "");
  return paragraphs;
}

std::string help_text(const CLI::App& app, bool brief) {
  const bool is_whole_command = app.get_parent() == nullptr;
  std::ostringstream out;
  out << app.get_description() << ".\n\nUsage: " << usage_of(app) << '\n';
  if (!brief || is_whole_command) write_paragraphs(out, app.get_footer());
  for (const HelpSection& section : sections_of(app, brief)) write_section(out, section, brief);
  if (is_whole_command)
    write_section(out, exit_statuses(), brief);
  else if (brief)
    out << "\n--help says more.\n";
  return out.str();
}

}  // namespace flopwise::cli
