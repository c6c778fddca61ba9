// flopwise._core: runs the command's subcommands in this process, without the GIL.
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/core/version.hpp"
#include "source.hpp"

namespace flopwise::python {
namespace {

namespace nb = nanobind;

// A count may need more than 64 bits.
nb::int_ exact_int(Count count) { return nb::int_(nb::str(to_string(count).c_str())); }

// Names come from users' files, and need not be UTF-8.
nb::object lenient_text(const std::string& text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal(decoded);
}

nb::list lenient_texts(const std::vector<std::string>& texts) {
  nb::list all;
  for (const std::string& text : texts) all.append(lenient_text(text));
  return all;
}

// The words are bytes, since a path need not be UTF-8 either.
cli::Outcome run(const std::string& subcommand, const std::vector<nb::bytes>& words, const cli::ModelSources& sources) {
  std::vector<std::string> copied;
  copied.reserve(words.size());
  for (const nb::bytes& word : words) copied.emplace_back(word.c_str(), word.size());
  const nb::gil_scoped_release released;
  return cli::run_embedded(subcommand, std::move(copied), sources);
}

nb::object render(const cli::Outcome& outcome, std::string format, std::string view) {
  std::ostringstream out;
  if (outcome.rendering) {
    const nb::gil_scoped_release released;
    outcome.rendering(out, {std::move(format), std::move(view)});
  }
  return lenient_text(std::move(out).str());
}

nb::dict totals_of(const cli::Outcome& outcome) {
  const Statistics& totals = outcome.totals;
  nb::dict all;
  for (const auto& [name, value] : totals) all[lenient_text(name)] = exact_int(value);
  return all;
}

void raise_as(const char* class_name, const char* message) {
  const nb::object errors = nb::module_::import_("flopwise._errors");
  PyErr_SetObject(errors.attr(class_name).ptr(), lenient_text(message).ptr());
}

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const cli::UsageError& mistake) {
    raise_as("UsageError", mistake.what());
  } catch (const Error& error) {
    raise_as("Error", error.what());
  }
}

}  // namespace
}  // namespace flopwise::python

NB_MODULE(_core, module) {
  using namespace flopwise;
  using namespace flopwise::python;
  // A report that a global still holds at exit is no leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);
  module.attr("version") = FLOPWISE_VERSION;
  bind_sources(module);
  bind_torch_trace(module);
  nb::class_<cli::Outcome>(module, "Outcome")
      .def_prop_ro("status", [](const cli::Outcome& outcome) { return static_cast<int>(outcome.status); })
      .def_prop_ro("messages", [](const cli::Outcome& outcome) { return lenient_texts(outcome.messages); })
      .def_prop_ro("notes", [](const cli::Outcome& outcome) { return lenient_texts(outcome.notes); })
      .def_prop_ro("totals", totals_of)
      .def("render", render);
  module.def("run", run);
}
