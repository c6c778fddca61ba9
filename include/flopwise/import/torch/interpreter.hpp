// Walks the calls of a trace: looks up each mapping, holds its results to the shapes that PyTorch gave, and says in
// which memory they lie.
#pragma once

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "flopwise/import/torch/boundary.hpp"
#include "flopwise/import/torch/rules.hpp"

namespace flopwise::detail::aten {

inline constexpr Dialect dialect{.traced = true};

class Interpreter {
 public:
  /// The trace's tensors must be complete. Its calls are only read to see which results are used.
  Interpreter(const Trace& trace, Lowering& lowering)
      : trace_(trace),
        lowering_(lowering),
        placement_(lowering),
        tensors_(trace, lowering, placement_),
        boundary_(trace, lowering, tensors_, placement_) {
    boundary_.declare_stored();
  }
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;
  ~Interpreter() = default;

  /// Makes the inputs, with the shapes that the trace gives them.
  void declare_inputs() { boundary_.declare_inputs(); }
  /// Gives a tensor a value from elsewhere: an input, or the result of a branch. Its shape is that of `graph_shape`.
  void bind(TensorIndex index, Value value) { tensors_.set(index, std::move(value)); }
  Value value(TensorIndex index) { return tensors_.value(index); }

  void run(const TracedCall& call) {
    const Rule* rule = find_rule(call.op);
    if (call.stated || rule == nullptr || !is_foreach(call.op))
      run_one(call, rule);
    else
      for (std::size_t item = 0; item < call.results.size(); ++item) run_one(item_of(call, item), rule);
    ends_.push_back(placement_.mark());
  }

  [[nodiscard]] Graph finish(const ImportOptions& options) && { return boundary_.finish(options, ends_); }

 private:
  /// An op such as `_foreach_add_` is its plain form on each item of its lists.
  static TracedCall item_of(const TracedCall& call, std::size_t item) {
    TracedCall one{.op = call.op, .scope = call.scope, .results = {call.results[item]}};
    for (const Argument& argument : call.arguments) {
      if (argument.kind == Argument::Kind::list && item >= argument.items.size())
        refuse_file("the lists of " + in_quotes(call.op) + " differ in length");
      one.arguments.push_back(argument.kind == Argument::Kind::list ? argument.items[item] : argument);
      one.arguments.back().name = argument.name;
    }
    return one;
  }

  void enter(const TracedCall& call) {
    lowering_.spend_step();
    std::string name = call.scope + (call.scope.empty() ? "" : "/") + call.op.substr(call.op.find('.') + 1);
    if (lowering_.trial() == nullptr)
      if (const std::size_t uses = ++name_uses_[name]; uses > 1) name += '_' + std::to_string(uses);
    Site& site = lowering_.site();
    site.name = std::move(name);
    site.source_op = *op_names_.insert(call.op).first;
    site.scope = call.scope;
    site.steps = 0;
    site.stands_in = false;
  }

  void run_one(const TracedCall& traced, const Rule* rule) {
    if (rule != nullptr && rule->lower == lower_nothing && traced.results.empty() && !traced.stated) return;
    enter(traced);
    const Placement::Mark from = placement_.mark();
    Form form = rule != nullptr && !traced.stated ? rule->form : Form::one_kernel;
    Call call(traced, tensors_, lowering_);
    try {
      lower(call, traced, rule);
      if (call.is_put_off()) return;
      if ((call.has("out") && !call.named("backward")) || call.named("resize")) make_room(traced);
      settle_results(call, traced, from, form);
    } catch (const Refusal&) {
      throw;
    } catch (const Error& obstacle) {
      // PyTorch has run the call, so it is the mapping that does not fit, and the shapes to go on with are known.
      list_as_uncounted(call, obstacle.what());
      form = Form::one_kernel;
    } catch (const std::logic_error&) {
      refuse_file("the arguments or results of " + in_quotes(lowering_.site().name) + " are not those of its op");
    }
    place_results(call, traced, from, form);
  }

  void lower(Call& call, const TracedCall& traced, const Rule* rule) {
    if (traced.stated) {
      const Work<Dim>& work = *traced.stated;
      return call.results_of(
          {"Mapped",
           {work.macs, work.adds, work.multiplies, work.divides, work.compares, work.transcendentals},
           work.macs});
    }
    if (rule == nullptr) throw Uncountable("flopwise has no mapping for this op");
    bool complex = false, flattened = false, empty = !traced.results.empty();
    const auto look_at = [&](TensorIndex index) {
      complex = complex || tensors_[index].complex;
      flattened = flattened || has_too_many_axes(tensors_[index]);
    };
    for (const Argument& argument : traced.arguments) for_each_tensor(argument, look_at);
    for (const auto& result : traced.results) {
      if (!result) continue;
      look_at(*result);
      const Length elements = tensors_[*result].shape.elements();
      empty = empty && elements.sample() == 0 && elements == 0;
    }
    if (empty) return;
    if (complex) return lower_complex(call, base_name(traced.op), *rule);
    if (flattened && (rule->form == Form::view || rule->form == Form::copy)) return lower_rearranging(call);
    rule->lower(call);
  }

