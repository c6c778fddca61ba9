// Writes the calls of a run into a trace.
#pragma once

#include <ATen/core/function_schema.h>
#include <c10/util/ThreadLocalDebugInfo.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/import/torch/libtorch/tensors.hpp"
#include "flopwise/import/torch/libtorch/undo.hpp"

namespace flopwise::detail::aten::libtorch {

/// "aten::add" is "aten.add".
inline std::string op_name(const c10::FunctionSchema& schema) {
  std::string name = schema.name();
  const std::size_t colons = name.find("::");
  return colons == std::string::npos ? name : name.replace(colons, 2, ".");
}

/// The modules that two scopes share.
inline std::string common_scope(const std::string& a, const std::string& b) {
  const std::string x = a + '/', y = b + '/';
  const std::string shared(x.begin(), std::ranges::mismatch(x, y).in1);
  return shared.substr(0, shared.find('/') == std::string::npos ? 0 : shared.rfind('/'));
}

/// It is debug information to PyTorch, which so hands it on to the threads that work for the run.
class Recorder final : public c10::DebugInfoBase {
 public:
  /// A call that has begun.
  struct Started {
    TracedCall call;
    std::vector<at::Tensor> written{};
  };

  /// Names a tensor that is there before the run. A tied weight keeps its first name.
  void declare(const at::Tensor& tensor, Origin origin, const std::string& name) {
    if (!tensor.defined() || indices_.contains(Place(tensor))) return;
    const TensorIndex index =
        add_found(tensor, origin == Origin::parameter && !tensor.requires_grad() ? Origin::frozen : origin, name);
    if (origin == Origin::input) return;
    std::string scope = name.substr(0, name.find('.') == std::string::npos ? 0 : name.rfind('.'));
    std::ranges::replace(scope, '.', '/');
    scopes_.emplace(index, std::move(scope));
  }

  /// Describes the arguments before the op can change them, and saves what it is about to write to.
  Started start(const c10::FunctionSchema& schema, c10::ArrayRef<c10::IValue> arguments) {
    const std::lock_guard lock(mutex_);
    Started started{{.op = op_name(schema)}};
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const c10::Argument& formal = schema.arguments()[i];
      started.call.arguments.push_back(argument(arguments[i]));
      started.call.arguments.back().name = formal.name();
      const bool is_written = formal.alias_info() != nullptr && formal.alias_info()->isWrite();
      // The schemas of the norms do not say that they update these.
      if (!is_written && !formal.name().starts_with("running_")) continue;
      for (const at::Tensor& tensor : tensors_in(arguments[i])) {
        if (is_written) started.written.push_back(tensor);
        if (trace_.tensors[memory_of(index_of(tensor))].origin != Origin::made) undo_.keep_values(tensor);
      }
    }
    return started;
  }

  void record(Started started, c10::ArrayRef<c10::IValue> results) {
    const std::lock_guard lock(mutex_);
    TracedCall& call = started.call;
    const bool returns_tensors = !tensors_in(results).empty();
    // Such an op of PyTorch's own only answers a question, as `item` and `is_contiguous` do.
    const bool is_question =
        (call.op.starts_with("aten.") && call.op != "aten.equal") || call.op.starts_with("profiler.");
    if (!returns_tensors && started.written.empty() && is_question) return;
    for (const at::Tensor& tensor : started.written)
      if (const auto known = memories_.find(Place(tensor).storage); known != memories_.end())
        blank_.erase(known->second);
    if (returns_tensors)
      for (const c10::IValue& result : results) add_results(result, call);
    else
      for (const at::Tensor& tensor : started.written) call.results.emplace_back(add_made(tensor));
    follow_blanks(call);
    trace_.calls.push_back(std::move(call));
  }

  /// Whether no op that was seen has given one of these its values.
  bool any_blank(const std::vector<at::Tensor>& tensors) {
    const std::lock_guard lock(mutex_);
    return std::ranges::any_of(tensors, [&](const at::Tensor& tensor) {
      const auto known = memories_.find(Place(tensor).storage);
      return tensor.numel() > 0 && (known == memories_.end() || blank_.erase(known->second) > 0);
    });
  }

  void undo() {
    const std::lock_guard lock(mutex_);
    undo_.restore();
  }

