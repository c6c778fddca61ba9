// A config's values, seen through the list of keys that its model type has.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <initializer_list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/core/dim.hpp"
#include "flopwise/import/io/json.hpp"
#include "flopwise/text/strings.hpp"
#include "flopwise/text/word_list.hpp"

namespace flopwise::detail::hub {

inline constexpr const char* live_model_cure = "count the live model in Python with flopwise.count(model, inputs)";

/// Refuses what may be a sound model, but is not one that we know how to build.
[[noreturn]] inline void refuse_to_guess(const std::string& cause) { fail_import(cause + "; " + live_model_cure); }

/// A value as it may stand in a one-line message.
inline std::string value_text(const nlohmann::json& value) {
  return abridged(value.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace), 60);
}

/// A list of keys is words with spaces between them. Of two words for one name, the later holds.
///
///     name            the key `name`, which is null if the config leaves it out
///     name=4096       the same with a default: JSON, or else a bare string
///     name|other=1    the config may use either spelling; with both, the later holds
///     name:other=1    the config spells it `other`, and it is read as `name`
///     name==false     no other value is supported
///     ~name           it changes no count
class Keys {
 public:
  static constexpr Dim largest_size = (Dim{1} << 31) - 1;

  /// `config` and the lists must outlive this.
  Keys(const nlohmann::json& config, std::initializer_list<std::string_view> lists) : config_(&config) {
    std::map<std::string_view, std::string_view> words;
    for (const std::string_view list : lists)
      for (const std::string_view word : words_of(list)) {
        const std::string_view bare = word.substr(word.starts_with('~') ? 1 : 0);
        if (word.starts_with('~')) known_.insert(bare);
        if (!word.starts_with('~')) words[bare.substr(0, bare.find_first_of(":|="))] = word;
      }
    for (const auto& [name, word] : words) entries_[name] = entry_of(word);
  }

  [[nodiscard]] const nlohmann::json& config() const { return *config_; }

  /// A note for each setting that the config gives twice, with different values.
  [[nodiscard]] const std::vector<std::string>& conflicts() const { return conflicts_; }

  /// Whether the lists have a key in this spelling.
  [[nodiscard]] bool knows(std::string_view spelling) const { return known_.contains(spelling); }

  /// Null also for a key that the model type does not have.
  [[nodiscard]] const nlohmann::json& value(std::string_view name) const {
    const auto found = entries_.find(name);
    if (found == entries_.end()) return no_json();
    return found->second.given != nullptr ? *found->second.given : found->second.usual;
  }
  [[nodiscard]] bool has(std::string_view name) const { return !value(name).is_null(); }
  [[nodiscard]] bool declares(std::string_view name) const { return entries_.contains(name); }
  [[nodiscard]] bool has_default(std::string_view name) const {
    return declares(name) && !entries_.at(name).usual.is_null();
  }

  /// The key as this config spells it, in quotes.
  [[nodiscard]] std::string spelling(std::string_view name) const {
    const auto found = entries_.find(name);
    return in_quotes(found == entries_.end() ? name : found->second.spelling);
  }

  /// The key and its value, for a message.
  [[nodiscard]] std::string statement(std::string_view name) const {
    const auto found = entries_.find(name);
    const bool assumed = found != entries_.end() && found->second.given == nullptr;
    return spelling(name) + " is " + value_text(value(name)) + (assumed ? " by default" : "");
  }

  [[noreturn]] void refuse(std::string_view name, const std::string& wanted) const {
    fail_import(statement(name) + ", but must be " + wanted);
  }
  [[noreturn]] void unsupported(std::string_view name) const {
    refuse_to_guess(statement(name) + ", which is not supported");
  }

  [[nodiscard]] Dim size(std::string_view name, Dim least = 1, Dim most = largest_size) const {
    if (!is_whole(value(name), least, most))
      refuse(name, "a whole number from " + std::to_string(least) + " to " + std::to_string(most));
    return static_cast<Dim>(value(name).get<double>());
  }
  [[nodiscard]] std::optional<Dim> optional_size(std::string_view name, Dim least = 1) const {
    return has(name) ? std::optional(size(name, least)) : std::nullopt;
  }

