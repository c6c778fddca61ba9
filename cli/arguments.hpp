// Reads shapes, amounts and names as people type them. Each mistake is a UsageError.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/core/count.hpp"
#include "flopwise/core/element_type.hpp"

namespace flopwise::cli {

/// The parts of "NAME=VALUE". Without a "=" the name is empty.
struct Assignment {
  std::string name;
  std::string value;
};
Assignment split_assignment(std::string_view text);

/// The axes of "1x3x224x224", "1X3X224X224", "1,3,224,224", "[1, 3, 224, 224]", "(1, 3)" or "Bx3xSxS", as text.
/// "scalar" and "[]" have none.
std::vector<std::string> split_shape(std::string_view text);

/// A size from 0 up. `what` names the flag in the message.
std::int64_t parse_size(std::string_view text, const std::string& what);

/// The same for `--batch` or `--dim` in a subcommand that cannot sweep, which says so if it gets a list.
std::int64_t parse_one_size(std::string_view text, const std::string& what);

/// The sizes of a sweep, such as "1,8,64", or "8," for one of a single size.
std::vector<std::int64_t> parse_sizes(std::string_view text, const std::string& what);

/// The sizes of a shape in any of the spellings of `split_shape`.
std::vector<std::int64_t> parse_shape(std::string_view text);

/// The numbers of "16000", "0.5", "true", "1,2,3" or "[1, 2, 3]". True is 1 and false is 0.
std::vector<double> parse_values(std::string_view text, const std::string& what);

/// An element type such as "int8".
ElementType parse_type(const std::string& text, const std::string& what);

/// An exact amount such as "600M", "4.1G", "1e9", "1,000,000" or "256Ki". `unit`, such as "FLOP", may end it.
Count parse_amount(std::string_view text, std::string_view unit, const std::string& what);

/// An amount of bytes, such as "256KiB" or "2Mbit". One that could be either, such as "8Gb", is refused.
Count parse_bytes(std::string_view text, const std::string& what);

/// Bytes a second, from "2039GB/s", or from bits as in "100Gb/s" and "100Gbps".
double parse_byte_rate(std::string_view text, const std::string& what);

/// Whether a word names no file and does not look like a path, so that it may be a misspelled built-in name.
inline bool is_bare_word(const std::string& word) {
  std::error_code ignored;
  return word.find_first_of("./") == std::string::npos && !std::filesystem::exists(word, ignored);
}

/// The names in a list such as "a, b".
std::vector<std::string> split_list(std::string_view text);

/// "; did you mean resnet50?" if a known name is close to the given one, else nothing.
std::string suggestion(std::string_view given, const std::vector<std::string>& known);

/// The position of a word in a list of choices, for the option that `what` names.
std::size_t place_among(const std::vector<std::string>& choices, const std::string& word, const std::string& what);

/// The enumerator that a word names. `names` are in the order of the enumerators.
template <class Enum, class Names>
Enum named(const Names& names, const std::string& word, const std::string& what) {
  return static_cast<Enum>(place_among({names.begin(), names.end()}, word, what));
}

/// The words with `separator` between them.
std::string joined(const std::vector<std::string>& words, std::string_view separator = ", ");

}  // namespace flopwise::cli
