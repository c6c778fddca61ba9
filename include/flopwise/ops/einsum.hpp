// Einstein summation, as a sequence of pairwise contractions.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "flopwise/core/op.hpp"

namespace flopwise {

/// How an `Einsum` is computed on given inputs. Labels are numbered: A to Z, a to z, then the axes of an ellipsis.
template <class D>
struct EinsumPlan {
  /// A set of labels, one bit each.
  using Labels = std::uint64_t;
  static constexpr std::size_t letters = 52;
  static constexpr std::size_t label_count = letters + max_rank;

  /// An operand, or the result.
  struct Term {
    std::array<std::size_t, max_rank> axes{};  ///< The label of each axis.
    std::size_t rank = 0;
    Labels labels = 0;  ///< Without those along which it is only broadcast.
    Labels kept = 0;    ///< After those that nothing else has are summed away.
  };

  /// The product of all that came before with the next operand.
  struct Step {
    Labels left = 0;
    Labels right = 0;
    Labels result = 0;

    /// The labels that it sums over. Without any it is an outer or elementwise product, and has no MACs.
    [[nodiscard]] constexpr Labels contracted() const { return (left | right) & ~result; }
  };

  std::array<D, label_count> sizes{};
  SmallVector<Term> operands{};
  Term output{};
  SmallVector<Step> steps{};  ///< Step i takes in operand i + 1.

  static constexpr Labels bit(std::size_t label) { return Labels{1} << label; }

  /// The product of the labels' sizes.
  template <class N>
  [[nodiscard]] constexpr N elements(Labels labels) const {
    N product(1);
    for (std::size_t label = 0; label < label_count; ++label)
      if ((labels & bit(label)) != 0) product = product * N(sizes[label]);
    return product;
  }

  /// The MACs of a step.
  template <class N>
  [[nodiscard]] constexpr N macs(const Step& step) const {
    return step.contracted() != 0 ? elements<N>(step.left | step.right) : N(0);
  }
};

namespace detail {

// Reads an equation against the shapes of its operands.
template <class D>
class EinsumPlanner {
  using Plan = EinsumPlan<D>;
  using Term = typename Plan::Term;
  using Labels = typename Plan::Labels;

 public:
  constexpr EinsumPlanner(std::string_view equation, Checker<D>& check) : text_(equation), check_(&check) {}

  constexpr Plan plan(Specs<D> in) {
    Dim terms = 1;
    for (const char c : text_) terms += c == ',' ? 1 : 0;
    const auto given = static_cast<Dim>(in.size());
    if (!check_->that(terms == given, "the equation has {0} operands but there are {1} inputs", terms, given))
      return {};
    for (const TensorSpec<D>& x : in) {
      read_operand(x.shape);
      if (!check_->ok()) return {};
      if (plan_.operands.size() < in.size()) take(",");
    }
    read_output();
    if (!check_->ok()) return {};
    schedule(in);
    return plan_;
  }

 private:
  struct Written {
    std::array<std::size_t, max_rank> letters{};
    std::size_t count = 0;  // More than fit are counted, and then refused.
    bool ellipsis = false;
    std::size_t before_ellipsis = 0;

    constexpr void add(std::size_t label) {
      if (count < max_rank) letters[count] = label;
      ++count;
    }
  };

  static constexpr bool is_one(const D& size) {
    if constexpr (std::is_same_v<D, Dim>)
      return size == 1;
    else
      return identical(size, D(1));
  }

  constexpr bool take(std::string_view token) {
    if (!text_.substr(at_).starts_with(token)) return false;
    at_ += token.size();
    return true;
  }

  constexpr void refuse_character() {
    check_->that(false, "character {0} of the equation is no letter, and no ',', '...' or '->' in its place",
                 static_cast<Dim>(at_) + 1);
  }

