// The kernels of an op's forward pass, on a fused engine and as PyTorch runs it. All rules but one look at their op
// alone, so that a search can price each op and each block once.
#pragma once

#include <algorithm>

#include "flopwise/latency/gpu/passes/launcher.hpp"
#include "flopwise/latency/gpu/passes/step_factors.hpp"
#include "flopwise/latency/gpu/passes/work.hpp"

namespace flopwise::detail::gpu {

// Launches streams over tensors of one shape. `passes` is how many such tensors are read or written.
class Passes {
 public:
  Passes(Launcher& launcher, const Stream& over) : launcher_(&launcher), over_(over) {}

  [[nodiscard]] Passes in_float32() const { return {*launcher_, {over_.kind, over_.rows, over_.columns, 4}}; }
  [[nodiscard]] Passes halved() const {
    return {*launcher_, {over_.kind, over_.rows, std::max(1.0, over_.columns / 2), over_.element_bytes}};
  }
  // Of one value a row.
  [[nodiscard]] Passes of_rows() const { return {*launcher_, {over_.kind, over_.rows, 1, over_.element_bytes}}; }

  void run(StreamKind kind, double passes, double times = 1) const {
    launcher_->launch(stream(kind, passes), {times, times});
  }
  void plain(double passes, double times = 1) const { run(StreamKind::elementwise, passes, times); }
  void strided(double passes, double times = 1) const { run(StreamKind::broadcast, passes, times); }

  // A concatenation is vectorised only if its inputs have no gaps. Otherwise it finds each element by its indices, in
  // the input and in the output.
  void join_strided() const { launcher_->launch_as(Part::copy, stream(StreamKind::broadcast, 2), {1.5}); }

  // To float32 and back. Neither runs if the tensors are float32 already.
  void widen() const {
    if (over_.element_bytes < 4) run(StreamKind::cast, 1 + 4 / over_.element_bytes);
  }
  void narrow() const {
    if (over_.element_bytes < 4) in_float32().plain(1 + over_.element_bytes / 4);
  }

  [[nodiscard]] Stream stream(StreamKind kind, double passes) const {
    return {kind, over_.rows, over_.columns, over_.element_bytes,
            passes * over_.rows * over_.columns * over_.element_bytes};
  }

 private:
  Launcher* launcher_;
  Stream over_;
};

inline Product settled(const Launcher& launcher, const ProductWork& work) {
  Product kernel = work.kernel;
  kernel.math = launcher.math_for(work.types);
  kernel.resident = launcher.run().resident;
  return kernel;
}

inline Convolution settled(const Launcher& launcher, const ConvolutionWork& work) {
  Convolution kernel = work.kernel;
  kernel.math = launcher.math_for(work.types, true);
  return kernel;
}

inline Attention settled(const Launcher& launcher, const AttentionWork& work) {
  Attention kernel = work.kernel;
  kernel.math = launcher.math_for({work.type, work.type});
  kernel.flash2 = launcher.run().device->flash_attention_2;
  const double cache = 2 * kernel.batch * kernel.kv_heads * kernel.keys * kernel.head_size * kernel.cache_bytes;
  kernel.resident = launcher.run().cache_resident && cache <= launcher.sheet().l2_bytes;
  // PyTorch takes a window as a mask, and then computes every pair.
  if (!launcher.fused() && !kernel.flash2 && kernel.window > 0 && kernel.window < kernel.keys && kernel.queries > 1) {
    kernel.window = 0;
    kernel.causal = false;
  }
  return kernel;
}

inline Experts settled(const Launcher& launcher, const ExpertsWork& work) {
  Experts kernel = work.kernel;
  kernel.math = launcher.math_for(work.types);
  return kernel;
}

// The result of a convolution, as positions by filters.
inline Stream result_of(const ConvolutionWork& work) {
  const Convolution& kernel = work.kernel;
  return {StreamKind::broadcast, kernel.batch * (work.transposed ? kernel.input_positions : kernel.output_positions),
          work.transposed ? kernel.channels : kernel.filters, kernel.element_bytes};
}

// Attention as two batched products and a softmax.
struct SpelledAttention {
  Product scores, mixing;
  Stream over_scores, over_queries, over_keys;

