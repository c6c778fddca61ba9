// The counts of a row of a report, and how much of them is known.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "flopwise/core/cost.hpp"
#include "flopwise/core/statistics.hpp"
#include "flopwise/text/units.hpp"

namespace flopwise::detail {

// A sum that lacks some terms is known `at_least`, unless others were taken at their dearest: then only `in_part`.
enum class Known : std::uint8_t { exactly, at_least, in_part, not_at_all };

inline Known known_with_gaps(bool worst_case) { return worst_case ? Known::in_part : Known::at_least; }

// What incomplete totals are.
inline std::string totals_with_gaps(bool worst_case) {
  return worst_case ? "partial, and no lower bounds, as what depends on data was taken at its dearest" : "lower bounds";
}

// What stands before a sum that lacks some terms.
inline std::string gap_sign(Known known) {
  return known == Known::at_least ? ">= " : known == Known::in_part ? "~ " : "";
}

// A count to show. Unknown is never zero: it reads "?", and a lower bound says that it is one.
struct Figure {
  Count value{};
  Known known = Known::exactly;

  [[nodiscard]] std::string shown(std::string (*spell)(Count)) const {
    if (known == Known::not_at_all) return "?";
    return gap_sign(known) + spell(value);
  }
  [[nodiscard]] std::optional<Count> if_any() const {
    return known == Known::not_at_all ? std::nullopt : std::optional(value);
  }

  friend bool operator==(const Figure&, const Figure&) = default;
};

// In CSV, a count that is not known is an empty field.
inline std::string csv_digits(Figure figure) { return figure.if_any() ? to_string(figure.value) : ""; }

// Also a statistic such as "expert_params".
inline bool is_weight_field(std::string_view field) {
  return field.ends_with("params") || field == "buffers" || field == "weight_bytes";
}

// A sum over nodes.
struct Figures {
  Cost cost{};
  Count flops{};  // by the report's convention, like the next
  Count backward_flops{};
  Statistics statistics{};
  std::size_t nodes = 0;
  std::size_t without_cost = 0;  // how many of the nodes lack each of the first three
  std::size_t without_flops = 0;
  std::size_t without_backward = 0;
  bool worst_case = false;  // as `Graph::assumes_worst_case`

  Figures& operator+=(const Figures& other) {
    cost += other.cost;
    flops += other.flops;
    backward_flops += other.backward_flops;
    for (const auto& [name, value] : other.statistics) statistics.add(name, value);
    nodes += other.nodes;
    without_cost += other.without_cost;
    without_flops += other.without_flops;
    without_backward += other.without_backward;
    worst_case = worst_case || other.worst_case;
    return *this;
  }

  // The share of one of `samples`, rounded down. Weights serve all samples, and stay whole.
  [[nodiscard]] Figures for_one_of(Count samples) const {
    Figures one = *this;
    Cost::for_each_field([&](const char* field, Count& value) { value /= is_weight_field(field) ? 1 : samples; },
                         one.cost);
    one.flops /= samples;
    one.backward_flops /= samples;
    one.statistics = {};
    for (const auto& [name, value] : statistics)
      one.statistics.add(name, is_weight_field(name) ? value : value / samples);
    return one;
  }

  [[nodiscard]] bool complete() const { return without_cost + without_flops + without_backward == 0; }

  [[nodiscard]] Figure of_cost(Count value) const { return figure(value, without_cost); }
  [[nodiscard]] Figure forward() const { return figure(flops, without_flops); }
  [[nodiscard]] Figure backward() const { return figure(backward_flops, without_backward); }
  [[nodiscard]] Figure traffic() const { return of_cost(cost.bytes_read + cost.bytes_written); }

  // Executed FLOPs for each byte moved, whatever the convention.
  [[nodiscard]] std::optional<double> intensity() const {
    if (traffic().value == 0) return std::nullopt;
    return cost.flops().to_double() / traffic().value.to_double();
  }

  // Calls `visit(key, figure)` for the FLOPs and for every field of `Cost`.
  template <class Visit>
  void for_each_figure(bool with_backward, Visit&& visit) const {
    visit("flops", forward());
    if (with_backward) visit("backward_flops", backward());
    Cost::for_each_field([&](const char* field, Count value) { visit(field, of_cost(value)); }, cost);
  }

 private:
  [[nodiscard]] Figure figure(Count value, std::size_t lacking) const {
    return {value, lacking == 0                     ? Known::exactly
                   : lacking == nodes && value == 0 ? Known::not_at_all
                                                    : known_with_gaps(worst_case)};
  }
};

}  // namespace flopwise::detail