  // Up to the next comma or arrow.
  constexpr Written read_term() {
    Written term;
    while (check_->ok() && at_ < text_.size() && text_[at_] != ',' && !text_.substr(at_).starts_with("->")) {
      const char c = text_[at_];
      if (take("...")) {
        check_->that(!term.ellipsis, "a term of the equation has two ellipses");
        term.ellipsis = true;
        term.before_ellipsis = term.count;
      } else if ((c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z')) {
        term.add(static_cast<std::size_t>(c >= 'a' ? c - 'a' + 26 : c - 'A'));
        ++at_;
      } else if (!take(" ")) {
        refuse_character();
      }
    }
    return term;
  }

  // An ellipsis of `spread` axes takes the last labels, so that ellipses align at their ends.
  static constexpr Term expanded(const Written& written, std::size_t spread) {
    Term term{.rank = written.count + spread};
    for (std::size_t axis = 0; axis < term.rank; ++axis) {
      if (axis < written.before_ellipsis)
        term.axes[axis] = written.letters[axis];
      else if (axis < written.before_ellipsis + spread)
        term.axes[axis] = Plan::label_count - spread + (axis - written.before_ellipsis);
      else
        term.axes[axis] = written.letters[axis - spread];
    }
    return term;
  }

  constexpr void read_operand(const Shape<D>& x) {
    const Written written = read_term();
    const auto named = static_cast<Dim>(written.count);
    check_->that(written.ellipsis ? named <= x.rank() : named == x.rank(), "operand {0} has {1} labels but {2} axes",
                 static_cast<Dim>(plan_.operands.size()) + 1, named, x.rank());
    if (!check_->ok()) return;
    const auto spread = static_cast<std::size_t>(x.rank() - named);
    widest_ellipsis_ = spread > widest_ellipsis_ ? spread : widest_ellipsis_;
    const Term term = expanded(written, spread);
    for (std::size_t axis = 0; axis < term.rank; ++axis) {
      const std::size_t label = term.axes[axis];
      for (std::size_t earlier = 0; earlier < axis; ++earlier)
        if (term.axes[earlier] == label)
          check_->equal(x[earlier], x[axis], "a label that an operand repeats has sizes {0} and {1}");
      const bool again = (seen_ & Plan::bit(label)) != 0;
      plan_.sizes[label] = again ? check_->broadcast(plan_.sizes[label], x[axis]) : x[axis];
      (again ? repeated_ : seen_) |= Plan::bit(label);
    }
    plan_.operands.push_back(term);
  }

  // Without an arrow, the output is the ellipsis and then the letters that appear once, in order.
  constexpr void read_output() {
    Written written{.ellipsis = true};
    if (take("->")) {
      written = read_term();
    } else {
      for (std::size_t label = 0; label < Plan::letters; ++label)
        if ((seen_ & ~repeated_ & Plan::bit(label)) != 0) written.add(label);
    }
    if (at_ < text_.size()) refuse_character();
    const std::size_t spread = written.ellipsis ? widest_ellipsis_ : 0;
    if (!check_->that(written.count + spread <= max_rank, rank_rule)) return;
    Term& output = plan_.output;
    output = expanded(written, spread);
    for (std::size_t axis = 0; axis < output.rank; ++axis) {
      const Labels label = Plan::bit(output.axes[axis]);
      check_->that((seen_ & label) != 0, "the label of output axis {0} is in no operand", static_cast<Dim>(axis));
      check_->that((output.labels & label) == 0, "the label of output axis {0} is repeated", static_cast<Dim>(axis));
      output.kept = output.labels |= label;
    }
  }

  // The plan depends on which axes are broadcast, so a formula holds only at sizes where that is as it is written.
  void require_same_plan(const D& size, std::size_t label) {
    const D& full = plan_.sizes[label];
    if (!is_one(size))
      check_->equal(size, full, "in a formula only a written 1 broadcasts, not a symbol: sizes {0} and {1} differ");
    else if (!full.constant() && (plan_.output.labels & Plan::bit(label)) == 0)
      check_->at_least(full, D(2), "in a formula a summed size that a 1 broadcasts to must be 2 or more, not {0}");
  }

  constexpr void schedule(Specs<D> in) {
    Labels once = 0;
    Labels shared = plan_.output.labels;
    for (std::size_t i = 0; i < in.size(); ++i) {
      Term& term = plan_.operands[i];
      for (std::size_t axis = 0; axis < term.rank; ++axis) {
        if constexpr (!std::is_same_v<D, Dim>) require_same_plan(in[i].shape[axis], term.axes[axis]);
        if (!is_one(in[i].shape[axis]) || is_one(plan_.sizes[term.axes[axis]]))
          term.labels |= Plan::bit(term.axes[axis]);
      }
      shared |= once & term.labels;
      once |= term.labels;
    }
    for (Term& term : plan_.operands) term.kept = term.labels & shared;
    Labels left = plan_.operands[0].kept;
    for (std::size_t i = 1; i < in.size(); ++i) {
      Labels needed = plan_.output.labels;
      for (std::size_t later = i + 1; later < in.size(); ++later) needed |= plan_.operands[later].kept;
      const Labels right = plan_.operands[i].kept;
      plan_.steps.push_back({left, right, (left | right) & needed});
      left = (left | right) & needed;
    }
  }

  std::string_view text_;
  Checker<D>* check_;
  std::size_t at_ = 0;
  Plan plan_{};
  Labels seen_ = 0;
  Labels repeated_ = 0;
  std::size_t widest_ellipsis_ = 0;
};

}  // namespace detail

/// A product of any number of tensors in NumPy's notation: `Einsum("bqd,bkd->bqk")`.
///
/// Each operand first takes the diagonals of its repeated labels, and sums over the labels that nothing else has. The
/// operands then multiply in pairs from left to right, and a label is summed as soon as nothing later needs it. The
/// order is fixed, so that one formula holds at all sizes, and no cheaper one is sought: `ij,jk,k->i` multiplies two
/// matrices, but `k,jk,ij->i` does not. A pair that sums over nothing counts as `multiplies`, not as MACs.
///
/// An axis of size 1 broadcasts, but in a formula only one that is written as 1. As in PyTorch, an ellipsis that the
/// output lacks is summed.
class Einsum {
 public:
  static constexpr const char* name = "Einsum";
  static constexpr Arity arity{1, any_number};

