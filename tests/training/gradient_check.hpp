// Holds an op's backward rule to its executed gradient kernel, and that kernel to finite differences.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <flopwise/eigen/gradients/call.hpp>
#include <flopwise/flopwise.hpp>
#include <functional>
#include <limits>
#include <string>
#include <vector>

namespace gradient_check {

using namespace flopwise;
using Values = NdArray<Counted>;
using GradientCall = detail::GradientCall<Counted>;

// An op's two kernels and its backward rule, without its type.
struct Differentiable {
  std::function<void(KernelCall<Counted>&)> forward;
  std::function<void(GradientCall&)> keep;
  std::function<void(GradientCall&)> backward;
  std::function<void(BackwardStep&)> rule;
};

// What suits an op, where random numbers from -1 to 1 for every source do not.
struct Domain {
  std::function<void(KernelCall<Counted>&)> adjust = [](KernelCall<Counted>& /*call*/) {};
  unsigned without_gradient = 0;  // A bit for each input that holds indices or conditions.
};

class GradientCheck : public ::testing::Test {
 protected:
  static constexpr int rounds = 12;

  Dim draw(Dim low, Dim high) { return low + static_cast<Dim>(noise_.next() * static_cast<double>(high - low + 1)); }
  bool coin() { return draw(0, 1) == 1; }

  template <class T>
  void check(const T& op, const std::vector<Shape<>>& shapes, const Domain& domain = {}) {
    GraphBuilder builder;
    std::vector<TensorId> inputs;
    std::string description = "input";
    for (const Shape<>& shape : shapes) {
      inputs.push_back(builder.add_input("x" + std::to_string(inputs.size()), shape));
      description += " " + to_string(shape);
    }
    SCOPED_TRACE(description);
    const Result<NodeId> added = builder.add(op, inputs);
    ASSERT_TRUE(added) << added.error().message();
    check_every_subset(
        builder.graph(), domain,
        {[&](KernelCall<Counted>& call) {
           if constexpr (requires { prepare(op, call); }) prepare(op, call);
           kernel(op, call);
         },
         [&](GradientCall& call) {
           if constexpr (requires { keep_for_gradients(op, call); }) keep_for_gradients(op, call);
         },
         [&](GradientCall& call) { gradient_kernel(op, call); }, [&](BackwardStep& step) { backward_rule(op, step); }});
  }

 private:
  Values seeded(const Shape<>& shape) {
    Values values(shape);
    for (Counted& value : values) value = Counted(2 * noise_.next() - 1);
    return values;
  }

  static double dot(const Values& a, const Values& b) {
    EXPECT_EQ(a.shape(), b.shape());
    double sum = 0;
    for (Dim i = 0; i < std::min(a.size(), b.size()); ++i) sum += static_cast<double>(a[i] * b[i]);
    return sum;
  }

  // How fast the output, weighted by its gradient, changes as one source moves in a direction.
  static double slope(const Differentiable& op, const GradientCall& call, std::size_t source, const Values& direction) {
    const auto loss_at = [&](double distance) {
      GradientCall moved = call;
      for (Dim i = 0; i < direction.size(); ++i) moved.source(source)[i] += Counted(distance) * direction[i];
      moved.forward.outputs.clear();
      op.forward(moved.forward);
      return dot(moved.forward.outputs.at(0), call.output_gradient);
    };
    constexpr double step = 1e-5;
    return (loss_at(step) - loss_at(-step)) / (2 * step);
  }

  // The kernel has to make do with the inputs and outputs that the rule says are kept.
  static void forget_the_rest(const Node& node, const BackwardStep& step, KernelCall<Counted>& call) {
    const auto forget = [&](TensorId id, Values& values) {
      if (std::ranges::count(step.kept(), id) == 0)
        std::ranges::fill(values, std::numeric_limits<Counted>::quiet_NaN());
    };
    for (std::size_t i = 0; i < node.inputs.size(); ++i) forget(node.inputs[i], call.inputs[i]);
    forget(node.outputs[0], call.outputs[0]);
  }

  // A random direction has a part along every element, so one wrong element of a gradient shows in the slope.
  void check_every_subset(const Graph& graph, const Domain& domain, const Differentiable& op) {
    const Node& node = graph.nodes().at(0);
    GradientCall given;
    for (const TensorId id : node.inputs) given.forward.inputs.push_back(seeded(graph.tensor(id).spec.shape));
    for (const WeightSlot& slot : node.weights) {
      given.forward.weights.push_back(seeded(slot.shape));
      given.forward.weight_names.emplace_back(slot.name);
    }
    given.output_gradient = seeded(graph.tensor(node.outputs[0]).spec.shape);
    domain.adjust(given.forward);
    op.forward(given.forward);
    op.keep(given);

    const std::size_t sources = node.inputs.size() + node.weights.size();
    std::vector<Values> directions;
    std::vector<double> slopes;
    unsigned fixed = domain.without_gradient;
    for (std::size_t i = 0; i < sources; ++i) {
      if (i >= node.inputs.size() && graph.tensor(node.weights[i - node.inputs.size()].tensor).role == Role::buffer)
        fixed |= 1U << i;
      directions.push_back(seeded(given.source(i).shape()));
      slopes.push_back((fixed >> i & 1U) != 0 ? 0 : slope(op, given, i, directions[i]));
    }

    for (unsigned subset = 1; subset < 1U << sources; ++subset) {
      if ((subset & fixed) != 0) continue;
      SCOPED_TRACE(node.name + ", wanted gradients " + std::to_string(subset));
      std::vector<bool> wanted(sources);
      for (std::size_t i = 0; i < sources; ++i) wanted[i] = (subset >> i & 1U) != 0;
      BackwardStep step(graph, node, wanted);
      op.rule(step);
      GradientCall call{given.forward, given.output_gradient, wanted, given.kept};
      forget_the_rest(node, step, call.forward);
      const Operations executed = count_operations([&] { op.backward(call); });
      EXPECT_EQ(Count(executed.multiplies), step.work.macs + step.work.multiplies);
      EXPECT_EQ(Count(executed.adds), step.work.macs + step.work.adds);
      EXPECT_EQ(Count(executed.divides), step.work.divides);
      EXPECT_EQ(Count(executed.compares), step.work.compares);
      EXPECT_EQ(Count(executed.transcendentals), step.work.transcendentals);
      for (std::size_t i = 0; i < sources; ++i) {
        if (!wanted[i]) continue;
        EXPECT_NEAR(dot(call.gradient(i), directions[i]), slopes[i], 1e-6) << "source " << i;
      }
    }
  }

  detail::Noise noise_{5};
};

}  // namespace gradient_check
