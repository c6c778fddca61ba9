#pragma once
// A plan made ready to run, again and again.

#include <limits>
#include <string>

#include "flopwise/eigen/engine/jobs.hpp"
#include "flopwise/model/block_arena.hpp"
#include "flopwise/model/liveness.hpp"

namespace flopwise::detail::cpu::engine {

/// About what a `Pass` claims for inputs, weights and tap tables; in floating point, since it may be absurd.
inline double bytes_beside_arena(const Plan& plan) {
  double floats = 0;
  for (const Buffer& buffer : plan.buffers)
    if (buffer.value != none) floats += static_cast<double>(buffer.size);
  for (const Layer& layer : plan.outline.layers) floats += layer.weight_values;
  for (const Step& step : plan.steps) {
    const auto taps = static_cast<double>(step.taps);
    if (step.taps > 1 || step.kernel == Kernel::convolution) floats += static_cast<double>(step.rows) * taps;
  }
  return floats * sizeof(float);
}

/// The buffers that steps write, which share one arena. Each fills whole cache lines.
struct Activations {
  using Lives = Liveness<Guarded<Dim>>;
  static constexpr Dim line_bytes = 64;
  Lives lives;
  std::vector<Lives::Id> ids;  // for each buffer of the plan

  explicit Activations(const Plan& plan) : ids(plan.buffers.size(), Lives::none) {
    const auto use = [&](const StridedView& view) { lives.use(ids[view.buffer]); };
    for (const Step& step : plan.steps) {
      for (const std::size_t view : step.out)
        if (const std::size_t buffer = plan.views[view].buffer;
            ids[buffer] == Lives::none && !plan.buffers[buffer].fixed)
          ids[buffer] = lives.allocate(plan.buffers[buffer].size * Dim{sizeof(float)}, 0);
      for (const std::size_t view : step.out) use(plan.views[view]);
      plan.for_each_read(step, use);
    }
    for (const std::size_t value : plan.outline.outputs) use(plan.views[plan.view_of[value]]);
  }

  [[nodiscard]] ArenaPlan layout() const {
    std::vector<ArenaBlock> blocks;
    for (Lives::Id id = 0; id < lives.size(); ++id) blocks.push_back({lives.bytes(id), id, lives.last_moment(id)});
    return plan_arena(blocks, {.alignment = line_bytes});
  }
};

class Pass {
 public:
  Pass(Plan plan, const FastKernels& kernels, const Sources& sources, double max_bytes, FloatPool memory)
      : plan_(std::move(plan)), pool_(std::move(memory)), buffers_(plan_.buffers.size()) {
    for (const Buffer& buffer : plan_.buffers)
      if (buffer.size > std::numeric_limits<std::int32_t>::max())
        throw Error("a tensor of " + std::to_string(buffer.size) + " elements is too large to run here");
    const Activations activations(plan_);
    const ArenaPlan layout = activations.layout();
    arena_bytes_ = layout.bytes;
    if (const double needed = bytes_beside_arena(plan_) + static_cast<double>(arena_bytes_); needed > max_bytes)
      throw Error("running this model in float32 takes " + megabytes(needed) + ", and the limit is " +
                  megabytes(max_bytes));
    float* const arena = pool_.take(layout.bytes / Dim{sizeof(float)});
    for (std::size_t i = 0; i < buffers_.size(); ++i)
      if (const auto id = activations.ids[i]; id != Activations::Lives::none)
        buffers_[i] = arena + layout.blocks[id].offset / Dim{sizeof(float)};
    const JobContext context{plan_, kernels, sources, pool_, buffers_, tables_};
    for (const Step& step : plan_.steps) jobs_.push_back(make_job(context, step));
    for (const auto* values : {&plan_.outline.inputs, &plan_.outline.outputs})
      for (const std::size_t value : *values)
        if (plan_.view_of[value] != none) static_cast<void>(context.data(plan_.views[plan_.view_of[value]]));
  }

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const std::vector<Job>& jobs() const { return jobs_; }
  [[nodiscard]] Dim arena_bytes() const { return arena_bytes_; }

  /// Its memory, for another pass.
  [[nodiscard]] FloatPool recycle() && {
    pool_.rewind();
    return std::move(pool_);
  }

  void run() const {
    for (const Job& job : jobs_) job();
  }

  /// An output, in row-major order.
  [[nodiscard]] std::vector<float> read(std::size_t value) const {
    const StridedView& view = plan_.views[plan_.view_of[value]];
    std::vector<float> values(static_cast<std::size_t>(view.shape.elements()));
    const LoopNest nest(dense_view(view.shape, {}, 0), view, view);
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = buffers_[view.buffer][view.offset + nest.offsets(0, static_cast<Dim>(i))[1]];
    return values;
  }

 private:
  static std::string megabytes(double bytes) {
    return std::to_string(std::llround(std::min(bytes / 1e6, 1e18))) + " MB";
  }

  Plan plan_;
  FloatPool pool_;
  std::vector<float*> buffers_;
  std::deque<TapTable> tables_;
  std::vector<Job> jobs_;
  Dim arena_bytes_ = 0;
};

}  // namespace flopwise::detail::cpu::engine
