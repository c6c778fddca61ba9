#pragma once
// What the heading of a column of timings says its numbers are. A unit is read or refused, and never assumed.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/text/strings.hpp"
#include "flopwise/text/word_list.hpp"

namespace flopwise::detail::csv {

inline bool mentions(const std::vector<std::string>& words, std::string_view list) {
  return std::any_of(words.begin(), words.end(), [&](const std::string& word) { return has_word(list, word); });
}

inline constexpr std::string_view time_words = "time times timing latency duration runtime elapsed";
inline constexpr std::string_view shape_words = "input inputs shape shapes inputshape";
inline constexpr std::string_view model_words = "model network modelname";
inline constexpr std::string_view second_words = "s sec secs second seconds";
/// One of a batch, and one pass over a whole batch.
inline constexpr std::string_view sample_words =
    "image images img imgs im sample samples frame frames example examples item items sequence sequences seq seqs"
    " sentence sentences";
inline constexpr std::string_view pass_words =
    "inference inferences inf infer run runs batch batches it iter iters iteration iterations step steps call calls"
    " pass passes forward request requests req query queries";

/// The words of a heading in lower case: "latencyUs/img" has "latency", "us", "per" and "img". Letters outside ASCII
/// make words of their own, and a "?" stays where a micro sign was lost, so that neither passes for a known unit.
inline std::vector<std::string> words_of(std::string text) {
  for (const char* micro : {"\xC2\xB5", "\xCE\xBC"}) replace_all(text, micro, " u");
  replace_all(text, "\xEF\xBF\xBD", "?");
  replace_all(text, "/", " per ");
  replace_all(text, "%", " percent ");
  replace_all(text, "'s ", " ");
  for (const char* bracket : {"(", "["}) replace_all(text, bracket, " in ");  // so that "n (s)" is not "ns"
  const auto is_small = [](char c) { return c >= 'a' && c <= 'z'; };
  const auto is_foreign = [](char c) { return static_cast<unsigned char>(c) >= 0x80; };
  std::vector<std::string> parts;
  char before = ' ';
  for (const char c : text) {
    const char lower = in_lower_case(c);
    const bool in_word = is_small(lower) || (c >= '0' && c <= '9') || c == '?' || is_foreign(c);
    if (in_word && (before == ' ' || (lower != c && is_small(before)) || is_foreign(c) != is_foreign(before)))
      parts.emplace_back();
    if (in_word) parts.back() += lower;
    before = in_word ? c : ' ';
  }
  std::vector<std::string> words;
  for (const std::string& part : parts) {
    const bool second = has_word(second_words, part) && !words.empty();
    if (second && has_word("m milli u micro n nano p pico k kilo centi", words.back())) {
      words.back() += part;
    } else if (has_word("latencyms timems latencyus timeus latencyns timens", part)) {
      words.insert(words.end(), {part.substr(0, part.size() - 2), part.substr(part.size() - 2)});
    } else {
      words.push_back(part);
    }
  }
  return words;
}

/// The seconds in the unit that a word names, or 0. "min" is none, since it may be a minimum.
inline double seconds_in(const std::string& word) {
  if (has_word("ms msec msecs millis millisec millisecs millisecond milliseconds", word)) return 1e-3;
  if (has_word("us usec usecs micros microsec microsecs microsecond microseconds", word)) return 1e-6;
  if (has_word("ns nsec nsecs nanos nanosec nanosecs nanosecond nanoseconds", word)) return 1e-9;
  if (has_word("mins minute minutes", word)) return 60;
  if (has_word("hr hrs hour hours", word)) return 3600;
  return has_word(second_words, word) ? 1 : 0;
}

struct TimeHeading {
  /// Of several columns, the one whose kind comes last here is read.
  enum class Kind : std::uint8_t { none, unreadable, without_unit, rate, time };

