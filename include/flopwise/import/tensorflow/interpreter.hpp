// Runs a graph on shapes instead of data: follows calls, branches and loops, and lowers every other node.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/import/lower/fixed_batch.hpp"
#include "flopwise/import/lower/loops.hpp"
#include "flopwise/import/tensorflow/activation.hpp"
#include "flopwise/import/tensorflow/conditionals.hpp"
#include "flopwise/import/tensorflow/constants.hpp"
#include "flopwise/import/tensorflow/open_shapes.hpp"

namespace flopwise::detail::tf {

/// What the importer has settled before the graph runs.
struct Premises {
  bool frozen = false;                      ///< The file's constants are its weights.
  bool recorded_shapes_hold = false;        ///< No size that the file fixes was replaced.
  const BatchComparison* repair = nullptr;  ///< Set if the reshapes are to follow a batch other than the file's.
};

class Interpreter {
 public:
  Interpreter(const ModelFile& file, Lowering& lowering, const Premises& premises, OpenShapes& open_shapes)
      : file_(file), lowering_(lowering), site_(lowering.site()), premises_(premises), open_shapes_(open_shapes) {}

  [[nodiscard]] bool has_frozen_weights() const { return has_frozen_weights_; }

  /// Runs the items of a frame from position `from` and before `end`; with a mask, only the marked steps.
  void run(Activation& now, std::size_t frame = 0, const std::vector<bool>* only = nullptr, std::size_t from = 0,
           std::size_t end = SIZE_MAX) {
    const Site outer = site_;
    const std::vector<std::size_t>& items = (*now.schedule)[frame].items;
    for (std::size_t position = from; position < std::min(end, items.size()); ++position) {
      const std::size_t item = items[position];
      if (item >= now.body->steps.size()) {
        if (only == nullptr || now.has_marked_step(item - now.body->steps.size(), *only)) run_frame(now, item);
      } else if (only == nullptr || (*only)[item]) {
        check_untranslated(now, item);
        if (const Value* open = now.states[item].given ? nullptr : now.open_predicate(item); open != nullptr)
          choose_side(now, *open, frame, only, position);
        if (!now.states[item].given) run_step(now, item);
      }
      site_ = outer;
    }
  }

 private:
  struct Function {
    Body body;
    std::map<std::vector<bool>, Schedule> schedules{};  // By wanted results; under the empty mask, all of it.
    std::optional<std::size_t> expanded{};              // See `expanded_size`.
  };

  /// The side assumed for a predicate that depends on data. Holding the predicate keeps its address its own.
  struct Choice {
    Value predicate;
    bool side = false;
    bool tried = false;
  };

  static const Value::Facts* identity_of(const Value& predicate) {
    return &(predicate.facts().bounded ? *predicate.facts().bounded : predicate).facts();
  }

  void enter_site(const Activation& now, std::size_t at) {
    const NodeDef& def = now.body->steps[at].def;
    lowering_.spend_step();
    site_.name = now.name_of(at);
    lowering_.spend_bytes(site_.name.size() + (def.inputs.size() + def.attributes.size()) * operand_bytes);
    site_.source_op = def.op;
    site_.stands_in = false;
    if (now.setup != nullptr) site_.setup = (*now.setup)[at];
  }

  // Inputs, variables and the nodes of lowered control flow meet no rule. They pass their tensors on in any case.
  void check_untranslated(const Activation& now, std::size_t at) {
    const NodeDef& def = now.body->steps[at].def;
    if (!now.states[at].given && !is_flow_op(def.op, "Merge") && !is_flow_op(def.op, "Switch")) return;
    const std::string obstacle = attribute_obstacle(def);
    if (obstacle.empty()) return;
    enter_site(now, at);
    lowering_.uncounted(obstacle, {}, {});
  }

  void run_step(Activation& now, std::size_t at) {
    const Step& step = now.body->steps[at];
    enter_site(now, at);
    if (is_flow_op(step.def.op, "Merge")) {
      now.states[at] = now.merge(step);
      return;
    }
    const Values in = now.inputs(step);
    const bool dead = now.is_dead(step);
    if (dead) site_.runs = 0;
    for (std::size_t i = 0; i < in.size(); ++i)
      if (!in[i].known()) open_shapes_.record_missing(lowering_, now, step.inputs[i]);
    if (is_flow_op(step.def.op, "Switch") && in.size() == 2)
      now.states[at] = {{{in[0], in[0]}}, false, dead, side_taken(in[1]) ? 0U : 1U};
    else
      now.states[at] = {evaluate(step.def, in), false, dead};
    open_shapes_.apply(lowering_, step.def, now.states[at]);
  }

  /// Whether the profiler enters the function that the site calls.
  void profile_inside(bool entered) { site_.mark = profiler_mark(is_profiled(site_) && entered); }

