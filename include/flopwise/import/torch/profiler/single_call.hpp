// Turns a recorded call into a trace of that call alone, which the mappings then count as they count any other.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/import/torch.hpp"
#include "flopwise/import/torch/profiler/recorded_call.hpp"
#include "flopwise/import/torch/profiler/signatures.hpp"
#include "flopwise/import/torch/trace.hpp"

namespace flopwise::detail::aten::profiler {

/// The overload with as many arguments, or else one that leaves only tensors over, which are those of `out=`.
inline const Signature* signature_of(const RecordedCall& call) {
  const Signature* shorter = nullptr;
  for (const Signature& signature : signatures) {
    if (!serves(signature, call.op)) continue;
    const std::size_t count = words_of(signature.arguments).size();
    if (count == call.arguments.size()) return &signature;
    if (count < call.arguments.size() &&
        std::all_of(call.arguments.begin() + static_cast<Dim>(count), call.arguments.end(),
                    [](const RecordedArgument& rest) { return rest.is_tensor(); }))
      shorter = &signature;
  }
  return shorter;
}

/// "True", "3", "0.", "1e-05" or "-inf".
inline Argument scalar_argument(std::string text) {
  using Kind = Argument::Kind;
  if (text == "True" || text == "False") return {.kind = Kind::integer, .integer = text == "True" ? 1 : 0};
  if (text.ends_with("inf") || text.ends_with("nan"))
    return {.kind = Kind::real, .real = (text[0] == '-' ? -1 : 1) * std::numeric_limits<double>::infinity()};
  const nlohmann::json number = nlohmann::json::parse(text.ends_with('.') ? text += '0' : text, nullptr, false);
  if (number.is_number_integer()) return {.kind = Kind::integer, .integer = number.get<Dim>()};
  if (!number.is_number()) fail_import("the trace lacks the value of an argument");
  return {.kind = Kind::real, .real = number.get<double>()};
}

/// "[1, 1]".
inline Argument list_argument(std::string text) {
  if (!text.starts_with('[') || !text.ends_with(']')) fail_import("the trace lacks the value of an argument");
  std::erase_if(text, [](char c) { return c == '[' || c == ']' || c == ' '; });
  Argument list{.kind = Argument::Kind::list};
  for (std::string_view rest = text; !rest.empty();)
    list.items.push_back(scalar_argument(std::string(take_word(rest, ","))));
  return list;
}

class SingleCall {
 public:
  /// Throws `Error` with the reason if the call cannot be counted.
  static Graph graph_of(const RecordedCall& recorded, const Signature& signature) {
    SingleCall single(recorded, signature);
    for (const auto& result : single.call_.results)
      if (result) single.trace_.outputs.push_back({"result" + std::to_string(*result), *result});
    single.trace_.calls.push_back(std::move(single.call_));
    Graph graph = graph_of_trace(single.trace_, {});
    for (const Node& node : graph.nodes())
      if (!node.counted()) fail_import(node.uncounted);
    return graph;
  }

 private:
  using Kind = Argument::Kind;

  SingleCall(const RecordedCall& recorded, const Signature& signature)
      : signature_(signature),
        name_(listed_name(recorded.op)),
        in_place_(recorded.op.ends_with('_')),
        call_{.op = "aten." + recorded.op.substr(recorded.op.rfind(':') + 1)} {
    if (recorded.lacks_list()) fail_import("the profiler leaves out the shapes of a list of over 30 tensors");
    for (const std::string_view name : words_of(signature.arguments)) {
      const RecordedArgument& given = recorded.arguments.at(call_.arguments.size());
      // These may be None, or change no more than one operation for each element.
      constexpr std::string_view harmless = "_ weight bias running_mean running_var alpha beta eps momentum dtype";
      if (!recorded.has_values && given.tensors.empty() && !has_word(harmless, name))
        fail_import("the trace lacks the values of arguments, which PyTorch records from version 2.1 on");
      const bool unknown = name == "_" || (!recorded.has_values && given.tensors.empty());
      call_.arguments.push_back(unknown ? Argument{} : argument_of(name, given));
      call_.arguments.back().name = name;
    }
    if (trace_.tensors.empty()) fail_import("it has no tensor");
    add_results();
  }

