// Reads a program's graph into a trace, at the sizes that its symbols have.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/import/lower/lowering.hpp"
#include "flopwise/import/torch/pt2/results.hpp"
#include "flopwise/import/torch/pt2/stored_tensors.hpp"

namespace flopwise::detail::aten::pt2 {

/// Whether an op only tells a number to Python, or checks one. The file has those numbers as expressions.
inline bool is_bookkeeping(std::string_view op) {
  constexpr std::string_view families[] = {"aten.sym_", "aten._assert_", "profiler."};
  constexpr std::string_view others[] = {"aten.item", "aten._local_scalar_dense", "aten.is_nonzero", "aten._print"};
  return std::ranges::any_of(families, [&](std::string_view start) { return op.starts_with(start); }) ||
         std::ranges::count(others, op) > 0;
}

/// Whether a higher-order op just runs its subgraph once.
inline bool is_wrapper(std::string_view op) {
  constexpr std::string_view wrappers[] = {"wrap_with_autocast", "wrap_with_set_grad_enabled", "wrap", "hints_wrapper",
                                           "invoke_subgraph",    "tag_activation_checkpoint"};
  return op.starts_with("higher_order.") && std::ranges::count(wrappers, op.substr(op.find('.') + 1)) > 0;
}

class Reader {
 public:
  /// The lowering is only charged, and told where a formula's requirements come from.
  Reader(const Archive* archive, SymbolTable& symbols, Lowering& lowering)
      : symbols_(symbols), lowering_(lowering), stored_(plan_.trace, archive) {}

  Plan read(const Json& program) && {
    const Json& module = field(program, "graph_module");
    Frame frame(field(module, "graph"), symbols_);
    const Json& signature = field(module, "signature");
    for (const Json& spec : list_of(field(signature, "input_specs"))) read_input(frame, choice_of(spec));
    // Early versions write that no tensor needs a gradient, and read a tied weight under each of its names.
    if (schema_version(program) < 8) stored_.thaw_if_all_frozen();
    read_nodes(frame, plan_.main, {});
    for (const Json& spec : list_of(field(signature, "output_specs"))) read_output(frame, choice_of(spec));
    stored_.drop_tied();
    return std::move(plan_);
  }

 private:
  /// What lies around a graph.
  struct Context {
    int depth = 0;
    bool conditional = false;  ///< It may not run.
    std::string scope{};       ///< For its nodes that name no module.
  };
  /// A node while it is read.
  struct Pending {
    TracedCall call;
    Step step;
    std::vector<const Json*> subgraphs{};
    Context inner{};
  };

  void read_input(Frame& frame, const Choice& spec) {
    lowering_.spend_step();
    const bool is_users = spec.kind == "user_input";
    if (is_users ? choice_of(field(spec.value, "arg")).kind != "as_tensor"
                 : spec.kind != "parameter" && spec.kind != "buffer" && spec.kind != "tensor_constant")
      return;
    const std::string& name =
        text_of(field(is_users ? choice_of(field(spec.value, "arg")).value : field(spec.value, "arg"), "name"));
    const Json& meta = frame.meta(name);
    TracedTensor tensor = results_.described(meta);
    tensor.name = is_users ? name : text_of(field(spec.value, (std::string(spec.kind) + "_name").c_str()));
    tensor.origin = is_users                                        ? Origin::input
                    : spec.kind == "buffer"                         ? Origin::buffer
                    : spec.kind == "tensor_constant"                ? Origin::constant
                    : integer_of(field(meta, "requires_grad")) != 0 ? Origin::parameter
                                                                    : Origin::frozen;
    const std::pair key(is_users, tensor.name);
    // Strict exports of PyTorch 2.7 list a tied weight twice under one name.
    if (const auto same = sources_.find(key); same != sources_.end()) return frame.define(name, same->second);
    if (is_users) {
      plan_.main.inputs.push_back(plan_.trace.tensors.size());
      plan_.trace.tensors.push_back(tensor);
    }
    const TensorIndex index = is_users ? plan_.main.inputs.back() : stored_.add(std::move(tensor));
    results_.keep(index, meta);
    frame.define(name, index);
    sources_.emplace(key, index);
  }

