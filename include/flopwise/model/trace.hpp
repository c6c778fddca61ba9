// The recorder that keeps a graph.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "flopwise/model/graph_builder.hpp"
#include "flopwise/model/run.hpp"
#include "flopwise/model/share.hpp"

namespace flopwise {
namespace detail {

template <class Deferred = void>
class GraphRecorder : public Recording<true> {
  using Ids = Later<std::vector<std::size_t>, Deferred>;
  using Learners = std::vector<Ids>;

 public:
  using Id = TensorId;
  static constexpr bool inlined = false;

  Id input(const TensorSpec<>& spec) {
    const std::size_t count = builder_.graph().inputs().size();
    return builder_.add_input(count == 0 ? "input" : "input_" + std::to_string(count + 1), spec);
  }
  void output(Id id) { builder_.add_output(builder_.graph().tensor(id).name, id); }

  template <class T, class In, class InIds, class Out, class OutIds>
  void record(const T& op, const In& /*in*/, const InIds& in_ids, const Out& /*out*/, OutIds& out_ids) {
    add(op, in_ids, out_ids);
  }

  std::size_t new_share() {
    logs_.emplace_back();
    return shares_.add();
  }
  std::size_t enter_share(std::size_t id) {
    const std::size_t outer = shares_.enter(id);
    logs_[id].next = 0;
    return outer;
  }
  void leave_share(std::size_t id, std::size_t outer) {
    same_weights(shares_.leave(id, outer), context.scope, nullptr);
  }

  [[nodiscard]] BasicGraph<Deferred> finish() && { return std::move(builder_).finish(); }

 private:
  // The weights of a shared layer's first use, which later uses take in the same order.
  struct Log {
    Ids weights;
    std::size_t next = 0;
  };

  void add(const AnyOp& op, std::span<const Id> in_ids, std::span<Id> out_ids) {
    const auto& graph = builder_.graph();
    Learners learners;
    const Ids bound = shared_weights(op, in_ids, learners);
    const Precision& types = context.precision;
    const auto added = builder_.add(op, {in_ids.begin(), in_ids.end()},
                                    {.scope = scope_of(context.scope),
                                     .types = {types.weights, types.activations, types.state, types.biases},
                                     .frozen = context.frozen,
                                     .where = context.scope != nullptr ? context.scope->where : SourceLine{}},
                                    bound);
    if (!added) {
      const std::string& path = graph.scopes()[scope_of(context.scope)].path;
      fail(path + (path.empty() ? "" : "/") + added.error().message());
    }
    const Node& node = graph.nodes()[*added];
    for (std::size_t slot = 0; slot < learners.size(); ++slot)
      for (const std::size_t id : learners[slot]) logs_[id].weights.push_back(node.weights[slot].tensor);
    for (std::size_t i = 0; i < out_ids.size(); ++i) out_ids[i] = node.outputs[i];
  }

  // For each weight of the op: the tensor to use again, if any, and the shared layers that meet it for the first time.
  // A weight that does not match is made anew, and `leave_share` reports the difference.
  Ids shared_weights(const AnyOp& op, std::span<const Id> in_ids, Learners& learners) {
    Ids bound;
    if (logs_.empty()) return bound;
    Later<WeightList, Deferred> declared;
    op.rules().weights(declared, builder_.graph().specs(in_ids));
    for (const DeclaredWeight& weight : declared.list) {
      bound.push_back(no_id);
      learners.emplace_back();
      if (weight.role == Role::state) continue;
      shares_.claim(weight.shape.elements(), [&](std::size_t id, bool used) {
        Log& log = logs_[id];
        if (!used) return learners.back().push_back(id);
        if (log.next == log.weights.size()) return;
        const TensorId earlier = log.weights[log.next++];
        if (builder_.graph().tensor(earlier).spec.elements() == weight.shape.elements()) bound.back() = earlier;
      });
    }
    return bound;
  }

  ScopeId scope_of(const ScopeFrame* frame) {
    if (frame == nullptr) return 0;
    const std::string number = frame->index < 0 ? "" : std::to_string(frame->index);
    return builder_.scope(std::string(frame->name) + number, scope_of(frame->outer));
  }

  BasicGraphBuilder<Deferred> builder_;
  ShareBook<Later<Count, Deferred>> shares_;
  std::vector<Log> logs_;
};

}  // namespace detail

/// Runs a model on inputs of these shapes and keeps every node. A broken rule throws `Error`.
template <class Model, ModelInput... Inputs>
[[nodiscard]] BasicGraph<detail::DeferredBy<Model>> trace(Model&& model, const Inputs&... inputs) {
  detail::GraphRecorder<detail::DeferredBy<Model>> recorder;
  detail::run_model(recorder, model, inputs...);
  return std::move(recorder).finish();
}

}  // namespace flopwise
