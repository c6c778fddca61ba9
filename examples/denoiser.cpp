// A streaming audio denoiser, written by hand with Eigen. Its description holds it to a budget while compiling, and is
// proven against the code when this program runs. Change a size or drop a line on one side only, and that fails.
#include <Eigen/Core>
#include <flopwise/eigen/check_code.hpp>
#include <flopwise/flopwise.hpp>
#include <iostream>

namespace {

constexpr int bins = 65;  // of one frame's spectrum
constexpr int width = 32;
constexpr int taps = 3;
constexpr int frames_per_second = 250;

// The code that ships, with S = float.
template <class S>
class Denoiser {
  using Region = flopwise::Region<S>;
  template <int Size>
  using Vector = Eigen::Vector<S, Size>;

  template <int Outputs, int Inputs>
  struct Dense {
    Eigen::MatrixX<S> weight = Eigen::MatrixX<S>::Random(Outputs, Inputs) / S(Inputs);
    Vector<Outputs> bias = Vector<Outputs>::Zero();

    Vector<Outputs> operator()(const Vector<Inputs>& x) const { return weight * x + bias; }
  };

 public:
  // Takes a frame's magnitudes, and gives them back with the noise turned down.
  Vector<bins> step(const Vector<bins>& frame) { return mask(frame, remember(smooth(encode(frame)))); }

 private:
  [[nodiscard]] Vector<width> encode(const Vector<bins>& frame) const {
    const Region region("encoder");
    return encoder_(frame.array().log1p()).cwiseMax(S(0));
  }

  Vector<width> smooth(const Vector<width>& x) {
    const Region region("smoother");
    recent_.template leftCols<taps - 1>() = recent_.template rightCols<taps - 1>().eval();
    recent_.col(taps - 1) = x;
    return x + recent_.cwiseProduct(filters_).rowwise().sum();
  }

  Vector<width> remember(const Vector<width>& x) {
    const Region region("memory");
    const Eigen::Array<S, 3 * width, 1> fresh = from_input_(x);
    const Eigen::Array<S, 3 * width, 1> old = from_state_(state_);
    const Eigen::Array<S, 2 * width, 1> gates = (fresh.head(2 * width) + old.head(2 * width)).logistic();
    const Eigen::Array<S, width, 1> next = (fresh.tail(width) + gates.head(width) * old.tail(width)).tanh();
    return state_ = next + gates.tail(width) * (state_.array() - next);
  }

  [[nodiscard]] Vector<bins> mask(const Vector<bins>& frame, const Vector<width>& x) const {
    const Region region("mask");
    return frame.array() * decoder_(x).array().logistic();
  }

  Dense<width, bins> encoder_;
  Dense<3 * width, width> from_input_;
  Dense<3 * width, width> from_state_;
  Dense<bins, width> decoder_;
  Eigen::Matrix<S, width, taps> filters_ = Eigen::Matrix<S, width, taps>::Random();
  Eigen::Matrix<S, width, taps> recent_ = Eigen::Matrix<S, width, taps>::Zero();
  Vector<width> state_ = Vector<width>::Zero();
};

using namespace flopwise;

// The description: one scope for each region.
constexpr auto description = [](auto frame) {
  const auto x =
      frame | scope("encoder", Sequential{Log1p{}, Linear(width), ReLU{}}) |
      scope("smoother",
            [](auto y) {
              return y + (y | StreamingConv1D(width, taps,
                                              {.groups = width, .bias = false, .layout = Layout::channels_last}));
            }) |
      scope("memory", GRU(width, {.streaming = true}));
  return x | scope("mask", [&](auto y) { return frame * (y | Linear(bins) | Sigmoid{}); });
};

constexpr Shape one_frame{1, 1, bins};
constexpr Cost each_step = cost(description, one_frame);
static_assert(each_step.macs * frames_per_second <= 3'000'000, "the denoiser needs more than 3M MACs a second");
static_assert(each_step.weight_bytes <= 48 * 1024, "the denoiser needs more than 48 KiB of flash");
static_assert(each_step.state_bytes + peak_memory(description, one_frame) <= 2048, "it needs more than 2 KiB of RAM");

}  // namespace

int main() {
  const Eigen::Vector<float, bins> frame = Eigen::Vector<float, bins>::Random().cwiseAbs();
  if (!Denoiser<float>().step(frame).allFinite()) return 1;

  Denoiser<Tracked> denoiser;
  const CodeCheck check = check_code([&] { denoiser.step(frame.cast<Tracked>()); }, description, one_frame);
  std::cout << check;
  return check.ok() ? 0 : 1;
}
