// Turns what flopwise/_torch/trace.py has captured into a trace for the ATen front end.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "flopwise/import/torch.hpp"
#include "flopwise/import/torch/trace.hpp"
#include "source.hpp"

namespace flopwise::python {
namespace {

namespace nb = nanobind;
namespace aten = detail::aten;
using detail::Constant;

// A Python object that may be copied and dropped without the GIL.
std::shared_ptr<const nb::object> shared(nb::handle object) {
  return {new nb::object(nb::borrow(object)), [](nb::object* held) {
            if (nb::is_alive()) {
              const nb::gil_scoped_acquire acquired;
              held->reset();
            }
            held->release();
            delete held;
          }};
}

Constant::Kind constant_kind(ElementType type) {
  if (type == ElementType::boolean) return Constant::Kind::boolean;
  if (type == ElementType::float64) return Constant::Kind::float64;
  return is_float(type) ? Constant::Kind::float32 : Constant::Kind::integer;
}

template <class T>
std::vector<T> elements_of(const nb::bytes& data) {
  std::vector<T> elements(data.size() / sizeof(T));
  if (!elements.empty()) std::memcpy(elements.data(), data.c_str(), elements.size() * sizeof(T));
  return elements;
}

// `load(real)` gives a tensor's elements as float64 or as int64, or None.
detail::Folder loader(nb::handle load, const aten::TracedTensor& tensor) {
  return [load = shared(load), blank = Constant{constant_kind(tensor.type), tensor.shape.samples()},
          name = tensor.name](const detail::Arguments& /*none*/) {
    const nb::gil_scoped_acquire acquired;
    Constant values = blank;
    nb::object data;
    try {
      data = (*load)(values.is_real());
    } catch (const nb::python_error& error) {
      detail::fail_import("the values of " + detail::in_quotes(name) +
                          " cannot be read: " + nb::str(error.value()).c_str());
    }
    if (!data.is_none() && values.is_real()) values.reals = elements_of<double>(nb::cast<nb::bytes>(data));
    if (!data.is_none() && !values.is_real()) values.integers = elements_of<std::int64_t>(nb::cast<nb::bytes>(data));
    if (data.is_none() || std::cmp_not_equal(values.size(), detail::element_count(values.shape)))
      detail::fail_import("the values of " + detail::in_quotes(name) + " are gone");
    return values;
  };
}

// From (origin, name, shape, (type, complex), memory, load).
aten::TracedTensor tensor_from(const nb::tuple& fields) {
  const auto [type_name, complex] = nb::cast<std::pair<std::string, bool>>(fields[3]);
  const auto type = parse_element_type(type_name);
  if (!type) detail::fail_import("the element type " + detail::in_quotes(type_name) + " is not known");
  aten::TracedTensor tensor{.origin = static_cast<aten::Origin>(nb::cast<int>(fields[0])),
                            .name = nb::cast<std::string>(fields[1]),
                            .shape = nb::cast<detail::Dims>(fields[2]),
                            .type = *type,
                            .complex = complex,
                            .memory = nb::cast<std::size_t>(fields[4])};
  if (!fields[5].is_none() && !complex) tensor.load = loader(fields[5], tensor);
  return tensor;
}

class CallReader {
 public:
  explicit CallReader(nb::handle traced_class) : traced_class_(traced_class) {}

  // From (op, scope, arguments, keywords, results, stated counts).
  aten::TracedCall call_from(const nb::tuple& fields) {
    const Names& names = names_of(fields[0]);
    aten::TracedCall call{.op = names.op, .scope = nb::cast<std::string>(fields[1])};
    const auto by_position = nb::cast<nb::list>(fields[2]);
    const auto by_name = nb::cast<nb::dict>(fields[3]);
    call.arguments.reserve(by_position.size() + by_name.size());
    for (const nb::handle value : by_position)
      call.arguments.push_back(argument_from(value, names.arguments.at(call.arguments.size())));
    for (const auto [name, value] : by_name)
      call.arguments.push_back(argument_from(value, nb::cast<std::string>(name)));
    for (const nb::handle result : nb::cast<nb::list>(fields[4]))
      call.results.push_back(result.is_none() ? std::nullopt : std::optional(index_of(result)));
    if (!fields[5].is_none()) {
      const auto counts = nb::cast<std::vector<Dim>>(fields[5]);
      call.stated = {counts.at(0), counts.at(1), counts.at(2), counts.at(3), counts.at(4), counts.at(5)};
    }
    return call;
  }

