// Finds onnxruntime's shared library, and calls its C API without its headers.
#pragma once

#include <dlfcn.h>
#include <glob.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <sstream>
#include <string>
#include <vector>

#include "flopwise/core/error.hpp"

namespace flopwise::cli::ort {

/// The API is a table of functions that only ever grows. These are the places of those that we call.
enum class Function : std::size_t {
  get_error_message = 2,
  create_env = 3,
  disable_telemetry_events = 6,
  create_session = 7,
  create_session_from_array = 8,
  run = 9,
  create_session_options = 10,
  enable_profiling = 14,
  set_intra_op_num_threads = 24,
  session_get_input_count = 30,
  session_get_output_count = 31,
  session_get_input_type_info = 33,
  session_get_input_name = 36,
  session_get_output_name = 37,
  create_tensor = 48,
  get_tensor_mutable_data = 51,
  cast_type_info_to_tensor_info = 55,
  get_tensor_element_type = 60,
  get_dimensions_count = 61,
  get_dimensions = 62,
  allocator_free = 76,
  get_default_allocator = 78,
  release_env = 92,
  release_status = 93,
  release_session = 95,
  release_value = 96,
  release_type_info = 98,
  release_session_options = 100,
  session_end_profiling = 110,
};

/// What onnxruntime said when a call failed.
class Refusal : public Error {
 public:
  using Error::Error;
};

/// Where people have the library: in an active environment, beside this program or module, on the loader's path, or in
/// the packages of some Python. In that order.
inline std::vector<std::string> likely_libraries() {
#ifdef __APPLE__
  const std::string file = "libonnxruntime.*dylib";
  const std::vector<std::string> loader_names{"libonnxruntime.dylib"};
#else
  const std::string file = "libonnxruntime.so*";
  const std::vector<std::string> loader_names{"libonnxruntime.so.1", "libonnxruntime.so"};
#endif
  const std::string package = "/onnxruntime/capi/" + file;
  std::vector<std::string> found;
  const auto look = [&](const std::string& folder, const std::string& pattern) {
    std::string literal;
    for (const char c : folder) literal += c == '/' ? std::string{c} : std::string{'\\', c};
    glob_t matches{};
    if (glob((literal + pattern).c_str(), 0, nullptr, &matches) == 0)
      found.insert(found.end(), matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
    globfree(&matches);
  };
  const auto look_under = [&](const std::string& prefix) {
    look(prefix, "/lib*/python3*/*-packages" + package);
    look(prefix, "/lib/" + file);
  };
  const auto folders_in = [](const char* variable) {
    const char* value = std::getenv(variable);
    std::istringstream list(value == nullptr ? "" : value);
    std::vector<std::string> folders;
    for (std::string folder; std::getline(list, folder, ':');)
      if (!folder.empty()) folders.push_back(folder);
    return folders;
  };
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"})
    for (const std::string& prefix : folders_in(variable)) look_under(prefix);
  static const char here = 0;
  if (Dl_info self{}; dladdr(&here, &self) != 0 && std::filesystem::path(self.dli_fname).is_absolute())
    look(std::filesystem::path(self.dli_fname).parent_path().parent_path().string(), package);
  found.insert(found.end(), loader_names.begin(), loader_names.end());
  for (const std::string& folder : folders_in("PYTHONPATH")) look(folder, package);
  for (const std::string& folder : folders_in("PATH"))
    if (folder.starts_with('/')) look_under(folder + "/..");
  for (const std::string& home : folders_in("HOME")) look_under(home + "/.local");
  return found;
}

/// The loaded library. It stays in the process, as unloading it is not safe.
class Library {
 public:
  using Handle = std::shared_ptr<void>;

  /// Without a path it is looked for.
  explicit Library(const std::string& path) {
    if (!path.empty()) {
      if (const std::string fault = open(std::filesystem::absolute(path).string()); !fault.empty())
        throw Error("--engine-library " + path + ": " + fault);
    } else {
      find();
    }
    constexpr int only_fatal_messages = 4;
    environment_ = make(Function::create_env, Function::release_env, only_fatal_messages, "flopwise");
    call(Function::disable_telemetry_events, environment());
    call(Function::get_default_allocator, &allocator_);
  }

  [[nodiscard]] const std::string& version() const { return version_; }
  [[nodiscard]] void* environment() const { return environment_.get(); }
  [[nodiscard]] void* allocator() const { return allocator_; }

  /// Calls a function that returns a status. The arguments must have the sizes that it declares.
  template <class... Arguments>
  void call(Function function, Arguments... arguments) const {
    void* status = entry<void*, Arguments...>(function)(arguments...);
    if (status == nullptr) return;
    const std::string message = entry<const char*, void*>(Function::get_error_message)(status);
    release(Function::release_status, status);
    throw Refusal(message.substr(0, message.find('\n')));
  }

  void release(Function function, void* object) const { entry<void, void*>(function)(object); }

  /// Calls one whose last argument receives a new object.
  template <class... Arguments>
  [[nodiscard]] Handle make(Function function, Function releaser, Arguments... arguments) const {
    void* object = nullptr;
    call(function, arguments..., &object);
    return {object, entry<void, void*>(releaser)};
  }

  /// Calls one that ends with an allocator and the text that it allocates.
  template <class... Arguments>
  [[nodiscard]] std::string text(Function function, Arguments... arguments) const {
    char* letters = nullptr;
    call(function, arguments..., allocator_, &letters);
    std::string copy = letters;
    call(Function::allocator_free, allocator_, static_cast<void*>(letters));
    return copy;
  }

 private:
  template <class Result, class... Arguments>
  [[nodiscard]] auto entry(Function function) const -> Result (*)(Arguments...) {
    return reinterpret_cast<Result (*)(Arguments...)>(table_[static_cast<std::size_t>(function)]);
  }

  void find() {
    std::string broken;
    for (const std::string& candidate : likely_libraries()) {
      const std::string fault = open(candidate);
      if (fault.empty()) return;
      if (broken.empty() && candidate.find('/') != std::string::npos) broken = " (" + candidate + ": " + fault + ')';
    }
    throw Error("onnxruntime was not found" + broken +
                "; run \"pip install onnxruntime\" or \"conda install -c conda-forge onnxruntime\" and activate that "
                "environment, or give --engine-library FILE");
  }

  // Gives the reason if it fails.
  std::string open(const std::string& path) {
    struct Base {
      void* const* (*table)(std::uint32_t);
      const char* (*version)();
    };
    void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    const std::string fault = module == nullptr ? dlerror() : "";
#ifdef LM_ID_NEWLM
    // conda's build brings a newer C++ runtime than the one that this process has loaded, and so needs its own.
    if (fault.find("libstdc++") != std::string::npos)
      module = dlmopen(LM_ID_NEWLM, path.c_str(), RTLD_NOW | RTLD_LOCAL);
#endif
    if (module == nullptr) return fault.starts_with(path + ": ") ? fault.substr(path.size() + 2) : fault;
    void* door = dlsym(module, "OrtGetApiBase");
    if (door == nullptr) return "it is a library, but not onnxruntime";
    const Base* base = reinterpret_cast<const Base* (*)()>(door)();
    constexpr std::uint32_t oldest_table = 2;
    table_ = base->table(oldest_table);
    version_ = base->version();
    return table_ == nullptr ? "onnxruntime " + version_ + " is too old" : "";
  }

  void* const* table_ = nullptr;
  std::string version_;
  Handle environment_;
  void* allocator_ = nullptr;
};

}  // namespace flopwise::cli::ort