  [[nodiscard]] bool is_foreach() const { return name_.starts_with(foreach_prefix); }

  TensorIndex add_tensor(TracedTensor tensor) {
    tensor.memory = trace_.tensors.size();
    tensor.name = "tensor" + std::to_string(tensor.memory);
    trace_.tensors.push_back(std::move(tensor));
    return trace_.tensors.size() - 1;
  }

  static Lengths lengths_of(const Dims& sizes) {
    Lengths shape;
    for (const Dim size : sizes) shape.push_back(size);
    return shape;
  }

  Argument tensor_argument(const RecordedTensor& tensor, Origin origin) {
    return {.kind = Kind::tensor,
            .tensor = add_tensor({.origin = origin, .shape = lengths_of(tensor.shape), .type = tensor.type})};
  }

  /// The right factor of a product of matrices is given as a linear layer has it: the transpose of a weight.
  Argument transposed_weight(RecordedTensor matrix) {
    const TensorIndex view = add_tensor({.shape = lengths_of(matrix.shape), .type = matrix.type});
    std::ranges::reverse(matrix.shape);
    const Argument weight = tensor_argument(matrix, Origin::parameter);
    trace_.tensors[view].memory = weight.tensor;
    trace_.calls.push_back({.op = "aten.t", .arguments = {weight}, .results = {view}});
    return {.kind = Kind::tensor, .tensor = view};
  }

  Argument argument_of(std::string_view name, const RecordedArgument& given) {
    if (given.type == "Scalar") return scalar_argument(given.value);
    if (given.type == "ScalarList") return list_argument(given.value);
    // A list with a number for each tensor is not recorded. Any number but 0 and 1 has the same count.
    if (given.type.empty() && is_foreach() && has_word("other value share", name))
      return {.kind = Kind::real, .real = 0.25};
    if (given.type.empty()) return {};
    const bool weight = name.starts_with("weight") || name.starts_with("running_") || name == "bias";
    const Origin origin = weight ? Origin::parameter : Origin::input;
    if (given.is_list()) {
      Argument list{.kind = Kind::list};
      for (const RecordedTensor& tensor : given.tensors) list.items.push_back(tensor_argument(tensor, origin));
      return list;
    }
    if (!given.is_tensor()) fail_import("it has an argument of the type " + in_quotes(given.type));
    if (name == "other" && has_word("mm addmm _addmm_activation", name_) && given.tensors[0].shape.size() == 2)
      return transposed_weight(given.tensors[0]);
    return tensor_argument(given.tensors[0], origin);
  }

  [[nodiscard]] const Argument& argument(std::string_view name) const {
    static const Argument absent;
    const auto found = std::ranges::find(call_.arguments, name, &Argument::name);
    return found == call_.arguments.end() ? absent : *found;
  }

  /// The first tensor that it reads, or that item of its first list.
  [[nodiscard]] TracedTensor first(std::size_t item = 0) const {
    for (const Argument& given : call_.arguments) {
      if (given.kind == Kind::tensor) return trace_.tensors[given.tensor];
      if (item < given.items.size() && given.items[item].kind == Kind::tensor)
        return trace_.tensors[given.items[item].tensor];
    }
    fail_import("it has no tensor");
  }

  /// PyTorch's promotion: real numbers before integers before flags, then tensors with axes, then the widest.
  [[nodiscard]] ElementType promoted() const {
    const auto standing = [](ElementType type, bool has_axes) {
      return std::array{is_float(type) ? 2 : int{type != ElementType::boolean}, int{has_axes}, bit_size(type)};
    };
    ElementType best = ElementType::boolean;
    std::array<int, 3> highest{};
    for (const Argument& given : call_.arguments) {
      if (given.kind != Kind::tensor && (given.kind != Kind::real || given.name == "alpha")) continue;
      const bool has_axes = given.kind == Kind::tensor && !trace_.tensors[given.tensor].shape.empty();
      ElementType type = given.kind == Kind::tensor ? trace_.tensors[given.tensor].type : ElementType::float32;
      // A Python number arrives as a tensor of one double, and widens nothing.
      if (!has_axes && type == ElementType::float64) type = ElementType::float32;
      if (standing(type, has_axes) <= highest) continue;
      highest = standing(type, has_axes);
      best = type;
    }
    return best;
  }

