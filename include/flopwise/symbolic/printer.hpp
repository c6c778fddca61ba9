// Polynomials as text and as LaTeX.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/symbolic/division.hpp"
#include "flopwise/symbolic/term_names.hpp"

namespace flopwise::detail::algebra {

// Factors that all terms share are written once, and terms with the same rounding factors are grouped: a
// convolutional network reads as one polynomial in its widths for each resolution.
class Printer {
 public:
  explicit Printer(bool latex, const TermNames* names = nullptr) : latex_(latex), names_(names) {}

  // Each name, with the term that it stands for.
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> definitions() const {
    std::vector<std::pair<std::string, std::string>> all;
    for (const AtomPtr& term : names_->named()) all.emplace_back(factor(term), atom(*term));
    return all;
  }

  [[nodiscard]] std::string operator()(const Polynomial& p) const {
    if (p.zero()) return "0";
    const std::vector<Term> terms(p.terms().begin(), p.terms().end());
    if (p.denominator() == 1) return factored(terms);
    return fraction(p.numerator(), p.denominator());
  }

 private:
  [[nodiscard]] std::string bracketed(const std::string& text) const {
    return latex_ ? "\\left(" + text + "\\right)" : "(" + text + ")";
  }

  [[nodiscard]] std::string times(const std::string& a, const std::string& b) const {
    return a.empty() || b.empty() ? a + b : a + (latex_ ? " \\, " : "*") + b;
  }

  static void add(std::string& sum, const std::string& term) {
    sum += sum.empty() ? term : term.front() == '-' ? " - " + term.substr(1) : " + " + term;
  }

  [[nodiscard]] std::string fraction(const Polynomial& top, const Polynomial& bottom) const {
    if (latex_) return "\\frac{" + (*this)(top) + "}{" + (*this)(bottom) + "}";
    const bool is_sum = top.terms().size() > 1 && common_factor(top.terms()).factors.empty();
    const bool is_single = bottom.constant() || bottom.lone_atom() != nullptr;
    return (is_sum ? bracketed((*this)(top)) : (*this)(top)) + "/" +
           (is_single ? (*this)(bottom) : bracketed((*this)(bottom)));
  }

  [[nodiscard]] std::string factored(std::vector<Term> terms) const {
    const Monomial common = common_factor(terms).factors;
    if (terms.size() == 1 || common.empty()) return grouped(terms);
    for (Term& term : terms) term.factors = without(term.factors, common);
    return times(product(common), bracketed(grouped(terms)));
  }

  [[nodiscard]] std::string grouped(const std::vector<Term>& terms) const {
    std::vector<std::pair<Monomial, std::vector<Term>>> groups;
    for (const Term& term : terms) {
      Monomial rounding = term.factors;
      std::erase_if(rounding, [](const AtomPtr& atom) { return atom->kind == Atom::Kind::symbol; });
      auto group = std::find_if(groups.begin(), groups.end(),
                                [&](const auto& known) { return !std::is_lt(compare(known.first, rounding)); });
      if (group == groups.end() || std::is_neq(compare(group->first, rounding)))
        group = groups.insert(group, {rounding, {}});
      group->second.push_back(term);
    }
    std::string sum;
    for (const auto& [rounding, members] : groups) {
      if (rounding.empty() || members.size() == 1) {
        for (const Term& term : members) add(sum, single(term));
        continue;
      }
      std::string inner;
      for (const Term& term : members) add(inner, single({term.coefficient, without(term.factors, rounding)}));
      add(sum, times(product(rounding), bracketed(inner)));
    }
    return sum;
  }

  [[nodiscard]] std::string single(const Term& term) const {
    if (term.factors.empty() || magnitude(term.coefficient) != 1)
      return times(to_string(term.coefficient), product(term.factors));
    return (term.coefficient < 0 ? "-" : "") + product(term.factors);
  }

  [[nodiscard]] std::string product(const Monomial& factors) const {
    std::string text;
    for (auto first = factors.begin(); first != factors.end();) {
      const auto last = std::upper_bound(first, factors.end(), *first, precedes);
      const std::string power = std::to_string(last - first);
      text = times(text, factor(*first) + (power == "1" ? "" : latex_ ? "^{" + power + "}" : "^" + power));
      first = last;
    }
    return text;
  }

  [[nodiscard]] std::string factor(const AtomPtr& a) const {
    const std::string name = names_ != nullptr ? names_->name_of(a) : "";
    return name.empty() ? atom(*a) : latex_ ? latex_name(name) : name;
  }

  [[nodiscard]] std::string atom(const Atom& a) const {
    const auto function = [&](const std::string& plain, const std::string& command) {
      return (latex_ ? command : plain) + bracketed((*this)(a.left) + ", " + (*this)(a.right));
    };
    switch (a.kind) {
      case Atom::Kind::symbol: return latex_ ? latex_name(a.name) : a.name;
      case Atom::Kind::quotient: return rounded(a);
      case Atom::Kind::minimum: return function("min", "\\min");
      case Atom::Kind::maximum: return function("max", "\\max");
      case Atom::Kind::common_divisor: return function("gcd", "\\gcd");
      default: return function("broadcast", "\\operatorname{broadcast}");
    }
  }

  // floor((n + d - 1) / d) is written ceil(n / d).
  [[nodiscard]] std::string rounded(const Atom& a) const {
    const bool up = rounds_up(a);
    const std::string word = up ? "ceil" : "floor";
    const std::string inside = fraction(up ? a.left - a.right + Count(1) : a.left, a.right);
    return latex_ ? "\\left\\l" + word + " " + inside + " \\right\\r" + word : word + bracketed(inside);
  }

  // Trailing digits become a subscript. Names hold only letters, digits and underscores.
  static std::string latex_name(const std::string& name) {
    const std::size_t digits = name.find_last_not_of("0123456789") + 1;
    std::string stem;
    for (const char letter : name.substr(0, digits)) stem += letter == '_' ? "\\_" : std::string(1, letter);
    if (stem.size() > 1) stem = "\\mathit{" + stem + "}";
    return digits == name.size() ? stem : stem + "_{" + name.substr(digits) + "}";
  }

  bool latex_;
  const TermNames* names_;
};

// What `write(printer)` gives for some formulas, and after it the names that they need.
template <class Write>
std::string with_names(std::span<const Polynomial> formulas, bool latex, Write write) {
  const TermNames names(formulas);
  const Printer print(latex, &names);
  std::string text = write(print);
  const char* lead = latex ? " \\quad \\text{where } " : " where ";
  for (const auto& [name, term] : print.definitions())
    text.append(std::exchange(lead, latex ? ", \\; " : ", ")).append(name).append(" = ").append(term);
  return text;
}

inline std::string text_of(const Polynomial& p, bool latex = false) {
  return with_names({&p, 1}, latex, [&](const Printer& print) { return print(p); });
}

}  // namespace flopwise::detail::algebra