  /// PyTorch enlarges the storage of an `out=` tensor that is too small.
  void make_room(const TracedCall& traced) {
    for (const auto& result : traced.results)
      if (result && !tensors_.has_value(*result) && tensors_.outgrows_memory(*result)) tensors_.reallocate(*result);
  }

  /// Whether the call allocated that result.
  [[nodiscard]] bool is_fresh(TensorIndex result) const {
    return tensors_.owns_memory(result) && !tensors_.has_value(result);
  }

  /// Gives each result that matters a value of the traced shape and type, in new memory if PyTorch allocated some.
  void settle_results(Call& call, const TracedCall& traced, Placement::Mark from, Form form) {
    Values& results = call.results();
    for (std::size_t place = 0; place < results.size(); ++place) {
      if (!call.gives(place)) continue;
      Value& value = results[place];
      const Lengths shape = call.shape(place);
      if (!value) value = by_product(call, traced, place, form);
      if (!value) continue;
      const bool open = call.traced_result(place).open_shape;
      if (!open && value.sample_spec().elements() != shape.elements().sample())
        throw Uncountable("its mapping gives " + shape_text(value) + ", where PyTorch gave " + lengths_text(shape));
      if (!open && value.facts().dims != shape.samples()) value = reshape(value, shape);
      value = opaque(cast(value, call.type(place)));
      if (is_fresh(*traced.results[place]) && !placement_.is_new(from, value)) value = copy_of(value);
    }
  }

  /// A result that costs nothing beside the others, such as a pool's indices. A real run allocates it even if nothing
  /// reads it.
  Value by_product(Call& call, const TracedCall& traced, std::size_t place, Form form) {
    const bool fresh = is_fresh(*traced.results[place]), allocated = trace_.releases && fresh;
    if (!fresh && tensors_.has_value(*traced.results[place])) return {};  // It was not written to after all.
    if (!call.needs(place) && !allocated && (place > 0 || form == Form::view)) return {};
    const Value& main = call.results()[0];
    if (main && !allocated) return rearranged({main}, call.shape(place));
    return unforeseen(lowering_, call.shape(place), call.type(place));
  }

  void list_as_uncounted(Call& call, const std::string& reason) {
    std::vector<std::optional<TensorSpec<>>> specs;
    for (std::size_t place = 0; place < call.result_count(); ++place)
      if (call.gives(place)) specs.emplace_back(graph_spec(call.traced_result(place)));
    const Values made = lowering_.uncounted(reason, call.operands(), specs);
    for (std::size_t place = 0, next = 0; place < call.result_count(); ++place)
      if (call.gives(place)) call.result(with_lengths(made[next++], call.shape(place)), place);
  }

  void place_results(Call& call, const TracedCall& traced, Placement::Mark from, Form form) {
    const Values& results = call.results();
    Values hosts(results.size());
    std::vector<bool> written(results.size());
    bool copies = false;
    for (std::size_t place = 0; place < results.size(); ++place) {
      if (!results[place]) continue;
      const TensorIndex index = *traced.results[place];
      const bool fresh = is_fresh(index);
      const Value& earlier = tensors_.host(tensors_[index].memory);
      hosts[place] = fresh || !earlier ? results[place] : earlier;
      written[place] = !fresh && form != Form::view && placement_.is_new(from, results[place]);
      copies = copies || fresh;
    }
    if (form == Form::allocation || (form == Form::view && !copies))
      placement_.move_nothing(from);
    else if (form != Form::several_kernels)
      placement_.fuse(from, results);

    for (std::size_t place = 0; place < results.size(); ++place)
      if (results[place]) placement_.put(from, results[place], hosts[place]);
    // Within a real run only results are seen, and what a kernel keeps to itself is no part of the run's peak.
    const auto first = std::ranges::find_if(hosts, [](const Value& host) { return static_cast<bool>(host); });
    if (first != hosts.end() && (form != Form::several_kernels || trace_.releases)) placement_.put_all(from, *first);

    for (std::size_t place = 0; place < results.size(); ++place) {
      if (!results[place]) continue;
      const TensorIndex index = *traced.results[place];
      written[place] ? tensors_.write(index, results[place]) : tensors_.set(index, results[place]);
    }
  }

  const Trace& trace_;
  Lowering& lowering_;
  Placement placement_;
  TensorTable tensors_;
  Boundary boundary_;
  std::unordered_map<std::string, std::size_t> name_uses_;
  std::unordered_set<std::string> op_names_;  // A site only refers to its op's name.
  std::vector<Placement::Mark> ends_;         // of each call
};

/// The graph of a trace whose sizes are fixed.
inline Graph lower_trace(const Trace& trace, const ImportOptions& options) {
  Lowering lowering(options.limits, dialect);
  Interpreter interpreter(trace, lowering);
  interpreter.declare_inputs();
  for (const TracedCall& call : trace.calls) interpreter.run(call);
  return std::move(interpreter).finish(options);
}

}  // namespace flopwise::detail::aten