  Trace finish(const std::vector<at::Tensor>& outputs) {
    const std::lock_guard lock(mutex_);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      trace_.outputs.push_back({numbered("output", i, outputs.size()), index_of(outputs[i])});
      filled_unseen_ += blank_.erase(memory_of(trace_.outputs.back().tensor));
    }
    undo_.restore();
    if (filled_unseen_ > 0)
      trace_.notes.push_back(std::to_string(filled_unseen_) + (filled_unseen_ == 1 ? " tensor was" : " tensors were") +
                             " filled by code that is no op of PyTorch; any arithmetic in that code is not counted");
    note_constants();
    assign_scopes();
    return trace_;
  }

 private:
  [[nodiscard]] std::size_t memory_of(TensorIndex index) const { return trace_.tensors[index].memory; }

  TensorIndex add(const at::Tensor& tensor, TracedTensor traced, bool shares_memory) {
    const Place place(tensor);
    const TensorIndex index = indices_[place] = trace_.tensors.size();
    std::size_t& memory = memories_.try_emplace(place.storage, index).first->second;
    // An empty tensor that an op resizes gets its elements only now.
    if (memory != index && (!shares_memory || trace_.tensors[memory].shape.elements() == 0)) memory = index;
    traced.memory = memory;
    trace_.tensors.push_back(std::move(traced));
    holds_.emplace_back(tensor);
    return index;
  }
  TensorIndex add_made(const at::Tensor& tensor) { return add(tensor, described(tensor), true); }

  /// Weights that lie side by side in one storage, as those of a recurrent layer may, each take their own bytes.
  TensorIndex add_found(const at::Tensor& tensor, Origin origin, std::string name) {
    TracedTensor traced = described(tensor);
    traced.origin = origin;
    traced.name = std::move(name);
    if (origin != Origin::input) traced.load = loader_of(tensor);
    undo_.set_gradient_aside(tensor);
    return add(tensor, std::move(traced), false);
  }

  TensorIndex index_of(const at::Tensor& tensor) {
    const Place place(tensor);
    if (const auto known = indices_.find(place); known != indices_.end()) return known->second;
    const bool is_trained = tensor.requires_grad() && tensor.is_leaf();
    const auto host = memories_.find(place.storage);
    if (host == memories_.end() || is_trained)
      return add_found(tensor, is_trained ? Origin::parameter : Origin::constant,
                       (is_trained ? "parameter_" : "constant_") + std::to_string(unnamed_++));
    // It is a view that was made before the run, or without an op.
    const TensorIndex whole = host->second, view = add_made(tensor);
    trace_.calls.push_back({.op = "aten.as_strided",
                            .arguments = {{.name = "self", .kind = Argument::Kind::tensor, .tensor = whole}},
                            .results = {view}});
    return view;
  }

  Argument argument(const c10::IValue& value) {
    using Kind = Argument::Kind;
    if (value.isTensor() && value.toTensor().defined()) {
      const at::Tensor& tensor = value.toTensor();
      if (tensor.unsafeGetTensorImpl()->is_wrapped_number()) return argument(tensor.item());
      return {.kind = Kind::tensor, .tensor = index_of(tensor)};
    }
    if (value.isBool()) return {.kind = Kind::integer, .integer = value.toBool() ? 1 : 0};
    if (value.isInt()) return {.kind = Kind::integer, .integer = value.toInt()};
    if (value.isDouble()) return {.kind = Kind::real, .real = value.toDouble()};
    if (value.isComplexDouble()) return {.kind = Kind::real, .real = value.toComplexDouble().real()};
    if (value.isString()) return {.kind = Kind::text, .text = value.toStringRef()};
    if (!value.isList()) return {};
    Argument list{.kind = Kind::list};
    for (const c10::IValue& item : value.toListRef()) list.items.push_back(argument(item));
    return list;
  }

  void add_results(const c10::IValue& value, TracedCall& call) {
    if (value.isList())
      for (const c10::IValue& item : value.toListRef()) add_results(item, call);
    if (value.isTensor() && value.toTensor().defined())
      call.results.emplace_back(add_made(value.toTensor()));
    else if (value.isTensor() || value.isNone())
      call.results.emplace_back();
  }

  static std::vector<TensorIndex> operands_of(const TracedCall& call) {
    std::vector<TensorIndex> all;
    for (const Argument& each : call.arguments) {
      if (each.kind == Argument::Kind::tensor) all.push_back(each.tensor);
      for (const Argument& item : each.items)
        if (item.kind == Argument::Kind::tensor) all.push_back(item.tensor);
    }
    return all;
  }

  /// A storage that is allocated and then read, with no op writing to it between, was filled through a pointer.
  void follow_blanks(const TracedCall& call) {
    const std::optional<TensorIndex> result = call.results.empty() ? std::nullopt : call.results[0];
    if (result && (call.op.starts_with("aten.empty") || call.op.starts_with("aten.new_empty"))) {
      if (trace_.tensors[*result].shape.elements() > 0) blank_.insert(memory_of(*result));
      return;
    }
    if (call.op.ends_with("_like") || call.op.starts_with("aten.new_")) return;
    for (const TensorIndex operand : operands_of(call))
      if (!result || memory_of(operand) != memory_of(*result)) filled_unseen_ += blank_.erase(memory_of(operand));
  }

  /// The weights of a frozen TorchScript module are such tensors.
  void note_constants() {
    std::int64_t elements = 0;
    for (const TracedTensor& tensor : trace_.tensors)
      if (tensor.origin == Origin::constant && is_float(tensor.type) && tensor.shape.size() > 1)
        elements += tensor.shape.elements().sample();
    if (elements > 0)
      trace_.notes.push_back("the run reads matrices of " + std::to_string(elements) +
                             " elements that are no parameters or buffers; they are not among the params");
  }

  /// LibTorch has no hooks on modules. An op that reads a weight belongs to the weight's module, and any other to the
  /// innermost module that holds the weights read before and after it.
  void assign_scopes() {
    std::string before;
    std::size_t first_open = 0;
    for (std::size_t at = 0; at < trace_.calls.size(); ++at) {
      const std::vector<TensorIndex> operands = operands_of(trace_.calls[at]);
      const auto weight = std::ranges::find_if(operands, [&](TensorIndex i) { return scopes_.contains(memory_of(i)); });
      if (weight == operands.end()) continue;
      const std::string& scope = scopes_.at(memory_of(*weight));
      for (; first_open < at; ++first_open) trace_.calls[first_open].scope = common_scope(before, scope);
      before = trace_.calls[first_open++].scope = scope;
    }
  }

  std::mutex mutex_;
  Trace trace_;
  Undo undo_;
  std::map<Place, TensorIndex> indices_;
  std::map<const void*, std::size_t> memories_;
  std::vector<AddressHold> holds_;
  std::map<std::size_t, std::string> scopes_;  ///< Of the memories of the weights.
  std::set<std::size_t> blank_;                ///< The memories that no op has written to.
  std::size_t filled_unseen_ = 0, unnamed_ = 0;
};

}  // namespace flopwise::detail::aten::libtorch
