#include "model_flags.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>

#include "arguments.hpp"
#include "flopwise/import.hpp"
#include "flopwise/model/block_types.hpp"
#include "flopwise/model/fuse.hpp"
#include "flopwise/model/named_output.hpp"
#include "flopwise/model/retype.hpp"
#include "flopwise/model/tensor_parallel.hpp"
#include "flopwise/text/strings.hpp"
#include "flopwise/text/units.hpp"
#include "hdf5_guard.hpp"
#include "invocation.hpp"
#include "protected_inputs.hpp"
#include "zoo_models.hpp"

namespace flopwise::cli {
namespace {

std::optional<ElementType> element_type_flag(const std::string& flag, const std::string& given) {
  if (given.empty()) return std::nullopt;
  return parse_type(given, flag);
}

// --weight-type takes GGUF's types too. Llama.cpp's mixtures have names such as Q4_K_M, and rules for each tensor.
std::optional<ElementType> weight_type_flag(const std::string& given) {
  if (find_block_type(given) != nullptr) return std::nullopt;
  if (const auto type = parse_element_type(given)) return type;
  if (const BlockType* main = find_block_type(given.substr(0, given.rfind('_'))); main != nullptr && main->elements > 1)
    throw UsageError("--weight-type: " + given + " is a mixture of types; count its GGUF file, or give " + main->name);
  std::vector<std::string> names;
  for (const auto& entry : detail::element_type_names) names.emplace_back(entry.name);
  const std::string plain = joined(names);
  for (const BlockType& type : block_types) names.emplace_back(type.name);
  throw UsageError("--weight-type: \"" + given + "\" is not one of " + plain + ", or a type of GGUF such as Q4_K" +
                   suggestion(given, names));
}

bool is_list(const std::string& sizes) { return sizes.find(',') != std::string::npos; }

// The values of --dim. Of two for one name, the later holds.
std::vector<Assignment> named_sizes(const std::vector<std::string>& dims) {
  std::vector<Assignment> sizes;
  for (const std::string& dim : dims) {
    const Assignment given = split_assignment(dim);
    if (given.name.empty()) throw UsageError("--dim takes NAME=VALUE, not \"" + dim + '"');
    std::erase_if(sizes, [&](const Assignment& earlier) { return earlier.name == given.name; });
    sizes.push_back(given);
  }
  return sizes;
}

// The axes of a built-in model's input have the names that its formulas use.
std::vector<std::string> zoo_axis_names(const ZooEntry& entry) {
  return entry.tokens ? std::vector<std::string>{"B", "T"} : std::vector<std::string>{"B", "", "S", "S"};
}

Shape<> zoo_input(const ZooEntry& entry, const ImportOptions& options) {
  const std::string name(entry.name);
  if (options.inputs.size() > 1) throw UsageError(name + " has one input, but --input is given more than once");
  Shape<> shape = options.dims.contains("cached") && entry.decodes ? Shape{1, 1} : entry.input;  // one decode step
  for (const auto& given : options.inputs) {
    if (!given.name.empty() && given.name != "input")
      throw UsageError(name + " has no input \"" + given.name + "\"; its input is called \"input\"");
    if (std::ssize(given.shape) != entry.input.rank())
      throw UsageError(name + " takes " + std::to_string(entry.input.rank()) + " axes, such as " +
                       to_string(entry.input) + ", but --input has " + std::to_string(given.shape.size()));
    shape = Shape<>(given.shape);
  }
  const std::vector<std::string> names = zoo_axis_names(entry);
  for (std::size_t axis = 0; axis < names.size(); ++axis) {
    const auto size = options.dims.find(names[axis]);
    if (size == options.dims.end()) continue;
    if (axis == 0 && options.batch) throw UsageError("--batch and --dim B both set the batch size; give one");
    shape = shape.with(static_cast<int>(axis), size->second);
  }
  return options.batch ? shape.with(0, *options.batch) : shape;
}

ZooSettings<Dim> zoo_settings(const ZooEntry& entry, const ImportOptions& options, bool last_token) {
  const std::string name(entry.name);
  if (!options.signature.empty()) throw UsageError("--signature is for files, and " + name + " is built in");
  if (!options.values.empty()) throw UsageError("--value is for files; no count of " + name + " depends on a value");
  if (last_token && !entry.decodes) throw UsageError("--last-token is for models that decode; " + name + " does not");
  ZooSettings<Dim> settings{.last_token = last_token};
  for (const auto& [dim, size] : options.dims) {
    if (std::ranges::count(zoo_axis_names(entry), dim) > 0) continue;
    if (dim != "cached" || !entry.decodes)
      throw UsageError(name + " has no dimension \"" + dim + "\"; it has B for the batch, " +
                       (entry.tokens ? "T for the tokens" : "S for the image's side") +
                       (entry.decodes ? ", cached for the positions in its cache" : "") +
                       ", and any name that --input uses");
    settings.cached = size;
  }
  return settings;
}

Port traced_output(const Graph& graph, const std::string& name) {
  if (const std::optional<Port> output = detail::named_output(graph, name)) return *output;
  std::vector<std::string> known;
  for (const Node& node : graph.nodes()) known.push_back(node.name);
  for (const Scope& part : graph.scopes()) known.push_back(part.path);
  throw Error(graph.name() + " has no layer or scope \"" + name + "\" (--view layer lists them)" +
              suggestion(name, known));
}

Graph trace_zoo_model(const ZooEntry& entry, const ModelFlags& flags) {
  const ImportOptions options = flags.import_options();
  const Shape<> shape = zoo_input(entry, options);
  const TensorSpec<> input = entry.tokens ? TensorSpec<>(shape, ElementType::int64) : TensorSpec<>(shape);
  const ElementTypes types = flags.element_types();
  Graph graph;
  visit_zoo_model(
      entry.name, zoo_settings(entry, options, flags.last_token),
      [&](const ZooEntry& /*entry*/, const auto& model) { graph = trace(with_types(types, model), input); });
  graph.set_name(std::string(entry.name));
  graph.set_facts(entry.facts);
  if (const auto cached = options.dims.find("cached"); cached != options.dims.end())
    graph.add_note("This step finds " + detail::counted_noun(cached->second, "position") + " in the cache.");
  if (flags.last_token) graph.add_note("Logits are computed for the last token only.");
  if (options.outputs.empty()) return graph;
  std::vector<Port> outputs;
  for (const std::string& name : options.outputs) outputs.push_back(traced_output(graph, name));
  return graph.pruned(std::move(outputs));
}

// Alone, --input_layer changes nothing; but a wrong name must not pass for a cut at that tensor.
void check_input_layer(const Graph& graph, const std::string& given) {
  const auto bare = [](const std::string& name) {
    return name.substr(0, name.size() - (name.ends_with(":0") ? 2 : 0));
  };
  std::vector<std::string> names;
  for (const Port& port : graph.inputs()) {
    if (bare(given) == bare(port.name) || bare(given) == bare(graph.tensor(port.tensor).name)) return;
    names.push_back(port.name);
  }
  throw Error('"' + given + "\" is not an input of " + graph.name() + ", which has " + joined(names) +
              "; to start at another tensor, give its shape with --input_shape_override");
}

// Whether a path that does not exist has the form OWNER/NAME, and neither a folder's name nor a file's ending.
bool looks_like_hub_name(const std::filesystem::path& path) {
  std::error_code ignored;
  const std::string ending = path.extension().string();
  const bool ends_as_file = ending.size() > 1 && (ending[1] < '0' || ending[1] > '9');
  return std::distance(path.begin(), path.end()) == 2 && path.is_relative() && path.has_filename() && !ends_as_file &&
         !std::filesystem::exists(path.parent_path(), ignored);
}

Graph import_model_file(const std::string& path, const ModelFlags& flags) {
  if (looks_like_hub_name(path))
    throw Error("cannot read " + detail::in_quotes(path) + ": no such file. For a model on a hub, download its " +
                "config.json, or give this name to flopwise.count in Python");
  if (flags.last_token && !is_published_model(path))
    throw UsageError("--last-token is for built-in models, configs and GGUF; any other file is counted as it is");
  ImportOptions options = flags.import_options();
  options.last_token = flags.last_token;
  return file_importer(path)(options);
}

}  // namespace

std::vector<ZooEntry> zoo_entries() {
  std::vector<ZooEntry> entries;
  for_each_zoo_model(ZooSettings<Dim>{},
                     [&](const ZooEntry& entry, const auto& /*model*/) { entries.push_back(entry); });
  return entries;
}

ZooEntry zoo_entry(const std::string& name) {
  std::vector<std::string> known;
  for (const ZooEntry& entry : zoo_entries()) {
    if (entry.name == name) return entry;
    known.emplace_back(entry.name);
  }
  for (const Listing& listing : subcommands()) known.push_back(listing.name);
  throw Error("there is no model \"" + name + "\" (\"flopwise list\" names the built-in ones)" +
              suggestion(name, known));
}

std::function<Graph(const ImportOptions&)> file_importer(const std::string& path) {
  if (const ModelSource* source = Invocation::current().source(path))
    return [source](const ImportOptions& options) {
      Graph graph = source->import(options);
      if (!source->name.empty()) graph.set_name(source->name);
      return graph;
    };
  protect_model(path);
  return [path, config = config_if_hdf5(path)](const ImportOptions& options) {
    return config ? import_keras_json(*config, options) : import_model(path, options);
  };
}

CLI::Option* add_model(CLI::App& app, const std::string& names, std::string& model, const std::string& help) {
  return app.add_option(names, model, help)->type_name("MODEL")->each([](const std::string& name) {
    if (!is_built_in(name)) protect_input(name, "the model");
  });
}

void ModelFlags::add_to(CLI::App& app) {
  add_model(app, "MODEL,--graph,--graph_def,--meta_graph", model,
            "A name from \"flopwise list\", or a file or folder. A built-in name wins over a file, so write ./resnet50 "
            "for a file of that name.");
  add_options_to(app);
}

void ModelFlags::add_options_to(CLI::App& app) {
  const auto add = [&](const char* names, auto& value, const char* kind, const char* help) {
    return app.add_option(names, value, help)->type_name(kind)->allow_extra_args(false)->group("Model");
  };
  add("--input", inputs, "[NAME=]SHAPE",
      "An input's shape, such as 1x3x224x224. It may be written 1,3,224,224 or \"[1, 3, 224, 224]\" too, and "
      "\"scalar\" has no axes. A language model takes BATCHxTOKENS. An axis may be a name that --dim gives a size, as "
      "in 1x3xSxS. Repeat the flag for several inputs.");
  add("--batch,--batch_size", batch, "N",
      "The size of the leading axis. For count, a list such as 1,8,64 makes a sweep.");
  add("--dim", dims, "NAME=N",
      "The size of a named axis. A built-in model has B for the batch, and S for an image's side or T for the tokens. "
      "On a built-in or published decoder, cached=N makes a step with N positions in the cache, whose input is 1x1 "
      "unless you give one. For count, a list of sizes makes a sweep. Repeat the flag for several names.");
  add("--value", values, "NAME=V",
      "The value of a file's small input, such as a sample rate or a flag. Write 16000, 0.5 or true, or a list in "
      "row-major order such as 1,2,3. Repeat the flag for several inputs.");
  add("--output", outputs, "NAME",
      "Count only what feeds this tensor. In a built-in model, name a layer or a scope. Repeat the flag for several "
      "outputs.");
  add("--signature", signature, "NAME",
      "The signature of a SavedModel or a .tflite file. A SavedModel's default is serving_default.");
  add("--type", all_types, "TYPE",
      "Count the model in this element type, such as bfloat16, int8 or int4. It sets the types of the weights, the "
      "activations and the cache. Without it a file keeps its own types, and a built-in model is float32.");
  add("--weight-type", weight_type, "TYPE|GGUF_TYPE",
      "The element type of the weights alone. It may be one of GGUF's block types, such as Q4_K.");
  add("--bias-type", bias_type, "TYPE",
      "The element type of the biases, such as int32. The default is that of the weights.");
  add("--activation-type", activation_type, "TYPE", "The element type of the activations alone.");
  add("--cache-type", cache_type, "TYPE", "The element type of the key/value cache alone.");
  add("--tensor-parallel", tensor_parallel, "N", "Give the figures of one of N devices that share each layer.");
  app.add_flag("--last-token", last_token,
               "Compute logits for the last token only. It is for built-in and published decoders.")
      ->group("Model");
  app.add_flag("--fuse", fuse,
               "Count the model as an inference engine would fuse it. Batch norm and padding are folded, and "
               "activations and quantized ops are fused.")
      ->group("Model");

  // The spellings of TensorFlow's scripts.
  add("--input_layer,--input_tensor", input_layers, "NAME", "The tensor whose shape --input_shape_override gives.")
      ->group("");
  add("--input_shape_override", shape_override, "SHAPE", "With --input_layer NAME, the same as --input NAME=SHAPE.")
      ->group("");
  app.add_option("--input_binary")
      ->description("It is accepted and ignored, since a file's content tells whether it is text.")
      ->type_name("true|false")
      ->check(CLI::IsMember({"true", "false", "1", "0"}, CLI::ignore_case).description(""))
      ->expected(0, 1)
      ->group("");
}

ImportOptions ModelFlags::import_options_without_sizes() const {
  ImportOptions options{.outputs = outputs, .signature = signature};
  for (const std::string& value : values) {
    const Assignment given = split_assignment(value);
    if (given.name.empty()) throw UsageError("--value takes NAME=V, not \"" + value + '"');
    options.values[given.name] = parse_values(given.value, "--value " + given.name);
  }
  return options;
}

ImportOptions ModelFlags::import_options() const {
  ImportOptions options = import_options_without_sizes();
  if (!batch.empty()) options.batch = parse_one_size(batch, "--batch");
  for (const Assignment& dim : named_sizes(dims))
    options.dims[dim.name] = parse_one_size(dim.value, "--dim " + dim.name);

  // A name in a shape takes its size from --dim, and need not be one of the model's own.
  const std::map<std::string, std::int64_t> named = options.dims;
  for (const std::string& input : inputs) {
    const Assignment given = split_assignment(input);
    InputShape& sized = options.inputs.emplace_back(InputShape{given.name, {}});
    const std::string what = "the shape " + detail::abridged(given.value);
    for (const std::string& axis : split_shape(given.value)) {
      const auto size = named.find(axis);
      sized.shape.push_back(size != named.end() ? size->second : parse_size(axis, what));
      options.dims.erase(axis);
    }
  }
  if (!shape_override.empty()) {
    if (input_layers.size() > 1) throw UsageError("--input_shape_override is for one input; use --input NAME=SHAPE");
    options.inputs.push_back({input_layers.empty() ? "" : input_layers[0], parse_shape(shape_override)});
  }
  return options;
}

std::vector<SweepAxis> ModelFlags::sweep_axes() const {
  std::vector<SweepAxis> axes;
  if (is_list(batch)) axes.push_back({"batch", parse_sizes(batch, "--batch")});
  for (const Assignment& dim : named_sizes(dims))
    if (is_list(dim.value)) axes.push_back({dim.name, parse_sizes(dim.value, "--dim " + dim.name)});
  try {
    if (!axes.empty()) detail::count_sweep_points(axes);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  return axes;
}

ModelFlags ModelFlags::at(const std::vector<Dim>& sizes) const {
  ModelFlags point = *this;
  auto size = sizes.begin();
  if (is_list(batch)) point.batch = std::to_string(*size++);
  point.dims.clear();
  for (const Assignment& dim : named_sizes(dims))
    point.dims.push_back(dim.name + '=' + (is_list(dim.value) ? std::to_string(*size++) : dim.value));
  return point;
}

ElementTypes ModelFlags::element_types() const {
  const auto all = element_type_flag("--type", all_types);
  const auto own = [&](const char* flag, const std::string& given) {
    return given.empty() ? all : element_type_flag(flag, given);
  };
  return {weight_type.empty() ? all : weight_type_flag(weight_type), own("--activation-type", activation_type),
          own("--cache-type", cache_type), element_type_flag("--bias-type", bias_type)};
}

Graph ModelFlags::load(const std::string& name) const {
  if (name.empty()) throw UsageError("give a MODEL: a file, or a name from \"flopwise list\"");
  const ElementTypes types = element_types();
  const bool built_in = is_built_in(name);
  Graph graph = built_in ? trace_zoo_model(zoo_entry(name), *this) : import_model_file(name, *this);
  if (shape_override.empty())
    for (const std::string& layer : input_layers) check_input_layer(graph, layer);
  if (fuse) graph = flopwise::fuse(graph);
  // Fusing comes first, since it recognises quantized groups by the file's own types.
  if (!built_in && (types.weights || types.activations || types.state || types.biases)) graph = retyped(graph, types);
  if (find_block_type(weight_type) != nullptr) graph = with_block_type(graph, weight_type, types.biases);
  if (!cache_type.empty() && graph.total().state_bytes == 0)
    graph.add_note("The type of the cache changes nothing, since this model keeps no cache.");
  if (!tensor_parallel.empty())
    graph = flopwise::tensor_parallel(graph, parse_one_size(tensor_parallel, "--tensor-parallel"));
  return graph;
}

bool is_built_in(const std::string& name) {
  if (Invocation::current().source(name) != nullptr) return false;
  return std::ranges::count(zoo_entries(), name, &ZooEntry::name) > 0 || is_bare_word(name);
}

bool is_published_model(const std::string& name) {
  return Invocation::current().source(name) == nullptr && is_hub_model(name);
}

Exit completeness(const Graph& graph) {
  const std::size_t missing = graph.uncounted().size();
  if (missing == 0) return Exit::complete;
  complain(graph.name() + " is incomplete: " + detail::counted_noun(missing, "node") + " could not be counted");
  return Exit::incomplete;
}

}  // namespace flopwise::cli