  [[nodiscard]] bool flag(std::string_view name) const {
    const nlohmann::json& given = value(name);
    if (given.is_boolean()) return given.get<bool>();
    if (!given.is_null() && !is_whole(given, 0, 1)) refuse(name, "true or false");
    return given == 1;
  }

  [[nodiscard]] double number(std::string_view name, double if_null) const {
    if (!has(name)) return if_null;
    if (!value(name).is_number() || value(name) < 0) refuse(name, "a number that is not negative");
    return value(name).get<double>();
  }

  [[nodiscard]] const std::string& text(std::string_view name) const {
    if (!value(name).is_string()) refuse(name, "a string");
    return value(name).get_ref<const std::string&>();
  }

  /// Empty if the value is null.
  [[nodiscard]] std::vector<Dim> integers(std::string_view name) const {
    const auto whole = [](const nlohmann::json& item) { return is_whole(item, -largest_size, largest_size); };
    const nlohmann::json& list = value(name);
    if (!list.is_null() && (!list.is_array() || !std::all_of(list.begin(), list.end(), whole)))
      refuse(name, "a list of whole numbers");
    std::vector<Dim> items;
    for (const nlohmann::json& item : list) items.push_back(static_cast<Dim>(item.get<double>()));
    return items;
  }

  void require_multiple(std::string_view name, std::string_view of) const {
    if (size(name) % size(of) != 0) fail_import(statement(name) + ", which does not divide evenly: " + statement(of));
  }

  /// The sizes that the config leaves out, each with the default that is taken, if `matters` holds for its name.
  template <class Matters>
  [[nodiscard]] std::string assumed_sizes(Matters matters) const {
    std::string list;
    for (const auto& [name, entry] : entries_)
      if (entry.given == nullptr && entry.usual.is_number_integer() && matters(name))
        list.append(list.empty() ? "" : ", ").append(entry.spelling).append(" ").append(entry.usual.dump());
    return list;
  }

 private:
  struct Entry {
    std::string_view spelling{};
    const nlohmann::json* given = nullptr;
    nlohmann::json usual{};
  };

  static bool is_whole(const nlohmann::json& value, Dim least, Dim most) {
    if (!value.is_number()) return false;
    const auto number = value.get<double>();
    return number >= static_cast<double>(least) && number <= static_cast<double>(most) && std::floor(number) == number;
  }

  Entry entry_of(std::string_view word) {
    const std::size_t equals = std::min(word.find('='), word.size());
    const bool fixed = word.substr(equals).starts_with("==");
    const std::string_view usual = word.substr(std::min(equals + (fixed ? 2 : 1), word.size()));
    std::string_view spellings = word.substr(0, equals);
    if (const std::size_t colon = spellings.find(':'); colon != std::string_view::npos)
      spellings.remove_prefix(colon + 1);

    Entry entry;
    if (!usual.empty()) entry.usual = nlohmann::json::parse(usual, nullptr, false);
    if (entry.usual.is_discarded()) entry.usual = usual;
    for (const std::string_view spelling : words_of(spellings, "|")) {
      known_.insert(spelling);
      if (entry.spelling.empty()) entry.spelling = spelling;
      const auto found = config_->find(spelling);
      if (found == config_->end() || (found->is_null() && entry.given != nullptr)) continue;
      if (entry.given != nullptr && !entry.given->is_null() && *entry.given != *found)
        conflicts_.push_back(in_quotes(entry.spelling) + " and " + in_quotes(spelling) +
                             " are one setting, but differ. As in transformers, it is the latter's " +
                             value_text(*found) + '.');
      entry.spelling = spelling;
      entry.given = &*found;
    }
    if (!fixed) return entry;
    if (entry.given != nullptr && !entry.given->is_null() && *entry.given != entry.usual)
      refuse_to_guess(in_quotes(entry.spelling) + " is " + value_text(*entry.given) + ", but only " +
                      value_text(entry.usual) + " is supported for this model type");
    return {entry.spelling, nullptr, nullptr};
  }

  const nlohmann::json* config_;
  std::map<std::string_view, Entry> entries_;
  std::set<std::string_view> known_;
  std::vector<std::string> conflicts_;
};

}  // namespace flopwise::detail::hub
