// How much of each kind of work onnxruntime's kernels do for given sizes. Where threads share a kernel, the amounts
// are those of the thread with the most to do.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <vector>

#include "flopwise/latency/onnxruntime/terms.hpp"

namespace flopwise::detail::onnxruntime {

/// What the work depends on besides the model.
struct Machine {
  int block = 8;  ///< Channels in a block: 16 with AVX-512, 8 on other x86, and 1 where images are never blocked.
  int threads = 1;
};

/// One spatial axis of a sliding window.
struct Sweep {
  double input = 1, output = 1, kernel = 1, stride = 1, dilation = 1, before = 0;

  /// The pairs of an output and a tap that lie inside the input. Blocked kernels skip the others.
  [[nodiscard]] double taps_inside() const {
    constexpr int longest = 256;  // Of a longer kernel, evenly spaced taps stand for the rest.
    const int samples = static_cast<int>(std::min<double>(kernel, longest));
    double pairs = 0;
    for (int i = 0; i < samples; ++i) {
      const double offset = std::floor(i * kernel / samples) * dilation - before;
      pairs += outputs_between(-offset, input - 1 - offset);
    }
    return pairs * kernel / samples;
  }
  /// The outputs whose whole window does.
  [[nodiscard]] double interior() const {
    return outputs_between(before, input - 1 + before - (kernel - 1) * dilation);
  }

 private:
  [[nodiscard]] double outputs_between(double least, double most) const {
    return std::max(0.0,
                    std::min(output - 1, std::floor(most / stride)) - std::max(0.0, std::ceil(least / stride)) + 1);
  }
};

/// A convolution or a pool. A third spatial axis is folded into `down`.
struct Filtering {
  double batch = 1, channels = 1, filters = 1, groups = 1;
  Sweep down{}, across{};

  [[nodiscard]] double taps() const { return down.kernel * across.kernel; }
  [[nodiscard]] double pixels() const { return down.output * across.output; }
  [[nodiscard]] double outputs() const { return batch * filters * pixels(); }
  [[nodiscard]] double weights() const { return filters * channels / groups * taps(); }
  [[nodiscard]] bool strided() const { return down.stride * across.stride > 1; }
  [[nodiscard]] bool depthwise() const { return groups > 1 && groups == channels && groups == filters; }
  [[nodiscard]] bool projects() const { return taps() == 1 && down.before + across.before == 0; }
};

/// `batch` products of a rows x depth and a depth x columns matrix.
struct Product {
  double batch = 1, rows = 1, depth = 1, columns = 1;
  bool prepacked = false;  ///< The second matrix is a weight, which is packed when the model is loaded.
};

/// 0 up to `from`, 1 from `to` on, and straight on a logarithmic scale between them.
inline double ramp(double value, double from, double to) {
  return value <= from ? 0 : std::min(1.0, std::log(value / from) / std::log(to / from));
}

inline constexpr double kib = 1024, mib = kib * kib;

/// Collects the work of one node at a time.
class KernelWork {
 public:
  struct Entry {
    Kernel kernel;
    Amounts amounts;
  };
  std::vector<Entry> entries;

  /// `weight_bytes` are those that a whole pass reads, which decides how many of them a cache still holds.
  KernelWork(Machine machine, double weight_bytes)
      : block_(machine.block), threads_(machine.threads), weight_bytes_(weight_bytes) {}

  void add(Kernel kernel, const Amounts& amounts) { entries.push_back({kernel, amounts}); }
  void view() { add(Kernel::session, {0, 0, 1}); }

  /// A kernel that passes once over `bytes`.
  void sweep(Kernel kernel, double elements, double rows, double bytes) {
    constexpr double unshared = 32768;
    add(kernel, {elements, rows > 1 ? rows : 0, threads_ > 1 ? std::min(elements, unshared) : 0});
    add(Kernel::traffic, {bytes * ramp(bytes, 256 * kib, mib), bytes * ramp(bytes, 2 * mib, 16 * mib),
                          bytes * ramp(bytes, 16 * mib, 64 * mib)});
    add(Kernel::session, {0, 1});
  }

