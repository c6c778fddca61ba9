// The HTML page of a model, which count and predict share.
#pragma once

#include <memory>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/report/page_entries.hpp"
#include "flopwise/report/report.hpp"
#include "invocation.hpp"
#include "page_title.hpp"
#include "prediction.hpp"

namespace flopwise::cli {

/// It owns what it needs, so a `Rendering` may keep it.
class ModelPage {
 public:
  /// `word` stood in the place of MODEL. The prediction may be null.
  ModelPage(const std::string& word, std::shared_ptr<const Graph> graph, std::shared_ptr<const Prediction> prediction)
      : graph_(std::move(graph)), prediction_(std::move(prediction)) {
    if (is_built_in(word) || Invocation::current().source(word) != nullptr) return;
    title_ = title_of_path(word);
    // Such as the architecture in a config, or the name that a Keras model was given.
    const std::string& own = graph_->name();
    if (own != title_.name && own != std::filesystem::path(word).stem() && !has_only_words_of("model saved", own))
      title_.file += (title_.file.empty() ? "" : ", ") + own;
  }

  /// The page opens with each budget that is missed.
  void add_excess(std::string excess) { excesses_.push_back(std::move(excess)); }

  void write(std::ostream& out, const ReportOptions& options) const {
    detail::PageExtras extras{.title = title_.name, .subtitle = title_.file, .excesses = excesses_};
    if (prediction_)
      extras.times.emplace(detail::PageTimes{*prediction_->timed, prediction_->latency, prediction_->options});
    detail::write_page(out, *graph_, options, detail::report_rules<>, extras);
  }

 private:
  std::shared_ptr<const Graph> graph_;
  std::shared_ptr<const Prediction> prediction_;
  PageTitle title_;
  std::vector<std::string> excesses_;
};

}  // namespace flopwise::cli