  SpelledAttention(const Launcher& launcher, const AttentionWork& work) {
    const Attention& kernel = work.kernel;
    const double heads = kernel.batch * kernel.heads, size = element_bytes(work.type);
    const Math math = launcher.math_for({work.type, work.type});
    scores = {heads, kernel.queries, kernel.keys, kernel.head_size, math, size, size, size, false};
    mixing = {heads, kernel.queries, kernel.head_size, kernel.keys, math, size, size, size, false};
    over_scores = {StreamKind::softmax, heads * kernel.queries, kernel.keys, size};
    over_queries = {StreamKind::broadcast, heads * kernel.queries, kernel.head_size, size};
    over_keys = {StreamKind::broadcast, heads * kernel.keys, kernel.head_size, size};
  }
};

inline bool spells_out(const Launcher& launcher, const AttentionWork& work) {
  return launcher.run().keep_scores || (work.sink && !launcher.fused());
}

// Whether an engine folds the op into a kernel beside it.
FLOPWISE_INLINE constexpr bool fuses(const StreamWork& work) {
  switch (work.duty) {
    case Duty::function:
    case Duty::dear_function:
    case Duty::tanh_gelu:
    case Duty::sum:
    case Duty::cast:
    case Duty::dropout:
    case Duty::batch_norm:
    case Duty::part:
    case Duty::expansion:
    case Duty::image_layout: return true;
    // A result that is larger than every operand has to be made somewhere.
    case Duty::shift:
    case Duty::scale: return work.stream.bytes >= 2 * work.output_bytes || work.input_bytes >= work.output_bytes;
    case Duty::permutation: return work.stream.kind != StreamKind::transpose;
    default: return false;
  }
}

// Whether it is folded in, and leaves that kernel nothing more to read.
FLOPWISE_INLINE constexpr bool is_free(const Run& run, const StreamWork& work) {
  return run.engine == Execution::fused && run.has_host && fuses(work) && work.duty != Duty::sum;
}

// Whether PyTorch only shows the input in another way. A captured graph says so itself, by the bytes that it moves.
constexpr bool is_strided_view(const StreamWork& work) {
  return work.duty == Duty::part || work.duty == Duty::expansion || work.duty == Duty::image_layout;
}

inline void forward(Launcher& /*launcher*/, const NoWork& /*work*/) {}

// The timings of a float8 product include the kernel that quantizes its input. Inside a network, the kernel that makes
// the input does that, and the products that share it are one. This is the one rule that looks at other ops.
inline void forward_quantizing(Launcher& launcher, Product kernel) {
  PassState* state = launcher.run().state;
  if (state->read != state->reading) state->units = state->seconds = 0;
  const bool joins = state->units > 0;
  state->read = state->reading;
  kernel.n = state->units += kernel.n;
  const double timed = launcher.seconds_of(kernel);
  const Stream quantizing{StreamKind::elementwise, kernel.m, kernel.k, 2, kernel.m * kernel.k * 3};
  const double alone = state->reads_input ? timed : std::max(timed / 2, timed - launcher.seconds_of(quantizing));
  const double more = std::max(0.0, alone - state->seconds);
  state->seconds += more;
  const double share_of_launches = state->reads_input ? 1 : 0.5;
  launcher.launch(kernel, {more / timed, joins ? 0 : share_of_launches});
}

inline void forward(Launcher& launcher, const ProductWork& work) {
  const Product kernel = settled(launcher, work);
  const bool in_bytes = kernel.math == Math::byte, in_float8 = in_bytes && is_float(work.types.other);
  if (in_float8 && kernel.linear && launcher.fused()) return forward_quantizing(launcher, kernel);
  // All timings of 8-bit products are in float8.
  launcher.launch(kernel, {.guessed = in_bytes && !in_float8, .as_pytorch = in_bytes});
}

inline void forward(Launcher& launcher, const ConvolutionWork& work) {
  launcher.launch(settled(launcher, work), {.guessed = work.transposed});
  if (work.bias && !launcher.fused()) Passes(launcher, result_of(work)).strided(2);
}

// transformers makes the keys and values of every head from the whole latent cache, at each step.
inline void forward_expanding(Launcher& launcher, const AttentionWork& work) {
  Attention kernel = settled(launcher, work);
  const double positions = kernel.batch * kernel.keys, size = element_bytes(work.type);
  kernel.kv_heads = kernel.heads;
  kernel.cache_bytes = size;
  Passes(launcher, {{}, positions, work.latent_size, size}).run(StreamKind::concat, 2);
  launcher.launch(
      Product{1, positions, 2 * kernel.heads * kernel.head_size, work.latent_size, kernel.math, size, size, size});
  Passes(launcher, {{}, positions * kernel.heads, kernel.head_size, size}).join_strided();
  launcher.launch(kernel, {.guessed = true});
}

// No timing has several new positions on a cache. While they are few, an engine takes them as further heads of a step.
inline void forward_as_one(Launcher& launcher, const AttentionWork& work) {
  const Attention kernel = settled(launcher, work);
  if (!launcher.fused() || !work.appends || kernel.queries == 1) return launcher.launch(kernel);
  Attention step = kernel;
  step.heads *= kernel.queries;
  step.queries = 1;
  const bool few = 4 * kernel.queries <= kernel.keys && launcher.seconds_of(step) < launcher.seconds_of(kernel);
  launcher.launch(few ? step : kernel, {.guessed = true});
}

inline void forward(Launcher& launcher, const AttentionWork& work) {
  const Attention& sizes = work.kernel;
  if (work.appends && work.latent_size > 0 && !launcher.fused()) return forward_expanding(launcher, work);
  // transformers joins the whole cache to the new keys, and again to the new values.
  if (work.appends && !launcher.fused())
    Passes(launcher, {{}, sizes.batch * sizes.kv_heads, sizes.keys * sizes.head_size, sizes.cache_bytes})
        .run(StreamKind::concat, 2, 2);
  if (!spells_out(launcher, work)) return forward_as_one(launcher, work);
  const SpelledAttention spelled(launcher, work);
  const Passes scores(launcher, spelled.over_scores);
  launcher.launch(spelled.scores);
  scores.run(StreamKind::softmax, 2);
  launcher.launch(spelled.mixing);
  if (launcher.fused()) return;
  // The scale and the mask; then the copies that bring the heads of all four tensors into order.
  scores.plain(2);
  if (sizes.causal || work.masked) scores.strided(2);
  Passes(launcher, spelled.over_queries).strided(2, 2);
  Passes(launcher, spelled.over_keys).strided(2, 2);
}

// The timings are of a serving engine's experts.
inline void forward(Launcher& launcher, const ExpertsWork& work) {
  launcher.launch(settled(launcher, work), {.guessed = !launcher.fused()});
}

// The inputs of all steps go through one product. Each step then waits for the one before it.
inline void forward(Launcher& launcher, const RecurrentWork& work) {
  Product step = settled(launcher, work.step);
  step.resident = true;
  const double steps = work.steps * work.directions;
  launcher.launch_as(Part::recurrent, settled(launcher, work.inputs), {work.directions, work.directions, true});
  launcher.launch_as(Part::recurrent, step, {steps, steps, true});
  const Passes gates(launcher, {{}, step.m, step.n, step.output_bytes});
  launcher.launch_as(Part::recurrent, gates.stream(StreamKind::activation, 3), {steps, steps, true});
}

// Hand-written kernels seldom pass this share of the float32 peak.
inline constexpr double plain_kernel_share = 0.25;

inline void forward(Launcher& launcher, const OtherWork& work) {
  launcher.launch_as(Part::other, work.stream, {.guessed = true});
  launcher.add(Part::other, Evidence::none, work.flops / (plain_kernel_share * launcher.sheet().float32));
}

// In float32, training's batch norm gives each channel to one block, so few channels leave multiprocessors idle.
inline double idleness_of_batch_norm(const Launcher& launcher, const Stream& stream) {
  return stream.element_bytes > 2 ? std::max(1.0, launcher.sheet().multiprocessors / stream.columns) : 1;
}

// One kernel, however the op is written.
inline void forward_as_one(Launcher& launcher, const StreamWork& work) {
  if (work.duty != Duty::batch_statistics) return launcher.launch(work.stream);
  const double factor = work.stream.element_bytes > 2 ? step_factors::batch_norm_32 : step_factors::batch_norm_16;
  launcher.launch(work.stream, {factor * idleness_of_batch_norm(launcher, work.stream)});
}

// transformers writes these ops as elementary ones.
inline void forward_in_pytorch(Launcher& launcher, const StreamWork& work) {
  const Passes x(launcher, work.stream);
  if (work.duty == Duty::rms_norm) {
    // In float32: the square, its mean, epsilon, the root and the quotient. Then the weight.
    const Passes wide = x.in_float32();
    x.widen();
    wide.plain(2);
    wide.run(StreamKind::reduction, 1);
    wide.of_rows().plain(2, 2);
    wide.strided(2);
    x.narrow();
    x.strided(2);
  } else if (work.duty == Duty::rotation) {
    // x cos + (one half negated, and joined to the other) sin
    x.strided(2, 2);
    x.halved().strided(2);
    x.join_strided();
    x.strided(3);
  } else if (work.duty == Duty::tanh_gelu && launcher.run().spells_out_gelu) {
    // Autocast takes the power, and so all that follows it, to float32.
    const Passes steps = launcher.run().autocast ? x.in_float32() : x;
    steps.plain(2, 6);
    steps.plain(3, 2);
    if (!launcher.run().autocast) return;
    x.widen();
    x.narrow();
  } else if (!is_strided_view(work)) {
    forward_as_one(launcher, work);
  }
}

inline void forward(Launcher& launcher, const StreamWork& work) {
  const Run& run = launcher.run();
  if (!run.has_host || (run.as_captured && !launcher.fused())) return forward_as_one(launcher, work);
  if (!launcher.fused()) return forward_in_pytorch(launcher, work);
  if (work.duty == Duty::sum) {
    // The kernel that takes the sum in still has to read the other terms.
    const double more = std::max(0.0, work.stream.bytes - work.input_bytes - work.output_bytes);
    launcher.add(Part::elementwise, Evidence::timed, more / launcher.sheet().bandwidth);
  } else if (work.duty == Duty::rotation) {
    Passes(launcher, work.stream).plain(2);
  } else if (run.quantizes && (work.duty == Duty::rms_norm || work.duty == Duty::layer_norm)) {
    // A norm that also quantizes is the engine's own kernel, which spreads a row over many more threads than PyTorch's.
    launcher.launch_as(Part::norm, Passes(launcher, work.stream).stream(StreamKind::activation, 2));
  } else if (!is_free(run, work)) {
    forward_as_one(launcher, work);
  }
}

}  // namespace flopwise::detail::gpu
