// Reads the command line, runs one subcommand, and turns whatever goes wrong into one line and an exit status.
#include <algorithm>
#include <csignal>
#include <iostream>
#include <new>

#include "arguments.hpp"
#include "command.hpp"
#include "flopwise/core/version.hpp"

namespace flopwise::cli {
namespace {

constexpr const char* help_footer = R"(
A MODEL is a name from "flopwise list", or an ONNX, TensorFlow or Keras file. "count" may be left out:
  flopwise resnet50 --input 8x3x160x160 --view scope --depth 2
  flopwise model.onnx --batch 4 --format html -o report.html
  flopwise model.onnx --max-flops 600M --max-memory 256KiB
  flopwise bert_base --batch 1,8,64 --dim T=128,256,512 -o sweep.svg
  flopwise diff resnet18 resnet50
  flopwise export mobilenet_v2 --open-batch -o mobilenet.onnx
"flopwise count --help" lists the flags of count, and likewise for each subcommand.

Exit status: 0 complete, 1 error, 2 wrong usage, 3 some nodes are not counted, 4 over budget.)";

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
      for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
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

Exit run_command_line(std::vector<std::string> words) {
  CLI::App app("Says what a neural network costs: FLOPs, MACs, parameters and memory, counted exactly.", "flopwise");
  app.set_version_flag("--version", "flopwise " FLOPWISE_VERSION);
  app.footer(help_footer);
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(34);
  std::ranges::sort(subcommands(), {},
                    [](const Listing& entry) { return std::pair(entry.name != "count", entry.name); });
  for (const Listing& listing : subcommands())
    listing.command->add_flags(*app.add_subcommand(listing.name, listing.summary)->allow_extras()->footer(""));

  if (words.empty()) {
    std::cerr << app.help();
    return Exit::usage;
  }
  refuse_empty_values(words);
  const std::string first_word = words[0];
  if (first_word == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  if (!subcommand_named(words[0]) && words[0] != "-h" && words[0] != "--help" && words[0] != "--version")
    words.insert(words.begin(), "count");
  const Listing* chosen = subcommand_named(words[0]);
  try {
    std::ranges::reverse(words);  // CLI11 takes them from the back
    app.parse(words);
  } catch (const CLI::Success& request) {
    write_output("", [&](std::ostream& out) { app.exit(request, out); });
    return Exit::complete;
  } catch (const CLI::ParseError& mistake) {
    throw UsageError(mistake.what());
  }
  refuse_leftovers(*app.get_subcommand(chosen->name), first_word);
  return chosen->command->run();
}

Exit run_and_report(std::vector<std::string> words) {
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

}  // namespace
}  // namespace flopwise::cli

int main(int argc, char** argv) {
  // A file that grows past its limit is then a failed write like any other, and is cleaned up.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  return static_cast<int>(flopwise::cli::run_and_report({argv + std::min(argc, 1), argv + argc}));
}
