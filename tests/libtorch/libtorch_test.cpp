// One file, with few of LibTorch's headers, as they are slow to compile.
#include <gmock/gmock.h>
#include <torch/csrc/jit/api/module.h>
#include <torch/library.h>
#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/container/sequential.h>
#include <torch/nn/modules/conv.h>
#include <torch/nn/modules/linear.h>
#include <torch/nn/modules/rnn.h>

#include <flopwise/import/libtorch.hpp>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace {

using flopwise::Graph;
using flopwise::trace_torch;
using testing::Contains;
using testing::HasSubstr;
using torch::Tensor;
namespace nn = torch::nn;

struct Net : nn::Module {
  nn::Sequential body =
      register_module("body", nn::Sequential(nn::Conv2d(3, 8, 3), nn::BatchNorm2d(8), nn::Conv2d(8, 8, 1)));
  nn::Linear head = register_module("head", nn::Linear(8, 5));

  Tensor features(const Tensor& x) { return body->forward(x).relu_().mean({2, 3}); }
  Tensor forward(const Tensor& x) { return head(features(x)); }
};

// For 2 images of 10 x 10, which the first layer makes 8 x 8.
constexpr int body_macs = 2 * 8 * 8 * (8 * 3 * 3 * 3 + 8 * 8), net_macs = body_macs + 2 * 8 * 5;
constexpr int net_params = (8 * 27 + 8) + 2 * 8 + (8 * 8 + 8) + (5 * 8 + 5);
Tensor images() { return torch::rand({2, 3, 10, 10}); }

// The MACs of a complete count.
flopwise::Count macs_of(const Graph& graph) {
  for (const flopwise::Node* node : graph.uncounted()) ADD_FAILURE() << node->name << ": " << node->uncounted;
  return graph.total().macs;
}

std::vector<std::string> names_in(const Graph& graph) {
  std::vector<std::string> names;
  for (const flopwise::Node& node : graph.nodes()) names.push_back(node.name);
  return names;
}

TEST(LibTorch, CountsAModuleWithItsScopes) {
  Net net;
  net.eval();
  const Graph graph = trace_torch(net, images());
  EXPECT_EQ(macs_of(graph), net_macs);
  EXPECT_EQ(graph.total().params, net_params);
  EXPECT_THAT(names_in(graph), testing::IsSupersetOf({"body/0/conv2d", "body/2/conv2d", "relu_", "head/addmm"}));
}

TEST(LibTorch, TakesHoldersPointersAndOtherMethods) {
  const auto net = std::make_shared<Net>();
  EXPECT_EQ(macs_of(trace_torch(net, images())), net_macs);
  EXPECT_EQ(macs_of(trace_torch(net->body, images())), body_macs);
  const Graph part = flopwise::trace_torch_call(
      net, [&](const Tensor& x) { return net->features(x); }, images());
  EXPECT_EQ(macs_of(part), body_macs);
  EXPECT_EQ(part.total().params, net_params);
}

TEST(LibTorch, FollowsALambdaWhereverItsDataLeads) {
  const Tensor weight = torch::eye(4).requires_grad_();
  const auto halve_until_small = [&](Tensor x, double limit) {
    while (x.max().item<double>() > limit) x = x.matmul(weight) / 2;
    return std::tuple(x, x.sum());
  };
  const Graph graph = trace_torch(halve_until_small, torch::full({3, 4}, 8.0), 1.0);
  EXPECT_EQ(macs_of(graph), 3 * (3 * 4 * 4));
  EXPECT_EQ(graph.total().params, 4 * 4);
  EXPECT_EQ(graph.outputs().size(), 2);

  const Tensor plain = torch::eye(4);
  const auto frozen = [&](const Tensor& x) { return x.mm(plain); };
  EXPECT_THAT(trace_torch(frozen, torch::rand({3, 4})).notes(),
              Contains(HasSubstr("16 elements that are no parameters")));
}

TEST(LibTorch, CountsARecurrentLayer) {
  nn::LSTM layer(6, 10);
  EXPECT_EQ(macs_of(trace_torch(layer, torch::rand({7, 2, 6}))), 7 * 2 * 4 * 10 * (6 + 10));
}

TEST(LibTorch, CountsTorchScriptAndLeavesItsAttributes) {
  torch::jit::Module script("Scripted");
  script.register_parameter("weight", torch::rand({4, 6}).requires_grad_(), false);
  script.register_attribute("calls", c10::IntType::get(), 0);
  script.define(
      "def forward(self, x, times: int):\n  self.calls += 1\n  return [x.mm(self.weight) for _ in range(times)]\n");
  const Graph graph = trace_torch(script, torch::rand({3, 4}), 5);
  EXPECT_EQ(macs_of(graph), 5 * 3 * 4 * 6);
  EXPECT_EQ(graph.total().params, 4 * 6);
  EXPECT_EQ(graph.outputs().size(), 5);
  EXPECT_EQ(script.attr("calls").toInt(), 0);
}

