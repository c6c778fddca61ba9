// The keys of a layer's config and the arguments of its call. Each is read, is known to be harmless, or leaves the
// layer uncounted.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/import/keras/config.hpp"
#include "flopwise/text/word_list.hpp"

namespace flopwise::detail::keras {

// What a mapping knows of a class's keys, as lists of words.
struct Keys {
  // Those that the mapping reads. One that is set and yet is not read leaves the layer uncounted.
  std::string_view read{};
  // Those that change no count. "key=0" is harmless only while it is off, "key=1" while it is 1, and "key=" while it is
  // None. Every one of them may be None.
  std::string_view harmless{};
  // Those that every version of the built-in class writes, which tell it from a custom class of the same name.
  std::string_view always{};
  // The names of the call's arguments, by position.
  std::string_view order = "inputs training mask";
  // Further harmless keys, for a class that extends the one which the mapping is for.
  std::string_view extended{};
};

// Masks are applied after the work that is counted, and the layers whose work depends on `training` read it.
inline bool is_harmless_everywhere(std::string_view key) {
  return key.ends_with("_initializer") || key.ends_with("_regularizer") || key.ends_with("_constraint") ||
         has_word("name trainable dtype training mask seed rng_type batch_input_shape input_shape autocast dynamic",
                  key);
}

inline bool is_harmless(std::string_view harmless, std::string_view key, const Json& value) {
  while (!harmless.empty()) {
    const std::string_view word = take_word(harmless);
    if (word.substr(0, word.find('=')) != key) continue;
    return word == key || value.is_null() ||
           (word.ends_with("=0") && (value.is_boolean() ? !value.get<bool>() : value == 0)) ||
           (word.ends_with("=1") && value == 1);
  }
  return false;
}

// Why a layer with this key cannot be counted.
inline std::string unknown_key(std::string_view key, const Json& value) {
  const bool short_value = value.is_number() || value.is_boolean() || value.is_string();
  return "its setting " + in_quotes(key) + (short_value ? " = " + in_quotes(shown(value)) : "") + " has no mapping";
}

// The settings of one call. It refers to the JSON that it is given.
class Settings {
 public:
  // Throws `Uncountable` for a key that `keys` does not list, so that nothing is counted for such a layer.
  Settings(const Keys& keys, const Json& config, const Json& args, const Json& kwargs) : keys_(keys) {
    std::string_view names = keys.order;
    for (std::size_t i = 0; i < args.size(); ++i) {
      if (!names.empty())
        add(take_word(names), args.at(i));
      else if (!args.at(i).is_null())
        throw Uncountable("its argument at position " + std::to_string(i) + " has no mapping");
    }
    for (const Json* object : {&kwargs, &config})
      if (object->is_object())
        for (const auto& [key, value] : object->get_ref<const Json::object_t&>()) add(key, value);
  }

  // An argument, or else an entry of the config; null if there is neither.
  [[nodiscard]] const Json& option(std::string_view key) const {
    const Json* found = &no_json();
    for (const Entry& entry : entries_) {
      if (entry.key != key) continue;
      entry.settled = true;
      if (found->is_null()) found = entry.value;
    }
    return untupled(*found);
  }
  // The first of several spellings that is there.
  [[nodiscard]] const Json& any_of(std::initializer_list<const char*> keys) const {
    for (const char* key : keys)
      if (const Json& value = option(key); !value.is_null()) return value;
    return no_json();
  }
  // The argument that the class takes at a position, however it was passed.
  [[nodiscard]] const Json& argument(std::size_t position) const {
    std::string_view names = keys_.order;
    for (; position > 0; --position) take_word(names);
    return option(take_word(names));
  }

  [[nodiscard]] bool flag(const char* key, bool otherwise) const { return flag_of(option(key), otherwise); }
  [[nodiscard]] double number(std::initializer_list<const char*> keys, double otherwise) const {
    const Json& value = any_of(keys);
    if (value.is_binary()) throw Uncountable("its setting " + in_quotes(*keys.begin()) + " is computed by the model");
    // A NumPy scalar is saved as an object.
    return value.is_null() ? otherwise : (value.is_object() ? value.at("config").at("value") : value).get<double>();
  }
  [[nodiscard]] Dim size(const char* key) const {
    const Json& value = option(key);
    if (value.is_null()) fail_import("the config lacks " + in_quotes(key));
    if (value.is_binary()) throw Uncountable("its setting " + in_quotes(key) + " is computed by the model");
    return size_of(value);
  }
  [[nodiscard]] Dim size(const char* key, Dim otherwise) const { return option(key).is_null() ? otherwise : size(key); }

  // After the mapping has run: the reason to give if it passed over a key that is set.
  [[nodiscard]] std::optional<std::string> passed_over() const {
    for (const Entry& entry : entries_)
      if (!entry.settled && !entry.value->is_null()) return unknown_key(entry.key, *entry.value);
    return std::nullopt;
  }

 private:
  struct Entry {
    std::string_view key;
    const Json* value;
    mutable bool settled;
  };

  void add(std::string_view key, const Json& value) {
    const bool harmless = is_harmless_everywhere(key) || is_harmless(keys_.harmless, key, value) ||
                          is_harmless(keys_.extended, key, value);
    if (!harmless && !has_word(keys_.read, key) && !has_word(keys_.order, key))
      throw Uncountable(unknown_key(key, value));
    entries_.push_back({key, &value, harmless});
  }

  Keys keys_;
  std::vector<Entry> entries_;
};

}  // namespace flopwise::detail::keras
