// Keeps the command from writing over what it reads. Files are compared by identity, so no path or link hides one.
#pragma once

#include <string>

#include "command.hpp"

namespace flopwise::cli {

/// A flag names a file to write that the command also reads.
class OverwritesInput : public UsageError {
 public:
  using UsageError::UsageError;
};

/// Declares a flag that names a file to write. Every such flag must be declared by this function.
CLI::Option* add_output_file(CLI::App& app, const std::string& flag, std::string& path, const std::string& help);

/// Says that the command may write a file that no flag names, which `role` describes.
void declare_output(const std::string& path, const std::string& role);

/// Says that the command reads this file, which `role`, such as "the timings", describes. `OverwritesInput` is thrown
/// as soon as a flag is known to name it as a file to write.
void protect_input(const std::string& path, const std::string& role);

/// The same for a model's file or folder and all that belongs to it: external data, variables and assets.
/// Call it after the flags have been read.
void protect_model(const std::string& path);

}  // namespace flopwise::cli