  // The ops that are followed here, and have no rule.
  static bool is_structural(std::string_view op) {
    return op.ends_with("Const") || op.ends_with("PartitionedCall") || op.ends_with("While") || op.ends_with("If") ||
           op.ends_with("Case");
  }

  Outcome evaluate(const NodeDef& def, const Values& in) {
    const Call node{lowering_, def, in, premises_.recorded_shapes_hold, open_shapes_.first_of(site_.name)};
    if (is_structural(def.op))
      if (const std::string obstacle = attribute_obstacle(def); !obstacle.empty()) return doubt_node(node, obstacle);
    if (def.op == "PartitionedCall" || def.op == "StatefulPartitionedCall") {
      // A SavedModel is profiled after freezing, which inlines its calls.
      const std::string_view name = def.function("f");
      const bool inlined = !def.flag("_XlaMustCompile") && !function(name).body.never_inlined;
      profile_inside(file_.saved_model && inlined);
      return {call(name, in, enclosing_scope())};
    }
    if (def.op == "While" || def.op == "StatelessWhile") return {run_while(def, in)};
    if (def.op == "If" || def.op == "StatelessIf")
      return {branch({def.function("else_branch"), def.function("then_branch")}, in, true)};
    if (def.op == "Case" || def.op == "StatelessCase") {
      std::vector<std::string_view> branches = all_bytes(def.list("branches"), 9);
      for (std::string_view& each : branches) each = last_bytes(each, 1);
      return {branch(branches, in, false)};
    }
    if (file_.functions.contains(def.op)) {
      profile_inside(file_.saved_model);
      return {call(def.op, in, site_.name + "/")};
    }
    try {
      if (def.op == "Const" || def.op == "HostConst") return {{file_constant(def)}};
      if (premises_.repair != nullptr && def.op == "Reshape" && is_tensor(node.any(0)) && !in[0].has_values())
        if (const auto target = premises_.repair->reshape_target(site_.name, in[0].lengths()))
          return {{reshape(in[0], *target)}};
      Outcome outcome = lower_node(node);
      has_bounds_ = has_bounds_ || (is_bounded_op(def.op) && node.given_shape == nullptr && !node.any(0).has_values());
      return outcome;
    } catch (const Refusal&) {
      throw;
    } catch (const Error& error) {
      std::string cause = "node " + in_quotes(site_.name) + " (" + std::string(def.op) + "): " + error.message();
      // Real data may fit where the upper bound of a size does not.
      if (lowering_.trial() == nullptr && has_bounds_)
        return doubt_node(node, "with sizes at their upper bounds it does not fit its inputs: " + error.message());
      if (lowering_.trial() == nullptr) fail_import(cause);
      // A trial of a lowered conditional holds all that follows it, which one misfit must not hide.
      lowering_.trial()->misfits.push_back(std::move(cause));
      return {};
    }
  }

  /// A Const node is the same tensor, however often its function is called.
  Value file_constant(const NodeDef& def) {
    Value& value = lowering_.remembered(&def);
    if (value) return value;
    value = stored_constant(lowering_, file_, def, premises_.frozen);
    has_frozen_weights_ = has_frozen_weights_ || (!site_.setup && lowering_.is_weight(real_part(value)));
    return value;
  }

  // The names of call nodes say nothing; those in the function take their place.
  [[nodiscard]] std::string enclosing_scope() const { return site_.name.substr(0, site_.name.rfind('/') + 1); }

  Function& function(std::string_view name) {
    if (const auto read = functions_.find(name); read != functions_.end()) return read->second;
    const auto found = file_.functions.find(name);
    if (found == file_.functions.end())
      refuse_file("node " + in_quotes(site_.name) + " calls " + in_quotes(name) + ", which the file does not define");
    return functions_.emplace(name, Function{function_body(file_, found->second, lowering_.limits())}).first->second;
  }

  const Schedule& schedule_of(Function& callee, const std::vector<bool>& wanted) {
    if (const auto found = callee.schedules.find(wanted); found != callee.schedules.end()) return found->second;
    const Body& body = callee.body;
    std::vector<std::size_t> roots = wanted.empty() ? body.effects : std::vector<std::size_t>{};
    for (std::size_t i = 0; i < body.results.size(); ++i)
      if (wanted.empty() || (i < wanted.size() && wanted[i])) roots.push_back(body.results[i].step);
    return callee.schedules[wanted] = make_schedule(body, feeding(body, roots, !wanted.empty()), lowering_.limits());
  }

