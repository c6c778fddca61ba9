#pragma once
// Counts what the fast kernels do in each step of a plan: tiles, taps, stores, and bytes by how far away they are.

#include <cmath>

#include "flopwise/latency/cpu/plan.hpp"
#include "flopwise/latency/cpu/terms.hpp"
#include "flopwise/latency/cpu/tiling.hpp"

namespace flopwise::detail::cpu {

/// Queries that attention takes at a time, so that their scores stay cached.
inline constexpr Dim attention_rows = 8 * tile_rows;

/// Calls `sink(step index, term, amount)`.
template <class Sink>
class KernelWork {
 public:
  KernelWork(const Plan& plan, VectorUnit unit, Sink sink) : plan_(plan), unit_(unit), sink_(sink) {}

  void count() {
    last_touched_.assign(plan_.buffers.size(), 0);
    double largest = 0;
    for (const Step& step : plan_.steps) {
      pass_bytes_ += weight_bytes(step);
      largest = std::max(largest, plan_.footprint(step));
    }
    pass_bytes_ += largest;
    for (index_ = 0; index_ < plan_.steps.size(); ++index_) {
      const Step& step = plan_.steps[index_];
      add(Term::call, 1);
      arithmetic(step);
      if (step.kernel != Kernel::reference) memory(step);
    }
  }

 private:
  static double real(Dim n) { return static_cast<double>(n); }
  static bool has_weights(const Step& step) { return step.kernel <= Kernel::transposed; }
  [[nodiscard]] double vectors(Dim values) const { return real(parts(values, unit_.lanes)); }
  [[nodiscard]] bool ragged(Dim values) const { return values % unit_.lanes != 0; }
  void add(Term term, double amount) { sink_(index_, term, amount); }

  void arithmetic(const Step& step) {
    const Layer& layer = plan_.layer(step);
    const double outer = real(step.outer), rows = outer * real(step.rows);
    switch (step.kernel) {
      case Kernel::convolution:
      case Kernel::projection:
        contraction(real(layer.groups), step.rows, step.width / layer.groups, step.columns / layer.groups, step.taps,
                    step.kernel == Kernel::convolution);
        if (layer.groups > 1 && step.then.curve != Curve::clamp) add(Term::inner_call, rows * real(layer.groups));
        if (step.residual != none) add(Term::tile_residual, rows * vectors(step.width));
        break;
      case Kernel::transposed:
        contraction(real(layer.groups), step.rows, step.width / layer.groups * step.taps, step.columns / layer.groups,
                    1, false);
        by_row(Term::combined, 2 * rows * real(step.taps * layer.groups), step.width / layer.groups);
        add(Term::inner_call, rows * real(step.taps * layer.groups));
        break;
      case Kernel::matmul:
        pack(outer, plan_.in(step, 1), plan_.in(step, 1).rank() - 2, plan_.in(step, 1).rank() - 1);
        contraction(outer, step.rows, step.width, step.columns, 1, false);
        break;
      case Kernel::attention: attention(step); break;
      case Kernel::depthwise:
      case Kernel::pool: window(step); break;
      case Kernel::mean:
      case Kernel::reduce:
        by_row(Term::averaged, step.columns == 1 ? outer : rows, step.columns == 1 ? step.rows : step.columns);
        add(Term::inner_call, outer);
        break;
      case Kernel::group_norm:
        by_row(Term::averaged, 2 * rows, step.columns);
        add(Term::copied_value, 4 * outer * real(step.columns));
        [[fallthrough]];
      case Kernel::affine: by_row(Term::affine, rows, step.columns); break;
      case Kernel::normalize: folded(Term::normalized, Term::normalized_row, rows, step.columns); break;
      case Kernel::softmax: folded(Term::softmax, Term::softmax_row, rows, step.columns); break;
      case Kernel::map: add(Term::mapped, vectors(plan_.out(step).shape.elements())); break;
      case Kernel::combine: {
        const LoopNest nest(plan_.out(step), plan_.in(step, 0), plan_.in(step, 1));
        by_row(Term::combined, real(nest.count(1)), nest.loops[0].size);
        add(Term::inner_call, real(nest.count(2)));
        if (step.arithmetic == Arithmetic::divide)
          add(Term::divided, real(nest.count(1)) * vectors(nest.loops[0].size));
        break;
      }
      case Kernel::ternary: {
        const LoopsOver<4> nest(plan_.out(step), plan_.in(step, 0), plan_.in(step, 1), plan_.in(step, 2));
        by_row(Term::ternary, real(nest.count(1)), nest.loops[0].size);
        add(Term::inner_call, real(nest.count(2)));
        if (step.ternary == Ternary::quantize) add(Term::divided, real(nest.count(1)) * vectors(nest.loops[0].size));
        break;
      }
      case Kernel::resample:
      case Kernel::gather: resample(step); break;
      case Kernel::recurrent: recurrent(layer.options_as<RecurrentLayer>()); break;
      case Kernel::copy: {
        const StridedView& source = step.in.empty() ? plan_.out(step) : plan_.in(step);
        LoopNest nest(plan_.out(step), source, source);
        nest.pair_for_transposing();
        add(Term::inner_call, real(nest.count(2)));
        copy(real(nest.count(2)), nest.loops[1].size, nest.loops[0].size, nest.loops[1].strides[1],
             nest.loops[0].strides[1]);
        break;
      }
      case Kernel::reference:
        add(Term::reference_call, 1);
        add(Term::reference_mac, layer.macs);
        add(Term::reference_flop, layer.flops - 2 * layer.macs);
        add(Term::reference_byte, layer.bytes);
        break;
    }
    if (step.then.curve != Curve::clamp) apply(step.then.curve, vectors(plan_.out(step).shape.elements()));
  }

