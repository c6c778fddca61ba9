// What may come next on a command line that is being typed.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "command.hpp"

namespace flopwise::cli {

/// Answers `flopwise __complete WORD...`, which the scripts of `flopwise completion` call with the words up to the
/// cursor. The last may be empty. The first line is "files" if a file may stand there, and otherwise "words". Each
/// further line is a word that completes the last one, or its part after `--flag=`, then a tab and a description.
void write_completions(std::ostream& out, const CLI::App& app, std::vector<std::string> words);

}  // namespace flopwise::cli
