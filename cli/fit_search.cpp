#include "fit_search.hpp"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "flopwise/ops/indexing.hpp"
#include "flopwise/report/report.hpp"
#include "invocation.hpp"

namespace flopwise::cli {
namespace {

// One size of a model, and the flags that count the model at another value of it.
struct Variable {
  std::string noun;
  Dim value = 0;
  std::function<Graph(Dim)> graph_at;
};

std::string input_word(const std::string& name, const std::vector<Dim>& shape) {
  std::string word = name.empty() ? "[" : name + "=[";
  for (std::size_t axis = 0; axis < shape.size(); ++axis) word += (axis > 0 ? "," : "") + std::to_string(shape[axis]);
  return word + ']';
}

// The same flags without the inputs' shapes, and without some --dim.
ModelFlags without_sizes(const ModelFlags& flags, const std::vector<std::string>& dropped) {
  const ImportOptions options = flags.import_options();
  ModelFlags plain = flags;
  plain.inputs.clear();
  plain.dims.clear();
  plain.shape_override.clear();
  plain.input_layers.clear();
  for (const auto& [name, size] : options.dims)
    if (std::ranges::count(dropped, name) == 0) plain.dims.push_back(name + '=' + std::to_string(size));
  return plain;
}

const Shape<>& first_shape(const Graph& graph) { return graph.tensor(graph.inputs().at(0).tensor).spec.shape; }

std::optional<Variable> batch_of(const ModelFlags& flags, const Graph& graph) {
  if (graph.inputs().empty() || first_shape(graph).rank() == 0) return std::nullopt;
  const Dim batch = first_shape(graph)[0];
  return Variable{"largest batch", batch, [=](Dim size) {
                    ModelFlags other = without_sizes(flags, {"B", "batch", "batch_size"});
                    for (InputShape input : flags.import_options().inputs) {
                      if (!input.shape.empty() && input.shape[0] == batch) input.shape[0] = size;
                      other.inputs.push_back(input_word(input.name, input.shape));
                    }
                    other.batch = std::to_string(size);
                    Graph result = other.load();
                    if (first_shape(result)[0] != size) throw Error("--batch does not set its first axis");
                    return result;
                  }};
}

// A file's positions are a range that is looked up in a table. Counting needs only their number, but past the table's
// end the model would fail.
void require_rows_for_positions(const Graph& graph) {
  for (const Node& node : graph.nodes()) {
    const auto* lookup = node.as<Gather>();
    if (lookup == nullptr || lookup->indexing != Indexing::slices) continue;
    const GraphTensor& table = graph.tensor(node.inputs[0]);
    const GraphTensor& indices = graph.tensor(node.inputs[1]);
    if (!indices.data || !graph.tensor(table.storage).is_weight()) continue;
    std::vector<double> rows(static_cast<std::size_t>(indices.spec.elements()));
    const auto is_past_end = [&](double row) { return row >= static_cast<double>(table.spec.shape[lookup->axis]); };
    if (indices.data->read(rows) && std::ranges::any_of(rows, is_past_end))
      throw Error(node.name + " reads past the end of its table");
  }
}

// A model has a context if all its inputs are batch x tokens, of one size. Where it has a cache, the step keeps its
// number of new tokens and the cache grows, as in a server that reads a long prompt piece by piece.
std::optional<Variable> context_of(const ModelFlags& flags, const Graph& graph, bool training) {
  const auto holds_tokens = [&](const Port& port) {
    const TensorSpec<>& spec = graph.tensor(port.tensor).spec;
    return spec.rank() == 2 && !is_float(spec.type) && spec.explicit_type && spec.shape == first_shape(graph) &&
           port.name != "decoder";
  };
  if (graph.inputs().empty() || !std::ranges::all_of(graph.inputs(), holds_tokens)) return std::nullopt;
  const Dim batch = first_shape(graph)[0];
  const Dim tokens = first_shape(graph)[1];
  const bool caches = !training && graph.total().state_bytes != 0;
  const auto dims = flags.import_options().dims;
  const Dim cached = dims.contains("cached") ? dims.at("cached") : 0;
  return Variable{"longest context", cached + tokens, [=, ports = graph.inputs()](Dim size) {
                    ModelFlags other = without_sizes(flags, {"B", "T", "cached"});
                    const Dim fresh = caches ? std::min(size, tokens) : size;
                    for (const Port& port : ports) other.inputs.push_back(input_word(port.name, {batch, fresh}));
                    if (caches) other.dims.push_back("cached=" + std::to_string(size - fresh));
                    Graph result = other.load();
                    require_rows_for_positions(result);
                    return result;
                  }};
}

}  // namespace

MemoryFit seek_fit(const ModelFlags& flags, Graph& graph, ReportOptions options, Count memory_bytes) {
  MemoryFit fit{memory_bytes};
  if (Invocation::current().source(flags.model) != nullptr) {
    graph.add_note("No larger size is sought for a live model, since it would have to run at each; give a list.");
    return fit;
  }
  options.format = Format::table;
  options.scope = options.exclude = "";
  const auto seek = [&](const std::optional<Variable>& variable) -> std::optional<FittingSize> {
    if (!variable) return std::nullopt;
    const auto bytes_at = [&](Dim size) {
      const Report counted = report(variable->graph_at(size), options);
      if (!counted.complete()) throw Error("some nodes cannot be counted");
      return counted.totals().find("memory_bytes");
    };
    // A size that cannot change at all, as in a file that has it built in, is no answer.
    try {
      bytes_at(variable->value > 1 ? variable->value - 1 : 2);
    } catch (const Error& error) {
      graph.add_note("The " + variable->noun + " is not known, as the model fails at another size: " + error.what());
      return std::nullopt;
    }
    return largest_fitting(memory_bytes, variable->value, [&](Dim size) -> std::optional<Count> {
      try {
        return bytes_at(size);
      } catch (const Error&) {
        return std::nullopt;
      }
    });
  };
  fit.context = seek(context_of(flags, graph, options.train.has_value()));
  fit.batch = seek(batch_of(flags, graph));
  return fit;
}

}  // namespace flopwise::cli
