// What Llama 3 8B costs to serve and to train.
#include <flopwise/latency.hpp>
#include <flopwise/search.hpp>
#include <flopwise/zoo/llama.hpp>
#include <iomanip>
#include <iostream>

namespace {

using namespace flopwise;

constexpr Dim prompt = 2048;
constexpr Dim context = 8192;

auto served(Dim cached) {
  constexpr ElementType half = ElementType::bfloat16;
  return with_types({half, half, half}, zoo::llama3_8b({.cached = cached, .last_token = true}));
}

TensorSpec<> tokens(Dim batch, Dim length) { return {Shape{batch, length}, ElementType::int32}; }

double ratio(Count a, Count b) { return static_cast<double>(a) / static_cast<double>(b); }

void print_per_token(const char* phase, const Cost& total, Dim count) {
  const Count bytes = total.bytes_read + total.bytes_written;
  std::cout << "  " << phase << ratio(total.flops(), count) / 1e9 << " GFLOPs, " << ratio(bytes, count) / 1e6
            << " MB moved, " << ratio(total.flops(), bytes) << " FLOPs a byte\n";
}

void print_serving() {
  const Cost prefill = cost(served(0), tokens(1, prompt));
  std::cout << "Each token, in bfloat16, with a prompt of " << prompt << "\n";
  print_per_token("prefill: ", prefill, prompt);
  print_per_token("decode:  ", cost(served(prompt), tokens(1, 1)), 1);
  std::cout << "  cache:   " << prefill.state_bytes / prompt << " bytes\n";

  // A data sheet gives bounds, which no real kernel reaches.
  const Device accelerator{"A100 80 GB", {312e12, 2039e9}};
  const Count memory = 80'000'000'000;
  const auto decode_fits = [&](Dim batch) {
    const Cost step = cost(served(context - 1), tokens(batch, 1));
    return step.weight_bytes + step.state_bytes + peak_memory(served(context - 1), tokens(batch, 1)) <= memory;
  };
  const Dim batch = largest_within(Knob{}, decode_fits).value_or(0);
  std::cout << "On an " << accelerator.name << ", by its data sheet\n"
            << "  time to first token: at least " << 1e3 * predict_seconds(accelerator, served(0), tokens(1, prompt))
            << " ms\n"
            << "  one sequence: at most " << 1 / predict_seconds(accelerator, served(prompt), tokens(1, 1))
            << " tokens a second\n"
            << "  largest batch that fits at " << context << " positions: " << batch << ", at most "
            << static_cast<double>(batch) / predict_seconds(accelerator, served(context - 1), tokens(batch, 1))
            << " tokens a second\n";
}

void print_training() {
  const auto loss = [](auto input, auto next) {
    return call(CrossEntropy{}, input | zoo::llama3_8b({.cached = std::nullopt}), next);
  };
  const Cost forward = cost(loss, tokens(1, context), tokens(1, context));
  const Count backward = backward_cost(loss, tokens(1, context), tokens(1, context)).flops();
  const Count sequences = 15'000'000'000'000 / context;
  const Count counted = (forward.flops() + backward) * sequences;
  const Count rule = forward.params * 6 * sequences * context;
  std::cout << "Training on 15 trillion tokens, in sequences of " << context << ", without the optimizer's steps\n"
            << "  counted: " << counted << " FLOPs\n"
            << "  6ND:     " << rule << " FLOPs, " << 100 * ratio(rule, counted) << "% of that\n";
}

}  // namespace

int main() {
  std::cout << std::fixed << std::setprecision(1);
  print_serving();
  print_training();
}
