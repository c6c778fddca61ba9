// The ATen front end on traces that are written by hand, so that every figure is plain arithmetic.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "flopwise/conventions/count_as.hpp"
#include "flopwise/import/torch.hpp"
#include "flopwise/import/torch/trace.hpp"
#include "flopwise/model/memory_profile.hpp"
#include "flopwise/model/retype.hpp"

namespace torch_trace_test {

using namespace flopwise;
using namespace flopwise::detail::aten;
using flopwise::detail::Dims;
using testing::HasSubstr;

class Program {
 public:
  TensorIndex given(Origin origin, const std::string& name, const Dims& shape) {
    trace.tensors.push_back({.origin = origin, .name = name, .shape = shape, .memory = trace.tensors.size()});
    return trace.tensors.size() - 1;
  }
  TensorIndex input(const Dims& shape) { return given(Origin::input, "x", shape); }
  TensorIndex fresh(const Dims& shape) { return given(Origin::made, "", shape); }
  TensorIndex view_of(TensorIndex base, const Dims& shape) {
    const TensorIndex view = fresh(shape);
    trace.tensors[view].memory = trace.tensors[base].memory;
    return view;
  }

  TensorIndex call(const std::string& op, std::vector<Argument> arguments, TensorIndex result) {
    trace.calls.push_back({.op = op, .scope = "block", .arguments = std::move(arguments), .results = {result}});
    return result;
  }

  Graph giving(TensorIndex output, const ImportOptions& options = {}) {
    trace.outputs = {{"y", output}};
    return graph_of_trace(trace, options);
  }