  /// A graph without in-place ops returns the new value of each buffer or input that it changes, to be copied there.
  void read_output(const Frame& frame, const Choice& spec) {
    if (spec.kind == "token") return;
    const Json& argument = field(spec.value, "arg");
    Names names;
    spec.kind == "user_output" ? append_names(argument, names) : names.push_back(&text_of(field(argument, "name")));
    std::erase(names, nullptr);
    for (const std::string* name : names) {
      lowering_.spend_step();
      const TensorIndex value = frame.tensor(*name);
      stored_.note_read(value, std::nullopt);
      if (!spec.kind.ends_with("_mutation")) {
        plan_.trace.outputs.push_back({*name, value});
        continue;
      }
      const std::string kind(spec.kind.substr(0, spec.kind.rfind('_')));
      const auto target = sources_.find({kind == "user_input", text_of(field(spec.value, (kind + "_name").c_str()))});
      if (target == sources_.end()) refuse_malformed(in_quotes(*name) + " is written to a tensor that is no input");
      write_back(value, target->second);
    }
  }

  void write_back(TensorIndex value, TensorIndex target) {
    plan_.main.steps.push_back({.call = plan_.trace.calls.size(), .name = plan_.trace.tensors[target].name});
    plan_.trace.calls.push_back({.op = "aten.copy_",
                                 .arguments = {tensor_argument("self", target), tensor_argument("src", value)},
                                 .results = {target}});
  }

  void read_nodes(Frame& frame, Block& block, const Context& context) {
    check_nesting(context.depth, lowering_.limits());
    for (const Json& node : list_of(field(frame.graph(), "nodes"))) {
      lowering_.spend_step();
      read_node(frame, node, block, context);
    }
  }

  void read_node(Frame& frame, const Json& node, Block& block, const Context& context) {
    const std::string& target = text_of(field(node, "target"));
    const Names outputs = names_in(field(node, "outputs"));
    const std::optional<std::string_view> module = module_of(node);
    Pending made{{.op = op_name(target), .scope = module ? std::string(*module) : context.scope}, {}};
    std::ranges::replace(made.call.scope, '.', '/');
    made.step.name = outputs.empty() || outputs[0] == nullptr ? made.call.op : *outputs[0];
    made.inner = {context.depth + 1, context.conditional, made.call.scope};
    lowering_.spend_bytes(made.call.scope.size());
    lowering_.site() = {.name = made.step.name, .source_op = target};
    const bool gives_tensors = std::ranges::count(outputs, nullptr) < std::ssize(outputs);
    if (!gives_tensors && (is_bookkeeping(made.call.op) || !target.starts_with("torch.ops.")))
      return read_bookkeeping(frame, node, made.call, context);

    symbols_.take_guesses();
    const bool is_cond = made.call.op == "higher_order.cond";
    const std::optional<bool> way = is_cond ? known_condition(frame, node) : std::nullopt;
    read_arguments(frame, node, made);
    if ((is_wrapper(made.call.op) && made.subgraphs.size() == 1) || (way && made.subgraphs.size() == 2)) {
      const Indices results =
          read_subgraph(*made.subgraphs[way == false ? 1 : 0], tensors_in(made.call.arguments), block, made.inner);
      const Names names = tensor_names_in(field(node, "outputs"));
      if (names.size() != results.size()) refuse_subgraph(made);
      for (std::size_t i = 0; i < names.size(); ++i) frame.define(*names[i], results[i]);
      return;
    }
    for (const TensorIndex operand : tensors_in(made.call.arguments)) stored_.note_read(operand, module);
    read_results(frame, node, outputs, made);
    made.step.guesses = symbols_.take_guesses();
    read_control(made);
    made.step.call = plan_.trace.calls.size();
    plan_.trace.calls.push_back(std::move(made.call));
    block.steps.push_back(std::move(made.step));
  }

