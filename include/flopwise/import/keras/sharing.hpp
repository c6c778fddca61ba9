// Which entries of a config are one object. Keras gives such entries the same `shared_object_id`, but often leaves the
// first of them without it. That one is known by its class and name.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "flopwise/import/keras/config.hpp"

namespace flopwise::detail::keras {

class Sharing {
 public:
  explicit Sharing(const Json& model) {
    visit(model);
    for (const auto& [label, twins] : by_label_) {
      if (twins.ids.empty()) continue;
      if (twins.ids.size() == 1 && twins.unmarked.size() == 1) ids_[twins.unmarked[0]] = *twins.ids.begin();
      if (twins.is_stacked || (!twins.unmarked.empty() && twins.ids.size() + twins.unmarked.size() > 2))
        doubtful_.push_back(label.second);
    }
  }

  // The same text for entries that hold the same weights, and none for others. An RNN's weights are its cell's.
  [[nodiscard]] std::string id_of(const Json& layer) const {
    for (const Json* entry : {&member(member(layer, "config"), "cell"), &layer})
      if (const auto found = ids_.find(entry); found != ids_.end()) return found->second;
    return {};
  }

  // The names of the shared layers whose weights may be counted more than once.
  [[nodiscard]] const std::vector<std::string>& doubtful() const { return doubtful_; }

 private:
  struct Twins {
    std::set<std::string> ids;
    std::vector<const Json*> unmarked;
    bool is_stacked = false;  // among the cells of one RNN, whose weights are kept together
  };

  void visit(const Json& entry, bool is_stacked = false) {
    const Json &config = member(entry, "config"), &id = member(entry, "shared_object_id");
    Twins& twins = by_label_[{class_of(entry), text_of(member(config, "name"))}];
    twins.is_stacked = twins.is_stacked || is_stacked;
    if (id.is_null())
      twins.unmarked.push_back(&entry);
    else
      twins.ids.insert(ids_[&entry] = id.dump());
    for (const Json& inner : member(config, "layers"))
      if (class_of(inner) != "InputLayer") visit(inner);
    for (const Json& inner : member(config, "cells")) visit(inner, true);
    // Bidirectional builds its own copies of the layer that it is given.
    for (const char* key : {"layer", "cell"})
      if (member(config, key).is_object() && !config.contains("merge_mode")) visit(config[key]);
  }

  std::map<std::pair<std::string, std::string>, Twins> by_label_;
  std::map<const Json*, std::string> ids_;
  std::vector<std::string> doubtful_;
};

}  // namespace flopwise::detail::keras