  // The steps that one call is sure to walk. Functions that each call the next twice are so refused without walking.
  std::size_t expanded_size(Function& callee, int depth) {
    if (callee.expanded) return *callee.expanded;
    check_nesting(depth, lowering_.limits());
    std::size_t size = 0;
    for (const std::size_t item : schedule_of(callee, {})[0].items) {
      if (item < callee.body.arguments || item >= callee.body.steps.size()) continue;
      const NodeDef& def = callee.body.steps[item].def;
      const std::string_view inner = def.op.ends_with("PartitionedCall") ? def.function("f") : def.op;
      size += 1 + (file_.functions.contains(inner) ? expanded_size(function(inner), depth + 1) : 0);
      check_node_count(size, lowering_.limits());
    }
    callee.expanded = size;
    return size;
  }

  Values call(std::string_view name, std::span<const Value> arguments, std::string prefix,
              const std::vector<bool>* wanted = nullptr) {
    Function& callee = function(name);
    if (arguments.size() != callee.body.arguments)
      refuse_file("node " + in_quotes(site_.name) + " gives " + std::to_string(arguments.size()) + " arguments to " +
                  in_quotes(name) + ", which takes " + std::to_string(callee.body.arguments));
    check_nesting(++site_.depth, lowering_.limits());
    if (wanted == nullptr) expanded_size(callee, site_.depth);
    Activation inner(lowering_, callee.body, schedule_of(callee, wanted != nullptr ? *wanted : std::vector<bool>{}));
    lowering_.spend_step(callee.body.steps.size() / steps_cleared_per_node);
    inner.prefix = std::move(prefix);
    for (std::size_t i = 0; i < arguments.size(); ++i) inner.give(i, arguments[i]);
    run(inner);
    --site_.depth;
    Values results;
    for (const Port port : callee.body.results) results.push_back(inner.value(port));
    return results;
  }

  Values run_while(const NodeDef& def, const Values& in) {
    const std::string prefix = enclosing_scope();
    profile_inside(false);
    const auto checked = [&](std::string_view part, const Values& values, const std::vector<bool>* wanted,
                             std::size_t size) {
      Values results = call(def.function(part), values, prefix, wanted);
      if (results.size() != size)
        refuse_file("the " + std::string(part) + " of loop " + in_quotes(def.name) +
                    " has the wrong number of results");
      return results;
    };
    const auto test = [&](const Values& values) { return checked("cond", values, nullptr, 1)[0]; };
    const auto advance = [&](const Values& values, const Value& /*trip*/, const std::vector<bool>* wanted) {
      return checked("body", values, wanted, values.size());
    };
    return count_loop(lowering_, {test, advance}, in);
  }

  // The first input selects a branch: by its truth for an If, or by number, the last being the default.
  Values branch(const std::vector<std::string_view>& branches, const Values& in, bool by_truth) {
    if (in.empty() || branches.empty()) refuse_file("node " + in_quotes(site_.name) + " has no branch to select");
    const auto arguments = std::span(in).subspan(1);
    const std::string prefix = enclosing_scope();
    profile_inside(file_.saved_model);
    const bool listed = in[0].has_values() && in[0].elements() != 1;  // true unless it is empty
    const std::optional<bool> known = listed && by_truth ? in[0].elements() > 0 : truth(in[0]);
    std::size_t taken = known == true ? 1 : 0;
    if (known && !by_truth)
      taken = std::min(static_cast<std::size_t>(known_values(in[0]).integer_at(0)), branches.size() - 1);
    if (!known) {
      std::vector<std::string> labels;
      for (std::size_t i = 0; i < branches.size(); ++i)
        labels.push_back(!by_truth ? std::to_string(i) : i == 0 ? "else" : "then");
      const auto lower_branch = [&](std::size_t i) { return call(branches[i], arguments, prefix); };
      if (!is_profiled(site_) || lowering_.trial() != nullptr) return take_branch(in[0], labels, lower_branch);
      taken = dearest_branch(in[0], labels, lower_branch);
    }
    // Freezing turns the other branches into nodes that the profiler counts.
    const Count runs = std::exchange(site_.runs, 0);
    for (std::size_t i = 0; is_profiled(site_) && i < branches.size(); ++i)
      if (i != taken) call(branches[i], arguments, prefix);
    site_.runs = runs;
    Values results = call(branches[taken], arguments, prefix);
    for (Value& result : results) result = known ? result : opaque(result);
    return results;
  }