  void read_bookkeeping(Frame& frame, const Json& node, const TracedCall& call, const Context& context) {
    const Json::array_t& inputs = list_of(field(node, "inputs"));
    if (inputs.empty()) return;
    if (call.op == "aten._assert_scalar" && !context.conditional && known_condition(frame, node) == false) {
      const std::string& message = text_of(choice_of(field(inputs.back(), "arg")).value);
      fail_import("the program does not run at these sizes: " + in_quotes(message));
    }
    if (call.op != "aten.item" && call.op != "aten._local_scalar_dense") return;
    Names source;
    append_names(field(inputs[0], "arg"), source);
    for (const Json& output : list_of(field(node, "outputs"))) {
      const Json* number = frame.scalar(output);
      if (number == nullptr || source.empty() || source[0] == nullptr) continue;
      frame.define_item(*number, frame.tensor(*source[0]));
      results_.bound_new_symbol(*number, call);
    }
  }

  /// The truth of a node's first argument, if it is a Python value that does not depend on data.
  std::optional<bool> known_condition(const Frame& frame, const Json& node) {
    const Json::array_t& inputs = list_of(field(node, "inputs"));
    if (inputs.empty()) return std::nullopt;
    const Json& argument = field(inputs[0], "arg");
    if (choice_of(argument).kind == "as_bool") return integer_of(choice_of(argument).value) != 0;
    const Json* condition = frame.scalar(argument);
    if (condition == nullptr) return std::nullopt;
    try {
      symbols_.take_guesses();
      symbols_.sample(*condition);
      return symbols_.take_guesses().empty() ? std::optional(symbols_.value(*condition).holds()) : std::nullopt;
    } catch (const Uncountable&) {
      return std::nullopt;
    }
  }

  void read_arguments(Frame& frame, const Json& node, Pending& made) {
    // The scalars that a subgraph is given are among its own expressions.
    std::string harmless;
    std::string& obstacle = made.call.op.starts_with("higher_order.") ? harmless : made.step.obstacle;
    for (const Json& input : list_of(field(node, "inputs"))) {
      const Json& argument = field(input, "arg");
      if (choice_of(argument).kind == "as_graph")
        made.subgraphs.push_back(&field(choice_of(argument).value, "graph"));
      else
        made.call.arguments.push_back(frame.argument(text_of(field(input, "name")), argument, obstacle));
    }
  }

  void read_results(Frame& frame, const Json& node, const Names& outputs, Pending& made) {
    TracedCall& call = made.call;
    for (const Json& output : list_of(field(node, "outputs")))
      if (const Json* number = frame.scalar(output)) results_.bound_new_symbol(*number, {});
    for (const std::string* name : outputs) {
      call.results.emplace_back();
      if (name == nullptr) continue;
      const Json& meta = frame.meta(*name);
      for (const Json& size : list_of(field(meta, "sizes"))) results_.bound_new_symbol(size, call);
      frame.define(*name, *(call.results.back() = results_.add(meta, made.step.obstacle)));
    }
    results_.share_storage(call);
    if (std::ranges::count(outputs, nullptr) < std::ssize(outputs)) return;
    call.results.clear();
    if (sharing_of(call.op) != Sharing::each || call.arguments.empty()) return;
    for (const TensorIndex changed : tensors_in({call.arguments[0]})) call.results.emplace_back(changed);
  }