  [[nodiscard]] ElementType result_type(ElementType own) const {
    if (const Argument& given = argument("dtype"); given.kind == Kind::integer) {
      const auto* known = std::ranges::find(torch_types, given.integer.sample(), &TorchType::code);
      if (known == torch_types.end()) fail_import("its result has a type that is not supported");
      return known->type;
    }
    if (in_place_ || is_foreach()) return own;
    switch (signature_.gives) {
      case Gives::promoted: return promoted();
      case Gives::real: return is_float(promoted()) ? promoted() : ElementType::float32;
      case Gives::summed: return is_float(own) ? own : ElementType::int64;
      case Gives::flags: return ElementType::boolean;
      case Gives::positions: return ElementType::int64;
      default: return argument("half_to_float").integer.sample() != 0 ? ElementType::float32 : own;
    }
  }

  void give(Lengths shape, ElementType type, bool open = false) {
    call_.results.emplace_back(add_tensor({.shape = std::move(shape), .type = result_type(type), .open_shape = open}));
  }

  static Lengths listed_sizes(const Argument& list) {
    Lengths sizes;
    for (const Argument& item : list.items) {
      if (item.integer.sample() < 0) fail_import("it has a size below zero");
      sizes.push_back(item.integer);
    }
    return sizes;
  }

  void give_like(std::string_view name) {
    const Argument &model = argument(name), &mask = argument("output_mask");
    const std::size_t place = call_.results.size();
    if (model.kind == Kind::none || (place < mask.items.size() && mask.items[place].integer.sample() == 0))
      call_.results.emplace_back();
    else if (model.kind != Kind::tensor)
      give(listed_sizes(model), first().type);
    else
      give(trace_.tensors[model.tensor].shape, name == "index" ? first().type : trace_.tensors[model.tensor].type);
  }

  /// It stands for a shape that the mapping gives: it has the most axes of any operand, and is empty if all are.
  [[nodiscard]] Lengths open_shape() const {
    std::size_t rank = 0;
    bool empty = true;
    for (const TracedTensor& tensor : trace_.tensors) {
      rank = std::max(rank, tensor.shape.size());
      empty = empty && (tensor.shape.empty() || std::ranges::count(tensor.shape.samples(), 0) > 0);
    }
    return lengths_of(Dims(rank, empty ? 0 : 1));
  }

  void add_results() {
    const TracedTensor x = first();
    if (signature_.gives == Gives::its_lists) {
      for (const Argument& list : call_.arguments)
        for (const Argument& item : list.items)
          if (list.name != "grads") call_.results.emplace_back(item.tensor);
    } else if (is_foreach()) {
      for (std::size_t item = 0; item < call_.arguments[0].items.size(); ++item)
        give(first(item).shape, first(item).type, signature_.gives != Gives::like);
    } else if (signature_.gives == Gives::like) {
      for (const std::string_view name : words_of(signature_.like)) give_like(name);
    } else if (signature_.gives == Gives::resized) {
      const Lengths sides = listed_sizes(argument("output_size"));
      if (sides.size() >= x.shape.size()) fail_import("its output size has too many axes");
      Lengths shape = x.shape.part(0, x.shape.size() - sides.size());
      for (const Length& side : sides) shape.push_back(side);
      give(shape, x.type);
    } else if (signature_.gives == Gives::table) {
      if (x.shape.empty()) fail_import("its gradient has no axis");
      give(listed_sizes({.items = {argument("num_weights"), {.integer = x.shape.back()}}}), x.type);
    } else {
      give(open_shape(), x.type, true);
    }
  }

  const Signature& signature_;
  std::string_view name_;
  bool in_place_;
  TracedCall call_;
  Trace trace_;
};

}  // namespace flopwise::detail::aten::profiler
