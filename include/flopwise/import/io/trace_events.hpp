// Reads the events of a trace in Chrome's format one at a time, since a parsed trace takes ten times its text.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "flopwise/import/io/failure.hpp"
#include "flopwise/import/io/json.hpp"

namespace flopwise::detail {

/// A member that is text, or else an empty text.
inline std::string_view text_member(const nlohmann::json& object, const char* name) {
  const nlohmann::json& member = json_member(object, name);
  return member.is_string() ? std::string_view(member.get_ref<const std::string&>()) : std::string_view();
}

/// A member that must be a time: a number that is not negative.
inline double time_member(const nlohmann::json& object, const char* name) {
  constexpr double longest = 1e20;
  const nlohmann::json& member = json_member(object, name);
  if (!member.is_number() || !(member.get<double>() >= 0 && member.get<double>() < longest))
    fail_import("the \"" + std::string(name) + "\" of " + in_quotes(text_member(object, "name")) + " is no time");
  return member.get<double>();
}

/// The sizes in a list of integers, which must all be sizes.
inline Dims sizes_in(const nlohmann::json& list) {
  Dims sizes;
  for (const nlohmann::json& size : list) {
    if (!size.is_number_unsigned() || size.get<std::int64_t>() < 0) fail_import("a shape is no list of sizes");
    sizes.push_back(size.get<std::int64_t>());
  }
  return sizes;
}

/// Calls `visit` with each event that has a duration. The text is a list of events, or has one as `traceEvents`.
inline void for_each_trace_event(std::string_view text, const std::function<void(const nlohmann::json&)>& visit) {
  using Step = nlohmann::json::parse_event_t;
  constexpr int deepest = 32;
  constexpr std::size_t most_values = std::size_t{1} << 20U;
  int event_depth = 1;
  bool among_events = true;
  std::size_t values = 0;
  const auto keep = [&](int depth, Step step, nlohmann::json& parsed) {
    if (depth > deepest) fail_import("the JSON is nested too deeply for a trace");
    if (depth == 0 && step == Step::object_start) event_depth = 2;
    if (depth == 1 && step == Step::key) return among_events = parsed == "traceEvents";
    if (!among_events || depth < event_depth) return true;
    if (depth > event_depth) {
      if (++values > most_values) fail_import("an event is too large for a trace");
      return true;
    }
    values = 0;
    if (step == Step::object_end && text_member(parsed, "ph") == "X") visit(parsed);
    return step == Step::object_start;
  };
  try {
    const nlohmann::json emptied = nlohmann::json::parse(text, keep);
  } catch (const nlohmann::json::parse_error& error) {
    fail_import(error.byte > text.size() ? "the file is truncated"
                                         : "the file is not valid JSON at byte " + std::to_string(error.byte));
  } catch (const nlohmann::json::out_of_range&) {
    fail_import("the file has a number out of range");
  }
}

}  // namespace flopwise::detail
