// The nodes that are no layers: keras.ops in Keras 3, and TensorFlow functions in Keras 2. They go by plain name.
#pragma once

#include <map>
#include <numeric>
#include <optional>
#include <string>

#include "flopwise/import/keras/array_operations.hpp"
#include "flopwise/import/keras/network_operations.hpp"
#include "flopwise/import/keras/signal_layers.hpp"

namespace flopwise::detail::keras {

inline Values two_operands(const LayerCall& call) {
  return {call.operand(call.argument(0)), call.operand(call.argument(1))};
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
                                                     {"arctan2", Binary::atan2}};
  if (const auto found = renamed.find(name); found != renamed.end()) return found->second;
  for (int i = 0; i < binary_count; ++i)
    if (plain_name(facts(static_cast<Binary>(i)).name) == name) return static_cast<Binary>(i);
  return std::nullopt;
}

// Arithmetic on sizes is folded, so that a reshape can use its result.
inline Values of_two_tensors(LayerCall& call) {
  const Binary kind = binary_named(call.kind).value_or(Binary::add);
  const Values given = call.tensors.in(call.argument(1), call.tensors.in(call.argument(0)));
  if (given.empty() || !std::ranges::all_of(given, &Value::has_values))
    return {call.apply(Elementwise{kind}, two_operands(call))};
  const auto operand = [&](const Json& value) {
    return value.is_number_integer() ? whole(given[0], size_of(value)) : call.operand(value);
  };
  const Value first = operand(call.argument(0));
  return {binary(kind, first, operand(call.argument(1)))};
}

// The function's one constant has several names.
inline Values of_one_tensor(LayerCall& call) {
  Pointwise op = pointwise_named(call.kind).value_or(Pointwise{});
  if (has_word("leakyrelu elu celu softshrink hardshrink", call.kind))
    op.a = call.number({"negative_slope", "alpha", "threshold"}, op.a);
  if (call.kind == "softshrink") op.b = op.a;
  return {call.apply(op, call.input())};
}

// No `axis` means all of them, but an empty list none.
template <Reduction Kind>
Values reduction(LayerCall& call) {
  const Json& axis = call.any_of({"axis", "reduction_indices"});
  const bool keep = flag_of(call.any_of({"keepdims", "keep_dims"}), false);
  const Value x = in_type_asked(call, call.input());
  return {axis.is_array() && axis.empty() ? x : reduce_axes(Kind, x, call.sizes(axis), keep)};
}

// The mean, with all its axes, and the variance.
inline Values mean_and_variance(const LayerCall& call, const Dims& axes) {
  const Value mean = reduce_axes(Reduction::mean, call.input(), axes, true);
  const Value squares = binary(Binary::squared_difference, call.input(), mean);
  return {mean, reduce_axes(Reduction::mean, squares, axes, call.flag("keepdims", false))};
}

inline Values variance(LayerCall& call) { return {mean_and_variance(call, call.sizes(call.option("axis")))[1]}; }

inline Values moments(LayerCall& call) {
  const Values both = mean_and_variance(call, call.sizes(call.option("axes")));
  return {viewed(both[0], both[1].lengths()), both[1]};
}

// With two axes, `ord = 2` is a singular value.
inline Values norm(LayerCall& call) {
  const Json& order = call.option("ord");
  const bool vector = call.sizes(call.option("axis")).size() == 1;
  if (!order.is_null() && order != "euclidean" && order != "fro" && !(vector && order == 2))
    throw Uncountable(unknown_key("ord", order));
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
  const auto type = type_asked(call);
  if (!type) fail_import("the config lacks 'dtype'");
  return {cast(call.input(), *type)};
}

// The adjoint of a real matrix is its transpose.
inline Values matrix_product(LayerCall& call) {
  const auto flipped = [&](const char* transpose, const char* adjoint) {
    const bool plain = call.flag(transpose, false);
    return call.flag(adjoint, false) || plain;
  };
  const MatMul op{flipped("transpose_a", "adjoint_a"), flipped("transpose_b", "adjoint_b")};
  return call.lowering.apply_all(op, two_operands(call), {}, {}, type_asked(call));
}

inline Values normalize(LayerCall& call) {
  if (call.size("order", 2) != 2) throw Uncountable(unknown_key("order", call.option("order")), {call.input().spec()});
  return {unit_length(call.input(), call.sizes(call.any_of({"axis", "dim"})))};
}

inline Values running_sum(LayerCall& call) {
  const CumSum op{static_cast<int>(call.size("axis", 0)), call.flag("exclusive", false), call.flag("reverse", false)};
  return {call.apply(op, flat_without_axis(call, in_type_asked(call, call.input())))};
}

inline Values position_of_extreme(LayerCall& call) {
  const bool keep = call.flag("keepdims", false);
  const Value x = flat_without_axis(call, call.input());
  const ArgMax op{static_cast<int>(call.size("axis", 0)), keep, call.kind == "argmin"};
  const Value y = call.lowering.apply_all(op, {x}, {}, {}, type_asked(call))[0];
  return {keep && y.rank() != call.input().rank() ? reshape(y, Dims(call.input().rank(), 1)) : y};
}

inline Values einsum(LayerCall& call) {
  if (call.flavor == Flavor::tensorflow) throw Uncountable(std::string("Keras 2 saves no operands for it") + advice);
  Values operands;
  for (std::size_t i = 0; !call.argument(i).is_null(); ++i) operands.push_back(call.operand(call.argument(i)));
  return {call.apply(Einsum(text_of(call.option("subscripts"))), operands)};
}