  /// A logarithm is about as much work as the error function.
  void apply(Curve curve, double amount) {
    using enum Curve;
    if (curve == clamp) return;
    if (curve < sqrt || (curve >= cube && curve <= is_nan)) return add(Term::light_curve, amount);
    const bool error = curve == erf || curve == erfc || curve == gelu || curve == log;
    add(error ? Term::error_curve : Term::exponential_curve, amount);
    if (curve == softplus) add(Term::error_curve, amount);
  }

  void resample(const Step& step) {
    const double rows = real(step.outer) * real(step.rows);
    if (step.kernel == Kernel::gather) {
      const Dim indices = plan_.in(step, 1).shape.elements();
      add(Term::gathered_index, real(indices));
      if (indices > step.rows) return;  // one for each element
    }
    add(Term::inner_call, real(step.outer));
    if (step.taps == 1 && step.columns == 1) return add(Term::gathered_value, rows);
    if (step.taps == 1) return by_row(Term::copied, rows, step.columns);
    add(Term::resampled, rows * real(step.taps) * vectors(step.columns));
    add(Term::resampled_row, rows * real(step.taps));
  }

  void recurrent(const RecurrentLayer& layer) {
    const RecurrentSizes<Dim>& s = layer.sizes;
    const double steps = real(s.directions) * real(s.steps), units = steps * vectors(s.batch * s.hidden);
    contraction(s.directions * s.gates, s.steps * s.batch, s.hidden, s.inputs, 1, false);
    contraction(steps * s.gates, s.batch, s.hidden, s.outputs, 1, false);
    if (s.projected) contraction(steps, s.batch, s.outputs, s.hidden, 1, false);
    add(Term::recurrent_step, steps * s.gates);
    add(Term::combined, units * s.gates);
    apply(layer.gate_activation.curve, units * (s.gates - 1));
    apply(layer.activation.curve, units * (layer.op.cell == Cell::lstm ? 2 : 1));
    // Between two steps, nothing but the state's own weights passes through the caches.
    const double reread = state_weight_bytes(s);
    move(Flow::weights, steps * reread, reread);
    move(Flow::weights_awaited, steps * reread / real(parts(s.batch, tile_rows)), reread);
  }

  /// Of one direction.
  static double state_weight_bytes(const RecurrentSizes<Dim>& s) {
    return sizeof(float) * real(s.gates + (s.projected ? 1 : 0)) * real(s.hidden) * real(s.outputs);
  }

