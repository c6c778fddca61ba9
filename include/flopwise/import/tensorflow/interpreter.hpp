// Runs a graph on shapes instead of data: follows calls, branches and loops, and lowers every other node.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/import/tensorflow/activation.hpp"
#include "flopwise/import/tensorflow/loop.hpp"
#include "flopwise/import/tensorflow/op_table.hpp"

namespace flopwise::detail::tf {

class Interpreter {
 public:
  Interpreter(const ModelFile& file, Emitter& out, const ImportLimits& limits)
      : file_(file), out_(out), limits_(limits) {}

  /// Runs the items of a frame from position `from` on; with a mask, only the marked steps.
  void run(Activation& now, std::size_t frame = 0, const std::vector<bool>* only = nullptr, std::size_t from = 0) {
    const Site outer = out_.site;
    const std::vector<std::size_t>& items = (*now.schedule)[frame].items;
    for (std::size_t position = from; position < items.size(); ++position) {
      const std::size_t item = items[position];
      if (item >= now.body->steps.size()) {
        if (only == nullptr || now.has_marked_step(item - now.body->steps.size(), *only)) run_frame(now, item);
      } else if ((only == nullptr || (*only)[item]) && !now.outcomes[item].given) {
        if (const Value* open = now.open_predicate(item); open != nullptr && !choices_.contains(open->origin))
          choose_side(now, *open, frame, only, position);
        run_step(now, item);
      }
      out_.site = outer;
    }
  }

 private:
  struct Function {
    Body body;
    std::map<std::vector<bool>, Schedule> schedules{};  // By wanted results; under the empty mask, all of it.
  };

  void enter_site(const Activation& now, std::size_t at) {
    const NodeDef& def = now.body->steps[at].def;
    out_.visit(def.op);
    out_.site.name = def.name.starts_with(now.prefix) ? std::string(def.name) : now.prefix + std::string(def.name);
    out_.site.op = def.op;
    if (now.setup != nullptr) out_.site.setup = (*now.setup)[at];
  }

  void run_step(Activation& now, std::size_t at) {
    const Step& step = now.body->steps[at];
    enter_site(now, at);
    Values in = now.inputs(step);
    Outcome result;
    if (is_flow_op(step.def.op, "Merge")) {
      result = merge(in, out_);
    } else {
      const bool dead = now.is_dead(step);
      if (dead) out_.site.runs = 0;
      result = is_flow_op(step.def.op, "Switch") && in.size() == 2 ? switch_on(in) : evaluate(step, std::move(in));
      if (dead) result.kill();
    }
    now.outcomes[at] = std::move(result);
  }

  Outcome evaluate(const Step& step, Values in) {
    const NodeDef& def = step.def;
    if (def.op == "PartitionedCall" || def.op == "StatefulPartitionedCall") {
      // A SavedModel is profiled after freezing, which inlines its calls.
      const std::string_view name = def.function("f");
      const bool inlined = !def.flag("_XlaMustCompile") && !function(name).body.never_inlined;
      out_.site.profiled = out_.site.profiled && file_.saved_model && inlined;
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
      out_.site.profiled = out_.site.profiled && file_.saved_model;
      return {call(def.op, in, out_.site.name + "/")};
    }
    return lower_node(out_, def, std::move(in));
  }

  // The names of call nodes say nothing; those in the function take their place.
  [[nodiscard]] std::string enclosing_scope() const { return out_.site.name.substr(0, out_.site.name.rfind('/') + 1); }

  Function& function(std::string_view name) {
    if (const auto read = functions_.find(name); read != functions_.end()) return read->second;
    const auto found = file_.functions.find(name);
    if (found == file_.functions.end())
      fail_import("node " + in_quotes(out_.site.name) + " calls " + in_quotes(name) +
                  ", which the file does not define");
    return functions_.emplace(name, Function{function_body(file_, found->second, limits_)}).first->second;
  }

  const Schedule& schedule_of(Function& callee, const std::vector<bool>& wanted) {
    if (const auto found = callee.schedules.find(wanted); found != callee.schedules.end()) return found->second;
    const Body& body = callee.body;
    std::vector<std::size_t> roots = wanted.empty() ? body.effects : std::vector<std::size_t>{};
    for (std::size_t i = 0; i < body.results.size(); ++i)
      if (wanted.empty() || (i < wanted.size() && wanted[i])) roots.push_back(body.results[i].step);
    return callee.schedules[wanted] = make_schedule(body, feeding(body, roots, !wanted.empty()), limits_);
  }

  Values call(std::string_view name, std::span<const Value> arguments, std::string prefix,
              const std::vector<bool>* wanted = nullptr) {
    Function& callee = function(name);
    if (arguments.size() != callee.body.arguments)
      fail_import("node " + in_quotes(out_.site.name) + " gives " + std::to_string(arguments.size()) +
                  " arguments to " + in_quotes(name) + ", which takes " + std::to_string(callee.body.arguments));
    if (++depth_ > limits_.nesting)
      fail_import("calls nest deeper than the limit of " + std::to_string(limits_.nesting) + " at " + in_quotes(name));
    Activation inner(callee.body, schedule_of(callee, wanted != nullptr ? *wanted : std::vector<bool>{}));
    out_.spend(callee.body.steps.size() / steps_cleared_per_node);
    inner.prefix = std::move(prefix);
    for (std::size_t i = 0; i < arguments.size(); ++i) inner.give(i, arguments[i]);
    run(inner);
    --depth_;
    Values results;
    for (const Port port : callee.body.results) results.push_back(inner.value(port));
    return results;
  }