  Kind kind = Kind::none;
  double unit = 0;          ///< in seconds; a rate is so many in this time
  bool per_sample = false;  ///< and not of a pass over the whole batch
  std::string problem{};    ///< why it is unreadable; or, without a unit, why a bare number is
};

/// "1000", "x100", "1e3", "k" or the start of "0.1", but not the name of a device, such as "3090".
inline bool is_scale(const std::string& word) {
  const std::string number = word.substr(word.starts_with('x') ? 1 : 0);
  return has_word("0 k 1k 1e kilo thousand thousands hundred hundreds million millions log log10", word) ||
         (number.starts_with("10") && number.find_first_not_of("0kx", 1) == std::string::npos) ||
         (number.starts_with("1e") && number.find_first_not_of("0123456789", 2) == std::string::npos);
}

/// Without a known unit, a word after "time" might be an unknown one, as in "time (cycles)". This finds the first.
inline std::string possible_unit(const std::vector<std::string>& words) {
  constexpr std::string_view harmless =
      "mean avg average median max best measured cpu gpu wall taken of in per p50 p90 p95 p99";
  bool after_time = false;
  for (const std::string& word : words) {
    const bool known = has_word(time_words, word) || has_word(sample_words, word) || has_word(pass_words, word);
    if (after_time && !known && !has_word(harmless, word)) return word;
    after_time = after_time || has_word(time_words, word);
  }
  return "";
}

/// Reads the word after a "per": a unit makes a rate, as in "img/s", and anything else says what was timed.
inline void read_divisor(const std::vector<std::string>& words, std::size_t per, TimeHeading& heading) {
  const std::string before = per > 0 ? words[per - 1] : "", after = per + 1 < words.size() ? words[per + 1] : "";
  const double unit = seconds_in(after);
  if (unit == 0) {
    heading.per_sample = heading.per_sample || has_word(sample_words, after);
    if (!has_word(sample_words, after) && !has_word(pass_words, after))
      heading.problem = "it is per '" + abridged(after) + "', and not per pass or per sample";
    return;
  }
  // Physicists write "time / ms" and "time per image / ms" for a time in that unit.
  if (has_word(time_words, before) || (per > 1 && words[per - 2] == "per")) return;
  heading.kind = TimeHeading::Kind::rate;
  heading.per_sample = has_word(sample_words, before);
  if (!heading.per_sample && !has_word(pass_words, before)) heading.problem = "it is no rate of samples or of passes";
  if (unit < 1 && !before.ends_with('s')) heading.problem = "it could be a time or a rate";
}

inline TimeHeading read_time_heading(std::vector<std::string> words) {
  using Kind = TimeHeading::Kind;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (!has_word("fps qps hz", words[i])) continue;
    words[i] = words[i] == "fps" ? "frames" : "passes";
    words.insert(words.begin() + static_cast<std::ptrdiff_t>(i) + 1, {"per", "s"});
  }
  const bool names_time = mentions(words, time_words);
  const bool names_rate = mentions(words, "throughput rate ips");
  // "Input(s)" is a plural.
  if (!names_time && words.size() > 2 && words.back() == "s" && words[words.size() - 2] == "in") {
    const std::string& noun = words[words.size() - 3];
    if (has_word(shape_words, noun) || has_word(model_words, noun)) return {};
  }
  if (mentions(words, "std stdev stddev sd deviation variance error")) return {};

  TimeHeading heading{.kind = Kind::time};
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (const double unit = seconds_in(word); unit > 0) {
      if (heading.unit > 0 && heading.unit != unit) heading.problem = "it names two units";
      heading.unit = unit;
    }
    if (word == "per") read_divisor(words, i, heading);
    const std::string next = i + 1 < words.size() ? words[i + 1] : "";
    if (has_word("image sample frame", word) && has_word(time_words, next)) heading.per_sample = true;
    // "Time for 50 runs" is not that of one, but "mean of 50 runs" is.
    const bool counts = word != "1" && word.find_first_not_of("0123456789") == std::string::npos &&
                        next.ends_with('s') && (has_word(sample_words, next) || has_word(pass_words, next));
    const bool averaged = counts && has_word(pass_words, next) && i > 0 && has_word("of over", words[i - 1]) &&
                          mentions(words, "mean avg average median best min");
    if ((is_scale(word) || counts) && !averaged) heading.problem = "'" + abridged(word) + "' may scale its numbers";
  }
  if (heading.unit == 0 && !names_time && !names_rate) return {};
  if (names_rate && heading.kind != Kind::rate) heading.problem = "it does not say a rate of what, as img/s does";
  if (!heading.problem.empty()) {
    heading.kind = Kind::unreadable;
  } else if (heading.unit == 0) {
    heading.kind = Kind::without_unit;
    if (const std::string word = possible_unit(words); !word.empty())
      heading.problem = "'" + abridged(word) + "' is no unit that is known";
  }
  return heading;
}

}  // namespace flopwise::detail::csv