  void contraction(double times, Dim rows, Dim columns, Dim channels, Dim taps, bool table) {
    const Tiling t = tile(unit_, columns, channels, taps);
    const Dim rest = rows % tile_rows;
    const double depth = times * real(channels * taps), chunks = real(parts(channels, t.chunk));
    const double full = real(rows / tile_rows + (rest > 3 ? 1 : 0));  // NOLINT(bugprone-integer-division)
    const double visits = times * real(parts(rows, tile_rows)) * real(t.panels) * chunks;
    const double stores = times * real(rows) * real(t.vectors) * chunks;
    add(Term::contraction, times);
    add(Term::product, full * depth * real(t.vectors));
    const Dim narrow = t.vectors / t.panels, wide = t.vectors % t.panels;
    for (const auto& [width, panels] : {std::pair{narrow, t.panels - wide}, {narrow + 1, wide}}) {
      constexpr std::array steps{Term::step_of_one_vector, Term::step_of_two_vectors, Term::step_of_three_vectors};
      if (width <= 3) add(steps[static_cast<std::size_t>(width - 1)], full * depth * real(panels));
    }
    if (std::min(t.chunk, channels) * taps * narrow * unit_.lanes > 6000)
      add(Term::product_beyond_l1, full * depth * real(t.vectors));
    // Each panel reads the whole block of rows again.
    const double block = sizeof(float) * real(std::min(rows, t.row_block)) * real(channels);
    add(Term::product_beyond_l2, full * depth * real(t.vectors) * std::min(levels_within(block), 1.0));
    if (rest > 0 && rest <= 3) {
      add(rest == 1 ? Term::product_of_one_row : Term::product_of_three_rows, depth * real(t.vectors));
      add(Term::step_of_few_rows, depth * real(t.panels));
    }
    add(Term::tile, visits);
    // Bookkeeping hides behind the arithmetic of a long loop, and shows in a short one.
    const auto short_of = [&](Dim enough, Dim steps) { return real(std::max<Dim>(0, enough - steps * narrow)); };
    add(Term::tile_short, visits * short_of(64, channels * taps));
    if (table) {
      add(Term::tile_tap, visits * real(taps));
      add(Term::tile_tap_short, visits * real(taps) * short_of(12, channels));
    }
    add(Term::tile_store, stores);
    if (ragged(columns)) add(columns < unit_.lanes ? Term::tile_row_narrow : Term::tile_store_unaligned, stores);
    if (columns % 256 == 0) add(Term::tile_store_scattered, stores);
  }

  void attention(const Step& step) {
    const double heads = real(step.outer), rows = heads * real(step.rows);
    const double key_heads = real(plan_.in(step, 1).shape.elements(0, 2));
    pack(key_heads, plan_.in(step, 1), 3, 2);
    pack(key_heads, plan_.in(step, 2), 2, 3);
    contraction(heads, step.rows, step.taps, step.columns, 1, false);
    contraction(heads, step.rows, step.width, step.taps, 1, false);
    folded(Term::softmax, Term::softmax_row, rows, step.taps);
    if (step.in.size() > 3 || plan_.layer(step).heads.diagonal >= 0) by_row(Term::combined, rows, step.taps);
  }

  void window(const Step& step) {
    const double pixels = real(parts(step.rows, window_pixels) * window_pixels);
    const double reads = pixels * real(step.taps) * vectors(step.width);
    add(Term::window_tap, pixels * real(step.taps));
    add(step.kernel == Kernel::pool ? Term::window_pooled : Term::window_product, reads);
    add(Term::window_store, pixels * vectors(step.width));
    if (ragged(step.width)) add(step.width < unit_.lanes ? Term::window_narrow : Term::window_unaligned, reads);
    // The lines under a window of several pixels, and the weights, outgrow the first-level cache.
    add(Term::window_beyond_l1, reads * std::clamp(real(step.taps * step.width) / 3000 - 0.5, 0.0, 1.0));
    // And the rows of the image under it outgrow the second, if image and window are about square.
    const double pixels_under = std::sqrt(real(step.rows) / real(plan_.out(step).shape[0]) * real(step.taps));
    add(Term::window_beyond_l2, reads * std::min(levels_within(sizeof(float) * pixels_under * real(step.width)), 1.0));
  }

