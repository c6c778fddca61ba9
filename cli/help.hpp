// The declarations of the subcommands and their flags, as text. The help, the man page and completion all come from
// them, by these rules:
//
// - A description is whole sentences, and its first one can stand alone.
// - A subcommand's footer is its long description. A blank line ends a paragraph, and an indented one is an example.
// - A flag's type name lists what it takes, with "|" between. A word in lower case is a choice, and completion knows
//   what FILE, MODEL, GPU, TYPE and GGUF_TYPE stand for.
#pragma once

#include <string>
#include <vector>

#include "command.hpp"

namespace flopwise::cli {

/// A flag, a subcommand or another term, with its description.
struct HelpEntry {
  std::string term;
  std::string text;

  friend bool operator==(const HelpEntry&, const HelpEntry&) = default;
};

/// Paragraphs and then entries, under a title.
struct HelpSection {
  std::string title;
  std::string text{};
  std::vector<HelpEntry> entries{};
};

/// Such as "flopwise diff BEFORE AFTER [FLAGS]".
std::string usage_of(const CLI::App& app);

/// The subcommands, arguments and flags by group. Unless it is `brief`, a last section has those of TensorFlow's
/// scripts, which are the flags without a group and those that stand for an argument.
std::vector<HelpSection> sections_of(const CLI::App& app, bool brief);

/// What each exit status means.
HelpSection exit_statuses();

/// A description's first sentence.
std::string first_sentence(const std::string& text);

/// The paragraphs of a text. An example keeps its lines and their indent.
std::vector<std::string> paragraphs_of(const std::string& text);

/// What `--help` prints, or if `brief`, `-h`.
std::string help_text(const CLI::App& app, bool brief);

}  // namespace flopwise::cli
