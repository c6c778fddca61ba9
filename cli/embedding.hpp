// Running a subcommand inside another program, on models that need not be files.
#pragma once

#include <functional>
#include <map>
#include <ostream>
#include <string>
#include <vector>

#include "command_line.hpp"
#include "flopwise/core/statistics.hpp"
#include "flopwise/import/options.hpp"
#include "flopwise/model/graph.hpp"

namespace flopwise::cli {

/// A model that is neither a file nor built in. `import` may be called several times, as for a sweep or a formula.
struct ModelSource {
  std::string name;  ///< What reports call the model. If empty, the graph keeps its own name.
  std::function<Graph(const ImportOptions&)> import;
};

/// Sources, by the word that stands for each in the place of MODEL.
using ModelSources = std::map<std::string, ModelSource>;

/// How to write a result, in the words of `--format` and `--view`. What is empty is as the flags say.
struct Appearance {
  std::string format{};
  std::string view{};
};

/// Writes a result. It owns all that it needs, and several threads may call it at once.
using Rendering = std::function<void(std::ostream&, const Appearance&)>;

/// What a subcommand leaves instead of printing it.
struct Outcome {
  Exit status = Exit::complete;
  std::vector<std::string> messages{};  ///< The lines of standard error.
  Rendering rendering{};                ///< Empty for `export`.
  Statistics totals{};                  ///< Of a single count, like the notes.
  std::vector<std::string> notes{};
};

/// Runs a subcommand on its arguments and flags. It prints nothing, writes a file only for `-o`, and throws what the
/// command would report as an error. Several threads may call it at once.
Outcome run_embedded(const std::string& subcommand, std::vector<std::string> words, const ModelSources& sources);

}  // namespace flopwise::cli
