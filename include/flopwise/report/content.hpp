// All that the formats need to know of a graph, worked out once: which nodes count, and what they add up to.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/conventions/count_as.hpp"
#include "flopwise/model/arena_needs.hpp"
#include "flopwise/model/memory_profile.hpp"
#include "flopwise/model/transformer_layers.hpp"
#include "flopwise/report/figures.hpp"
#include "flopwise/report/options.hpp"
#include "flopwise/report/state_label.hpp"
#include "flopwise/text/matching_nodes.hpp"
#include "flopwise/training/result.hpp"

namespace flopwise::detail {

// What the conventions and the backward pass say of each node.
struct NodeReadings {
  struct Gradient {
    std::optional<Count> flops{};  // absent if the op has no backward rule
    Count macs{};
    Count saved_bytes{};
  };

  std::array<std::vector<Reading>, all_conventions.size()> by_convention{};  // empty where the report needs none
  std::vector<Gradient> backward{};
  std::shared_ptr<const TrainingStep> step{};  // if the report is of one
  std::shared_ptr<const GraphArena> arena{};   // if the report has one
  Count idle_params{};                         // of the experts that a token skips

  [[nodiscard]] std::vector<Reading>& under(Convention convention) {
    return by_convention[static_cast<std::size_t>(convention)];
  }
  [[nodiscard]] const std::vector<Reading>& under(Convention convention) const {
    return by_convention[static_cast<std::size_t>(convention)];
  }
};

class ReportContent {
 public:
  ReportContent(std::shared_ptr<const Graph> graph, ReportOptions options, NodeReadings readings)
      : graph_(std::move(graph)),
        options_(std::move(options)),
        readings_(std::move(readings)),
        memory_(memory_profile(*graph_, options_.memory)),
        depths_(graph_->scopes().size()) {
    for (ScopeId id = 1; id < depths_.size(); ++id) depths_[id] = depths_[graph_->scopes()[id].parent] + 1;
    if (options_.per_sample) samples_ = batch_size();
    choose_nodes();
    for (const NodeId id : chosen_) add_up(id);
    total_ = total_.for_one_of(samples_);
    if (total_.statistics.find("expert_params") && chosen_.size() == graph_->nodes().size())
      total_.statistics.add("active_params", total_.cost.params - readings_.idle_params);
  }

  [[nodiscard]] const Graph& graph() const { return *graph_; }
  [[nodiscard]] const Node& node(NodeId id) const { return graph_->nodes()[id]; }
  [[nodiscard]] const ReportOptions& options() const { return options_; }
  [[nodiscard]] const NodeReadings& readings() const { return readings_; }
  [[nodiscard]] const MemoryProfile& memory() const { return memory_; }
  [[nodiscard]] std::size_t depth_of(ScopeId scope) const { return depths_[scope]; }

  [[nodiscard]] const char* state_label() const { return detail::state_label(has_variables_); }

  // What counts are divided by: 1, unless the report is per sample.
  [[nodiscard]] Count samples() const { return samples_; }

  // The nodes that pass the filters, and those of them that have rows: setup and folded ones only if they add
  // something.
  [[nodiscard]] const std::vector<NodeId>& chosen() const { return chosen_; }
  [[nodiscard]] const std::vector<NodeId>& listed() const { return listed_; }
  [[nodiscard]] std::size_t folded_nodes() const { return folded_nodes_; }

  // Of the listed nodes, and already divided by `samples()`.
  [[nodiscard]] const Figures& total() const { return total_; }
  [[nodiscard]] Figure backward_macs() const { return {backward_macs_ / samples_, total_.backward().known}; }
  [[nodiscard]] Figure saved_bytes() const { return {saved_bytes_ / samples_, total_.backward().known}; }

  // The executed work that is no part of a step.
  [[nodiscard]] const Figures& setup() const { return setup_; }

  // How much is known of a sum that lacks a node.
  [[nodiscard]] Known with_gaps() const { return known_with_gaps(graph_->assumes_worst_case()); }

