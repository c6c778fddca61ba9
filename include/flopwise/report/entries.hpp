// What the public reports call. The *_inl.hpp headers define it.
#pragma once

#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "flopwise/conventions.hpp"
#include "flopwise/report/comparison.hpp"
#include "flopwise/report/options.hpp"
#include "flopwise/training/step.hpp"

namespace flopwise {

#ifdef FLOPWISE_COMPILED
extern template ConventionCount count_as<>(Convention, const Graph&);
extern template BackwardPass backward_pass<>(const Graph&, const BackwardOptions&);
#endif

namespace detail {

// The only steps of a report that depend on a user's own ops.
struct ReportRules {
  ConventionCount (*count_as)(Convention, const Graph&);
  BackwardPass (*backward_pass)(const Graph&, const BackwardOptions&);
  RuleRunner run_rule;
};

template <class... Custom>
inline constexpr ReportRules report_rules{&count_as<Custom...>, &backward_pass<Custom...>, &run_rule_of<Custom...>};

// What a `Report` holds. Its members mean the same.
struct ReportBody {
  virtual ~ReportBody() = default;
  [[nodiscard]] virtual bool complete() const = 0;
  [[nodiscard]] virtual Statistics totals() const = 0;
  [[nodiscard]] virtual std::vector<std::string> notes() const = 0;
  virtual void write(std::ostream& out) const = 0;
};

// A pointer that owns nothing.
inline std::shared_ptr<const Graph> borrowed(const Graph& graph) { return {std::shared_ptr<const Graph>(), &graph}; }

template <class = void>
std::shared_ptr<const ReportBody> report_on(std::shared_ptr<const Graph> graph, const ReportOptions& options,
                                            ReportRules rules);
template <class = void>
Comparison diff_of(const Graph& before, const Graph& after, const ReportOptions& options, ReportRules rules);
template <class = void>
Comparison conventions_of(const Graph& graph, const ReportOptions& options, ReportRules rules);

}  // namespace detail
}  // namespace flopwise