 private:
  struct Names {
    std::string op;
    std::vector<std::string> arguments;
  };

  const Names& names_of(nb::handle op) {
    const auto [entry, is_new] = names_.try_emplace(op.ptr());
    if (is_new)
      entry->second = {nb::cast<std::string>(op.attr("name")),
                       nb::cast<std::vector<std::string>>(op.attr("argument_names"))};
    return entry->second;
  }

  [[nodiscard]] aten::TensorIndex index_of(nb::handle traced) const {
    return nb::cast<aten::TensorIndex>(traced.attr(index_key_));
  }

  [[nodiscard]] aten::Argument argument_from(nb::handle value, std::string name) const {
    using Kind = aten::Argument::Kind;
    aten::Argument argument{.name = std::move(name)};
    if (value.type().is(traced_class_)) {
      argument.kind = Kind::tensor;
      argument.tensor = index_of(value);
    } else if (nb::isinstance<nb::list>(value)) {
      argument.kind = Kind::list;
      argument.items.reserve(nb::len(value));
      for (const nb::handle item : value) argument.items.push_back(argument_from(item, {}));
    } else if (nb::isinstance<nb::str>(value)) {
      argument.kind = Kind::text;
      argument.text = nb::cast<std::string>(value);
    } else if (Dim integer = 0; PyLong_Check(value.ptr()) && nb::try_cast(nb::int_(value), integer)) {
      argument.kind = Kind::integer;
      argument.integer = integer;
    } else if (PyLong_Check(value.ptr()) || PyFloat_Check(value.ptr()) || PyComplex_Check(value.ptr())) {
      argument.kind = Kind::real;
      argument.real = nb::cast<double>(value.attr("real"));
    }
    return argument;
  }

  nb::handle traced_class_;
  nb::str index_key_{"index"};
  std::unordered_map<PyObject*, Names> names_;
};

Source torch_source(const std::string& name, const nb::list& tensors, const nb::list& calls,
                    const std::vector<std::pair<std::string, aten::TensorIndex>>& outputs,
                    std::vector<std::string> notes,
                    const std::optional<std::vector<std::pair<std::size_t, std::size_t>>>& releases,
                    nb::handle traced_class) {
  aten::Trace trace{.name = name, .notes = std::move(notes)};
  trace.tensors.reserve(tensors.size());
  for (const nb::handle tensor : tensors) trace.tensors.push_back(tensor_from(nb::cast<nb::tuple>(tensor)));
  CallReader reader(traced_class);
  trace.calls.reserve(calls.size());
  for (const nb::handle call : calls) trace.calls.push_back(reader.call_from(nb::cast<nb::tuple>(call)));
  for (const auto& [output_name, tensor] : outputs) trace.outputs.push_back({output_name, tensor});
  if (releases) {
    trace.releases.emplace();
    for (const auto& [after_calls, memory] : *releases) trace.releases->push_back({memory, after_calls});
  }
  return {name, [trace = std::make_shared<const aten::Trace>(std::move(trace))](const ImportOptions& options) {
            return aten::graph_of_trace(*trace, options);
          }};
}

// `owner` removes the file when it is dropped.
Source torch_file_source(std::string name, const nb::bytes& path, nb::handle owner) {
  return {std::move(name), [path = std::string(path.c_str(), path.size()), owner = shared(owner)](
                               const ImportOptions& options) { return import_torch(path, options); }};
}

}  // namespace

void bind_torch_trace(nb::module_& module) {
  module.def("torch_source", torch_source, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg());
  module.def("torch_file_source", torch_file_source);
  module.def("has_torch_mapping", [](const std::string& op) { return aten::has_mapping(op); });
}

}  // namespace flopwise::python
