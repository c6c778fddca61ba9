// The nodes that are no layers: keras.ops in Keras 3, and TensorFlow functions in Keras 2. They go by plain name.
#pragma once

#include <numeric>
#include "flopwise/import/keras/array_operations.hpp"
#include "flopwise/import/keras/network_operations.hpp"

namespace flopwise::detail::keras {

inline Values two_operands(const LayerCall& call) {
  return {call.operand(call.argument(0, {"x1", "x", "a"})), call.operand(call.argument(1, {"x2", "y", "b"}))};
}

inline std::optional<Binary> binary_named(const std::string& name) {
  static const std::map<std::string, Binary> renamed{{"truedivide", Binary::divide},
                                                     {"truediv", Binary::divide},
                                                     {"floordiv", Binary::floor_divide},
                                                     {"power", Binary::pow},
                                                     {"mod", Binary::modulo},
                                                     {"floormod", Binary::modulo},
                                                     {"logicaland", Binary::logical_and},
                                                     {"logicalor", Binary::logical_or},
                                                     {"logicalxor", Binary::logical_xor},
                                                     {"arctan2", Binary::atan2},
                                                     {"biasadd", Binary::add}};
  if (const auto found = renamed.find(name); found != renamed.end()) return found->second;
  for (int i = 0; i < binary_count; ++i)
    if (plain_name(facts(static_cast<Binary>(i)).name) == name) return static_cast<Binary>(i);
  return std::nullopt;
}

template <Reduction Kind>
Values reduction(LayerCall& call) {
  return {reduce_axes(Kind, call.input(), call.sizes(call.option("axis")), call.flag("keepdims", false))};
}

// The mean, with all its axes, and the variance.
inline Values mean_and_variance(const LayerCall& call, const Dims& axes) {
  const Value mean = reduce_axes(Reduction::mean, call.input(), axes, true);
  const Value squares = binary(Binary::squared_difference, call.input(), mean);
  return {mean, reduce_axes(Reduction::mean, squares, axes, call.flag("keepdims", false))};
}

inline Values variance(LayerCall& call) { return {mean_and_variance(call, call.sizes(call.option("axis")))[1]}; }

inline Values average(LayerCall& call) {
  if (!call.argument(1, {"weights"}).is_null()) throw Uncountable("a weighted average has no mapping");
  return reduction<Reduction::mean>(call);
}

inline Values moments(LayerCall& call) {
  const Values both = mean_and_variance(call, call.sizes(call.option("axes")));
  return {viewed(both[0], both[1].dims()), both[1]};
}

// With two axes, `ord = 2` is a singular value.
inline Values norm(LayerCall& call) {
  const Json& order = call.option("ord");
  const bool vector = call.sizes(call.option("axis")).size() == 1;
  if (!order.is_null() && order != "euclidean" && order != "fro" && !(vector && order == 2))
    throw Uncountable("only the Euclidean norm has a mapping");
  return {root(reduction<Reduction::sum_of_squares>(call)[0])};
}

// Sums over pairs of axes. The result has the other axes of the first operand, then those of the second.
inline Values contract(LayerCall& call, const Values& pair, const Dims& first, const Dims& second) {
  if (first.size() != second.size()) fail_import("the two lists of axes differ in length");
  std::string left = std::string("abcdefgh").substr(0, pair[0].rank());
  std::string right = std::string("ijklmnop").substr(0, pair[1].rank());
  std::string result = left + right;
  for (std::size_t i = 0; i < first.size(); ++i) {
    const char summed = left[normal_axis(first[i], pair[0].rank())];
    char& partner = right[normal_axis(second[i], pair[1].rank())];
    std::erase(result, summed);
    std::erase(result, std::exchange(partner, summed));
  }
  return {call.apply(Einsum(left + "," + right + "->" + result), pair)};
}

// A number of axes means the last ones of the first operand and the first ones of the second.
inline Values tensor_dot(LayerCall& call) {
  const Json& axes = call.option("axes");
  if (!axes.is_number()) return contract(call, two_operands(call), call.sizes(axes.at(0)), call.sizes(axes.at(1)));
  const Dim count = std::clamp<Dim>(size_of(axes), 0, max_rank + 1);
  Dims first(static_cast<std::size_t>(count));
  Dims second = first;
  std::iota(first.begin(), first.end(), -count);
  std::iota(second.begin(), second.end(), 0);
  return contract(call, two_operands(call), first, second);
}

inline Values array_dot(LayerCall& call) {
  const Values pair = two_operands(call);
  if (pair[0].rank() == 0 || pair[1].rank() == 0) return {call.apply(Multiply{}, pair)};
  return contract(call, pair, {-1}, {pair[1].rank() == 1 ? -1 : -2});
}

inline Values cast_to(LayerCall& call) {
  const auto type = parse_element_type(text_of(call.argument(1, {"dtype"})));
  if (!type) throw Uncountable("its element type is not known");
  return {cast(call.input(), *type)};
}

inline Rules operation_rules() {
  Rules ops{{"sum", reduction<Reduction::sum>},
            {"mean", reduction<Reduction::mean>},
            {"max", reduction<Reduction::max>},
            {"amax", reduction<Reduction::max>},
            {"min", reduction<Reduction::min>},
            {"amin", reduction<Reduction::min>},
            {"prod", reduction<Reduction::product>},
            {"any", reduction<Reduction::any>},
            {"all", reduction<Reduction::all>},
            {"logsumexp", reduction<Reduction::log_sum_exp>},
            {"var", variance},
            {"variance", variance},
            {"softmax", softmax_layer<Softmax>},
            {"logsoftmax", softmax_layer<LogSoftmax>},
            {"average", average},
            {"moments", moments},
            {"norm", norm},
            {"tensordot", tensor_dot},
            {"dot", array_dot},
            {"cast", cast_to}};
  ops["std"] = [](LayerCall& c) { return Values{root(variance(c)[0])}; };
  ops["clipbyvalue"] = [](LayerCall& c) { return Values{c.apply(Clip{}, c.input())}; };
  ops["normalize"] =
      ops["l2normalize"] = [](LayerCall& c) { return Values{unit_length(c.input(), c.sizes(c.option("axis")))}; };
  ops["cumsum"] = [](LayerCall& c) { return Values{c.apply(CumSum{static_cast<int>(c.size("axis", 0))}, c.input())}; };
  ops["argmax"] = ops["argmin"] = [](LayerCall& c) {
    const bool smallest = plain_name(c.kind).ends_with("min");
    return Values{c.apply(ArgMax{static_cast<int>(c.size("axis")), c.flag("keepdims", false), smallest}, c.input())};
  };
  ops["gelu"] = [](LayerCall& c) {
    return Values{c.apply(Pointwise{c.flag("approximate", false) ? Unary::gelu_tanh : Unary::gelu}, c.input())};
  };
  ops["matmul"] = [](LayerCall& c) {
    return Values{c.apply(MatMul{c.flag("transpose_a", false), c.flag("transpose_b", false)}, two_operands(c))};
  };
  ops["where"] = [](LayerCall& c) {
    return Values{
        c.apply(Where{}, {c.input(), c.operand(c.argument(1, {"x1", "x"})), c.operand(c.argument(2, {"x2", "y"}))})};
  };
  ops["einsum"] = [](LayerCall& c) {
    Values operands;
    for (const Json& operand : c.args) operands.push_back(c.operand(operand));
    return Values{c.apply(Einsum(text_of(c.option("subscripts"))), operands)};
  };
  ops["topk"] = [](LayerCall& c) { return c.lowering.apply_all(TopK{c.size("k", 1)}, {c.input()}); };
  add_array_operations(ops);
  add_network_operations(ops);
  return ops;
}

// `function` is a class of keras.ops, such as "TrueDivide", or a path in TensorFlow, such as "math.reduce_mean".
inline Values operation(LayerCall& call, const std::string& function) {
  static const Rules rules = operation_rules();
  std::string name = plain_name(function.substr(function.rfind('.') + 1));
  if (name.starts_with("reduce")) name.erase(0, 6);
  const bool differs = call.kind == "TFOpLambda" && std::ranges::count(other_in_tensorflow, name) > 0;
  if (const auto found = rules.find(name); found != rules.end() && !differs) return found->second(call);
  if (const auto of_two = binary_named(name)) return {call.apply(Elementwise{*of_two}, two_operands(call))};
  if (const auto of_one = pointwise_named(name)) return {call.apply(*of_one, call.input())};
  throw Uncountable("the operation " + in_quotes(function) + " has no mapping" + advice);
}

// Operations and layers share names such as "Add", but not arguments. An .h5 file records no module, and there an
// operation of Keras 3 is told by its config, which lacks the `trainable` that every layer has.
inline bool is_operation(const Json& node) {
  const std::string module = text_of(member(node, "module"));
  if (node.contains("module"))
    return module.find(".ops") != std::string::npos || module.find(".activations.") != std::string::npos;
  const Json& calls = member(node, "inbound_nodes");
  return calls.is_array() && !calls.empty() && calls[0].contains("args") && !node.at("config").contains("trainable");
}

}  // namespace flopwise::detail::keras
