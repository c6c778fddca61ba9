// Translates protobuf's text format to its binary one, so that one reader serves both.
#pragma once

#include <cstdint>
#include <optional>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <string_view>

#include "flopwise/import/tensorflow/text_schema.hpp"
#include "flopwise/import/tensorflow/text_tokens.hpp"

namespace flopwise::detail::tf {

/// The outermost message of a text file, told by its first field; nothing if it is none of ours.
inline std::optional<Holds> text_root(std::string_view text) {
  TextTokens tokens(text);
  const std::string_view first = tokens.word();
  if (!tokens.accept(':') && !tokens.accept('{') && !tokens.accept('<')) return std::nullopt;
  for (const Holds root : {Holds::graph, Holds::meta_graph, Holds::saved_model})
    if (find_text_field(root, first) != nullptr) return root;
  return std::nullopt;
}

/// Fields that the importer does not read are checked for syntax and dropped.
class TextTranslator {
 public:
  /// protobuf's own parsers stop at this depth too.
  static constexpr int max_depth = 100;

  explicit TextTranslator(std::string_view text) : tokens_(text) {}

  std::string translate(Holds root) {
    std::string binary;
    protozero::pbf_writer out(binary);
    while (tokens_.peek()) field(root, out, 0);
    return binary;
  }

 private:
  void field(Holds owner, protozero::pbf_writer& out, int depth) {
    const TextField* const known = find_text_field(owner, field_name());
    const bool colon = tokens_.accept(':');
    if (!tokens_.accept('[')) {
      value(known, colon, out, depth);
    } else if (!tokens_.accept(']')) {
      value(known, colon, out, depth);
      while (tokens_.accept(',')) value(known, colon, out, depth);
      tokens_.expect(']');
    }
    if (!tokens_.accept(',')) tokens_.accept(';');
  }

  // An extension or an Any has its type in brackets; the importer reads neither.
  std::string_view field_name() {
    if (tokens_.accept('[')) {
      tokens_.word();
      while (tokens_.accept('/') || tokens_.accept('-')) tokens_.word();
      tokens_.expect(']');
      return {};
    }
    const std::string_view name = tokens_.word();
    if (name.empty()) tokens_.fail("expected a field name");
    return name;
  }

  void value(const TextField* known, bool colon, protozero::pbf_writer& out, int depth) {
    const bool braces = tokens_.accept('{');
    if (braces || tokens_.accept('<')) {
      message(known, braces ? '}' : '>', out, depth + 1);
    } else if (!colon) {
      tokens_.fail("expected ':' or '{'");
    } else if (known != nullptr) {
      scalar(*known, out);
    } else if (tokens_.at_string()) {
      scratch_.clear();
      tokens_.string(scratch_);
    } else {
      tokens_.accept('-');
      if (tokens_.word().empty()) tokens_.fail("expected a value");
    }
  }

  void message(const TextField* known, char closer, protozero::pbf_writer& out, int depth) {
    if (depth > max_depth) tokens_.fail("messages nest deeper than " + std::to_string(max_depth));
    if (known != nullptr && !is_message(known->holds))
      tokens_.fail("'" + std::string(known->name) + "' is not a message");
    // A buffer of its own, since protozero drops an empty nested message, and `dim {}` has meaning.
    std::string bytes;
    protozero::pbf_writer inner(bytes);
    while (!tokens_.accept(closer)) {
      if (!tokens_.peek()) tokens_.expect(closer);
      field(known != nullptr ? known->holds : Holds::ignored, inner, depth);
    }
    if (known != nullptr) add_bytes(out, known->number, bytes);
  }

  void scalar(const TextField& known, protozero::pbf_writer& out) {
    switch (known.holds) {
      case Holds::bytes:
        scratch_.clear();
        tokens_.string(scratch_);
        return add_bytes(out, known.number, scratch_);
      case Holds::integer: return out.add_int64(known.number, tokens_.integer());
      case Holds::boolean: return out.add_bool(known.number, boolean());
      case Holds::data_type: return out.add_int64(known.number, data_type());
      case Holds::float32: return out.add_float(known.number, static_cast<float>(tokens_.real()));
      case Holds::float64: return out.add_double(known.number, tokens_.real());
      default: tokens_.fail("expected '{' after '" + std::string(known.name) + "'");
    }
  }

  void add_bytes(protozero::pbf_writer& out, std::uint32_t number, const std::string& bytes) {
    if (bytes.size() >> 31U != 0) tokens_.fail("a message is larger than protobuf's 2 GB");
    out.add_bytes(number, bytes);
  }

  bool boolean() {
    if (tokens_.peek() == '0' || tokens_.peek() == '1') return tokens_.integer() != 0;
    const std::string_view word = tokens_.word();
    if (word == "true" || word == "True" || word == "t") return true;
    if (word == "false" || word == "False" || word == "f") return false;
    tokens_.fail("expected true or false");
  }

  std::int64_t data_type() {
    const char first = tokens_.peek().value_or(' ');
    if (first >= '0' && first <= '9') return tokens_.integer();
    const std::string_view word = tokens_.word();
    const auto number = data_type_number(word);
    if (!number) tokens_.fail(in_quotes(word) + " is not a TensorFlow data type");
    return *number;
  }

  TextTokens tokens_;
  std::string scratch_;
};

}  // namespace flopwise::detail::tf
