// Window kernels against plain loops that share no code with them, at every rank and in both layouts.
#include <limits>

#include "cases/running.hpp"
#include "cases/windows.hpp"

namespace op_cases {
namespace {

using Triple = std::array<Dim, 3>;

// A batch of images with three spatial axes, of which those past its rank have size 1.
struct Images {
  Values values;
  Layout layout;

  [[nodiscard]] Dim channels() const { return values.size(layout == Layout::channels_first ? 1 : -1); }
  [[nodiscard]] Triple sides() const {
    Triple all{1, 1, 1};
    std::copy_n(values.shape().begin() + (layout == Layout::channels_first ? 2 : 1), values.rank() - 2, all.begin());
    return all;
  }
  // Null outside.
  double* at(Dim n, Dim c, const Triple& p) {
    const auto [depth, height, width] = sides();
    if (p[0] < 0 || p[0] >= depth || p[1] < 0 || p[1] >= height || p[2] < 0 || p[2] >= width) return nullptr;
    const Dim pixel = (p[0] * height + p[1]) * width + p[2];
    const Dim area = depth * height * width;
    return &values[layout == Layout::channels_first ? (n * channels() + c) * area + pixel
                                                    : (n * area + pixel) * channels() + c];
  }
};

std::vector<Triple> positions_in(const Triple& sides) {
  std::vector<Triple> all;
  for (Dim i = 0; i < sides[0]; ++i)
    for (Dim j = 0; j < sides[1]; ++j)
      for (Dim k = 0; k < sides[2]; ++k) all.push_back({i, j, k});
  return all;
}

struct Geometry {
  Triple kernel{1, 1, 1}, stride{1, 1, 1}, dilation{1, 1, 1}, before{};

  template <int Rank, class Options>
  Geometry(const PerAxis<Rank>& window, const PerAxis<Rank>& steps, const Options& options) {
    std::copy_n(window.values.begin(), Rank, kernel.begin());
    std::copy_n(steps.values.begin(), Rank, stride.begin());
    std::copy_n(options.dilation.values.begin(), Rank, dilation.begin());
    std::copy_n(options.padding.before.values.begin(), Rank, before.begin());
  }

