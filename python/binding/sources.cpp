// Sources that are made of a Keras config or a TensorFlow graph in memory, and those that trace a model on demand.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/import/keras.hpp"
#include "flopwise/import/lower/binding.hpp"
#include "flopwise/import/tensorflow.hpp"
#include "flopwise/text/units.hpp"
#include "source.hpp"

namespace flopwise::python {
namespace {

namespace nb = nanobind;

using Sizes = std::vector<std::int64_t>;
// An input's name and shape. An open axis is -1, and not even the number of axes need be known.
using Declaration = std::pair<std::string, std::optional<Sizes>>;

Source keras_source(std::string name, std::string config) {
  return {std::move(name),
          [config = std::move(config)](const ImportOptions& options) { return import_keras_json(config, options); }};
}

// A graph refers to these bytes for the values of its constants, so the source must outlive it.
Source tensorflow_source(std::string name, const nb::bytes& serialized) {
  const auto bytes = std::make_shared<const std::string>(serialized.c_str(), serialized.size());
  return {std::move(name), [bytes](const ImportOptions& options) {
            return import_tensorflow(std::as_bytes(std::span(*bytes)), options);
          }};
}

Source with_notes(const Source& source, std::vector<std::string> notes) {
  return {source.name, [import = source.import, notes = std::move(notes)](const ImportOptions& options) {
            Graph graph = import(options);
            for (const std::string& note : notes) graph.add_note(note);
            return graph;
          }};
}

// The shapes are those of example inputs, so `batch` replaces their leading axes. An empty name is the next input.
Source with_inputs(const Source& source, std::vector<std::pair<std::string, Sizes>> shapes) {
  return {source.name, [import = source.import, shapes = std::move(shapes)](ImportOptions options) {
            if (options.symbols != nullptr) return import(options);
            for (const auto& [name, shape] : shapes) {
              Sizes& sizes = options.inputs.emplace_back(InputShape{name, shape}).shape;
              if (options.batch && !sizes.empty()) sizes[0] = *options.batch;
            }
            return import(options);
          }};
}

// Sources are copied and dropped without the GIL.
std::shared_ptr<nb::callable> shared_without_gil(nb::callable function) {
  return {new nb::callable(std::move(function)), [](nb::callable* owned) {
            const nb::gil_scoped_acquire held;
            delete owned;
          }};
}

Source call_for_source(const nb::callable& function, const std::optional<std::vector<Sizes>>& shapes) {
  const nb::gil_scoped_acquire held;
  return nb::cast<Source>(function(shapes));
}

// A model that declares no inputs has as many as it is given shapes.
std::vector<detail::DeclaredInput> declared_inputs(const std::vector<Declaration>& own, const ImportOptions& options) {
  std::vector<detail::DeclaredInput> declared;
  for (const auto& [name, sizes] : own) {
    detail::DeclaredInput& input = declared.emplace_back(detail::DeclaredInput{name});
    if (sizes) input.axes.emplace();
    for (const std::int64_t size : sizes.value_or(Sizes{})) input.axes->push_back({size});
  }
  for (std::size_t i = 0; own.empty() && i < options.inputs.size(); ++i)
    declared.push_back({options.inputs[i].name.empty() ? "input " + std::to_string(i) : options.inputs[i].name});
  return declared;
}

// Without a shape of its own, a model takes the batch as a built-in one does: in place of the given leading axes.
void give_batch_to_shapes(ImportOptions& options) {
  if (!options.batch) return;
  if (options.inputs.empty()) throw cli::UsageError("--batch needs an example input with an axis, or --input");
  for (InputShape& input : options.inputs)
    if (!input.shape.empty()) input.shape[0] = *options.batch;
}

Graph traced_graph(const std::vector<Declaration>& own, const nb::callable& trace, ImportOptions options) {
  if (options.symbols != nullptr) return call_for_source(trace, std::nullopt).import(options);
  if (own.empty()) give_batch_to_shapes(options);
  const std::vector<detail::DeclaredInput> declared = declared_inputs(own, options);
  detail::check_dim_names(declared, options);
  detail::BoundInputs bound = detail::bind_inputs(declared, options);
  options.inputs = std::move(bound.interior);
  options.batch.reset();
  options.dims.clear();
  const Source sized = with_notes(call_for_source(trace, bound.shapes), std::move(bound.notes));
  Graph graph = sized.import(options);
  if (!sized.name.empty()) graph.set_name(sized.name);
  return graph;
}

// Sizes are settled as for a file, and `trace` then gives the source at those. For a formula it gets None instead, and
// is to leave them open. It must keep what it returns alive.
Source traced_source(std::string name, std::vector<Declaration> own, nb::callable trace) {
  return {std::move(name), [own = std::move(own), trace = shared_without_gil(std::move(trace))](
                               const ImportOptions& options) { return traced_graph(own, *trace, options); }};
}

// Neither `--output` nor an `--input` on an inner layer cuts it.
bool is_whole_model(const std::vector<std::string>& input_names, const ImportOptions& options) {
  return options.outputs.empty() && std::ranges::all_of(options.inputs, [&](const InputShape& input) {
           return input.name.empty() || std::ranges::count(input_names, input.name) > 0;
         });
}

// A config is quick, but cannot tell what a custom layer does, nor which weights are tied or frozen one by one.
// `weights` are the numbers of trained and other weights that the live model has.
Source config_or_trace(const Source& config, std::optional<Source> trace, std::vector<std::string> input_names,
                       std::optional<std::pair<std::int64_t, std::int64_t>> weights) {
  return {config.name, [import = config.import, trace = std::move(trace), input_names = std::move(input_names),
                        weights](const ImportOptions& options) {
            Graph graph = import(options);
            if (!graph.uncounted().empty()) return trace ? trace->import(options) : graph;
            if (!weights || !is_whole_model(input_names, options)) return graph;
            const auto [trained, others] = *weights;
            if (graph.total().params == trained && graph.total().buffers == others) return graph;
            if (trace) return trace->import(options);
            graph.add_note("the live model has " + detail::with_commas(trained) + " trained weights and " +
                           detail::with_commas(others) +
                           " others; params and buffers are those of its config at these sizes");
            return graph;
          }};
}

}  // namespace

void bind_sources(nb::module_& module) {
  nb::class_<Source>(module, "Source")
      .def_rw("name", &Source::name)
      .def("with_notes", with_notes)
      .def("with_inputs", with_inputs);
  module.def("keras_source", keras_source);
  module.def("tensorflow_source", tensorflow_source);
  module.def("traced_source", traced_source);
  module.def("config_or_trace", config_or_trace, nb::arg(), nb::arg().none(), nb::arg(), nb::arg().none());
}

}  // namespace flopwise::python