  Trace trace;
};

Argument tensor(const char* name, TensorIndex index) {
  return {.name = name, .kind = Argument::Kind::tensor, .tensor = index};
}
Argument self(TensorIndex index) { return tensor("self", index); }
Argument number(const char* name, Dim value) {
  return {.name = name, .kind = Argument::Kind::integer, .integer = value};
}
Argument numbers(const char* name, const Dims& values) {
  Argument list{.name = name, .kind = Argument::Kind::list};
  for (const Dim value : values) list.items.push_back(number("", value));
  return list;
}

TEST(TorchTrace, ViewsTakeNoMemoryAndKeepTheirSourceAlive) {
  Program p;
  const TensorIndex x = p.input({10, 20}), y = p.call("aten.relu", {self(x)}, p.fresh({10, 20}));
  const TensorIndex row = p.call("aten.select", {self(y), number("dim", 0), number("index", 3)}, p.view_of(y, {20}));
  const TensorIndex wide = p.call("aten.expand", {self(row), numbers("size", {50, 20})}, p.view_of(y, {50, 20}));
  const Graph graph = p.giving(p.call("aten.exp", {self(wide)}, p.fresh({50, 20})));
  EXPECT_EQ(memory_profile(graph).peak, 4 * (200 + 1000));
  EXPECT_EQ(graph.total().bytes_written, 4 * (200 + 1000));
  EXPECT_EQ(memory_profile(retyped(graph, {.activations = ElementType::float16})).peak, 2 * (200 + 1000));
}

TEST(TorchTrace, AViewThatPyTorchHadToCopyIsACopy) {
  Program p;
  const TensorIndex x = p.input({10, 20}), turned = p.call("aten.t", {self(x)}, p.view_of(x, {20, 10}));
  const Graph graph = p.giving(p.call("aten.reshape", {self(turned), numbers("shape", {200})}, p.fresh({200})));
  EXPECT_EQ(memory_profile(graph).peak, 2 * 4 * 200);
  EXPECT_EQ(graph.total().bytes_written, 4 * 200);
}

TEST(TorchTrace, InPlaceOpsTakeNoNewMemory) {
  Program p;
  const TensorIndex x = p.input({100}), y = p.call("aten.expand_copy", {self(x)}, p.fresh({10, 100}));
  p.call("aten.relu_", {self(y)}, y);
  p.call("aten.addcmul_", {self(y), tensor("tensor1", y), tensor("tensor2", y), number("value", 2)}, y);
  const Graph graph = p.giving(y);
  EXPECT_EQ(memory_profile(graph).peak, 4 * (100 + 1000));
  EXPECT_EQ(graph.total().flops(), 1000 + 3 * 1000);
  EXPECT_EQ(graph.total().bytes_written, 3 * 4 * 1000) << "each of the three kernels writes its result once";
  const Total halved = retyped(graph, {.activations = ElementType::float16}).total();
  EXPECT_EQ(halved.bytes_written * 2, graph.total().bytes_written);
  EXPECT_EQ(halved.bytes_read * 2, graph.total().bytes_read);
}

TEST(TorchTrace, AWriteThroughAViewFeedsItsBase) {
  Program p;
  const TensorIndex x = p.input({4, 8}), y = p.call("aten.clone", {self(x)}, p.fresh({4, 8}));
  for (const Dim index : {0, 1}) {
    const TensorIndex row =
        p.call("aten.select", {self(y), number("dim", 0), number("index", index)}, p.view_of(y, {8}));
    p.call("aten.exp_", {self(row)}, row);
  }
  EXPECT_EQ(p.giving(y, {.outputs = {"y"}}).total().flops(), 2 * 8);
}

TEST(TorchTrace, AProductWithATransposedWeightIsALinearLayer) {
  Program p;
  const TensorIndex weight = p.given(Origin::parameter, "w", {5, 8}), bias = p.given(Origin::parameter, "b", {5});
  p.given(Origin::parameter, "idle", {7});
  p.given(Origin::frozen, "fixed", {3});
  const TensorIndex x = p.input({2, 8}), turned = p.call("aten.t", {self(weight)}, p.view_of(weight, {8, 5}));
  const Graph graph =
      p.giving(p.call("aten.addmm", {self(bias), tensor("mat1", x), tensor("mat2", turned)}, p.fresh({2, 5})));
  ASSERT_NE(graph.find("block/addmm"), nullptr);
  EXPECT_EQ(graph.find("block/addmm")->op_name(), "Linear");
  EXPECT_EQ(graph.find("block/addmm")->cost.params, 5 * 8 + 5);
  EXPECT_EQ(graph.total().params, 5 * 8 + 5 + 7);
  EXPECT_EQ(graph.total().buffers, 3);
  EXPECT_THAT(graph.notes(), testing::ElementsAre(HasSubstr("'fixed'"), HasSubstr("10 elements in 'idle'")));
}

TEST(TorchTrace, AnUnknownOpIsListedAndTheCountGoesOn) {
  Program p;
  const TensorIndex y = p.call("mine.blur", {self(p.input({6}))}, p.fresh({9}));
  const TensorIndex z = p.call("aten.exp", {self(y)}, p.fresh({9}));
  const Graph graph = p.giving(z);
  ASSERT_EQ(graph.uncounted().size(), 1);
  EXPECT_EQ(graph.uncounted()[0]->source_op, "mine.blur");
  EXPECT_EQ(graph.total().flops(), 9);

  p.trace.calls[0].stated = Work<Dim>{.macs = 54, .adds = 9};
  EXPECT_EQ(p.giving(z).total().flops(), 2 * 54 + 9 + 9);
  EXPECT_EQ(count_as(Convention::pytorch, p.giving(z)).flops, 2 * 54);
}

TEST(TorchTrace, AMappingThatGivesAnotherShapeThanPyTorchIsNotBelieved) {
  Program p;
  const Graph graph = p.giving(p.call("aten.exp", {self(p.input({6}))}, p.fresh({7})));
  ASSERT_EQ(graph.uncounted().size(), 1);
  EXPECT_THAT(graph.uncounted()[0]->uncounted, HasSubstr("PyTorch gave 7"));
}

TEST(TorchTrace, ARealRunHoldsMemoryUntilItIsReleased) {
  Program p;
  const TensorIndex x = p.input({100}), a = p.call("aten.exp", {self(x)}, p.fresh({100}));
  const TensorIndex b = p.call("aten.exp", {self(a)}, p.fresh({100}));
  const TensorIndex c = p.call("aten.exp", {self(b)}, p.fresh({100}));
  EXPECT_EQ(memory_profile(p.giving(c)).peak, 2 * 400);
  p.trace.releases.emplace();
  EXPECT_EQ(memory_profile(p.giving(c)).peak, 4 * 400);
  p.trace.releases->push_back({a, 2});
  EXPECT_EQ(memory_profile(p.giving(c)).peak, 3 * 400);
}

TEST(TorchTrace, WhatARealRunOnlyOverwritesIsStillThere) {
  Program p;
  const TensorIndex gradient = p.input({100});
  p.call("aten.zero_", {self(gradient)}, gradient);
  p.trace.releases.emplace();
  const Graph graph = graph_of_trace(p.trace, {});
  EXPECT_EQ(graph.total().state_bytes + memory_profile(graph).peak, 400);
}

TEST(TorchTrace, WhatFollowsFromWeightsAloneIsAnActivation) {
  Program p;
  const TensorIndex x = p.input({10}), weight = p.given(Origin::parameter, "w", {5, 10});
  const TensorIndex y = p.call("aten.clone", {self(weight)}, p.fresh({5, 10}));
  const TensorIndex sum = p.call("aten.add", {self(y), tensor("other", x)}, p.fresh({5, 10}));
  EXPECT_EQ(memory_profile(p.giving(sum)).peak, 4 * (10 + 50 + 50));
}

TEST(TorchTrace, APlainTensorTakesBytesButIsNoWeight) {
  Program p;
  const TensorIndex x = p.input({10}), table = p.given(Origin::constant, "table", {10});
  const Total total = p.giving(p.call("aten.mul", {self(x), tensor("other", table)}, p.fresh({10}))).total();
  EXPECT_EQ(total.weight_bytes, 4 * 10);
  EXPECT_EQ(total.params + total.buffers, 0);
}

TEST(TorchTrace, AnOutTensorThatIsTooSmallIsAllocatedAnew) {
  Program p;
  const TensorIndex x = p.input({10}), out = p.call("aten.empty", {numbers("size", {0})}, p.fresh({0}));
  EXPECT_EQ(memory_profile(p.giving(p.call("aten.exp", {self(x), tensor("out", out)}, p.view_of(out, {10})))).peak,
            4 * (10 + 10));
}

TEST(TorchTrace, TheGradientOfAGroupedConvolutionCostsItsForwardPassForEachResult) {
  Program p;
  const TensorIndex gradient = p.input({1, 8, 4, 4}), x = p.input({1, 8, 6, 6});
  const TensorIndex weight = p.given(Origin::parameter, "w", {8, 2, 3, 3});
  const TensorIndex result = p.call("aten.convolution_backward",
                                    {tensor("grad_output", gradient), tensor("input", x), tensor("weight", weight),
                                     number("groups", 4), numbers("output_mask", {1, 0, 0})},
                                    p.fresh({1, 8, 6, 6}));
  constexpr Dim forward = 8 * 4 * 4 * 2 * 3 * 3;
  EXPECT_EQ(p.giving(result).total().macs, forward);
  p.trace.calls[0].arguments.back() = numbers("output_mask", {1, 1, 0});
  p.trace.calls[0].results.emplace_back(p.fresh({8, 2, 3, 3}));
  EXPECT_EQ(count_as(Convention::pytorch, p.giving(result)).flops, 2 * 2 * forward);
}

TEST(TorchTrace, ItsSizesCannotBeSet) {
  Program p;
  const TensorIndex y = p.call("aten.exp", {self(p.input({6}))}, p.fresh({6}));
  EXPECT_THAT([&] { p.giving(y, {.batch = 2}); }, testing::ThrowsMessage<Error>(HasSubstr("example inputs")));
  EXPECT_THAT([&] { p.giving(y, {.outputs = {"z"}}); }, testing::ThrowsMessage<Error>(HasSubstr("no output")));
}

}  // namespace torch_trace_test
