#include "arguments.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>
#include <optional>

#include "command.hpp"
#include "flopwise/text/strings.hpp"

namespace flopwise::cli {
namespace {

using detail::in_lower_case;

std::string_view without_margins(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

std::vector<std::string> split_at(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find_first_of(separators, start), text.size());
    parts.emplace_back(without_margins(text.substr(start, end - start)));
    start = end + 1;
  }
  return parts;
}

// Levenshtein's.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), std::size_t{0});
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter == b[j - 1] ? 0 : 1)});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

// What "k" or "mi" multiplies by.
std::optional<Count> prefix_factor(std::string_view prefix) {
  if (prefix.empty()) return 1;
  const std::size_t power = std::string_view("kmgtpezy").find(prefix[0]);
  if (power == std::string_view::npos || (prefix.size() > 1 && prefix.substr(1) != "i")) return std::nullopt;
  Count factor = 1;
  for (std::size_t i = 0; i <= power; ++i) factor *= prefix.size() > 1 ? 1024 : 1000;
  return factor;
}

// Takes digits off the front, appends them to `value`, and tells how many there were. "_" may stand between them,
// and "," before three: "1,5" is no number here, whatever it means elsewhere.
int take_digits(std::string_view& text, Count& value) {
  constexpr std::string_view digits = "0123456789";
  int taken = 0;
  for (; !text.empty(); text.remove_prefix(1)) {
    const bool thousands = text[0] == ',' && std::min(text.find_first_not_of(digits, 1), text.size()) == 4;
    if (taken > 0 && (text[0] == '_' || thousands)) continue;
    if (digits.find(text[0]) == std::string_view::npos) break;
    value = value * 10 + (text[0] - '0');
    ++taken;
  }
  return taken;
}

std::optional<Count> amount_of(std::string_view text, std::string_view unit) {
  const auto take = [&](std::string_view start) {
    if (!text.starts_with(start)) return false;
    text.remove_prefix(start.size());
    return true;
  };
  Count value = 0;
  const int whole_digits = take_digits(text, value);
  const int decimals = take(".") ? take_digits(text, value) : 0;
  if (whole_digits + decimals == 0) return std::nullopt;
  Count exponent = 0;
  if (text.find_first_of("0123456789") != std::string_view::npos && (take("e+") || take("e")))
    take_digits(text, exponent);
  if (!unit.empty() && text.ends_with(std::string(unit) + 's')) text.remove_suffix(1);
  if (text.ends_with(unit)) text.remove_suffix(unit.size());
  const auto factor = prefix_factor(without_margins(text));
  if (!factor) return std::nullopt;
  value *= *factor;
  for (exponent -= decimals; exponent > 0 && value != 0; exponent -= 1) value *= 10;
  for (; exponent < 0; exponent += 1) value /= 10;
  return value;
}

Count amount_or_mistake(std::string_view text, std::string_view unit, const std::string& subject) {
  try {
    if (const auto amount = amount_of(in_lower_case(without_margins(text)), in_lower_case(unit))) return *amount;
  } catch (const Error&) {
    throw UsageError(subject + " is too large");
  }
  throw UsageError(subject + " is not an amount such as 5000, 600M, 4.1G, 1e9 or 256Ki");
}

// A small b is a bit by the standards, and that is how links are rated: "100Gb/s", "100gbps". Memory is often typed
// with no capitals, as "256kb", and means bytes. What lies between, "8Gb" or "100gb/s", could be meant either way.
Count bytes_of(std::string_view given, bool per_second, const std::string& what) {
  const std::string subject = what + ": \"" + std::string(given) + '"';
  std::string_view text = without_margins(given);
  const auto drop = [&](std::string_view ending) {
    if (!in_lower_case(text).ends_with(ending)) return false;
    text.remove_suffix(ending.size());
    return true;
  };
  const bool as_link = per_second && drop("ps");
  if (per_second && !as_link && !drop("/s")) drop("/sec");
  if (drop("bytes") || drop("byte")) return amount_or_mistake(text, "", subject);
  if (drop("bits") || drop("bit")) return amount_or_mistake(text, "", subject) / 8;
  if (!text.ends_with('b') && !text.ends_with("bs")) return amount_or_mistake(text, "B", subject);

  const Count amount = amount_or_mistake(text, "B", subject);
  const bool has_capitals = in_lower_case(text) != text;
  if (per_second && (as_link || has_capitals)) return amount / 8;
  if (!per_second && !has_capitals) return amount;
  throw UsageError(subject + " could be bits or bytes; write B for bytes, or bit for bits");
}

}  // namespace

Assignment split_assignment(std::string_view text) {
  const std::size_t sign = text.rfind('=');
  if (sign == std::string_view::npos) return {"", std::string(text)};
  return {std::string(without_margins(text.substr(0, sign))), std::string(text.substr(sign + 1))};
}

std::vector<std::string> split_shape(std::string_view text) {
  std::string axes(without_margins(text));
  for (const std::string_view pair : {"[]", "()", "{}"})
    if (axes.size() >= 2 && axes.front() == pair[0] && axes.back() == pair[1])
      axes = std::string(without_margins(std::string_view(axes).substr(1, axes.size() - 2)));
  if (axes == "scalar" || (axes.empty() && !without_margins(text).empty())) return {};
  constexpr std::string_view times_sign = "\xc3\x97";
  for (std::size_t at = 0; (at = axes.find(times_sign, at)) != std::string::npos;) axes.replace(at, 2, ",");

  const auto has = [&](std::string_view letters) { return axes.find_first_of(letters) != std::string::npos; };
  std::vector<std::string> parts = split_at(axes, has(",") ? "," : has("xX") ? "xX" : " ");
  if (has(",") && parts.back().empty()) parts.pop_back();  // Python writes (8,)
  if (!has(",xX") && has(" ")) std::erase(parts, "");
  if (std::ranges::count(parts, "") > 0)
    throw UsageError("the shape \"" + std::string(text) + "\" lacks a size; write it like 1x3x224x224");
  return parts;
}

