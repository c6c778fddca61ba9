// The executor: where values come from, what persists, and what is freed.
#include <flopwise/model/fuse.hpp>
#include <flopwise/model/memory_profile.hpp>

#include "cases/cases.hpp"
#include "cases/running.hpp"

namespace op_cases {
namespace {

class StoredValues : public TensorData {
 public:
  explicit StoredValues(std::vector<double> values) : values_(std::move(values)) {}
  [[nodiscard]] bool read(std::span<double> values) const override {
    std::copy(values_.begin(), values_.end(), values.begin());
    return !values_.empty();
  }

 private:
  std::vector<double> values_;
};

// Adds its input to its state, and gives the sum.
struct Accumulate : Pointwise {
  using Forwards = Accumulate;
  template <class D>
  constexpr void weights(auto& own, Specs<D> in) const {
    own.state("sum", in[0].shape);
  }
};

template <class S>
void kernel(const Accumulate& /*op*/, KernelCall<S>& call) {
  call.weight("sum").array() += call.input().array();
  call.output(call.weight("sum"));
}

Graph small_network() {
  return trace(
      Sequential{Conv2D(8, 3), BatchNorm{}, GELU{}, MaxPool2D(2), Flatten{}, LayerNorm{}, Linear(12), Softmax{}},
      Shape{2, 3, 8, 8});
}

template <class S>
std::vector<double> seeded_output(const Graph& graph, const ExecutorOptions& options = {}) {
  const std::vector<NdArray<S>> outputs = Executor<S>(graph, options).run();
  std::vector<double> values;
  for (const S& value : outputs.at(0)) values.push_back(static_cast<double>(value));
  return values;
}

TEST(Executor, GivesTheSameValuesOnEveryScalar) {
  const Graph graph = small_network();
  const std::vector<double> exact = seeded_output<double>(graph);
  EXPECT_THAT(seeded_output<Counted>(graph), is_near(exact, 1e-12));
  EXPECT_THAT(seeded_output<float>(graph), is_near(exact, 1e-5));
  EXPECT_EQ(seeded_output<double>(graph, {.keep_weights = false}), exact);
  EXPECT_THAT(seeded_output<double>(graph, {.seed = 1}), testing::Not(is_near(exact, 1e-3)));
}

TEST(Executor, TakesGivenThenStoredThenSeededWeights) {
  GraphBuilder builder;
  const TensorId x = builder.add_input("x", Shape{1, 2});
  const TensorId flat = builder.add_tensor("w", Shape<>(4), Role::parameter,
                                           std::make_shared<StoredValues>(std::vector{1.0, 2.0, 3.0, 4.0}));
  const TensorId lost =
      builder.add_tensor("b", Shape<>(2), Role::parameter, std::make_shared<StoredValues>(std::vector<double>{}));
  const NodeId node = builder.add(Linear(2), {x}, {}, {flat, lost}).value();
  builder.add_output("y", builder.graph().nodes()[node].outputs[0]);
  Executor<double> executor(std::move(builder).finish());

  const Values input({1, 2}, {1, 10});
  const Values bias = executor.get("b");
  EXPECT_NE(bias[0], 0);
  EXPECT_THAT(list_of(executor.run({input})[0]), is_near({21 + bias[0], 43 + bias[1]}));
  executor.set("w", Values(Shape<>(4), {0, 1, 1, 0}));
  EXPECT_THAT(list_of(executor.run({input})[0]), is_near({10 + bias[0], 1 + bias[1]}));

  EXPECT_EQ(error_of([&] { executor.set("v", input); }), "the graph has no tensor \"v\"");
  EXPECT_EQ(error_of([&] { executor.set("w", input); }), "\"w\" has the shape 4, but is given 1x2");
  EXPECT_EQ(error_of([&] { executor.run({bias}); }), "\"x\" has the shape 1x2, but is given 2");
  EXPECT_EQ(error_of([&] { executor.run({input, input}); }), "2 inputs are given, but the graph has 1");
  EXPECT_EQ(error_of([] { Values({2, 2}, {1, 2, 3}); }), "3 values do not fill the shape 2x2");
}

TEST(Executor, PreparesAgainWhenAWeightIsSet) {
  Executor<double> executor(trace(BatchNorm{.scale = false, .shift = false, .epsilon = 0}, Shape{1, 1}));
  executor.set("BatchNorm.running_mean", Values(Shape<>(1), {2}));
  for (const double deviation : {2.0, 4.0}) {
    executor.set("BatchNorm.running_var", Values(Shape<>(1), {deviation * deviation}));
    EXPECT_EQ(executor.run({Values({1, 1}, {10})})[0][0], 8 / deviation);
  }
}

TEST(Executor, UpdatesStoredStatisticsInTraining) {
  Executor<double> executor(trace(BatchNorm{.training = true, .momentum = 0.25}, Shape{2, 1}));
  for (const char* name : {"BatchNorm.running_mean", "BatchNorm.running_var"})
    executor.set(name, Values(Shape<>(1), {1}));
  executor.run({Values({2, 1}, {2, 8})});
  EXPECT_EQ(executor.get("BatchNorm.running_mean")[0], 0.75 + 0.25 * 5);
  EXPECT_EQ(executor.get("BatchNorm.running_var")[0], 0.75 + 0.25 * 9);
}

TEST(Executor, KeepsStateBetweenRuns) {
  Executor<double> executor(graph_of(Accumulate{{Unary::shift}}, {Shape<>(2)}), {.keep_weights = false},
                            OpList<Accumulate>{});
  const Values x = counting_up(Shape<>(2));
  EXPECT_THAT(list_of(executor.run({x})[0]), is_near({1, 2}));
  EXPECT_THAT(list_of(executor.run({x})[0]), is_near({2, 4}));
  executor.reset_state();
  EXPECT_THAT(list_of(executor.run({x})[0]), is_near({1, 2}));
}

TEST(Executor, RefusesAGivenIndexOutOfRangeButNoSeededOne) {
  const TensorSpec<> indices(Shape<>(1), ElementType::int64);
  Executor<double> executor(graph_of(Gather{}, {Shape<>(1), indices}));
  EXPECT_EQ(executor.run({Values(Shape<>(1), {5})})[0][0], 5);
  EXPECT_EQ(error_of([&] {
              executor.run({Values(), Values(indices, {3})});
            }),
            "Gather: the index 3 is outside an axis of size 1");
}

// Random wiring, with views, casts, several outputs of an op, and tensors that nothing reads.
auto random_wiring(unsigned seed) {
  return [seed](auto first, auto second) {
    Draw d(seed);
    std::vector tensors{first, second};
    const auto any = [&] { return tensors[static_cast<std::size_t>(d.size(0, std::ssize(tensors) - 1))]; };
    for (int step = 0; step < 12; ++step) {
      const auto x = any();
      switch (d.size(0, 5)) {
        case 0: tensors.push_back(x | Linear(d.size(1, 9)) | ReLU{}); break;
        case 1: tensors.push_back(x | Identity{}); break;
        case 2: tensors.push_back(x | Cast{d.one_of({ElementType::int4, ElementType::float16})}); break;
        case 3: tensors.push_back(call(Concat{}, x, any())); break;
        case 4: tensors.push_back(x + parameter(x, x.shape())); break;
        default: tensors.push_back((x | TopK{1})[0]);
      }
    }
    return std::vector{any(), any()};
  };
}

TEST(Executor, MeasuresThePeakThatIsPredicted) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    const auto model = random_wiring(seed);
    Executor<double> executor(trace(model, Shape{3, 5}, Shape{3, 2}));
    const Count predicted = peak_memory(model, Shape{3, 5}, Shape{3, 2});
    for (int run = 0; run < 2; ++run) {
      executor.run();
      EXPECT_EQ(executor.peak_activation_bytes(), predicted) << "seed " << seed;
    }
  }
}

TEST(Executor, RunsAFusedActivationInPlace) {
  const Graph graph = trace(Sequential{Linear(50), Sigmoid{}, Linear(2)}, Shape{1, 4});
  const Validation result = validate(fuse(graph));
  EXPECT_TRUE(result.ok()) << result.message();
  EXPECT_EQ(result.peak_activation_bytes, 4 * (4 + 50));
  EXPECT_EQ(validate(graph).peak_activation_bytes, 4 * (50 + 50));
  EXPECT_EQ(seeded_output<double>(fuse(graph)), seeded_output<double>(graph));
}

}  // namespace
}  // namespace op_cases
