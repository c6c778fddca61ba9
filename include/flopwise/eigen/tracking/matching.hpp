// Pairing a description's scopes with the regions of the code, and judging each pair.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/eigen/code_check.hpp"
#include "flopwise/eigen/tracking/description.hpp"
#include "flopwise/text/units.hpp"

namespace flopwise::detail {

// Both sides of some part of a model.
struct BothSides {
  Observed described{};
  Observed executed{};
  Count macs{};  // by the description's cost rules

  BothSides& operator+=(const BothSides& other) {
    return *this = {described + other.described, executed + other.executed, macs + other.macs};
  }
  BothSides operator-(const BothSides& other) const {
    return {described - other.described, executed - other.executed, macs - other.macs};
  }
};

// A reduction may start from its neutral element or from its first term, so those first steps are taken off both sides.
// But `x > 0 ? x : 0` gives zeros too, and a mask gives infinities. If the code agrees with the first steps left in,
// its further ones are such data, as far as they can be.
inline void drop_first_steps(std::uint64_t& described, std::uint64_t described_first, std::uint64_t& executed,
                             std::uint64_t executed_first, std::uint64_t maybe_data) {
  const bool rest_is_data =
      executed == described && executed_first >= described_first && executed_first - described_first <= maybe_data;
  executed -= rest_is_data ? described_first : executed_first;
  described -= described_first;
}

// Only a description can say whether a product that is summed is a MAC, as in a dot product, or not, as in a variance.
// So its MACs stand unless the code differs in its sums of products too. Then those count, less any that the
// description has under another name.
inline Count executed_macs(const BothSides& sides) {
  const Observed& code = sides.executed;
  const bool alike = code.operations == sides.described.operations || code.macs == sides.described.macs;
  const Count macs = alike ? sides.macs : code.macs - std::max(sides.described.macs - sides.macs, Count(0));
  return std::clamp(macs, Count(0), Count(code.operations.multiplies));
}

inline void append_clause(std::string& text, const std::string& clause) {
  if (!clause.empty()) text += (text.empty() ? "" : "; ") + clause;
}

inline PartCheck judge_part(std::string_view path, BothSides sides) {
  Operations& described = sides.described.operations;
  Operations& executed = sides.executed.operations;
  const Observed& code = sides.executed;
  drop_first_steps(described.adds, sides.described.from_zero, executed.adds, code.from_zero, code.maybe_picked);
  drop_first_steps(described.compares, sides.described.from_infinity, executed.compares, code.from_infinity,
                   code.from_infinity);
  PartCheck part{std::string(path), arithmetic_of(described, sides.macs),
                 arithmetic_of(executed, executed_macs(sides))};
  for (const auto& [word, kind] : ArithmeticCounts::kinds())
    if (part.described.*kind != part.executed.*kind)
      append_clause(part.problem, std::string(word) + ": described " + with_commas(part.described.*kind) +
                                      ", executed " + with_commas(part.executed.*kind));
  if (code.unclear > 0)
    append_clause(part.problem, "products are added to " + counted_noun(code.unclear, "zero") +
                                    " from memset or from a variable of another type: start a sum from S(0), and "
                                    "convert a bias before the check");
  return part;
}

// A path that both sides have is a part. Any other scope or region counts towards the nearest part around it.
class PartMatcher {
 public:
  PartMatcher(const std::vector<DescribedPart>& scopes, const std::vector<ObservedPart>& regions) {
    std::set<std::string_view> in_code;
    for (const ObservedPart& region : regions) in_code.insert(region.path);
    for (const DescribedPart& scope : scopes)
      if (in_code.contains(scope.path) && numbers_.emplace(scope.path, groups_.size()).second)
        groups_.push_back({scope.path});
    for (const DescribedPart& scope : scopes) {
      Group& group = add(scope.path, {scope.work, {}, scope.macs});
      if (!scope.fault.empty()) group.fault = scope.fault;
      if (!scope.remark.empty()) group.remark = scope.remark;
    }
    for (const ObservedPart& region : regions) add(region.path, {{}, region.work});
  }

  [[nodiscard]] CodeCheck result() const {
    CodeCheck check;
    for (const Group& group : groups_) judge_group(group, check.parts);
    std::erase_if(check.parts, [](const PartCheck& part) {
      return part.agrees() && part.path.empty() && part.described == ArithmeticCounts{};
    });
    return check;
  }

 private:
  struct Group {
    std::string path{};
    BothSides all{};
    std::map<std::string, BothSides> unpaired{};  // the outermost scopes and regions in it that the other side lacks
    std::string fault{};
    std::string remark{};
  };

  Group& add(const std::string& path, const BothSides& work) {
    std::string outer = path;
    std::string outermost_unpaired;
    while (!numbers_.contains(outer)) {
      outermost_unpaired = outer;
      outer.erase(outer.find('/') == std::string::npos ? 0 : outer.rfind('/'));
    }
    Group& group = groups_[numbers_.at(outer)];
    group.all += work;
    if (!outermost_unpaired.empty()) group.unpaired[outermost_unpaired] += work;
    return group;
  }

  static bool is_in_code(const BothSides& sides) { return sides.executed.operations != Operations{}; }
  static bool is_described(const BothSides& sides) { return sides.described.operations != Operations{}; }

  static void judge_group(const Group& group, std::vector<PartCheck>& parts) {
    PartCheck whole = judge_part(group.path, group.all);
    if (!whole.agrees() && group.fault.empty() && blame_one(group, parts)) return;
    if (!whole.agrees()) {
      append_clause(whole.problem, list_unpaired(group, "regions without a scope", is_in_code));
      append_clause(whole.problem, list_unpaired(group, "scopes without a region", is_described));
      append_clause(whole.problem, group.remark);
    }
    append_clause(whole.problem, group.fault);
    parts.push_back(std::move(whole));
  }

  // If one unpaired scope or region is all of the difference, it becomes a part of its own.
  static bool blame_one(const Group& group, std::vector<PartCheck>& parts) {
    const auto explains = [&](const auto& entry) { return judge_part({}, group.all - entry.second).agrees(); };
    if (std::ranges::count_if(group.unpaired, explains) != 1) return false;
    const auto& [path, sides] = *std::ranges::find_if(group.unpaired, explains);
    PartCheck culprit = judge_part(path, sides);
    culprit.problem = (is_in_code(sides) ? "the description lacks it; " : "the code lacks it; ") + culprit.problem;
    parts.push_back(judge_part(group.path, group.all - sides));
    parts.push_back(std::move(culprit));
    return true;
  }

  static std::string list_unpaired(const Group& group, const std::string& title, bool (*chosen)(const BothSides&)) {
    constexpr int most = 4;
    std::string text;
    int found = 0;
    for (const auto& [path, sides] : group.unpaired)
      if (chosen(sides) && ++found <= most) text += (found == 1 ? title + ": " : ", ") + path;
    return found > most ? text + " and " + std::to_string(found - most) + " more" : text;
  }

  std::map<std::string, std::size_t> numbers_;
  std::vector<Group> groups_;
};

}  // namespace flopwise::detail
