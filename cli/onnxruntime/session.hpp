// A model loaded in onnxruntime, with made-up inputs.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "library.hpp"

namespace flopwise::cli::ort {

/// A file, or without a path a model in memory.
struct OnnxModel {
  std::string path{};
  std::string bytes{};
};

struct Input {
  std::string name;
  int type = 0;                       ///< `TensorProto.DataType`
  std::vector<std::int64_t> sizes{};  ///< Negative where the model leaves one open.
};

/// It has onnxruntime's default settings, which include every graph optimisation.
class Session {
 public:
  /// The first pass allocates, and the second lays out the memory for all later ones.
  static constexpr int settling_passes = 2;

  /// With a `profile_stem`, each kernel is timed too.
  Session(const Library& library, const OnnxModel& model, int threads, const std::string& profile_stem = "")
      : library_(library) {
    const Library::Handle options = library.make(Function::create_session_options, Function::release_session_options);
    library.call(Function::set_intra_op_num_threads, options.get(), threads);
    if (!profile_stem.empty()) library.call(Function::enable_profiling, options.get(), profile_stem.c_str());
    session_ = model.path.empty()
                   ? library.make(Function::create_session_from_array, Function::release_session, library.environment(),
                                  model.bytes.data(), model.bytes.size(), options.get())
                   : library.make(Function::create_session, Function::release_session, library.environment(),
                                  model.path.c_str(), options.get());
    for (std::size_t i = 0; i < count(Function::session_get_input_count); ++i) inputs_.push_back(describe_input(i));
    for (std::size_t i = 0; i < count(Function::session_get_output_count); ++i)
      outputs_.push_back(library.text(Function::session_get_output_name, session_.get(), i));
  }

  /// Give them their sizes before `fill_inputs`.
  [[nodiscard]] std::vector<Input>& inputs() { return inputs_; }

  /// Real numbers are random, and each integer or truth value is `whole`.
  void fill_inputs(std::uint8_t whole) {
    values_.clear();
    for (const Input& input : inputs_) {
      const std::string pattern = pattern_of(input, whole);
      values_.push_back(library_.make(Function::create_tensor, Function::release_value, library_.allocator(),
                                      input.sizes.data(), input.sizes.size(), input.type));
      char* data = nullptr;
      library_.call(Function::get_tensor_mutable_data, values_.back().get(), &data);
      const std::size_t bytes =
          std::accumulate(input.sizes.begin(), input.sizes.end(), width_of(input), std::multiplies{});
      for (std::size_t at = 0; at < bytes; at += pattern.size())
        std::memcpy(data + at, pattern.data(), std::min(pattern.size(), bytes - at));
    }
  }

  /// One pass, and its seconds.
  double run() {
    std::vector<const char*> input_names, output_names;
    std::vector<void*> values, results(outputs_.size());
    for (const Input& input : inputs_) input_names.push_back(input.name.c_str());
    for (const std::string& name : outputs_) output_names.push_back(name.c_str());
    for (const Library::Handle& value : values_) values.push_back(value.get());
    void* const default_options = nullptr;
    const auto start = std::chrono::steady_clock::now();
    library_.call(Function::run, session_.get(), default_options, input_names.data(), values.data(), values.size(),
                  output_names.data(), results.size(), results.data());
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    for (void* result : results) library_.release(Function::release_value, result);
    return taken.count();
  }

  /// Writes the profile, and gives its path.
  [[nodiscard]] std::string end_profile() const {
    return library_.text(Function::session_end_profiling, session_.get());
  }

 private:
  static constexpr int float32 = 1, float16 = 10, float64 = 11, bfloat16 = 16;

  [[nodiscard]] std::size_t count(Function function) const {
    std::size_t number = 0;
    library_.call(function, session_.get(), &number);
    return number;
  }

  [[nodiscard]] Input describe_input(std::size_t index) const {
    Input input{library_.text(Function::session_get_input_name, session_.get(), index)};
    const Library::Handle type =
        library_.make(Function::session_get_input_type_info, Function::release_type_info, session_.get(), index);
    void* tensor = nullptr;
    library_.call(Function::cast_type_info_to_tensor_info, type.get(), &tensor);
    if (tensor == nullptr) throw Refusal("the input " + input.name + " is no tensor");
    std::size_t rank = 0;
    library_.call(Function::get_tensor_element_type, tensor, &input.type);
    library_.call(Function::get_dimensions_count, tensor, &rank);
    input.sizes.resize(rank);
    library_.call(Function::get_dimensions, tensor, input.sizes.data(), rank);
    return input;
  }

  static std::size_t width_of(const Input& input) {
    constexpr std::array<std::size_t, 17> by_type{0, 4, 1, 1, 2, 2, 4, 8, 0, 1, 2, 8, 4, 8, 0, 0, 2};
    const auto type = static_cast<std::size_t>(input.type);
    if (type >= by_type.size() || by_type[type] == 0)
      throw Refusal("no values can be made up for the input " + input.name);
    return by_type[type];
  }

  // Some elements, to be repeated. The real ones lie between 0 and 1.
  static std::string pattern_of(const Input& input, std::uint8_t whole) {
    constexpr int elements = 1021;
    std::minstd_rand random;
    std::string bytes;
    for (int i = 0; i < elements; ++i) {
      const auto draw = static_cast<std::uint16_t>(random() % 1024);
      const auto append = [&](auto value) { bytes.append(reinterpret_cast<const char*>(&value), width_of(input)); };
      switch (input.type) {
        case float32: append(static_cast<float>(draw) / 1024); break;
        case float64: append(draw / 1024.0); break;
        case float16: append(static_cast<std::uint16_t>(0x3400 + 2 * draw)); break;
        case bfloat16: append(static_cast<std::uint16_t>(0x3e80 + draw / 4)); break;
        default: append(std::uint64_t{whole});
      }
    }
    return bytes;
  }

  const Library& library_;
  Library::Handle session_;
  std::vector<Input> inputs_;
  std::vector<std::string> outputs_;
  std::vector<Library::Handle> values_;
};

}  // namespace flopwise::cli::ort