  void product(const Product& p) {
    // A product is cut along its longer side, once each thread gets 64 K multiplications.
    const double wanted = std::min(threads_, std::floor(p.batch * p.rows * p.depth * p.columns / 65536) + 1);
    const double parts = std::ceil(wanted / p.batch), turns = std::ceil(p.batch * parts / wanted);
    const bool by_columns = p.columns > p.rows;
    const double rows = by_columns ? p.rows : std::ceil(p.rows / parts);
    const double columns = by_columns ? std::min(p.columns, padded(p.columns / parts, 16)) : p.columns;
    const double tile = block_ > 8 ? 12 : 6, rest = std::fmod(rows, tile);
    const double panel = turns * padded(columns, 16) * p.depth;
    // Rows that lie a multiple of a page apart compete for the same few lines of the first cache.
    const bool aliased = std::fmod(p.depth, 512) == 0 || std::fmod(p.columns, 512) == 0;
    add(Kernel::product,
        {turns, panel * rows, panel * std::ceil(rows / tile), rest > 0 && rest < 4 ? panel * (4 - rest) : 0,
         turns * rows * columns * std::ceil(p.depth / (p.prepacked ? 256 : 128)),
         turns * rows * p.depth * std::ceil(columns / 128), p.prepacked ? 0 : panel, aliased ? panel * rows : 0});
    finish(wanted > 1, 4 * p.batch * p.rows * (p.depth + p.columns));
    if (p.prepacked) weights(Kernel::product_weights, 4 * p.depth * p.columns, p.rows);
  }

  /// Whether onnxruntime has a blocked kernel for a convolution of two axes with stored filters.
  [[nodiscard]] bool can_block(const Filtering& c) const {
    if (block_ == 1) return false;
    if (c.groups == 1) return is_stem(c) || std::fmod(c.channels, 4) == 0;
    if (c.depthwise()) return std::fmod(c.channels, 4) == 0;
    return fills_blocks(c.channels / c.groups) && fills_blocks(c.filters / c.groups);
  }
  /// A convolution of less than a block of channels reads a plain image.
  [[nodiscard]] bool is_stem(const Filtering& c) const { return c.groups == 1 && c.channels < block_; }
  [[nodiscard]] bool fills_blocks(double channels) const { return block_ > 1 && std::fmod(channels, block_) == 0; }

  void blocked_convolution(const Filtering& c) {
    if (c.depthwise())
      blocked_depthwise(c);
    else
      blocked_dense(c);
    finish(threads_ > 1, 4 * (c.batch * c.channels * c.down.input * c.across.input + c.outputs()));
    weights(Kernel::convolution_weights, 4 * c.weights(), c.batch * c.pixels());
  }

  /// The windows are copied into a matrix, unless they are single pixels.
  void plain_convolution(const Filtering& c) {
    const double taps = c.outputs() * c.taps();
    if (c.depthwise()) {
      add(Kernel::plain_depthwise, {c.batch * c.channels, taps, c.strided() ? taps : 0, c.taps() > 9 ? taps : 0});
      return finish(false, 0);
    }
    const double lines = c.projects() && !c.strided() ? 0 : c.batch * c.channels * c.taps() * c.down.output;
    const double unfolded = lines * c.across.output;
    add(Kernel::plain_convolution, {unfolded, c.strided() ? unfolded : 0, lines, c.outputs()});
    product({c.batch * c.groups, c.filters / c.groups, c.channels / c.groups * c.taps(), c.pixels()});
    weights(Kernel::convolution_weights, 4 * c.weights(), c.batch * c.pixels());
  }

  /// One direction. The inputs of all steps are one product, and each step then reads the hidden weights again.
  void recurrent(double steps, double batch, double inputs, double hidden, int gates) {
    product({1, steps * batch, inputs, gates * hidden, true});
    const double matrix = gates * hidden * hidden, cells = steps * batch * hidden;
    add(Kernel::recurrent,
        {steps, gates == 4 ? cells : 0, gates == 4 ? 0 : cells, steps * matrix,
         steps * matrix * ramp(4 * matrix / threads_, 256 * kib, mib), steps * matrix * (batch - 1)});
  }

  void integer_product(const Product& p) {
    const double matrix = p.batch * p.depth * padded(p.columns, 16), rows = p.batch * p.rows;
    add(Kernel::integer_product, {p.batch, matrix * p.rows, rows * p.depth, rows * p.columns, matrix});
    finish(threads_ > 1, rows * (p.depth + 4 * p.columns));
    if (p.prepacked) weights(Kernel::product_weights, p.depth * p.columns, p.rows);
  }

  /// Channels lie last. The direct kernels take them four at a time, or sixteen if depthwise.
  void integer_convolution(const Filtering& c) {
    const double pixels = c.batch * c.pixels(), macs = pixels * c.weights();
    if (c.depthwise()) {
      add(Kernel::integer_depthwise, {macs, std::fmod(c.channels, 16) == 0 ? 0 : macs, c.outputs(), pixels * c.taps()});
    } else {
      const double work = macs * padded(c.filters / c.groups, 16) / (c.filters / c.groups);
      const bool direct = c.groups == 1 && std::fmod(c.channels, 4) == 0;
      add(Kernel::integer_convolution, {c.groups, c.projects() ? 0 : work, c.projects() ? work : 0, c.outputs(),
                                        direct ? 0 : pixels * c.channels * c.taps(), c.weights()});
    }
    finish(threads_ > 1, 0);
    weights(Kernel::convolution_weights, c.weights(), pixels);
  }

