// The flags that say what to write and where, which every subcommand with several formats shares.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "arguments.hpp"
#include "command.hpp"

namespace flopwise::cli {

/// `--format` and `-o FILE`.
class OutputFlags {
 public:
  /// Declares both. The first of the formats is the usual one.
  CLI::Option* add_to(CLI::App& app, std::vector<std::string> formats, const std::string& help = "What to write") {
    formats_ = std::move(formats);
    CLI::Option* format = add_choice(app, "--format", format_, formats_, help);
    format->description(format->get_description() + " (default: by the ending of -o, else " + formats_.front() + ')');
    app.add_option("-o", path_, "Write to this file instead of standard output")->type_name("FILE");
    return format;
  }

  /// What `--format` says, or else the file's ending, or else the usual format. Call it before any long work: it
  /// refuses an ending that promises a format which the subcommand lacks.
  [[nodiscard]] std::string format() const {
    if (!format_.empty()) return format_;
    for (const auto& [ending, format] : endings) {
      if (!path_.ends_with(ending)) continue;
      if (std::ranges::count(formats_, format) > 0) return std::string(format);
      throw UsageError("-o " + path_ + " asks for " + std::string(format) + ", but this subcommand writes " +
                       joined(formats_) + "; change the ending, or give --format");
    }
    return formats_.front();
  }

  /// Calls `fill` on the file, or on standard output.
  void write(const std::function<void(std::ostream&)>& fill) const { write_output(path_, fill); }

 private:
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 7> endings{{{".json", "json"},
                                                                                         {".csv", "csv"},
                                                                                         {".md", "markdown"},
                                                                                         {".dot", "dot"},
                                                                                         {".html", "html"},
                                                                                         {".svg", "svg"},
                                                                                         {".tex", "latex"}}};

  std::vector<std::string> formats_;
  std::string format_;  // empty if not given
  std::string path_;
};

}  // namespace flopwise::cli