  // A lowered conditional is tried with the predicate either way. Meanwhile other open predicates are taken as true,
  // which keeps the work polynomial. A choice made in a trial is made again in the real graph, so that the report
  // states it. The real run then overwrites every state that the trials have left.
  void choose_side(Activation& now, const Value predicate, std::size_t frame, const std::vector<bool>* only,
                   std::size_t position) {
    lowering_.miss_values(predicate.facts().foreseen);
    const bool tried = lowering_.trial() != nullptr;
    const auto chosen = choices_.find(identity_of(predicate));
    if (choosing_ || site_.runs == 0 || (chosen != choices_.end() && (tried || !chosen->second.tried))) return;
    const Site outer = site_;
    enter_site(now, (*now.schedule)[frame].items[position]);
    Choice& choice = choices_[identity_of(predicate)] = {predicate, false, tried};
    choosing_ = true;
    const auto try_side = [&](std::size_t side, std::size_t end) {
      choice.side = side == 1;
      run(now, frame, only, position, end);
    };
    const Reach& reach = conditionals_.try_emplace(now.schedule, *now.body, *now.schedule)
                             .first->second.reach(origin_of(now, position, frame), frame);
    // What follows the Merges costs the same after either side, unless they give other shapes or sizes.
    std::vector<StepState> merged[2];
    for (std::size_t side = 0; side < 2 && reach.end < (*now.schedule)[frame].items.size(); ++side) {
      Lowering::Trial trial(lowering_);
      try_out(trial, [&] { try_side(side, reach.end); });
      for (const std::size_t merge : reach.merges) merged[side].push_back(now.states[merge]);
    }
    const std::size_t end = std::ranges::equal(merged[0], merged[1], leads_to_same_work) ? reach.end : SIZE_MAX;
    choice.side = 1 == dearest_branch(predicate, {"else", "then"}, [&](std::size_t side) { try_side(side, end); });
    choosing_ = false;
    site_ = outer;
  }

  // The step that first gives the predicate of the Switch at that position, before any that only pass it on.
  static std::size_t origin_of(const Activation& now, std::size_t position, std::size_t frame) {
    Port origin = now.body->steps[(*now.schedule)[frame].items[position]].inputs[1];
    const Value::Facts* const identity = identity_of(now.value(origin));
    while (!is_flow_op(now.body->steps[origin.step].def.op, "Merge")) {
      const std::vector<Port>& inputs = now.body->steps[origin.step].inputs;
      const auto same =
          std::ranges::find_if(inputs, [&](Port port) { return identity_of(now.value(port)) == identity; });
      if (same == inputs.end()) break;
      origin = *same;
    }
    return origin.step;
  }

  [[nodiscard]] bool side_taken(const Value& predicate) const {
    const auto chosen = choices_.find(identity_of(predicate));
    return truth(predicate).value_or(chosen == choices_.end() || chosen->second.side);
  }

  void run_frame(Activation& now, std::size_t item) {
    const std::size_t number = item - now.body->steps.size();
    const Frame& frame = (*now.schedule)[number];
    const FrameParts parts = split_frame(*now.body, *now.schedule, number);
    bool dead = false;
    for (const std::size_t enter : parts.enters) {
      now.give(enter, now.value(now.body->steps[enter].inputs.front()));
      dead = dead || now.is_dead(now.body->steps[enter]);
    }
    enter_site(now, *frame.condition);
    if (dead) site_.runs = 0;
    Values first;
    for (const Carried& carried : frame.carried) first.push_back(now.value(carried.first));
    const auto carry = [&](const Values& values) {
      for (std::size_t i = 0; i < values.size(); ++i) now.give(frame.carried[i].merge, values[i]);
    };
    const auto test = [&](const Values& values) {
      carry(values);
      run(now, number, &parts.test);
      return now.value({*frame.condition, 0});
    };
    std::map<std::vector<bool>, std::vector<bool>> slices;
    const auto advance = [&](const Values& /*tested*/, const Value& /*trip*/, const std::vector<bool>* wanted) {
      if (wanted != nullptr && !slices.contains(*wanted)) slices[*wanted] = parts.slice(*now.body, frame, *wanted);
      for (const std::size_t gate : parts.gates) now.open_gate(gate);
      run(now, number, wanted != nullptr ? &slices[*wanted] : &parts.advance);
      Values next;
      for (const Carried& carried : frame.carried) next.push_back(now.value(carried.next));
      return next;
    };
    carry(count_loop(lowering_, {test, advance}, first));
    for (const std::size_t gate : parts.gates) now.open_gate(gate);
    for (const std::size_t exit : parts.exits) {
      now.give(exit, now.value(now.body->steps[exit].inputs.front()));
      now.states[exit].dead = dead;
    }
  }

  // Setting up a call costs a little for each step of the function, even for those that it does not run.
  static constexpr std::size_t steps_cleared_per_node = 64;

  const ModelFile& file_;
  Lowering& lowering_;
  Site& site_;
  const Premises& premises_;
  OpenShapes& open_shapes_;
  bool has_bounds_ = false;
  bool has_frozen_weights_ = false;
  std::map<std::string_view, Function> functions_;
  std::map<const Value::Facts*, Choice> choices_;
  std::map<const Schedule*, Conditionals> conditionals_;
  bool choosing_ = false;
};

}  // namespace flopwise::detail::tf
