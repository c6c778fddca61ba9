// Reads .h5 files at arm's length: one changed byte can crash or hang the HDF5 library, or make it print at exit.
#pragma once

#include <optional>
#include <string>

namespace flopwise::cli {

/// If the path is an HDF5 file, the text of its Keras config, for `import_keras_json`. A child process reads it under
/// limits of time and memory, and whatever becomes of that process is an `Error` of one line here.
std::optional<std::string> config_if_hdf5(const std::string& path);

}  // namespace flopwise::cli
