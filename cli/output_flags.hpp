// The flags that say what to write and where, which every subcommand with several formats shares.
#pragma once

#include <functional>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "arguments.hpp"
#include "command.hpp"
#include "endings.hpp"
#include "protected_inputs.hpp"

namespace flopwise::cli {

/// `--format` and `-o FILE`.
class OutputFlags {
 public:
  /// Declares both. The first of the formats is the usual one.
  CLI::Option* add_to(CLI::App& app, std::vector<std::string> formats, const std::string& help = "What to write") {
    formats_ = std::move(formats);
    CLI::Option* format = add_choice(app, "--format", format_, formats_, help);
    format->description(format->get_description() + " (default: by the ending of -o, else " + formats_.front() + ')');
    add_output_file(app, "-o", path_, "Write to this file instead of standard output");
    return format;
  }

  /// What `--format` says, or else the file's ending, or else the usual format. Call it before any long work: it
  /// refuses an ending that promises a format which the subcommand lacks.
  [[nodiscard]] std::string format() const {
    return !format_.empty() ? format_ : format_for("-o", path_, formats_, "change the ending, or give --format");
  }

  /// Calls `fill` on the file, or on standard output.
  void write(const std::function<void(std::ostream&)>& fill) const { write_output(path_, fill); }

 private:
  std::vector<std::string> formats_;
  std::string format_;  // empty if not given
  std::string path_;
};

}  // namespace flopwise::cli
