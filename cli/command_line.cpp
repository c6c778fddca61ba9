// Reads the command line, runs one subcommand, and turns whatever goes wrong into one line and an exit status.
#include "command_line.hpp"

#include <algorithm>
#include <iostream>
#include <map>
#include <new>

#include "arguments.hpp"
#include "command.hpp"
#include "completing.hpp"
#include "embedding.hpp"
#include "flopwise/core/version.hpp"
#include "help.hpp"
#include "invocation.hpp"

namespace flopwise::cli {
namespace {

constexpr const char* introduction = R"(
A MODEL is a name from "flopwise list", an ONNX, TensorFlow, .tflite, Keras, .pt2, safetensors or GGUF file, or a
language model's config or folder. Without a subcommand, flopwise counts.

  flopwise resnet50 --input 8x3x160x160 --depth 2
  flopwise model.onnx --batch 4 -o report.html
  flopwise model.onnx --max-flops 600M --max-memory 256KiB
  flopwise config.json --max-total-memory 24GiB
  flopwise model.tflite --arena best --max-arena 64KiB
  flopwise predict resnet50 --device h100

"flopwise count -h" lists the flags of count, and likewise for each subcommand.)";

const Listing* subcommand_named(const std::string& name) {
  const auto found = std::ranges::find(subcommands(), name, &Listing::name);
  return found == subcommands().end() ? nullptr : &*found;
}

// Names the first word that no flag took, with the flag or subcommand that was probably meant.
void refuse_leftovers(const CLI::App& app, const std::string& first_word) {
  std::vector<std::string> leftovers = app.remaining();
  std::erase(leftovers, "--");
  if (leftovers.empty()) return;
  std::vector<std::string> known;
  for (const std::string& word : leftovers) {
    if (!word.starts_with("-")) continue;
    for (const CLI::Option* option : app.get_options())
      for (const std::string& name : option->get_lnames())
        if (!option->get_group().empty()) known.push_back("--" + name);
    const std::string flag = word.substr(0, word.find('='));
    throw UsageError(app.get_name() + " has no flag " + flag + suggestion(flag, known));
  }
  for (const Listing& listing : subcommands()) known.push_back(listing.name);
  throw UsageError("\"" + leftovers[0] + "\" is one argument too many" +
                   (first_word == app.get_name() ? "" : suggestion(first_word, known)));
}

// An unset shell variable must not pass for a flag that was left out: a budget would never fail.
void refuse_empty_values(const std::vector<std::string>& words) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i].starts_with("--") && words[i].find('=') == words[i].size() - 1)
      throw UsageError(words[i] + " has an empty value");
    if (words[i].empty())
      throw UsageError(i > 0 ? "the argument after " + words[i - 1] + " is empty" : "the first argument is empty");
  }
}

void read_words(CLI::App& app, std::vector<std::string> words) {
  try {
    std::ranges::reverse(words);  // CLI11 takes them from the back
    app.parse(words);
  } catch (const CLI::Success&) {
    throw;
  } catch (const CLI::ParseError& mistake) {
    throw UsageError(mistake.what());
  }
}

Exit run_command_line(std::vector<std::string> words) {
  CLI::App app("Says what a neural network costs: FLOPs, MACs, parameters and memory, counted exactly", "flopwise");
  app.set_help_flag("-h,--help", "Print the help. After a subcommand, -h is brief and --help is complete.");
  app.set_version_flag("--version", "flopwise " FLOPWISE_VERSION)->description("Print the version.");
  app.footer(introduction);
  app.require_subcommand(0, 1);
  const bool brief = std::ranges::count(words, "-h") > 0;
  app.formatter_fn(
      [=](const CLI::App* asked, const std::string&, CLI::AppFormatMode) { return help_text(*asked, brief); });
  std::vector<Listing> listed = subcommands();
  std::ranges::sort(listed, {}, [](const Listing& entry) { return std::pair(entry.name != "count", entry.name); });
  std::map<std::string, std::unique_ptr<Command>> commands;
  for (const Listing& listing : listed) {
    commands[listing.name] = listing.make();
    commands[listing.name]->add_flags(*app.add_subcommand(listing.name, listing.summary)->allow_extras()->footer(""));
  }

  if (words.empty()) {
    std::cerr << app.help();
    return Exit::usage;
  }
  if (words[0] == "__complete") {
    write_output("", [&](std::ostream& out) { write_completions(out, app, {words.begin() + 1, words.end()}); });
    return Exit::complete;
  }
  refuse_empty_values(words);
  const std::string first_word = words[0];
  if (first_word == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  if (!subcommand_named(words[0]) && words[0] != "-h" && words[0] != "--help" && words[0] != "--version")
    words.insert(words.begin(), "count");
  try {
    read_words(app, words);
  } catch (const CLI::Success& request) {
    write_output("", [&](std::ostream& out) { app.exit(request, out); });
    return Exit::complete;
  }
  refuse_leftovers(*app.get_subcommand(words[0]), first_word);
  return commands.at(words[0])->run();
}

}  // namespace

Exit run_and_report(std::vector<std::string> words) {
  Invocation invocation;
  try {
    return run_command_line(std::move(words));
  } catch (const UsageError& mistake) {
    complain(mistake.what());
    return Exit::usage;
  } catch (const std::bad_alloc&) {
    complain("out of memory");
  } catch (const std::exception& error) {
    complain(error.what());
  }
  return Exit::error;
}

Outcome run_embedded(const std::string& subcommand, std::vector<std::string> words, const ModelSources& sources) {
  const Listing* listing = subcommand_named(subcommand);
  if (listing == nullptr) throw UsageError("there is no subcommand \"" + subcommand + '"');
  Outcome outcome;
  Invocation invocation(sources, outcome);
  const std::unique_ptr<Command> command = listing->make();
  CLI::App app("", subcommand);
  app.set_help_flag();
  command->add_flags(*app.allow_extras());
  refuse_empty_values(words);
  read_words(app, std::move(words));
  refuse_leftovers(app, subcommand);
  outcome.status = command->run();
  return outcome;
}

}  // namespace flopwise::cli
