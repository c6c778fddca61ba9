// The files of fixtures/, as they are or with their programs edited.
#pragma once

#include <gmock/gmock.h>

#include <flopwise/import.hpp>
#include <flopwise/import/io/zip_archive.hpp>
#include <fstream>
#include <functional>
#include <nlohmann/json.hpp>
#include <string>

namespace torch_files {

using namespace flopwise;
using Json = nlohmann::json;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class TorchFile : public testing::Test {
 protected:
  void SetUp() override {
#ifndef FLOPWISE_HAVE_LIBZIP
    GTEST_SKIP() << "this build lacks libzip";
#endif
  }
};

inline const std::filesystem::path folder = std::filesystem::path(FLOPWISE_TEST_DIR) / "fixtures";

inline std::filesystem::path fixture(const std::string& name) { return folder / (name + ".pt2"); }

inline std::filesystem::path written(const std::string& bytes) {
  std::ofstream("edited.pt2", std::ios::binary) << bytes;
  return "edited.pt2";
}

/// A file with just the program of a fixture, after an edit.
inline std::filesystem::path edited(const std::string& name, const std::function<void(Json&)>& edit) {
  const flopwise::detail::ZipArchive archive(fixture(name), {".pt2", ""});
  Json program = Json::parse(archive.text(name + "/models/model.json", "the program"));
  edit(program);
  return written(program.dump());
}

inline Json& graph_in(Json& program) { return program["graph_module"]["graph"]; }

/// The MACs of a complete count.
inline Count macs_of(const Graph& graph) {
  for (const Node* node : graph.uncounted()) ADD_FAILURE() << node->name << ": " << node->uncounted;
  return graph.total().macs;
}

inline std::string refusal(const std::filesystem::path& path, const ImportOptions& options = {}) {
  const auto graph = try_import_model(path, options);
  return graph ? "it was counted" : graph.error().message();
}

}  // namespace torch_files
