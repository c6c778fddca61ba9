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
#include "flopwise/report/options.hpp"
#include "invocation.hpp"
#include "protected_inputs.hpp"

namespace flopwise::cli {

/// The view that a word of `--view` names.
inline View view_named(const std::string& name) { return named<View>(detail::view_names, name, "view"); }

/// `--format` and `-o FILE`.
class OutputFlags {
 public:
  /// Declares both. The first of the formats is the usual one. `explained` has a sentence for any that needs one.
  CLI::Option* add_to(CLI::App& app, std::vector<std::string> formats, const std::string& explained = "") {
    formats_ = std::move(formats);
    CLI::Option* format =
        add_choice(app, "--format", format_, formats_,
                   "What to write. " + explained + (explained.empty() ? "" : " ") +
                       "The default follows the ending of -o, and is otherwise " + formats_.front() + '.');
    add_output_file(app, "-o", path_, "Write to this file instead of standard output.");
    return format;
  }

  /// What `--format` says, or else the file's ending, or else the usual format. Call it before any long work: it
  /// refuses an ending that promises a format which the subcommand lacks.
  [[nodiscard]] std::string format() const {
    return !format_.empty() ? format_ : format_for("-o", path_, formats_, "change the ending, or give --format");
  }

  /// The file of `-o`, or nothing.
  [[nodiscard]] const std::string& path() const { return path_; }

  /// Calls `fill` on the file, or on standard output.
  void write(const std::function<void(std::ostream&)>& fill) const { write_output(path_, fill); }

  /// Writes a result in the same way. A program that embeds the command gets the rendering instead of standard output,
  /// and may ask for other formats later. `render` is always given one of this subcommand's formats, or none.
  void deliver(Rendering render) const {
    Outcome* outcome = Invocation::current().outcome();
    if (outcome == nullptr || !path_.empty()) write([&](std::ostream& out) { render(out, {}); });
    if (outcome == nullptr) return;
    outcome->rendering = [render = std::move(render), formats = formats_](std::ostream& out, const Appearance& as) {
      if (!as.format.empty()) place_among(formats, as.format, "format");
      render(out, as);
    };
  }

 private:
  std::vector<std::string> formats_;
  std::string format_;  // empty if not given
  std::string path_;
};

}  // namespace flopwise::cli
