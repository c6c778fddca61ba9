// The flags that choose a model and its sizes, which every subcommand with a MODEL shares.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "command.hpp"
#include "flopwise/import/options.hpp"
#include "flopwise/model/graph.hpp"
#include "flopwise/report/sweep.hpp"

namespace flopwise::cli {

/// The flags as they were typed. An empty text is a flag that was not given.
struct ModelFlags {
  std::string model;
  std::vector<std::string> inputs;
  std::vector<std::string> input_layers;
  std::string shape_override;
  std::string batch;
  std::vector<std::string> dims;
  std::vector<std::string> values;
  std::vector<std::string> outputs;
  std::string signature;
  std::string all_types;
  std::string weight_type;
  std::string bias_type;
  std::string activation_type;
  std::string cache_type;
  std::string tensor_parallel;
  bool last_token = false;
  bool fuse = false;

  /// Declares MODEL and the flags.
  void add_to(CLI::App& app);
  /// Declares the flags alone, for a subcommand that takes its models in another way.
  void add_options_to(CLI::App& app);

  /// The graph of MODEL: a network of the zoo, or a file.
  [[nodiscard]] Graph load() const { return load(model); }
  /// The graph of another model under the same flags.
  [[nodiscard]] Graph load(const std::string& name) const;

  /// `--input`, `--batch`, `--dim`, `--value`, `--output` and `--signature`, read.
  [[nodiscard]] ImportOptions import_options() const;
  /// The same without `--input`, `--batch` and `--dim`, for a subcommand that reads sizes in its own way.
  [[nodiscard]] ImportOptions import_options_without_sizes() const;
  /// The lists of sizes in `--batch` and `--dim`. There are none unless the flags ask for a sweep.
  [[nodiscard]] std::vector<SweepAxis> sweep_axes() const;
  /// These flags with one size, in the order of `sweep_axes`, in place of each list.
  [[nodiscard]] ModelFlags at(const std::vector<Dim>& sizes) const;
  /// The element type flags, read.
  [[nodiscard]] ElementTypes element_types() const;
};

/// Declares an argument that names a model, which no output may then overwrite.
CLI::Option* add_model(CLI::App& app, const std::string& names, std::string& model, const std::string& help);

/// What imports a model file or a `ModelSource`, as often as needed. No output may then replace that file.
std::function<Graph(const ImportOptions&)> file_importer(const std::string& path);

/// Whether MODEL is to be looked up in the zoo: it is a name from there, or a bare word that names no file.
bool is_built_in(const std::string& name);

/// Whether MODEL is a config, a model's folder, or a safetensors or GGUF file.
bool is_published_model(const std::string& name);

/// `Exit::incomplete`, after a line on standard error, if the graph has nodes that are not counted.
Exit completeness(const Graph& graph);

}  // namespace flopwise::cli