  void by_row(Term term, double rows, Dim columns) {
    add(term, rows * vectors(columns));
    add(columns < unit_.lanes ? Term::row_narrow : Term::row, rows);
  }

  void folded(Term term, Term each_row, double rows, Dim columns) {
    add(term, rows * vectors(columns));
    add(each_row, rows);
    if (ragged(columns)) add(Term::ragged_row, rows);
    if (columns < unit_.lanes) add(Term::row_narrow, 2 * rows);
  }

  void copy(double times, Dim rows, Dim columns, Dim row_stride, Dim column_stride) {
    const double lines = times * real(rows);
    if (column_stride == 1 && columns >= unit_.lanes) return by_row(Term::copied, lines, columns);
    if (row_stride == 1 && std::min(rows, columns) >= unit_.lanes)
      return add(Term::transposed, times * vectors(rows) * unit_.lanes * vectors(columns));
    add(Term::copied_row, lines * real(parts(columns, 16)));
    add(Term::copied_value, lines * real(columns));
  }

  /// Of matrices whose `depth` and `columns` are on those axes of the view.
  void pack(double times, const StridedView& view, int depth, int columns) {
    copy(times * vectors(view.shape[columns]), view.shape[depth], std::min<Dim>(view.shape[columns], unit_.lanes),
         view.strides[depth], view.strides[columns]);
  }

  [[nodiscard]] double weight_bytes(const Step& step) const {
    if (step.kernel == Kernel::recurrent) {
      const RecurrentSizes<Dim>& s = plan_.layer(step).template options_as<RecurrentLayer>().sizes;
      return s.directions * (state_weight_bytes(s) + sizeof(float) * real(s.gates * s.hidden) * real(s.inputs));
    }
    if (!has_weights(step)) return 0;
    return sizeof(float) * real(step.columns) * real(step.taps) * real(step.width) / real(plan_.layer(step).groups);
  }

  /// How many levels of memory lie within that distance, the last in part.
  static double levels_within(double distance) {
    return distance < first_level_bytes / 4 ? 0 : 1 + std::log2(distance / first_level_bytes) / 2;
  }

  void move(Flow flow, double amount, double distance) {
    double share = levels_within(distance);
    for (std::size_t level = 0; level < level_names.size() && share > 0; ++level, --share)
      add(memory_term(flow, level), amount * std::min(share, 1.0));
  }

  void memory(const Step& step) {
    const bool tiled = step.kernel <= Kernel::attention || step.kernel == Kernel::recurrent;
    const bool windowed = step.kernel == Kernel::depthwise || step.kernel == Kernel::pool;
    const double weights = weight_bytes(step), touched = plan_.footprint(step) + weights;
    // Buffers are reused, so however long ago something was touched, no more than one pass's memory lies between.
    plan_.for_each_read(step, [&](const StridedView& view) {
      const Buffer& buffer = plan_.buffers[view.buffer];
      const double distance =
          buffer.fixed || buffer.value != none ? pass_bytes_ : clock_ - last_touched_[view.buffer] + touched / 2;
      move(tiled      ? Flow::tile_read
           : windowed ? Flow::window_read
                      : Flow::stream_read,
           plan_.bytes_read(step, view), std::min(distance, pass_bytes_));
      last_touched_[view.buffer] = clock_ + touched / 2;
    });
    move(tiled ? Flow::tile_write : Flow::stream_write, plan_.out(step).bytes(),
         std::min(touched + previous_, pass_bytes_));
    last_touched_[plan_.out(step).buffer] = clock_ + touched / 2;
    move(Flow::call, 1, pass_bytes_);
    if (weights > 0) {
      // Each of the first few row tiles fetches a part of the next weights; with fewer tiles the kernel waits.
      move(Flow::weights, weights, pass_bytes_);
      if (step.kernel != Kernel::recurrent)
        move(Flow::weights_awaited, weights / real(parts(step.rows, tile_rows)), pass_bytes_);
    }
    clock_ += touched;
    previous_ = touched;
  }

  const Plan& plan_;
  VectorUnit unit_;
  Sink sink_;
  std::size_t index_ = 0;
  double pass_bytes_ = 0, clock_ = 0, previous_ = 0;
  std::vector<double> last_touched_;
};

}  // namespace flopwise::detail::cpu