 private:
  static double padded(double size, double multiple) { return std::ceil(size / multiple) * multiple; }

  void finish(bool forks, double bytes) {
    add(Kernel::session, {0, 1, 0, forks ? 1.0 : 0.0});
    add(Kernel::traffic, {0, 0, 0, bytes * ramp(bytes, 256 * kib, mib), bytes * ramp(bytes, 2 * mib, 16 * mib)});
  }

  // Weights that are used only a few times each arrive no faster than memory gives them. Arithmetic hides a part of
  // the wait for the others.
  void weights(Kernel kernel, double bytes, double uses) {
    const double all = weight_bytes_;
    add(uses <= 4 ? Kernel::streamed_weights : kernel,
        {bytes * ramp(all, mib / 4, mib), bytes * ramp(all, 4 * mib, 12 * mib), bytes * ramp(all, 12 * mib, 32 * mib),
         bytes * ramp(all, 32 * mib, 80 * mib)});
  }

  // Rows are dealt to the threads in order, for one set of up to four blocks of filters after the other. So with a
  // short last set, the first thread has more than its share.
  void blocked_dense(const Filtering& c) {
    const double blocks = std::ceil(c.filters / c.groups / block_), sets = std::ceil(blocks / 4),
                 height = c.down.output;
    const double rows = std::ceil(c.batch * c.groups * sets * height / threads_);
    const double rounds = std::floor(rows / (sets * height));
    const double last_rows = rounds * height + std::max(0.0, rows - (rounds * sets + sets - 1) * height);
    blocked_rows(c, 4, rows - last_rows);
    blocked_rows(c, blocks - 4 * (sets - 1), last_rows);
  }

  // A step multiplies one tap of one channel into a tile of sums: some outputs of a row, for each block of the set.
  // Under eight sums it waits for the previous step. Outputs whose window has padding are done one at a time.
  void blocked_rows(const Filtering& c, double blocks, double rows) {
    const bool stem = is_stem(c), projects = c.projects() && !stem, whole_plane = projects && !c.strided();
    const double channels = stem ? c.channels : padded(c.channels / c.groups, block_), tile = block_ > 8 ? 6 : 3;
    const double calls = whole_plane ? rows / c.down.output : rows;
    const double width = whole_plane ? c.pixels() : c.across.interior();
    const double tiles = std::floor(width / tile), rest = width - tiles * tile;
    const double depth = calls * channels * c.down.taps_inside() / c.down.output;
    const double edge = whole_plane ? 0 : c.across.taps_inside() - width * c.across.kernel;
    const auto idle = [&](double outputs) { return outputs > 0 ? std::max(0.0, 8 - outputs * blocks) : 0; };
    const double fmas = depth * blocks * (width * c.across.kernel + edge);
    // The sums go back to memory after each channel of a stem, each 128 of a projection, or else each block.
    const double visits = stem ? channels : std::ceil(channels / (projects ? 128 : block_));
    const double stores = rows * c.across.output * blocks * visits, plane = 4 * c.down.input * c.across.input;
    const double reread = projects ? rows * c.across.output * channels * ramp(plane * channels, 256 * kib, mib)
                                   : stores * ramp(4 * c.pixels() * blocks * block_, 128 * kib, mib);
    add(stem       ? Kernel::blocked_stem
        : projects ? Kernel::blocked_projection
                   : Kernel::blocked_convolution,
        {calls * visits, fmas, depth * (std::ceil(width / tile) * c.across.kernel + edge),
         depth * ((tiles * idle(tile) + idle(rest)) * c.across.kernel + edge * idle(1)),
         whole_plane ? 0 : depth * (c.across.output - width) * c.across.kernel, stores, reread,
         !stem && std::fmod(plane * block_, 4096) == 0 ? fmas : 0});
  }

  void blocked_depthwise(const Filtering& c) {
    const double rows = std::ceil(c.batch * std::ceil(c.channels / block_) * c.down.output / threads_);
    const double taps = rows * c.down.taps_inside() / c.down.output * c.across.kernel, width = c.across.interior();
    add(Kernel::blocked_depthwise, {rows, taps * width, taps * (c.across.output - width), rows * c.across.output,
                                    c.strided() ? rows * c.down.stride * c.across.input : 0});
  }

  double block_, threads_, weight_bytes_;
};

}  // namespace flopwise::detail::onnxruntime