  /// Reads a subgraph into `block`, with `operands` for its inputs, and gives its outputs.
  Indices read_subgraph(const Json& graph, const Indices& operands, Block& block, const Context& context) {
    Frame frame(graph, symbols_);
    const Names inputs = tensor_names_in(field(graph, "inputs"));
    if (inputs.size() != operands.size())
      refuse_malformed("a subgraph has " + std::to_string(inputs.size()) + " inputs, but is given " +
                       std::to_string(operands.size()));
    for (std::size_t i = 0; i < inputs.size(); ++i) frame.define(*inputs[i], operands[i]);
    read_nodes(frame, block, context);
    return frame.outputs();
  }

  /// The first `changing` inputs of the subgraph become tensors of their own, which each trip binds anew.
  void read_block(Pending& made, const Json& graph, Indices operands, std::size_t changing) {
    const Names inputs = tensor_names_in(field(graph, "inputs"));
    Block block;
    for (std::size_t i = 0; i < std::min(changing, inputs.size()); ++i)
      block.inputs.push_back(operands[i] =
                                 results_.add(entry_of(graph, "tensor_values", *inputs[i]), made.step.obstacle));
    block.outputs = read_subgraph(graph, operands, block, made.inner);
    for (const TensorIndex output : block.outputs) made.call.arguments.push_back(tensor_argument({}, output));
    made.step.blocks.push_back(std::move(block));
  }

  /// Any other higher-order op stays a call without a mapping, and so does a loop that carries Python values.
  void read_control(Pending& made) {
    const std::vector<Argument> arguments = made.call.arguments;
    const std::string_view op = made.call.op;
    const std::size_t graphs = made.subgraphs.size(), results = made.call.results.size();
    if (graphs == 0 || arguments.size() < 2 || std::ranges::count(made.call.results, std::optional<TensorIndex>()) > 0)
      return;
    const Indices all = tensors_in(arguments), first = tensors_in({arguments[0]});
    Step& step = made.step;
    step.name = op.substr(op.find('.') + 1);
    if (const std::size_t uses = ++control_uses_[step.name]; uses > 1) step.name += '_' + std::to_string(uses);
    made.inner.conditional = true;
    if (op == "higher_order.cond" && graphs == 2) {
      step.kind = Step::Kind::branch;
      if (!first.empty()) step.condition = first[0];
      for (const Json* graph : made.subgraphs) read_block(made, *graph, tensors_in({arguments[1]}), 0);
      if (step.blocks[0].outputs.size() != results) refuse_subgraph(made);
    } else if (op == "higher_order.while_loop" && graphs == 2 && first.size() == arguments[0].items.size()) {
      if (tensor_names_in(field(*made.subgraphs[0], "outputs")).size() != 1) return;
      step.kind = Step::Kind::loop;
      step.carried = first;
      for (const Json* graph : made.subgraphs) read_block(made, *graph, all, first.size());
      if (first.size() != results) refuse_subgraph(made);
    } else if (graphs == 1 && (op == "higher_order.map_impl" || (op == "higher_order.scan" && arguments.size() == 3))) {
      step.kind = Step::Kind::scan;
      if (op == "higher_order.scan") step.carried = first;
      step.sliced = op == "higher_order.scan" ? tensors_in({arguments[1]}) : first;
      read_block(made, *made.subgraphs[0], all, step.carried.size() + step.sliced.size());
      if (step.sliced.empty() || step.carried.size() > results) refuse_subgraph(made);
    }
    if (!step.blocks.empty() && step.blocks.back().outputs.size() != results) refuse_subgraph(made);
  }

  [[noreturn]] static void refuse_subgraph(const Pending& made) {
    refuse_malformed("node " + in_quotes(made.step.name) + " does not have the operands and results of its subgraph");
  }

  SymbolTable& symbols_;
  Lowering& lowering_;
  Plan plan_;
  Results results_{plan_, symbols_};
  StoredTensors stored_;
  /// The graph's inputs by their names in the model, with true for the user's.
  std::map<std::pair<bool, std::string>, TensorIndex> sources_;
  std::map<std::string, std::size_t> control_uses_;
};

}  // namespace flopwise::detail::aten::pt2