  [[nodiscard]] Triple tap(const Triple& window, const Triple& t) const {
    Triple p{};
    for (std::size_t i = 0; i < 3; ++i) p[i] = window[i] * stride[i] + t[i] * dilation[i] - before[i];
    return p;
  }
};

Values small_integers(Draw& d, const Shape<>& shape) {
  Values values(shape);
  for (double& value : values) value = d.number(-9, 9);
  return values;
}

// Both directions link the same pairs: a window's position and channel on one side, its taps on the other.
void naive_convolution(Images& x, Images& y, const Values& weight, const Values& bias, const Geometry& g, Dim groups,
                       bool transposed) {
  Images& windowed = transposed ? x : y;
  Images& tapped = transposed ? y : x;
  const std::vector<Triple> taps = positions_in(g.kernel);
  for (Dim n = 0; n < x.values.size(0); ++n) {
    for (const Triple& p : positions_in(y.sides()))
      for (Dim f = 0; f < y.channels(); ++f) *y.at(n, f, p) = bias[f];
    for (const Triple& p : positions_in(windowed.sides())) {
      const double* w = weight.data();
      for (Dim a = 0; a < windowed.channels(); ++a)
        for (Dim b = 0; b < weight.size(1); ++b)
          for (const Triple& t : taps) {
            double* near = windowed.at(n, a, p);
            double* far = tapped.at(n, a / (windowed.channels() / groups) * weight.size(1) + b, g.tap(p, t));
            if (far != nullptr) *(transposed ? far : near) += *w * *(transposed ? near : far);
            ++w;
          }
    }
  }
}

void naive_pool(Images& x, Images& y, const Geometry& g, Pooling kind) {
  const std::vector<Triple> taps = positions_in(g.kernel);
  for (Dim n = 0; n < x.values.size(0); ++n)
    for (Dim c = 0; c < x.channels(); ++c)
      for (const Triple& p : positions_in(y.sides())) {
        double sum = 0;
        double largest = -std::numeric_limits<double>::infinity();
        for (const Triple& t : taps)
          if (const double* value = x.at(n, c, g.tap(p, t))) {
            sum += *value;
            largest = std::max(largest, *value);
          }
        *y.at(n, c, p) = kind == Pooling::max ? largest : sum / static_cast<double>(taps.size());
      }
}

bool accepts(const AnyOp& op, const Shape<>& input) {
  return error_of([&] { graph_of(op, {input}); }) == "no error";
}

void compare_convolution(Draw& d, const AnyOp& op, Images x, const Geometry& g, Dim groups, bool transposed) {
  const Graph graph = graph_of(op, {x.values.spec()});
  const Values weight = small_integers(d, graph.nodes()[0].weights[0].shape);
  const Values bias = small_integers(d, graph.nodes()[0].weights[1].shape);
  const Values y = outputs_of(op, {x.values}, {weight, bias})[0];
  Images expected{Values(y.shape()), x.layout};
  naive_convolution(x, expected, weight, bias, g, groups, transposed);
  EXPECT_EQ(list_of(y), list_of(expected.values)) << op.name() << " on " << x.values.shape();
}

template <class T>
void compare_convolutions() {
  Draw d(T::spatial_rank);
  for (int done = 0; done < 20;) {
    decltype(T::options) options;
    const auto window = draw_window<T::spatial_rank>(d, options);
    options.padding.rule = PaddingRule::given;
    options.layout = done % 2 == 0 ? Layout::channels_first : Layout::channels_last;
    options.groups = d.size(1, 2);
    const T op(options.groups * d.size(1, 2), window, options);
    const Shape<> input = image(d, T::spatial_rank, options.groups * d.size(1, 2), options.layout);
    if (!accepts(op, input)) continue;
    compare_convolution(d, op, {small_integers(d, input), options.layout}, {window, options.stride, options},
                        options.groups, T::transposed);
    ++done;
  }
}

template <int Rank>
void compare_pools() {
  Draw d(Rank);
  for (int done = 0; done < 20;) {
    Pool<Rank> op{done < 10 ? Pooling::max : Pooling::average, 1};
    op.kernel = draw_window<Rank>(d, op.options);
    op.options.padding.rule = PaddingRule::given;
    op.options.layout = done % 2 == 0 ? Layout::channels_first : Layout::channels_last;
    Images x{small_integers(d, image(d, Rank, 2, op.options.layout)), op.options.layout};
    if (!accepts(op, x.values.shape())) continue;
    const Values y = outputs_of(op, {x.values})[0];
    Images expected{Values(y.shape()), x.layout};
    naive_pool(x, expected, {op.kernel, op.options.stride.steps, op.options}, op.kind);
    EXPECT_EQ(list_of(y), list_of(expected.values)) << op.name() << " on " << x.values.shape();
    ++done;
  }
}

TEST(NaiveLoops, Convolutions) {
  compare_convolutions<Conv<1>>();
  compare_convolutions<Conv<2>>();
  compare_convolutions<Conv<3>>();
}

TEST(NaiveLoops, ConvolutionOverSeveralTiles) {
  Draw d(1);
  const Conv2D op(6, 3, {.padding = 1, .groups = 2});
  compare_convolution(d, op, {small_integers(d, {2, 4, 13, 11}), op.options.layout},
                      {op.kernel, op.options.stride, op.options}, 2, false);
}

TEST(NaiveLoops, TransposedConvolutions) {
  compare_convolutions<ConvTranspose<1>>();
  compare_convolutions<ConvTranspose<2>>();
  compare_convolutions<ConvTranspose<3>>();
}

TEST(NaiveLoops, Pools) {
  compare_pools<1>();
  compare_pools<2>();
  compare_pools<3>();
}

}  // namespace
}  // namespace op_cases