std::int64_t parse_size(std::string_view text, const std::string& what) {
  text = without_margins(text);
  std::int64_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (error == std::errc{} && end == text.data() + text.size() && size >= 0) return size;
  throw UsageError(what + ": \"" + std::string(text) + "\" is " +
                   (error == std::errc::result_out_of_range ? "too large" : "not a whole number from 0 up"));
}

std::int64_t parse_one_size(std::string_view text, const std::string& what) {
  if (text.find(',') != std::string_view::npos)
    throw UsageError(what + " takes one size here, not \"" + std::string(text) + "\"; only \"flopwise count\" sweeps");
  return parse_size(text, what);
}

std::vector<std::int64_t> parse_sizes(std::string_view text, const std::string& what) {
  std::vector<std::int64_t> sizes;
  std::vector<std::string> words = split_list(text);
  if (words.size() == 2 && words[1].empty()) words.pop_back();
  for (const std::string& word : words) {
    if (!sizes.empty() && word.size() > 1 && word[0] == '0')
      throw UsageError(what + ": a comma separates sizes, so write \"" + std::string(text) +
                       "\" without separators of thousands");
    sizes.push_back(parse_size(word, what));
  }
  return sizes;
}

std::vector<std::int64_t> parse_shape(std::string_view text) {
  std::vector<std::int64_t> sizes;
  const std::string what = "the shape " + detail::abridged(text);
  for (const std::string& axis : split_shape(text)) sizes.push_back(parse_size(axis, what));
  return sizes;
}

std::vector<double> parse_values(std::string_view text, const std::string& what) {
  text = without_margins(text);
  if (text.size() >= 2 && text.front() == '[' && text.back() == ']') text = text.substr(1, text.size() - 2);
  std::vector<double> values;
  for (const std::string& word : split_list(text)) {
    const std::string lower = in_lower_case(word);
    double value = lower == "true" ? 1 : 0;
    if (lower != "true" && lower != "false") {
      const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
      if (error != std::errc{} || end != word.data() + word.size() || !std::isfinite(value))
        throw UsageError(what + ": \"" + word + "\" is not a number, true or false");
    }
    values.push_back(value);
  }
  return values;
}

Count parse_amount(std::string_view text, std::string_view unit, const std::string& what) {
  return amount_or_mistake(text, unit, what + ": \"" + std::string(text) + '"');
}

Count parse_bytes(std::string_view text, const std::string& what) { return bytes_of(text, false, what); }

double parse_byte_rate(std::string_view text, const std::string& what) {
  return bytes_of(text, true, what).to_double();
}

std::vector<std::string> split_list(std::string_view text) { return split_at(text, ","); }

ElementType parse_type(const std::string& text, const std::string& what) {
  if (const auto type = parse_element_type(text)) return *type;
  std::vector<std::string> names;
  names.reserve(detail::element_type_names.size());
  for (const auto& entry : detail::element_type_names) names.emplace_back(entry.name);
  throw UsageError(what + ": \"" + text + "\" is not one of " + joined(names) + suggestion(text, names));
}

std::string suggestion(std::string_view given, const std::vector<std::string>& known) {
  const std::string typed = in_lower_case(given);
  std::size_t least = std::max<std::size_t>(1, typed.size() / 3) + (typed.size() > 3 ? 1 : 0);
  std::vector<std::string> closest;
  for (const std::string& name : known) {
    const std::string lower = in_lower_case(name);
    const bool begun = typed.size() >= 3 && lower != typed && lower.starts_with(typed);
    const std::size_t distance = begun ? 1 : edit_distance(typed, lower);
    if (distance < least) closest.clear();
    if (distance <= least) closest.push_back(name);
    least = std::min(least, distance);
  }
  return closest.empty() || closest.size() > 3 ? "" : "; did you mean " + joined(closest, " or ") + "?";
}

std::size_t place_among(const std::vector<std::string>& choices, const std::string& word, const std::string& what) {
  const auto found = std::ranges::find(choices, word);
  if (found == choices.end())
    throw UsageError(what + ": \"" + word + "\" is not one of " + joined(choices) + suggestion(word, choices));
  return static_cast<std::size_t>(found - choices.begin());
}

std::string joined(const std::vector<std::string>& words, std::string_view separator) {
  std::string text;
  for (const std::string& word : words) text.append(&word == words.data() ? "" : separator).append(word);
  return text;
}

CLI::Option* add_choice(CLI::App& app, const std::string& flag, std::string& value,
                        const std::vector<std::string>& words, const std::string& help) {
  const auto check = [words](const std::string& given) -> std::string {
    if (std::ranges::count(words, given) > 0) return "";
    return '"' + given + "\" is not one of " + joined(words) + suggestion(given, words);
  };
  const std::string usual = value.empty() ? "" : " The default is " + value + '.';
  return app.add_option(flag, value, help + usual)->type_name(joined(words, "|"))->check(check);
}

}  // namespace flopwise::cli
