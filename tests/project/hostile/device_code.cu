// The core and the zoo under nvcc: in constant expressions, in host code, and beside a kernel. No GPU is needed.
#include <cstdint>
#include <flopwise/flopwise.hpp>
#include <flopwise/report.hpp>
#include <flopwise/search.hpp>
#include <flopwise/symbolic.hpp>
#include <flopwise/zoo.hpp>
#include <sstream>

#include "network.hpp"

using namespace flopwise;

namespace {

// The README's network.
constexpr Sequential net{Conv2D(8, 5), ReLU{}, MaxPool2D(2), Flatten{}, Linear(10)};
constexpr Shape digit{1, 1, 32, 32};
static_assert(cost(net, digit).macs == network_macs(8));
static_assert(count_macs(net, digit) == network_macs(8));
static_assert(output_shape(net, digit) == Shape{1, 10});
static_assert(peak_memory(net, digit) == 2 * 4 * 8 * 28 * 28);
static_assert(!try_cost(net, Shape{1, 1, 4, 4}).has_value());

// Arithmetic that nvcc evaluates in another way than other compilers, on both sides of each limit.
constexpr Dim big = Dim{1} << 24;
static_assert(cost(MatMul{}, Shape{big, big}, Shape{big, big}).macs / big / big == big, "2^72 must not wrap");
template <class Operation>
constexpr bool overflows(Operation operation, Dim a, Dim b) {
  Dim result = 0;
  return operation(a, b, result);
}
constexpr auto sum = [](Dim a, Dim b, Dim& result) { return detail::sum_overflows(a, b, result); };
constexpr auto difference = [](Dim a, Dim b, Dim& result) { return detail::difference_overflows(a, b, result); };
constexpr auto product = [](Dim a, Dim b, Dim& result) { return detail::product_overflows(a, b, result); };
static_assert(overflows(sum, INT64_MAX, 1) && !overflows(sum, INT64_MAX, 0) && !overflows(sum, INT64_MAX, -1));
static_assert(overflows(sum, INT64_MIN, -1) && !overflows(sum, INT64_MIN, INT64_MAX));
static_assert(overflows(difference, INT64_MIN, 1) && overflows(difference, 0, INT64_MIN));
static_assert(!overflows(difference, -1, INT64_MIN) && !overflows(difference, INT64_MIN, 0));
static_assert(overflows(product, Dim{1} << 32, Dim{1} << 31) && !overflows(product, Dim{1} << 32, -(Dim{1} << 31)));
static_assert(overflows(product, -1, INT64_MIN) && overflows(product, INT64_MIN, -1) && !overflows(product, 0, 7));
static_assert(overflows(product, Dim{1} << 32, Dim{1} << 32) && !overflows(product, -1, INT64_MAX));

constexpr ConvOptions<2> unbiased{.bias = false};
using Typed = Sequential<typed::Conv2D<8, 5, unbiased>, ReLU, typed::MaxPool2D<2>, Flatten, typed::Linear<10>>;
static_assert(cost_v<Typed, Extents<1, 1, 32, 32>>.params == 8 * 5 * 5 + (14 * 14 * 8 + 1) * 10);

constexpr auto tied = [](auto x) {
  const auto layer = share(x, Linear(4));
  return x | layer | layer;
};
static_assert(cost(tied, Shape{1, 4}).params == 4 * 4 + 4);

static_assert(get<0>(assess(Measures{BitOperations{}}, net, digit).values) == network_macs(8) * 32 * 32);
static_assert(check_budget(Budget{}.limit("bits", BitOperations{}, 1), net, digit)->exceeded == "bits");

// The parameters are torchvision's and transformers'.
constexpr Shape image{1, 3, 224, 224};
constexpr Shape tokens{1, 16};
static_assert(cost(zoo::alexnet(), image).params == 61'100'840);
static_assert(cost(zoo::vgg16(), image).params == 138'357'544);
static_assert(cost(zoo::googlenet(), image).params == 6'624'904);
static_assert(cost(zoo::resnet18(), image).params == 11'689'512);
static_assert(cost(zoo::resnet50(), image).params == 25'557'032);
static_assert(cost(zoo::mobilenet_v2(), image).params == 3'504'872);
static_assert(cost(zoo::efficientnet_b0(), image).params == 5'288'548);
static_assert(cost(zoo::convnext_tiny(), image).params == 28'589'128);
static_assert(cost(zoo::vit_b_16(), image).params == 86'567'656);
static_assert(cost(zoo::bert_base(), tokens).params == 109'482'240);
static_assert(cost(zoo::gpt2(), tokens).params == 124'439'808);
static_assert(cost(zoo::llama3_8b(), tokens).params == 8'030'261'248);
static_assert(cost(zoo::mixtral_8x7b(), tokens).params == 46'702'792'704);
static_assert(cost(zoo::mamba_130m(), tokens).params == 129'135'360);
static_assert(cost(zoo::swin_t(), image).params == 28'288'354);
static_assert(cost(zoo::unet(), image).params == 7'763'041);
static_assert(cost(zoo::retinanet(), image).params == 34'068'119);

constexpr std::int64_t scratch_floats = peak_memory(net, digit).to_int64() / 4;

}  // namespace

// A count sizes a kernel's memory. The kernel is compiled, and never launched.
__global__ void clear(float* out) {
  __shared__ float scratch[scratch_floats / 2];
  scratch[threadIdx.x] = 0;
  out[threadIdx.x] = scratch[threadIdx.x];
}

int main(int argc, char** /*argv*/) {
  const Shape<> batch{argc, 3, 224, 224};
  if (!fits(8, network_macs(8)) || fits(0, network_macs(8))) return 1;
  if (cost(zoo::resnet50(), batch).macs != 4'089'184'256) return 2;
  if (trace(zoo::gpt2(), Shape{argc, 16}).total().params != 124'439'808) return 3;
  BlockMemo memo(Budget{}.limit("bits", BitOperations{}, 1));
  if (check_budget(memo, keyed(BlockKey{"net"}, net), digit)->cost.macs != network_macs(8)) return 9;
  if (backward_cost(Linear(10), Shape{argc, 20}).macs != 20 * 10) return 4;
  if (to_string(formula(Linear(10), Shape{symbol("N"), 20}).macs) != "200*N") return 5;
  std::ostringstream table;
  table << report(trace(net, digit));
  if (table.str().find("Conv2D") == std::string::npos) return 6;
  try {
    static_cast<void>(cost(net, Shape{argc, 1, 4, 4}));
  } catch (const Error&) {
    return 0;
  }
  return 7;
}
