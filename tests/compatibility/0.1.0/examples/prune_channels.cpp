// Prunes ResNet-18's channels to half its FLOPs. Every width is a symbol, so the derivative of one formula gives the
// marginal cost of a channel anywhere, its effect on the layers that read it included.
#include <flopwise/symbolic.hpp>

#include <chrono>
#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

namespace {

using namespace flopwise;

// Three widths for each stage: the one that its shortcuts tie together, and the inside of each of its two blocks.
template <class D>
auto resnet18(const std::vector<D>& widths) {
  const auto conv_norm = [](const D& width, int kernel, int stride) {
    return Sequential{Conv2D(width, kernel, {.stride = stride, .padding = kernel / 2, .bias = false}), BatchNorm{}};
  };
  return [=](auto x) {
    x = x | conv_norm(widths[0], 7, 2) | ReLU{} | MaxPool2D(3, {.stride = 2, .padding = 1});
    for (std::size_t stage = 0; stage < widths.size(); stage += 3) {
      for (const std::size_t inside : {stage + 1, stage + 2}) {
        const int stride = stage > 0 && inside == stage + 1 ? 2 : 1;
        const auto y = x | conv_norm(widths[inside], 3, stride) | ReLU{} | conv_norm(widths[stage], 3, 1);
        x = (y + (stride == 1 ? x : x | conv_norm(widths[stage], 1, stride))) | ReLU{};
      }
    }
    return x | GlobalAvgPool{} | Flatten{} | Linear(1000);
  };
}

// What a channel is worth: a proxy, which only says that it matters more in a narrow layer, and the more of the
// layer is gone. A real pruner puts its own measure here, such as the batch norm scales of the weakest channels.
double importance(Count width, Count original) {
  return std::pow(original.to_double() / width.to_double(), 2) / width.to_double();
}

}  // namespace

int main() {
  const Shape input{1, 3, 224, 224};
  std::vector<Binding> widths;
  std::vector<Expr> unknowns;
  for (int stage = 0; stage < 4; ++stage) {
    for (const char* part : {"", "_block1", "_block2"}) {
      widths.push_back({"stage" + std::to_string(stage + 1) + part, 64 << stage});
      unknowns.push_back(symbol(widths.back().name));
    }
  }
  const Expr flops = formula(resnet18(unknowns), input).flops();
  std::vector<Expr> marginal;
  for (const Expr& width : unknowns) marginal.push_back(derivative(flops, width));

  // Takes 8 channels at a time from where they save the most FLOPs for their importance.
  const std::vector<Binding> original = widths;
  const Count before = evaluate(flops, original);
  const auto start = std::chrono::steady_clock::now();
  double candidates = 0;
  while (evaluate(flops, widths) * 2 > before) {
    std::size_t best = 0;
    double best_saving = 0;
    for (std::size_t i = 0; i < widths.size(); ++i, ++candidates) {
      const double saving = evaluate_real(marginal[i], widths) / importance(widths[i].value, original[i].value);
      if (widths[i].value <= 8 || saving <= best_saving) continue;
      best = i;
      best_saving = saving;
    }
    widths[best].value -= 8;
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  std::printf("width           before  after  M FLOPs a channel, before and after\n");
  std::vector<Dim> pruned;
  for (std::size_t i = 0; i < widths.size(); ++i) {
    pruned.push_back(widths[i].value.to_int64());
    std::printf("%-15s %6.0f %6.0f %8.2f %6.2f\n", widths[i].name.c_str(), original[i].value.to_double(),
                widths[i].value.to_double(), evaluate_real(marginal[i], original) / 1e6,
                evaluate_real(marginal[i], widths) / 1e6);
  }
  const Count after = cost(resnet18(pruned), input).flops();
  std::printf("\n%.3f G FLOPs pruned to %.3f G; %.0f candidates a second\n", before.to_double() / 1e9,
              after.to_double() / 1e9, candidates / elapsed.count());
  return after == evaluate(flops, widths) ? 0 : 1;
}