  // Always of the whole graph. An uncounted node may hold memory that we do not see.
  [[nodiscard]] Figure peak() const {
    return {memory_.peak / samples_, graph_->total().complete ? Known::exactly : with_gaps()};
  }

  // Null unless the report is of a training step. The figures of a step are always of the whole graph.
  [[nodiscard]] const TrainingStep* step() const { return readings_.step.get(); }

  [[nodiscard]] Figure of_step(Count value) const { return {value, step()->complete() ? Known::exactly : with_gaps()}; }

  // Null unless the report has one. It is always of the whole graph and the whole batch.
  [[nodiscard]] const GraphArena* arena() const { return readings_.arena.get(); }

  // An arena that is too small for the model says nothing about the memory that a run takes.
  [[nodiscard]] bool runs_in_arena() const { return arena() != nullptr && !arena()->too_small; }
  [[nodiscard]] Figure of_arena(Count value) const { return {value, arena()->complete ? Known::exactly : with_gaps()}; }

  [[nodiscard]] bool complete() const { return total_.complete() && (arena() == nullptr || arena()->complete); }

  // Weights, state, and peak activations or the arena together; or the peak of a training step. It says whether the
  // model fits, so it is of the whole graph and the whole batch whatever the options.
  [[nodiscard]] Figure total_memory() const {
    if (step() != nullptr) return of_step(step()->peak().total());
    const Total whole = graph_->total();
    const Figure running = runs_in_arena() ? of_arena(arena()->bytes) : Figure{memory_.peak};
    return {whole.weight_bytes + whole.state_bytes + running.value, whole.complete ? running.known : with_gaps()};
  }
  [[nodiscard]] bool shows_a_part() const { return samples_ != 1 || chosen_.size() < graph_->nodes().size(); }

  // Other tools count no update.
  struct StepFlops {
    Count recomputed;
    Count update;
    Count all;
  };
  [[nodiscard]] StepFlops step_flops() const {
    const Convention convention = options_.convention;
    Count again = backward_flops(convention, step()->recomputed);
    Count once = backward_flops(convention, step()->backward.total);
    for (NodeId id = 0; id < graph_->nodes().size(); ++id) once += node(id).setup ? 0 : flops_of(id, convention).value;
    for (const StepMoment& moment : step()->moments)
      if (moment.phase == StepPhase::recompute) again += flops_of(moment.node, convention).value;
    const Count update = convention == Convention::executed ? step()->update_flops : 0;
    return {again / samples_, update / samples_, (once + again + update) / samples_};
  }

  // TensorFlow's profiler does not tell setup work from a step's, so its total holds both.
  [[nodiscard]] Figure flops_of(NodeId id, Convention convention) const {
    if (node(id).setup && convention != Convention::tensorflow) return {};
    const std::optional<Count>& flops = readings_.under(convention)[id].flops;
    return {flops.value_or(0), flops || node(id).setup ? Known::exactly : Known::not_at_all};
  }

  // For the whole batch.
  [[nodiscard]] Figures figures_of(NodeId id) const {
    const Figure flops = flops_of(id, options_.convention);
    Figures figures{.flops = flops.value, .nodes = 1, .without_flops = flops.known == Known::exactly ? 0U : 1U};
    if (node(id).setup) return figures;
    figures.worst_case = graph_->assumes_worst_case();
    figures.cost = node(id).cost;
    figures.statistics = node(id).statistics;
    figures.without_cost = node(id).counted() ? 0 : 1;
    if (options_.backward) {
      figures.backward_flops = readings_.backward[id].flops.value_or(0);
      figures.without_backward = readings_.backward[id].flops ? 0 : 1;
    }
    return figures;
  }

  // Calls `visit(node, reason)` for each listed node that lacks a figure.
  template <class Visit>
  void for_each_gap(Visit&& visit) const {
    if (total_.complete()) return;
    for (const NodeId id : listed_) {
      const Figures figures = figures_of(id);
      if (figures.without_cost > 0)
        visit(node(id), node(id).uncounted);
      else if (figures.without_flops > 0)
        visit(node(id), "the " + std::string(name_of(options_.convention)) + " convention has no rule for this op");
      else if (figures.without_backward > 0)
        visit(node(id), std::string("this op has no backward rule"));
    }
  }

