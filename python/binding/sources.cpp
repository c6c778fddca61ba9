// Sources that are made of a Keras config or a TensorFlow graph in memory.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/import/keras.hpp"
#include "flopwise/import/tensorflow.hpp"
#include "source.hpp"

namespace flopwise::python {
namespace {

namespace nb = nanobind;

Source keras_source(std::string name, std::string config) {
  return {std::move(name),
          [config = std::move(config)](const ImportOptions& options) { return import_keras_json(config, options); }};
}

// A graph refers to these bytes for the values of its constants, so `Source` must outlive the subcommand that runs it.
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

}  // namespace

void bind_sources(nb::module_& module) {
  nb::class_<Source>(module, "Source").def_rw("name", &Source::name).def("with_notes", with_notes);
  module.def("keras_source", keras_source);
  module.def("tensorflow_source", tensorflow_source);
}

}  // namespace flopwise::python