  Values run_while(const NodeDef& def, const Values& in) {
    const std::string prefix = enclosing_scope();
    out_.site.profiled = false;
    const auto checked = [&](std::string_view part, const Values& values, const std::vector<bool>* wanted,
                             std::size_t size) {
      Values results = call(def.function(part), values, prefix, wanted);
      if (results.size() != size)
        fail_import("the " + std::string(part) + " of loop " + in_quotes(def.name) +
                    " has the wrong number of results");
      return results;
    };
    return count_loop(out_,
                      {[&](const Values& values) { return checked("cond", values, nullptr, 1)[0]; },
                       [&](const Values& values, const std::vector<bool>* wanted) {
                         return checked("body", values, wanted, values.size());
                       }},
                      in);
  }

  // The first input selects a branch: by its truth for an If, or by number, the last being the default.
  Values branch(const std::vector<std::string_view>& branches, const Values& in, bool by_truth) {
    if (in.empty() || branches.empty()) fail_import("node " + in_quotes(out_.site.name) + " has no branch to select");
    const auto arguments = std::span(in).subspan(1);
    const std::string prefix = enclosing_scope();
    out_.site.profiled = out_.site.profiled && file_.saved_model;
    std::size_t taken = 0;
    if (const auto is_true = truth(in[0]); is_true && by_truth) {
      taken = *is_true ? 1 : 0;
    } else if (is_true) {
      taken = std::min(static_cast<std::size_t>(in[0].known->integer_at(0)), branches.size() - 1);
    } else {
      taken = dearest(branches.size(), [&](std::size_t i) { call(branches[i], arguments, prefix); });
    }
    const Site site = out_.site;
    out_.site.runs = 0;  // Freezing turns the other branches into nodes that the profiler counts.
    for (std::size_t i = 0; site.profiled && i < branches.size(); ++i)
      if (i != taken) call(branches[i], arguments, prefix);
    out_.site = site;
    Values results = call(branches[taken], arguments, prefix);
    if (!truth(in[0]))
      for (Value& result : results) result = result.known ? Emitter::forget(result) : result;
    return results;
  }

  std::size_t dearest(std::size_t count, const std::function<void(std::size_t)>& run_branch) {
    std::size_t best = 0;
    Count most = -1;
    for (std::size_t i = 0; i < count; ++i) {
      const Emitter::Trial trial(out_);
      run_branch(i);
      if (trial.flops() > most) best = i;
      most = std::max(most, trial.flops());
    }
    out_.guessed_branch();
    return best;
  }

  // A lowered conditional has no bounds, so all that follows is tried with the predicate either way. Meanwhile other
  // open predicates are taken as true, which keeps the work polynomial.
  void choose_side(const Activation& now, const Value& predicate, std::size_t frame, const std::vector<bool>* only,
                   std::size_t position) {
    if (choosing_) return;
    const Site outer = out_.site;
    enter_site(now, (*now.schedule)[frame].items[position]);
    choosing_ = true;
    const std::size_t side = dearest(2, [&](std::size_t i) {
      Activation copy = now;
      choices_[predicate.origin] = i == 1;
      run(copy, frame, only, position);
    });
    choosing_ = false;
    choices_[predicate.origin] = side == 1;
    out_.site = outer;
  }

  Outcome switch_on(const Values& in) {
    const auto chosen = choices_.find(in[1].origin);
    const bool side = truth(in[1]).value_or(chosen == choices_.end() || chosen->second);
    Outcome result{{in[0], in[0]}};
    result.values[side ? 0 : 1].dead = true;
    return result;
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
    for (const std::size_t enter : parts.enters) now.outcomes[enter].values[0].dead = false;
    enter_site(now, *frame.condition);
    out_.visit("While");
    if (dead) out_.site.runs = 0;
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
    const auto advance = [&](const Values& /*tested*/, const std::vector<bool>* wanted) {
      if (wanted != nullptr && !slices.contains(*wanted)) slices[*wanted] = parts.slice(*now.body, frame, *wanted);
      for (const std::size_t gate : parts.gates) now.open_gate(gate);
      run(now, number, wanted != nullptr ? &slices[*wanted] : &parts.advance);
      Values next;
      for (const Carried& carried : frame.carried) next.push_back(now.value(carried.next));
      return next;
    };
    carry(count_loop(out_, {test, advance}, first));
    for (const std::size_t gate : parts.gates) now.open_gate(gate);
    for (const std::size_t exit : parts.exits) {
      now.give(exit, now.value(now.body->steps[exit].inputs.front()));
      if (dead) now.outcomes[exit].kill();
    }
  }

  // Setting up a call costs a little for each step of the function, even for those that it does not run.
  static constexpr std::size_t steps_cleared_per_node = 64;

  const ModelFile& file_;
  Emitter& out_;
  const ImportLimits& limits_;
  std::map<std::string_view, Function> functions_;
  std::map<std::shared_ptr<Origin>, bool> choices_;  // The side assumed for each predicate that depends on data.
  bool choosing_ = false;
  int depth_ = 0;
};

}  // namespace flopwise::detail::tf