  /// Keeps a copy of the equation. A malformed one is refused when the op is applied.
  constexpr explicit Einsum(std::string_view text) : length_(text.size()) {
    if (length_ > short_.size())
      long_.assign(text.begin(), text.end());
    else
      for (std::size_t i = 0; i < length_; ++i) short_[i] = text[i];
  }

  [[nodiscard]] constexpr std::string_view equation() const {
    return {length_ > short_.size() ? long_.data() : short_.data(), length_};
  }

  /// The plan on inputs that the op accepts.
  template <class D>
  [[nodiscard]] constexpr EinsumPlan<D> plan(Specs<D> in) const {
    Checker<D> unheard;
    return detail::EinsumPlanner<D>(equation(), unheard).plan(in);
  }

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    const EinsumPlan<D> p = detail::EinsumPlanner<D>(equation(), check).plan(in);
    return in[0].with(Shape<D>::generate(static_cast<int>(p.output.rank), [&](int axis) {
      return p.sizes[p.output.axes[static_cast<std::size_t>(axis)]];
    }));
  }

  // A sum over n elements is n adds. A step does one MAC, or one multiply, for each combination of its labels.
  template <class N, class D>
  constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> /*out*/) const {
    const EinsumPlan<D> p = plan(in);
    for (const auto& operand : p.operands)
      if (operand.kept != operand.labels) work.adds += p.template elements<N>(operand.labels);
    for (const auto& step : p.steps)
      (step.contracted() != 0 ? work.macs : work.multiplies) += p.template elements<N>(step.left | step.right);
  }

 private:
  // A short equation needs no allocation, so that the op can be a constexpr variable.
  std::array<char, 64> short_{};
  std::vector<char> long_{};
  std::size_t length_;
};

}  // namespace flopwise
