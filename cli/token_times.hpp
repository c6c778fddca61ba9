// A language model's time to its first token, and for each further one.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "flopwise/latency/predict.hpp"
#include "flopwise/report/latency_entries.hpp"
#include "flopwise/text/units.hpp"
#include "flopwise/training/structure.hpp"
#include "model_flags.hpp"

namespace flopwise::cli {

/// A pass over a prompt gives the first figure, and a step on a cache gives the second. A built-in model or a config
/// is loaded again for the pass that was not asked for.
class TokenTimes {
 public:
  TokenTimes(const ModelFlags& flags, const Graph& graph, const Latency& latency, const Device& device)
      : flags_(flags), device_(device) {
    if (!latency.complete || !read_sizes(graph)) return;
    positions_ = decodes() ? cached_ : cached_ + tokens_;
    (decodes() ? next_ : first_) = latency.seconds;
    as_given_ = !is_built_in(flags.model) && !is_published_model(flags.model);
    if (as_given_) return;
    if (decodes() || !flags.last_token)
      first_ = seconds_at(prompt(), decodes() ? 0 : cached_, "time to the first token");
    if (decodes()) return;
    // The new token needs a position too.
    if (positions_ == graph.facts().context) --positions_;
    next_ = seconds_at(1, positions_, "time for a further token");
  }

  void add_to(LatencyReportOptions& options) const {
    using detail::counted_noun;
    options.notes.insert(options.notes.end(), notes_.begin(), notes_.end());
    if (first_) {
      options.more_totals.emplace_back("time_to_first_token_seconds", *first_);
      options.summary = "Time to first token: " + detail::readable_seconds(*first_) + ", for " +
                        counted_noun(batch_, "prompt") + " of " + counted_noun(prompt(), "token") +
                        (as_given_ ? ", with all the logits that this pass has." : ".");
    }
    if (!next_) return;
    const double rate = static_cast<double>(batch_) / *next_;
    options.more_totals.emplace_back("seconds_per_token", *next_);
    options.more_totals.emplace_back("tokens_per_second", rate);
    options.summary += std::string(first_ ? " Then " : "Decoding: ") + detail::readable_seconds(*next_) +
                       " a token with " + counted_noun(positions_, "position") + " cached, " +
                       detail::three_digits(rate) + " tokens/s" + (batch_ > 1 ? " in all." : ".");
  }

 private:
  [[nodiscard]] bool decodes() const { return tokens_ == 1 && cached_ > 0; }
  [[nodiscard]] Dim prompt() const { return decodes() ? cached_ : tokens_; }

  // False unless the graph is a causal model on batch x tokens.
  bool read_sizes(const Graph& graph) {
    if (graph.inputs().empty() || !flags_.outputs.empty()) return false;
    const GraphTensor& input = graph.tensor(graph.inputs()[0].tensor);
    if (!input.known || input.spec.rank() != 2 || is_float(input.spec.type) || input.spec.elements() == 0) return false;
    batch_ = input.spec.shape[0];
    tokens_ = input.spec.shape[1];
    const ImportOptions options = flags_.import_options();
    if (const auto given = options.dims.find("cached"); given != options.dims.end()) cached_ = given->second;
    for (const Node& node : graph.nodes()) {
      const auto* attention = node.as<Attention<>>();
      if (attention != nullptr && !options.dims.contains("cached"))
        cached_ = std::max(cached_, attention->sizes<Dim>(graph.specs(node.inputs)).keys - tokens_);
    }
    // One query sees every key, so a step that was captured or exported is not marked as causal.
    return decodes() || detail::training::is_causal_language_model(graph);
  }

  // With logits for the last token only, as a server has it. If the model cannot be run so, a note says why.
  [[nodiscard]] std::optional<double> seconds_at(Dim tokens, Dim cached, const std::string& figure) try {
    ModelFlags other = flags_;
    other.inputs = {std::to_string(batch_) + 'x' + std::to_string(tokens)};
    other.dims = {"cached=" + std::to_string(cached)};
    other.batch = other.shape_override = "";
    other.last_token = true;
    return predict(other.load(), device_).seconds;
  } catch (const std::runtime_error& error) {
    notes_.push_back("There is no " + figure + ": " + error.what() + '.');
    return std::nullopt;
  }

  const ModelFlags& flags_;
  const Device& device_;
  Dim batch_ = 1, tokens_ = 1, cached_ = 0;
  Dim positions_ = 0;  // in the cache, for `next_`
  bool as_given_ = false;
  std::optional<double> first_, next_;
  std::vector<std::string> notes_;
};

}  // namespace flopwise::cli
