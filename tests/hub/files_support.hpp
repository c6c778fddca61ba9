// What the tests of published files share.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>

#include "flopwise/import.hpp"
#include "hub/file_writer.hpp"

namespace hub_files {

using namespace flopwise;
using namespace file_writer;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;
namespace fs = std::filesystem;

/// An empty folder for the running test.
inline fs::path scratch() {
  fs::path folder = fs::path("hub_files") / testing::UnitTest::GetInstance()->current_test_info()->name();
  fs::remove_all(folder);
  fs::create_directories(folder);
  return folder;
}

inline std::string content(const fs::path& path) {
  std::ifstream in(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(in), {}};
}

/// The message that importing ends with, which must be one line.
inline std::string refusal(const fs::path& path, const ImportOptions& options = {}) {
  const auto result = try_import_model(path, options);
  if (result) return "(accepted)";
  std::string message = result.error().what();
  EXPECT_EQ(message.find('\n'), std::string::npos) << message;
  return message;
}

inline const GraphTensor& weight(const Graph& graph, const std::string& name) {
  for (const GraphTensor& tensor : graph.tensors())
    if (tensor.is_weight() && tensor.name == name) return tensor;
  throw Error("no weight " + name);
}

inline const ImportOptions one_token{.inputs = {{"", {1, 1}}}};

}  // namespace hub_files
