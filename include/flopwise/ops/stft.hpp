// The short-time Fourier transform.
#pragma once

#include <optional>

#include "flopwise/ops/fourier.hpp"
#include "flopwise/ops/layout.hpp"
#include "flopwise/ops/slice.hpp"

namespace flopwise {

/// Options of `STFT`, with the defaults of `torch.stft`.
struct STFTOptions {
  std::optional<Size<Dim>> hop{};            ///< From one frame to the next; a quarter of the length if not set.
  std::optional<Size<Dim>> window_length{};  ///< The middle of a frame that is not zeroed; all of it if not set.
  bool center = true;                        ///< Pads each end of the signal with half a frame.
  PadMode pad_mode = PadMode::reflect;
  bool normalized = false;                 ///< Divides by the square root of the length.
  bool onesided = true;                    ///< Leaves out the bins that mirror the first length / 2 + 1.
  Layout layout = Layout::channels_first;  ///< The bins are the channels: they come before the frames, or after.
};

/// The `RealFFT` of each frame of a signal, from [..., samples] to [..., bins, frames, 2]: `STFT(400, {.hop = 160})`.
/// A second input is a window, which each frame is multiplied by.
struct STFT {
  static constexpr const char* name = "STFT";
  static constexpr Arity arity{1, 2};

  Dim length;
  STFTOptions options;

  constexpr explicit STFT(Size<Dim> points, const STFTOptions& chosen = {}) : length(points), options(chosen) {}

  /// The hop, be it set or not.
  [[nodiscard]] constexpr Dim hop() const { return options.hop ? Dim(*options.hop) : length / 4; }
  /// The window's length, be it set or not.
  [[nodiscard]] constexpr Dim window_length() const {
    return options.window_length ? Dim(*options.window_length) : length;
  }

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    check.that(length > 0, "a transform cannot have a length of {0}", length);
    check.that(hop() > 0, "the hop is {0}, but must be positive", hop());
    check.that(window_length() > 0 && window_length() <= length,
               "the window length is {0}, but must be from 1 to the length of {1}", window_length(), length);
    if (!check.ok() || !check.rank_at_least(in[0], 1) || (in.size() > 1 && !check.rank(in[1], 1))) return {};
    if (in.size() > 1)
      check.equal(in[1].shape[0], D(window_length()), "the window has {0} elements, but the window length is {1}");
    const D samples = in[0].shape[-1];
    const Dim margin = options.center ? length / 2 : 0;
    if (margin > 0 && options.pad_mode != PadMode::constant)
      check.at_least(samples, D(options.pad_mode == PadMode::reflect ? margin + 1 : 1),
                     "the signal has {0} samples, but its padding needs {1}");
    const D padded = check.sum(samples, D(margin * 2));
    if (!check.at_least(padded, D(length), "a frame of {1} is longer than the padded signal of {0}")) return {};
    const D frames = floor_div(padded - length, hop()) + 1;
    const D bins(options.onesided ? length / 2 + 1 : length);
    const bool bins_first = options.layout == Layout::channels_first;
    Shape<D> sizes = in[0].shape.with(-1, bins_first ? bins : frames);
    sizes.push_back(bins_first ? frames : bins);
    sizes.push_back(D(2));
    return in[0].with(sizes);
  }

  template <class N, class D>
  constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> out) const {
    const N frames = frames_in<N>(out[0].shape);
    transform(work, frames);
    if (in.size() > 1) work.multiplies += frames * N(window_length());
  }

  /// The frames of all signals, from the shape of the result.
  template <class N, class D>
  [[nodiscard]] constexpr N frames_in(const Shape<D>& result) const {
    return N(result.elements(0, result.rank() - 3)) * N(result[options.layout == Layout::channels_first ? -2 : -3]);
  }

  /// The work on so many frames once they are windowed. The bins that mirror others are copies.
  template <class N>
  constexpr void transform(Work<N>& work, const N& frames) const {
    detail::transform_lines(work, frames, length, true, false);
    if (options.normalized) work.multiplies += frames * N(length / 2 + 1) * N(2);
  }
};

}  // namespace flopwise