TEST(LibTorch, CountsOnTheMetaDevice) {
  constexpr std::int64_t wide = 1'000'000'000'000;
  const Tensor filters = torch::empty({8, 3, 3, 3}, torch::kMeta).requires_grad_();
  const Tensor matrix = torch::empty({wide, 8}, torch::kMeta).requires_grad_();
  const auto model = [&](const Tensor& x) {
    return torch::linear(torch::layer_norm(torch::conv2d(x, filters).mean({2, 3}), {8}), matrix);
  };
  const Graph graph = trace_torch(model, images().to(torch::kMeta));
  EXPECT_EQ(macs_of(graph), 2 * 8 * 8 * 8 * 27 + 2 * 8 * wide);
  EXPECT_EQ(graph.total().params, 8 * 27 + 8 * wide);
  const auto reads_values = [](const Tensor& x) { return x.nonzero(); };
  EXPECT_THROW(trace_torch(reads_values, images().to(torch::kMeta)), c10::Error);
}

TEST(LibTorch, CountsATiedWeightOnce) {
  nn::Module pair;
  const Tensor weight = pair.register_parameter("first", torch::rand({4, 4}));
  pair.register_parameter("second", weight);
  const Tensor turned = weight.t();
  const auto twice = [&](const Tensor& x) { return x.mm(weight).mm(turned); };
  const Graph graph = flopwise::trace_torch_call(pair, twice, torch::rand({3, 4}));
  EXPECT_EQ(macs_of(graph), 2 * 3 * 4 * 4);
  EXPECT_EQ(graph.total().params, 4 * 4);
}

TEST(LibTorch, ChangesNeitherStatisticsNorGradients) {
  Net net;
  net.head->weight.mutable_grad() = torch::ones({5, 8});
  const auto train = [&](const Tensor& x) {
    const torch::AutoGradMode gradients(true);
    net.forward(x).sum().backward();
  };
  EXPECT_GT(macs_of(flopwise::trace_torch_call(net, train, images())), 2 * net_macs);
  const auto buffers = net.named_buffers();
  EXPECT_TRUE(buffers["body.1.running_mean"].equal(torch::zeros(8)));
  EXPECT_EQ(buffers["body.1.num_batches_tracked"].item<int>(), 0);
  EXPECT_TRUE(net.head->weight.grad().equal(torch::ones({5, 8})));
  EXPECT_FALSE(net.head->bias.grad().defined());
}

TEST(LibTorch, LeavesNothingBehindAfterAnException) {
  const Tensor state = torch::zeros(3);
  const auto keys = c10::impl::tls_local_dispatch_key_set().included_;
  const auto fails = [&] {
    state.add_(1).unsqueeze_(0);
    throw std::range_error("the model's own");
  };
  EXPECT_THROW(trace_torch(fails), std::range_error);
  EXPECT_TRUE(state.equal(torch::zeros(3)));
  EXPECT_EQ(c10::impl::tls_local_dispatch_key_set().included_, keys);
  EXPECT_TRUE(torch::GradMode::is_enabled());

  Net net;
  EXPECT_THROW(trace_torch(net, torch::rand({2, 4, 10, 10})), c10::Error);
  EXPECT_EQ(macs_of(trace_torch(net, images())), net_macs);
}

TEST(LibTorch, KeepsThreadsApart) {
  Net net;
  flopwise::Count other_macs;
  const auto meanwhile = [&](const Tensor& x) {
    std::thread([&] { net.forward(images()), other_macs = macs_of(trace_torch(net, images())); }).join();
    return x.mm(x);
  };
  EXPECT_EQ(macs_of(trace_torch(meanwhile, torch::rand({4, 4}))), 4 * 4 * 4);
  EXPECT_EQ(other_macs, net_macs);
  EXPECT_EQ(net.named_buffers()["body.1.num_batches_tracked"].item<int>(), 1);
}

Tensor doubled_by_hand(const Tensor& x) {
  Tensor y = torch::empty_like(x);
  for (std::int64_t i = 0; i < x.numel(); ++i) y.data_ptr<float>()[i] = 2 * x.data_ptr<float>()[i];
  return y;
}
Tensor squared(const Tensor& x) { return x.mm(x); }

// A kernel without a dispatch key is composite.
TORCH_LIBRARY(flopwise_test, library) {
  library.def("squared", squared);
  library.def("doubled", doubled_by_hand);
}
Tensor call(const char* name, const Tensor& x) {
  return c10::Dispatcher::singleton().findSchemaOrThrow(name, "").typed<Tensor(const Tensor&)>().call(x);
}

TEST(LibTorch, TakesCompositeOpsApartAndTellsOfWorkThatItCannotSee) {
  const Tensor x = torch::rand({4, 4});
  EXPECT_EQ(macs_of(trace_torch(call, "flopwise_test::squared", x)), 4 * 4 * 4);
  const Graph hidden = trace_torch(call, "flopwise_test::doubled", x);
  ASSERT_EQ(hidden.uncounted().size(), 1);
  EXPECT_EQ(hidden.uncounted()[0]->name, "doubled");
  EXPECT_THAT(trace_torch(doubled_by_hand, x).notes(),
              Contains(HasSubstr("1 tensor was filled by code that is no op")));
}

}  // namespace
