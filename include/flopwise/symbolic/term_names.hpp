// Names for the terms that a formula repeats. A size that is used twice in each block of a network, as by a skip
// connection around a rounding, doubles the text with each block although the formula itself grows by a few terms.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "flopwise/symbolic/polynomial.hpp"

namespace flopwise::detail::algebra {

// No term has a name unless the text would otherwise be long, and several times as long as with names.
class TermNames {
 public:
  explicit TermNames(std::span<const Polynomial> formulas) {
    double written_out = 0;
    for (const Polynomial& p : formulas) written_out += visit(p);
    constexpr double longest_plain = 400, worthwhile = 4;
    if (written_out <= std::max(longest_plain, worthwhile * static_cast<double>(mentions_))) return;
    std::string stem = "t";
    while (std::ranges::any_of(symbols_, [&](const std::string& name) { return name.starts_with(stem); })) stem += 't';
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      if (entries_[i].uses < 2 || entries_[i].atom->kind == Atom::Kind::symbol) continue;
      named_.push_back(entries_[i].atom);
      entries_[i].name = stem + std::to_string(named_.size());
    }
  }

  // Each comes after those that it uses.
  [[nodiscard]] const std::vector<AtomPtr>& named() const { return named_; }

  // Empty for a term without one.
  [[nodiscard]] std::string name_of(const AtomPtr& atom) const {
    const auto found = by_address_.find(atom.get());
    return found == by_address_.end() ? std::string() : entries_[found->second].name;
  }

 private:
  struct Entry {
    AtomPtr atom;
    double size;  // the atoms in its text, with none named
    std::size_t uses = 0;
    std::string name{};
  };

  double visit(const Polynomial& p) {
    double size = 0;
    for (const Term& term : p.terms())
      for (const AtomPtr& atom : term.factors) {
        Entry& entry = entries_[place_of(atom)];
        ++entry.uses;
        ++mentions_;
        size += entry.size;
      }
    return size;
  }

  std::size_t place_of(const AtomPtr& atom) {
    if (const auto seen = by_address_.find(atom.get()); seen != by_address_.end()) return seen->second;
    if (const auto equal = by_value_.find(atom); equal != by_value_.end())
      return by_address_[atom.get()] = equal->second;
    const double size = 1 + visit(atom->left) + visit(atom->right);
    if (atom->kind == Atom::Kind::symbol) symbols_.insert(atom->name);
    entries_.push_back({atom, size});
    return by_address_[atom.get()] = by_value_[atom] = entries_.size() - 1;
  }

  std::vector<Entry> entries_;
  std::unordered_map<const Atom*, std::size_t> by_address_;
  std::map<AtomPtr, std::size_t, bool (*)(const AtomPtr&, const AtomPtr&)> by_value_{precedes};
  std::set<std::string> symbols_;
  std::vector<AtomPtr> named_;
  std::size_t mentions_ = 0;
};

}  // namespace flopwise::detail::algebra