  // Calls `visit(key, figure)` for each of the totals.
  template <class Visit>
  void for_each_total(Visit&& visit) const {
    total_.for_each_figure(options_.backward, visit);
    visit("peak_activation_bytes", peak());
    if (arena() != nullptr) {
      visit("arena_bytes", of_arena(arena()->bytes));
      visit("arena_lower_bound_bytes", of_arena(arena()->lower_bound));
    }
    visit("memory_bytes", total_memory());
    if (!options_.backward) return;
    visit("backward_macs", backward_macs());
    visit("saved_activation_bytes", saved_bytes());
    if (step() == nullptr) return;
    const StepFlops flops = step_flops();
    visit("trained_params", of_step(step()->backward.total.params));
    visit("recomputed_flops", of_step(flops.recomputed));
    visit("update_flops", of_step(flops.update));
    visit("step_flops", of_step(flops.all));
  }

 private:
  [[nodiscard]] Count batch_size() const {
    for (const Port& port : graph_->inputs()) {
      const GraphTensor& input = graph_->tensor(port.tensor);
      if (!input.known || input.spec.rank() == 0) continue;
      if (input.spec.shape[0] == 0) fail("there is no count per sample: the batch is empty");
      return input.spec.shape[0];
    }
    fail("there is no count per sample: the model has no input with a batch axis");
  }

  void choose_nodes() {
    std::optional<NamePattern> wanted;
    std::optional<NamePattern> unwanted;
    if (!options_.scope.empty()) wanted.emplace(options_.scope);
    if (!options_.exclude.empty()) unwanted.emplace(options_.exclude);
    const std::size_t nodes = graph_->nodes().size();
    const std::vector<bool> taken = wanted ? nodes_matching(*graph_, *wanted) : std::vector<bool>(nodes, true);
    const std::vector<bool> dropped = unwanted ? nodes_matching(*graph_, *unwanted) : std::vector<bool>(nodes);
    for (NodeId id = 0; id < nodes; ++id)
      if (taken[id] && !dropped[id] && !(unwanted && unwanted->found_in(node(id).op_name()))) chosen_.push_back(id);
    // A total of zero would let a misspelled filter pass any budget.
    if (chosen_.empty() && (wanted || unwanted))
      fail("no node of " + graph_->name() + (wanted ? " matches \"" + abridged(options_.scope) + '"' : " is left") +
           (unwanted ? " without \"" + abridged(options_.exclude) + '"' : ""));
  }

  void add_up(NodeId id) {
    const Node& one = node(id);
    if (one.setup) {
      const std::size_t lacking = one.counted() ? 0 : 1;
      setup_ +=
          {.cost = one.cost, .flops = one.cost.flops(), .nodes = 1, .without_cost = lacking, .without_flops = lacking};
    } else if (options_.backward) {
      backward_macs_ += readings_.backward[id].macs;
      saved_bytes_ += readings_.backward[id].saved_bytes;
    }
    const Figures figures = figures_of(id);
    if ((one.setup || one.folded()) && figures.flops == 0 && figures.cost == Cost{} && figures.complete()) {
      folded_nodes_ += one.setup ? 0 : 1;
      return;
    }
    listed_.push_back(id);
    total_ += figures;
  }

  std::shared_ptr<const Graph> graph_;
  ReportOptions options_;
  NodeReadings readings_;
  MemoryProfile memory_;
  std::vector<std::size_t> depths_;
  bool has_variables_ = reads_variables(*graph_);
  Count samples_ = 1;
  std::vector<NodeId> chosen_;
  std::vector<NodeId> listed_;
  std::size_t folded_nodes_ = 0;
  Figures total_;
  Figures setup_;
  Count backward_macs_;
  Count saved_bytes_;
};

}  // namespace flopwise::detail