inline Values choose(LayerCall& call) {
  const Value condition = call.input(), first = call.operand(call.any_of({"x1", "x"}));
  return {call.apply(Where{}, {condition, first, call.operand(call.any_of({"x2", "y"}))})};
}

// The cost does not depend on the bounds.
inline Values clip(LayerCall& call) {
  const Json &low = call.any_of({"x_min", "clip_value_min"}), &high = call.any_of({"x_max", "clip_value_max"});
  if (!low.is_number() || !high.is_number() || high < low) return {call.apply(Clip{}, stand_in(call.input()))};
  return {call.apply(Clip(low.get<double>(), high.get<double>()), call.input())};
}

inline void add_reductions(Rules& ops) {
  using enum Reduction;
  for (const auto& [name, map] :
       std::initializer_list<std::pair<const char*, Mapping>>{{"sum", reduction<sum>},
                                                              {"mean", reduction<mean>},
                                                              {"max", reduction<max>},
                                                              {"amax", reduction<max>},
                                                              {"min", reduction<min>},
                                                              {"amin", reduction<min>},
                                                              {"prod", reduction<Reduction::product>},
                                                              {"any", reduction<any>},
                                                              {"all", reduction<all>},
                                                              {"logsumexp", reduction<log_sum_exp>}})
    ops[name] = function(map, "axis keepdims reduction_indices keep_dims", "initial=");
  ops["average"] = function(reduction<mean>, "axis", "weights=");
  ops["var"] = ops["variance"] = function(variance, "axis keepdims");
  ops["std"] = function([](LayerCall& c) { return Values{root(variance(c)[0])}; }, "axis keepdims");
  ops["moments"] = function(moments, "axes keepdims", "synchronized shift keep_dims=");
  ops["norm"] = function(norm, "ord axis keepdims keep_dims");
  ops["normalize"] = ops["l2normalize"] = function(normalize, "axis dim order", "epsilon");
  ops["softmax"] = function(softmax_layer<Softmax>, "axis", "dim=");
  ops["logsoftmax"] = function(softmax_layer<LogSoftmax>, "axis", "dim=");
  ops["cumsum"] = function(running_sum, "axis exclusive reverse");
  ops["argmax"] = ops["argmin"] = function(position_of_extreme, "axis keepdims output_type", "dimension=");
  ops["topk"] = function(
      [](LayerCall& c) {
        return c.lowering.apply_all(TopK{c.option("k").is_null() ? 1 : c.computed_size(c.option("k"))}, {c.input()});
      },
      "k", "sorted is_stable index_type");
}

inline Rules operation_rules() {
  Rules ops{{"tensordot", function(tensor_dot, "axes", {}, "first b")},
            {"dot", function(array_dot, {}, {}, "first x2")},
            {"matmul", function(matrix_product, "transpose_a transpose_b adjoint_a adjoint_b output_type",
                                "a_is_sparse b_is_sparse grad_a grad_b", "first b")},
            {"einsum", function(einsum, "subscripts", "optimize", "0 1 2 3 4 5 6 7")},
            {"cast", function(cast_to)},
            {"where", function(choose, "x y", {}, "first x1 x2")},
            {"clip", function(clip, {}, "x_min x_max")},
            {"clipbyvalue", function(clip, {}, "clip_value_min clip_value_max")},
            {"relu", function(relu_layer, "max_value negative_slope threshold")},
            {"addn", function(merge<Binary::add>)}};
  ops["gelu"] = function(
      [](LayerCall& c) {
        return Values{c.apply(Pointwise{c.flag("approximate", false) ? Unary::gelu_tanh : Unary::gelu}, c.input())};
      },
      "approximate");
  for (const auto add : {add_reductions, add_array_operations, add_network_operations, add_signal_operations}) add(ops);
  return ops;
}

// The plain name of a function of TensorFlow, such as "mean" for "math.reduce_mean". It is empty for one that shares
// its name with another and does something else, as "sparse.reshape" and "image.transpose" do.
inline std::string tensorflow_name(std::string path) {
  if (path.starts_with("compat.v")) path.erase(0, std::string_view("compat.v1.").size());
  const std::size_t dot = path.rfind('.');
  const std::string module = dot == std::string::npos ? "math" : path.substr(0, dot);
  std::string name = plain_name(path.substr(dot + 1));
  if (name.starts_with("reduce")) name.erase(0, std::string_view("reduce").size());
  const bool same = has_word("math nn __operators__", module) ? !has_word("maxpool fft rfft irfft", name)
                    : module == "linalg" ? has_word("matmul norm tensordot l2normalize einsum", name)
                                         : path == "image.resize";
  return same ? name : "";
}

// `name` is plain, and `spelling` is how the file has it.
inline Rule operation_rule(const std::string& name, const std::string& spelling) {
  static const Rules rules = operation_rules();
  if (const auto found = rules.find(name); found != rules.end()) return found->second;
  if (binary_named(name)) return function(of_two_tensors, {}, {}, "first y");
  if (pointwise_named(name)) return function(of_one_tensor, "negative_slope alpha threshold", "beta=1 decimals=0");
  throw Uncountable("the operation " + in_quotes(spelling) + " has no mapping" + advice);
}

}  // namespace flopwise::detail::keras
