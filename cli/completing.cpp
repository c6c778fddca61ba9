#include "completing.hpp"

#include <algorithm>
#include <sstream>

#include "flopwise/core/element_type.hpp"
#include "flopwise/model/block_types.hpp"
#include "help.hpp"
#include "sheet_flags.hpp"
#include "zoo_models.hpp"

namespace flopwise::cli {
namespace {

struct Completions {
  std::vector<HelpEntry> words;
  bool files = false;

  void add(std::string_view word, std::string_view text = "") {
    words.push_back({std::string(word), std::string(text)});
  }

  void add_subcommands(const CLI::App& app) {
    for (const CLI::App* subcommand : app.get_subcommands({}))
      add(subcommand->get_name(), subcommand->get_description());
  }

  void add_flags(const CLI::App& app) {
    for (const CLI::Option* option : app.get_options())
      if (!option->get_group().empty() && !option->get_positional())
        add(option->get_name(), first_sentence(option->get_description()));
  }

  void add_values(const CLI::Option& option) {
    std::istringstream kinds(option.get_type_name());
    for (std::string kind; std::getline(kinds, kind, '|');) {
      files = files || kind == "FILE" || kind == "MODEL";
      if (kind == "MODEL")
        for (const ZooEntry& entry : zoo_entries()) add(entry.name, entry.summary);
      if (kind == "GPU")
        for (const std::string& name : builtin_gpu_names()) add(name);
      if (kind == "TYPE")
        for (const auto& type : detail::element_type_names) add(type.name);
      if (kind == "GGUF_TYPE")
        for (const BlockType& type : block_types) add(type.name);
      if (kind[0] >= 'a' && kind[0] <= 'z') add(kind);
    }
  }
};

const CLI::Option* flag_with_value(const CLI::App& app, const std::string& word) {
  const CLI::Option* option = word.starts_with('-') ? app.get_option_no_throw(word) : nullptr;
  return option != nullptr && option->get_items_expected_max() > 0 ? option : nullptr;
}

// What follows `before` within a subcommand. A flag that is written with "=" is taken off `typed`.
void complete_in(const CLI::App& app, const std::vector<std::string>& before, std::string& typed, Completions& found) {
  const CLI::Option* open_flag = nullptr;
  std::size_t arguments = 0;
  for (const std::string& word : before) {
    if (word.starts_with('-'))
      open_flag = flag_with_value(app, word);
    else if (open_flag == nullptr)
      ++arguments;
    else if (!open_flag->get_allow_extra_args())
      open_flag = nullptr;
  }
  if (const std::size_t equals = typed.find('='); typed.starts_with("--") && equals != std::string::npos) {
    if (const CLI::Option* flag = flag_with_value(app, typed.substr(0, equals))) found.add_values(*flag);
    typed.erase(0, equals + 1);
    return;
  }
  if (typed.starts_with('-')) return found.add_flags(app);
  if (open_flag != nullptr) return found.add_values(*open_flag);
  const auto positionals = app.get_options([](const CLI::Option* option) { return option->get_positional(); });
  arguments < positionals.size() ? found.add_values(*positionals[arguments]) : found.add_flags(app);
}

}  // namespace

void write_completions(std::ostream& out, const CLI::App& app, std::vector<std::string> words) {
  if (words.empty()) words.emplace_back();
  std::string typed = words.back();
  words.pop_back();
  const auto named =
      app.get_subcommands([&](const CLI::App* each) { return !words.empty() && each->check_name(words[0]); });
  const bool asks_for_help = !words.empty() && words[0] == "help";

  Completions found;
  if (words.size() == (asks_for_help ? 1 : 0)) found.add_subcommands(app);
  if (words.empty() && typed.starts_with('-')) found.add("--version", app.get_version_ptr()->get_description());
  if (!named.empty()) words.erase(words.begin());
  if (!asks_for_help) complete_in(named.empty() ? *app.get_subcommand("count") : *named[0], words, typed, found);

  out << (found.files ? "files\n" : "words\n");
  for (const HelpEntry& word : found.words)
    if (word.term.starts_with(typed)) out << word.term << (word.text.empty() ? "" : '\t' + word.text) << '\n';
}

}  // namespace flopwise::cli
