// The frame of the command: how a subcommand joins it, reports a mistake and ends.
#pragma once

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <functional>
#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "command_line.hpp"

namespace flopwise::cli {

/// A subcommand, with a member for each of its flags.
class Command {
 public:
  Command() = default;
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  virtual ~Command() = default;

  /// Declares the flags, and the long description as the footer. help.hpp says how to word them.
  virtual void add_flags(CLI::App& app) = 0;
  /// Does the work, after the flags have been read.
  virtual Exit run() = 0;
};

/// A subcommand as `--help` lists it.
struct Listing {
  std::string name;
  std::string summary;
  std::unique_ptr<Command> (*make)();  ///< Each run has a command of its own.
};

/// All registered subcommands. The list does not change once `main` has begun.
inline std::vector<Listing>& subcommands() {
  static std::vector<Listing> all;
  return all;
}

/// A variable of this type, in a file of cli/, adds a subcommand:
/// `Registered<ListCommand> list_command("list", "Name the built-in models");`
template <class T>
class Registered {
 public:
  Registered(const char* name, const char* summary) {
    subcommands().push_back({name, summary, []() -> std::unique_ptr<Command> { return std::make_unique<T>(); }});
  }
};

/// Declares a flag whose value is one of a few words. `value` holds the default, which the help then names.
CLI::Option* add_choice(CLI::App& app, const std::string& flag, std::string& value,
                        const std::vector<std::string>& words, const std::string& help);

/// Calls `write` on the file, or on standard output if `path` is empty or "-". A regular file is replaced in one
/// step, so a failure throws and leaves it as it was.
void write_output(const std::string& path, const std::function<void(std::ostream&)>& write);

/// Whether `write_output` would replace a regular file at that path, or make one.
bool names_replaceable_file(const std::string& path);

/// Prints "flopwise: " and one printable line on standard error, or keeps the line for an embedding program.
void complain(const std::string& message);

}  // namespace flopwise::cli
